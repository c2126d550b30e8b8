"""Outputs of past runs to label, probe or learn from, each kept with its case."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evalmill.core.case import Case
from evalmill.core.errors import EvalmillError
from evalmill.core.files.disk import write_atomically
from evalmill.core.files.jsonl import read_json_lines
from evalmill.core.i18n import msg
from evalmill.core.jsonio import digest, dumps
from evalmill.core.output import Output
from evalmill.dataset.journal import calibration_dir, parse_record
from evalmill.dataset.visibility import Opening, hiding_rule, open_database
from evalmill.evaluation.calibration.records import Draw, read_draws
from evalmill.evaluation.judges import material
from evalmill.evaluation.runs.files import Key, RunFiles
from evalmill.project import Project
from evalmill.storage.engine import quote
from evalmill.storage.sql.database import Row
from evalmill.storage.sql.hiding import IS_SHOWN

_OF_A_CALL = ("name", "arguments", "result", "is_error")
_FILING = {"tags", "scenario", "difficulty", "level", "core", "split", "origin"}
_FIRST_RUNS, _RUNS_AT_ONCE = 4, 32


@dataclass(frozen=True)
class Item:
    id: str
    case: Case
    output: Output

    @classmethod
    def of(cls, case: Case, output: Output) -> Self:
        """The id follows what was asked and answered: not timings, call ids or a case's filing.

        Its prefix keeps a spreadsheet from taking it for a number.
        """
        asked = case.model_dump(mode="json", exclude=_FILING, exclude_defaults=True)
        unflagged = (message | {"is_error": None} for message in output.messages)  # Calls hold it.
        said = [output.text, list(material.transcript(unflagged)), output.error]
        calls = [{key: getattr(call, key) for key in _OF_A_CALL} for call in output.tool_calls]
        done = [calls, output.contexts, output.images, output.files, output.exit_code]
        return cls(f"out-{digest([asked, said, done])}", case, output)


def items_of_run(
    project: Project, run_id: str, trials: Collection[Key]
) -> Iterator[tuple[Key, Item]]:
    if not trials:
        return
    case_ids = ", ".join(quote(case_id) for case_id, _ in trials)
    with RunFiles(project, run_id) as files:
        for case, trial, output in files.trials(f"case_id in ({case_ids})"):
            if (case.id, trial) in trials:
                yield (case.id, trial), Item.of(case, output)


def save_item(project: Project, item: Item) -> None:
    if not (path := _path(project, item.id)).exists():
        write_atomically(path, dumps(item, indent=True) + b"\n")


def load_item(project: Project, item_id: str) -> Item | None:
    """Return an output, or None if its file was removed, as erasing a conversation does."""
    if not (path := _path(project, item_id)).exists():
        return None
    return next(
        (parse_record(Item, data, path, line) for line, data in read_json_lines(path)), None
    )


def visible_draws(project: Project, opening: Opening | None = None) -> list[Draw]:
    """Return the draws whose outputs may be shown to a person."""
    draws = read_draws(project)
    if opening or not draws:
        return draws
    is_hidden = hiding_rule(project)
    return [each for each in draws if not is_hidden(each.case_id, each.split, each.conversation_id)]


def _path(project: Project, item_id: str) -> Path:
    return calibration_dir(project) / "outputs" / f"{item_id}.json"


def judged_outputs(project: Project, metric: str, most: int, where: str = "true") -> list[Item]:
    """Return different replies that a metric has scored, the latest first, with no test case."""
    query = f"""
        select run_id, case_id, trial, hash(output) as reply
        from scores join outputs using (run_id, case_id, trial) join runs using (run_id)
        where metric = {quote(metric)} and scores.status = 'scored' and outputs.status = 'ok'
            and {IS_SHOWN} and ({where})
        qualify row_number() over (partition by case_id, hash(output) order by sequence desc) = 1
        order by sequence desc, trial, md5(case_id)
        limit {most}
    """
    latest: dict[tuple[str, int], Row] = {}
    for runs in _newest_runs_first(project):
        with open_database(project, runs=runs) as database:
            for row in database.stream(query):
                latest.setdefault((row["case_id"], row["reply"]), row)
        if len(latest) >= most:
            break
    by_run = defaultdict(list)
    for row in list(latest.values())[:most]:
        by_run[row["run_id"]].append((row["case_id"], row["trial"]))
    if not by_run:
        cause = msg(
            "No stored run has verdicts on {metric} that can be used, outside the test split.",
            metric=metric,
        )
        raise EvalmillError(cause, msg("Make one under today's settings with `evalmill run`."))
    return [item for run_id, trials in by_run.items() for item in _load(project, run_id, trials)]


def _newest_runs_first(project: Project) -> Iterator[list[str]]:
    """Yield a few, which are usually enough, and then as many at a time as fit in memory."""
    with open_database(project) as database:
        runs = database.value("select list(run_id order by sequence desc) from runs") or []
    yield runs[:_FIRST_RUNS]
    for start in range(_FIRST_RUNS, len(runs), _RUNS_AT_ONCE):
        yield runs[start : start + _RUNS_AT_ONCE]


def _load(project: Project, run_id: str, trials: list[tuple[str, int]]) -> Iterator[Item]:
    items = dict(items_of_run(project, run_id, set(trials)))
    return (items[trial] for trial in trials)
