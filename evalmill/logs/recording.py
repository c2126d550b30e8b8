"""Ends an ingest: joins what its pieces hold of the same conversations."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, groupby
from operator import itemgetter

from evalmill.core.jsonio import as_text
from evalmill.core.records import MISSHAPEN
from evalmill.core.redaction.redactor import Redactor
from evalmill.logs.batch import Batch, ConversationVersion
from evalmill.logs.conversation import MARK, NUMBERED, Conversation, Mark, Step, logged_id
from evalmill.logs.joining import chain, join
from evalmill.logs.linking import Outline, first_words, link_by_history, link_by_reference
from evalmill.logs.load import UNJOINED
from evalmill.logs.plan import PIECE_BYTES, Ingest, Plan, log_of
from evalmill.logs.redaction import align
from evalmill.logs.removed import was_pruned
from evalmill.logs.stored import from_rows, stored_digests
from evalmill.logs.traces import assemble
from evalmill.project import Project
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.engine import quote, select_texts
from evalmill.storage.sql.database import Database, Row
from evalmill.storage.table import Table
from evalmill.storage.tables.logs import (
    CONVERSATIONS,
    INGESTED_FILES,
    LOG_STEPS,
    MESSAGES,
    TOOL_CALLS,
)
from evalmill.storage.transaction import Transaction

_NO_TEXT = (
    "this trace holds no text. Tracers leave messages out by default: for OpenTelemetry set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and in an export include input and output."
)
_ONLY_FEEDBACK = "this is feedback on a conversation that is in no log."
_SORT_MEMORY = "400MB"
_ROW_BYTES = 100


@dataclass
class Recorded:
    threads: int = 0
    """How many conversations were built from steps."""
    withdrawn: int = 0
    """How many stored conversations turned out to be part of another."""
    erased: int = 0
    pruned: int = 0
    apart: int = 0
    """How many were given an id of their own, since they contradict the one with theirs."""
    first_apart: Conversation | None = None


def record_ingest(project: Project, plan: Plan, change: Transaction) -> Recorded:
    """Complete the change that holds the pieces."""
    ingest, recorded = plan.ingest, Recorded()
    writer = _Writer(change, ingest, project)
    if change.paths(CONVERSATIONS) or change.paths(LOG_STEPS):
        with _database(project) as database:
            _join_records(database, change, writer, recorded)
    if change.paths(LOG_STEPS):
        writer.flush()  # A thread's conversation must not share a batch with a chat of its id.
        for step in (_link_references, _link_histories, _build_threads):
            with _database(project) as database:
                steps = _stored_and_new(LOG_STEPS, change)
                database.create_view(
                    "all_steps", f"with stored as not materialized ({steps}) {LOG_STEPS.current}"
                )
                database.create_table("touched", _TOUCHED.format(ingest=quote(ingest.id)))
                step(database, writer, recorded)
            writer.flush()
    writer.flush()
    change.write(INGESTED_FILES, ingest.id, plan.progress)
    return recorded


def _stored_and_new(table: Table, change: Transaction) -> str:
    return f"from {table.name} union all {table.select_files(change.paths(table))}"


class _Writer:
    """Writes batches whose names sort after those of the pieces, so that their versions win."""

    def __init__(self, change: Transaction, ingest: Ingest, project: Project) -> None:
        self._change, self.ingest, self.redactor = change, ingest, project.redactor
        self.log_of = cache(partial(log_of, project))
        self._count = 0
        self._start_batch()

    def add(self, version: ConversationVersion) -> None:
        self.batch.versions.append(version)
        self._size += sum(len(message["content"]) + _ROW_BYTES for message in version.chat.messages)
        if self._size > PIECE_BYTES:
            self.flush()

    def link(self, threads: dict[str, str]) -> None:
        self.batch.steps += (
            {"conversation_id": thread, "trace_id": trace, "thread_id": thread, "position": -1}
            for trace, thread in threads.items()
        )

    def flush(self) -> None:
        self.batch.write(self._change)
        self._start_batch()

    def _start_batch(self) -> None:
        self._count, self._size = self._count + 1, 0
        self.batch = Batch(f"{self.ingest.id}/joined-{self._count:06}", self.ingest.started_at)


# A family is the records and conversations that may have to be joined: those of one logged id,
# or of one chain. It needs work if it has several, or if another family has one of its ids.
_DUE = f"""
    with members as (
        select *, regexp_replace(conversation_id, {quote(NUMBERED)}, '') as logged_id from (
            select conversation_id, batch, chain, (source, line) as place,
                starts_with(batch, {{ingest}}) as is_new, false as is_unjoined
            from all_conversations
            union all select distinct conversation_id, batch, thread_id, null, true, true
            from unjoined
        )
    ),
    families as (
        select *, count(*) over (partition by logged_id) as namesakes,
            logged_id in (select logged_id from pruned) as is_pruned,
            bool_or(is_new) over (partition by logged_id) as is_touched,
            coalesce(chain, min(chain) over (partition by conversation_id), logged_id) as family
        from members
    )
    select * from families
    window kin as (partition by family)
    qualify bool_or(is_touched) over kin and (
        count(*) over kin > 1
        or bool_or(namesakes > 1 or is_unjoined or is_pruned) over kin
    )
"""

_TOUCHED = """
    select distinct conversation_id, trace_id from all_steps where starts_with(batch, {ingest})
"""


def _join_records(
    database: Database, change: Transaction, writer: _Writer, recorded: Recorded
) -> None:
    """Replace the records that the pieces could not settle alone by the conversations they make."""
    ingest = writer.ingest
    for table in (CONVERSATIONS, MESSAGES, TOOL_CALLS):
        database.create_view(f"all_{table.name}", _stored_and_new(table, change))
    steps = LOG_STEPS.select_files(change.paths(LOG_STEPS))
    database.create_view("unjoined", f"from ({steps}) where ends_with(batch, {quote(UNJOINED)})")
    logged = f"regexp_replace(pruned_id, {quote(NUMBERED)}, '') as logged_id"
    database.create_view("pruned", f"select *, {logged} from pruned_conversations")
    database.create_table("due", _DUE.format(ingest=quote(ingest.id)))
    if not database.value("select count(*) from due"):
        return
    pruned = defaultdict(list)
    for row in database.stream("from pruned semi join due using (logged_id)"):
        pruned[row["logged_id"]].append(row)
    held = database.stream("select conversation_id from due where not is_new")
    taken = {row["conversation_id"] for row in held} | ingest.erasures.ids
    for stored, records in _families(database):
        numbers: dict[str, Iterator[int]] = defaultdict(partial(count, 2))
        for chat in _join_family(stored, records, writer):
            if ingest.erasures.cover(chat):
                recorded.erased += 1
            elif was_pruned(chat, pruned.get(logged_id(chat.id), ())):
                recorded.pruned += 1
            elif not chat.messages:
                writer.batch.reject(chat.source, chat.line, _ONLY_FEEDBACK, about=chat.id)
            else:
                _name(chat, taken, numbers[logged_id(chat.id)], recorded)
                writer.add(ConversationVersion.of(chat))
    _drop_joined_records(database, change)


def _join_family(
    stored: list[Conversation], records: list[Conversation], writer: _Writer
) -> list[Conversation]:
    """Write the stored conversations that have changed, and return the new ones."""
    before = [(ConversationVersion.of(chat).digest, _marks(chat)) for chat in stored]
    align(family := stored + records, writer.redactor)
    is_chain = any(chat.chain for chat in family)
    chats = chain(stored, records) if is_chain else join(stored, records, writer.log_of)
    for chat, (digest, marks) in zip(chats, before, strict=False):
        version = ConversationVersion.of(chat)
        if version.digest != digest:  # Otherwise it stays in the week in which it came.
            chat.ingested_at = None
        if version.digest != digest or _marks(chat) != marks:
            writer.add(version)
    return chats[len(stored) :]


def _marks(chat: Conversation) -> list[Mark | None]:
    return [message.get(MARK) for message in chat.messages]


def _families(database: Database) -> Iterator[tuple[list[Conversation], list[Conversation]]]:
    """Yield each family's stored conversations, and its new records in the order of the logs."""

    def rows(table: str, order: str) -> Iterator[Row]:
        return database.stream(f"""
            select found.*, family, is_new from all_{table} as found
            join due using (conversation_id, batch)
            order by family, batch, place, conversation_id, {order}
        """)

    unjoined = database.stream("""
        select family, batch, is_new, step from unjoined
        join (select distinct conversation_id, batch, chain, family, is_new from due) as due
            using (conversation_id, batch)
        where thread_id is not distinct from chain
        order by family, batch, position
    """)
    members = heapq.merge(
        from_rows(rows),
        ((row, Conversation.from_json(row["step"])) for row in unjoined),
        key=lambda member: (member[0]["family"], member[0]["batch"]),
    )
    for _, group in groupby(members, lambda member: member[0]["family"]):
        family = list(group)
        stored = [chat for row, chat in family if not row["is_new"]]
        stored.sort(key=lambda chat: (len(chat.id), chat.id))
        if records := [chat for row, chat in family if row["is_new"]]:
            yield stored, records


def _name(chat: Conversation, taken: set[str], numbers: Iterator[int], recorded: Recorded) -> None:
    """Keep its id if that is free, or else number it: 7~2, 7~3."""
    if chat.id in taken:
        numbered = (f"{logged_id(chat.id)}~{number}" for number in numbers)
        chat.id = next(each for each in numbered if each not in taken)
        recorded.apart, recorded.first_apart = recorded.apart + 1, recorded.first_apart or chat
    taken.add(chat.id)


def _drop_joined_records(database: Database, change: Transaction) -> None:
    """A stranger's words must not stay under another's id, where no erasure would find them."""
    for row in database.rows("select distinct batch, is_unjoined from due where is_new"):
        if row["is_unjoined"]:
            change.delete(LOG_STEPS, row["batch"])
            continue
        for table in (CONVERSATIONS, MESSAGES, TOOL_CALLS):
            if path := change.path(table, row["batch"]):
                rows = table.select_files([path])
                rest = f"from ({rows}) anti join due using (conversation_id, batch)"
                if database.value(f"select count(*) {rest}"):
                    change.write_query(table, row["batch"], database, rest)
                else:
                    change.delete(table, row["batch"])


def _link_references(database: Database, writer: _Writer, _: Recorded) -> None:
    """Join traces that name the one before them, in whatever order they came."""
    rows = database.rows("""
        select trace_id, any_value(previous_trace_id) as previous,
            any_value(conversation_id) as thread
        from all_steps group by trace_id
        having previous is not null and count(thread_id) filter (position >= 0) = 0
    """)
    if previous := {row["trace_id"]: row["previous"] for row in rows}:
        starts = select_texts(set(previous.values()) - previous.keys())
        found = database.stream(
            f"select distinct trace_id, conversation_id from all_steps where trace_id in ({starts})"
        )
        links = link_by_reference(previous, {r["trace_id"]: r["conversation_id"] for r in found})
        moved = (row["trace_id"] for row in rows if links[row["trace_id"]] != row["thread"])
        writer.link({trace: links[trace] for trace in moved})


def _link_histories(database: Database, writer: _Writer, _: Recorded) -> None:
    """Join each new trace that names no thread to the conversation whose messages it repeats."""
    database.create_table(
        "loose",
        "select conversation_id from all_steps semi join touched using (conversation_id) "
        "group by conversation_id having count(thread_id) = 0",
    )
    chains = {chat.id: first_words(chat) for chat in _assembled(database, "loose")}
    alike = f"from conversations where chain in ({select_texts(set(chains.values()))})"
    stored = database.stream(f"select conversation_id, chain {alike}")
    families = {row["conversation_id"]: row["chain"] for row in stored} | chains
    sizes = Counter(families.values())
    if not (kin := [f"{of} {id_}" for id_, of in families.items() if sizes[of] > 1]):
        return
    database.create_table(
        "kin",
        "select split_part(entry, ' ', 1) as family, substr(entry, strpos(entry, ' ') + 1) "
        f"as conversation_id from ({select_texts(kin)}) as entries(entry)",
    )
    chats = _assembled(database, "kin", order="family, conversation_id")
    for _family, group in groupby(chats, lambda chat: families[chat.id]):
        align(family := list(group), writer.redactor)
        old = (Outline.of(chat) for chat in family if chat.id not in chains)
        writer.link(link_by_history(old, (Outline.of(c) for c in family if c.id in chains)))


def _assembled(
    database: Database, among: str, order: str = "conversation_id"
) -> Iterator[Conversation]:
    for conversation_id, steps in _threads(database, among, order):
        with suppress(*MISSHAPEN, RecursionError):  # Building it says what is wrong.
            if Outline.of(chat := assemble(conversation_id, steps)).length:
                yield chat


def _build_threads(database: Database, writer: _Writer, recorded: Recorded) -> None:
    """Build anew each conversation that has new steps, and write those that this changes."""
    threads = {row["trace_id"]: row["conversation_id"] for row in database.stream("from touched")}
    stored = stored_digests(database, {*threads, *threads.values()})
    for trace_id in stored.keys() - threads.values():
        recorded.withdrawn += 1
        writer.add(ConversationVersion.of(Conversation(id=trace_id, messages=[])))
    for conversation_id, steps in _threads(
        database, "(select distinct conversation_id from touched)"
    ):
        if writer.ingest.erasures.name(conversation_id):
            continue
        place = steps[-1].source, steps[-1].line
        is_named = any(step.thread_id for step in steps)
        try:
            chat = assemble(conversation_id, _aligned(steps, writer.redactor))
        except (*MISSHAPEN, RecursionError) as error:
            writer.batch.reject(*place, f"the messages of this trace can't be read: {error}")
            continue
        if not chat.messages:
            writer.batch.reject(*place, _NO_TEXT, about=conversation_id)
            continue
        recorded.threads += 1
        chat.chain = None if is_named else first_words(chat)
        if (version := ConversationVersion.of(chat)).digest != stored.get(conversation_id):
            writer.add(version)


def _aligned(steps: list[Step], redactor: Redactor) -> list[Step]:
    """A name that one trace shows to be a name is replaced in the others too."""
    if len({step.trace_id for step in steps}) < 2:
        return steps
    texts = redactor.aligned([[as_text(step.texts)] for step in steps])
    return [step.with_texts(text) for step, (text,) in zip(steps, texts, strict=True)]


def _threads(
    database: Database, among: str, order: str = "conversation_id"
) -> Iterator[tuple[str, list[Step]]]:
    rows = database.stream(f"""
        select conversation_id, step from all_steps join {among} using (conversation_id)
        where step is not null order by {order}, batch, position
    """)
    for conversation_id, group in groupby(rows, itemgetter("conversation_id")):
        yield conversation_id, [Step.from_json(row["step"]) for row in group]


def _database(project: Project) -> Database:
    database = unfiltered_database(project)
    database.limit_memory(_SORT_MEMORY)
    return database
