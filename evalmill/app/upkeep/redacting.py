"""Redacts what was stored before names and addresses were, and all that was made from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import orjson

from evalmill.app.upkeep.editor import (
    Editor,
    LockTimeout,
    editing,
    exclusive_lock,
    seal_journals,
    table_names,
)
from evalmill.app.upkeep.targets import (
    Record,
    Targets,
    edit_records,
    follow,
    review_records,
    text_at,
)
from evalmill.core.jsonio import as_text
from evalmill.core.redaction.people import Detail
from evalmill.core.redaction.redactor import Redactor
from evalmill.evaluation.judges import cache
from evalmill.project import Project
from evalmill.storage.catalog import tables
from evalmill.storage.engine import select_texts
from evalmill.storage.sql.database import Row
from evalmill.storage.table import Table
from evalmill.storage.tables.curation import CANDIDATES
from evalmill.storage.tables.logs import CONVERSATIONS, REJECTED_LINES

_PROGRESS = "redacted-again"
_TEAM = ("reviewer", "rater")
_CHANGES = Table(
    "redacted_texts",
    "One row per stored text that changes.",
    {"in_file": "integer", "in_row": "bigint", "in_column": "varchar", "new_text": "varchar"},
)
_ANY_CASE = "*"
"""The subject of a gate's result or an alert, which may quote any case."""


@dataclass(frozen=True)
class RedactionReport:
    rows: dict[str, int]
    """Changed, by table."""
    review_records: dict[str, int]
    """Changed, by file."""
    dry_run: bool
    out_of_reach: tuple[str, ...] = (
        "the raw log files, and the files in cases/",
        "the history of Git, and other branches and clones",
        "exported files, baseline files and backups",
        "the vocabulary of a local judge, until it is trained again",
    )


def redact(project: Project, timeout: LockTimeout, *, dry_run: bool = False) -> RedactionReport:
    """A subject is a conversation, or a case that came of none. Each is redacted only once.

    A stand-in can't be told from a name, so a second time would replace it with another.
    """
    store, redactor = project.store, project.redactor
    with exclusive_lock(project, timeout):
        seal_journals(project)
        progress = store.read_document(_PROGRESS) or {"done": [], "found": {}}
        with editing(project, dry_run=dry_run) as editor:
            records = list(review_records(project))
            subjects = _Subjects(editor, records, set(progress["done"]))
            # After a kill, the fields that showed these may hold stand-ins already.
            found = {id_: {Detail(*d) for d in each} for id_, each in progress["found"].items()}
            found = subjects.details(redactor) | found
            if not dry_run:
                saved = {id_: list(map(list, each)) for id_, each in found.items()}
                store.write_document(_PROGRESS, progress | {"found": saved})
            _edit_tables(editor, subjects, redactor, found)

        def edited(links: Record, record: Any) -> Any:
            if (subject := subjects.of(links)) not in found or not isinstance(record, dict):
                return record
            [text] = redactor.again([_without_team(record)], found[subject])
            return record | orjson.loads(text)

        changed = edit_records(project, edited, dry_run=dry_run)
        if not dry_run:
            cache.erase_conversations(project, [id_ for id_, each in found.items() if each])
            done = sorted({*progress["done"], *found} - {_ANY_CASE})
            store.write_document(_PROGRESS, {"done": done, "found": {}})
    if not dry_run:
        fix = "Old files remain until it ends. Then run `evalmill store redact` again."
        timeout.retry(lambda: store.folder.sweep(table_names()), fix)
    return RedactionReport(dict(editor.rows), changed, dry_run)


class _Subjects:
    """Those that are yet to be redacted, and their texts."""

    def __init__(self, editor: Editor, records: list[Record], done: set[str]) -> None:
        self._editor, self._records = editor, records
        self.files = [
            (table, part, path)
            for table in tables().values()
            if _text_columns(table)
            for part, path in editor.paths(table).items()
        ]
        """A text's `in_file` is a position in this list."""
        versions, candidates = editor.stored(CONVERSATIONS), editor.stored(CANDIDATES)
        self._old = f"select conversation_id, batch from {versions} where people_redacted is null"
        self._new = f"select conversation_id from {versions} where people_redacted"
        cases = [*records, *editor.database.rows(f"select * exclude (logged) from {candidates}")]
        reviewed = {id_ for each in cases if (id_ := text_at(each, "conversation_id"))}
        old = editor.values(f"select conversation_id from ({self._old})")
        typed = (c for c in cases if c.get("source") == "incident" and not c.get("conversation_id"))
        targets = Targets(
            old | (reviewed - editor.values(self._new)), {each["candidate_id"] for each in typed}
        )
        follow(editor, records, targets)
        rejected = editor.values(f"select distinct batch from {editor.stored(REJECTED_LINES)}")
        self._ids = (targets.conversations | targets.cases | rejected) - done
        self._quoted = (reviewed | targets.cases) & self._ids
        editor.remember("subjects", select_texts(self._ids | {_ANY_CASE}))

    @staticmethod
    def of(record: Record) -> str | None:
        links = ("conversation_id", "case.origin.conversation_id", "candidate_id", "case_id")
        return next(filter(None, (text_at(record, link) for link in links)), None)

    @staticmethod
    def _in_sql(table: Table) -> str:
        links = ("conversation_id", "candidate_id", "case_id", "batch")
        held = [f"stored.{link}" for link in links if link in table.columns]
        return f"coalesce({', '.join([*held, repr(_ANY_CASE) if table.quotes else 'null'])})"

    def details(self, redactor: Redactor) -> dict[str, set[Detail]]:
        found: dict[str, set[Detail]] = {id_: set() for id_ in self._ids}
        continued = self._editor.values(self._new)
        stored = ((id_, list(places)) for id_, places in self.texts(only_old=True))
        written = ((self.of(each), [_without_team(each)]) for each in self._records)
        for id_, texts in chain(stored, (each for each in written if each[0] not in continued)):
            if id_ in found:
                found[id_] |= redactor.details_in(texts)
        return found | {_ANY_CASE: {each for id_ in self._quoted for each in found[id_]}}

    def texts(self, *, only_old: bool = False) -> Iterator[tuple[str, dict[str, list[Row]]]]:
        """Yield each subject's texts, each with the places where it is stored."""
        queries, first = [], 0
        for table, files in groupby(self.files, itemgetter(0)):
            subject, paths = self._in_sql(table), [path for *_, path in files]
            where = f"{subject} in (from subjects)"
            if only_old:  # A conversation that went on since has stand-ins in its later rows.
                is_old = f"({subject}, batch) in ({self._old})" if "batch" in table.columns else "0"
                where += f" and ({subject} not in ({self._new}) or {is_old})"
            names = _text_columns(table)
            texts = ", ".join(f'"{name}"::varchar' for name in names)
            queries.append(f"""
                select {subject} as subject, unnest([{texts}]) as text,
                    unnest({names}) as in_column, file_row_number as in_row,
                    {first} + file_index as in_file
                {table.select_files(paths)} as stored where {where}
            """)
            first += len(paths)
        query = f"from ({' union all '.join(queries)}) where text <> '' order by subject"
        rows = self._editor.database.stream(query) if queries else ()
        for subject, each in groupby(rows, itemgetter("subject")):
            places = defaultdict(list)
            for row in each:
                places[row.pop("text")].append(row)
            yield subject, places


def _edit_tables(
    editor: Editor, subjects: _Subjects, redactor: Redactor, found: Mapping[str, set[Detail]]
) -> None:
    def changes() -> Iterator[Row]:
        for subject, places in subjects.texts():
            redacted = redactor.again(list(places), found[subject])
            for old, new in zip(places, redacted, strict=True):
                if new != old and (found[subject] or subject != _ANY_CASE):
                    yield from (place | {"new_text": new} for place in places[old])

    editor.database.load(_CHANGES, changes())
    # Sorted, so that each file reads its own changes and skips the rest.
    editor.remember("changes", f"from {_CHANGES.name} order by in_file")
    counted = "select in_file, count(distinct in_row) from changes group by all order by all"
    for number, rows in editor.database.execute(counted).fetchall():
        table, part, path = subjects.files[number]
        editor.rows[table.name] += rows
        editor.write(table, part, _select_changed(table, path, number))
    editor.forget_cached_models()


def _select_changed(table: Table, path: str, number: int) -> str:
    names = _text_columns(table)
    new = (f"any_value(new_text) filter (in_column = '{name}') as new_{name}" for name in names)
    columns = (f'coalesce(new_{name}, "{name}"::varchar) as "{name}"' for name in names)
    return f"""
        select stored.* replace ({", ".join(columns)})
        from (select *, file_row_number as in_row {table.select_files([path])}) as stored
        left join (
            select in_row, {", ".join(new)} from changes where in_file = {number} group by in_row
        ) using (in_row)
        order by in_row
    """


def _text_columns(table: Table) -> list[str]:
    """Return those that may hold what was said: no ids, and no names of the team."""
    return [
        name
        for name, kind in table.columns.items()
        if kind in ("varchar", "json")
        and not name.endswith(("_id", "batch", "source", "role", "mark", *_TEAM))
    ]


def _without_team(record: Record) -> str:
    return as_text({key: value for key, value in record.items() if key not in _TEAM})
