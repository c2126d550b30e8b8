"""Loads one piece of a log into parts of its own. It needs nothing but the piece and the store."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, islice

from evalmill.core.files.jsonl import TOO_DEEP
from evalmill.core.jsonio import as_text, digest
from evalmill.core.records import MISSHAPEN, Unreadable, as_id, first, mapping
from evalmill.logs.batch import Batch, ConversationVersion
from evalmill.logs.columns import read_stretch
from evalmill.logs.conversation import MARK, Conversation, Mark, Step, logged_id
from evalmill.logs.formats.chat import NAMES, ROWS, UNREAD_TIME
from evalmill.logs.formats.facts import USER
from evalmill.logs.formats.recognition import read_record
from evalmill.logs.joining import first_exchange, is_stranger, join
from evalmill.logs.plan import PIECE_BYTES, Ingest, LogFile, Piece, Stretch
from evalmill.logs.reading import LogLine
from evalmill.logs.redaction import redacted, unless_about
from evalmill.logs.removed import opening_of
from evalmill.logs.stored import pruned_among, stored_digests
from evalmill.project import Project
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.transaction import Transaction

UNJOINED = "-unjoined"
"""Ends the name of a part of `log_steps` that holds records instead, and is never committed."""

_BATCH_BYTES = 2 * PIECE_BYTES
_MARK_DIGITS = 8
_LONGEST_REUSED_ID = 15
_EXCERPT_CHARACTERS = 300
_REDACTED_BYTES = 4000  # More than is kept, so that no value is cut before it can be recognised.
_ONE_ROW_EACH = (
    "no two new rows share an id. If that is a message's id, name the conversation's column "
    "under `columns`."
)
_NO_THREAD = re.compile("$|chatcmpl-|(?:msg|resp|req)[_-]")  # No id, or that of one request.


@dataclass
class Loaded:
    files: list[str] = field(default_factory=list)
    """Those of its parts, which count once the ingest commits them."""
    conversations: int = 0
    """How many were read as such, and not as steps."""
    erased: int = 0
    pruned: int = 0
    notes: list[str] = field(default_factory=list)


def load_piece(project: Project, ingest: Ingest, piece: Piece) -> Loaded:
    with project.store.change() as change, _no_cycle_collection():
        loader = _Loader(project, change, ingest, piece.batch)
        for stretch in piece.stretches:
            loader.read(stretch)
        loader.flush()
        loader.loaded.files = change.hand_over()
    return loader.loaded


@dataclass
class _Rows:
    """Consecutive rows of one conversation, as one record."""

    chat: Conversation
    last: tuple[float | None, str] = (None, "")
    user: str | None = None

    def ends_before(self, row: Conversation, mark: Mark, role: str) -> bool:
        """Whether the row may be another conversation's: its position goes back, if it has one."""
        if mark.position is None:
            return is_stranger(row, mark, self.chat, self.user)
        if self.last[0] is None:
            return False
        return mark.position < self.last[0] or (mark.position, role) == self.last

    def add(self, row: Conversation, mark: Mark, role: str) -> None:
        if row is not self.chat:
            self.chat.messages += row.messages
            self.chat.learn(row)
        self.last, self.user = (mark.position, role), self.user or mark.user


@lru_cache(maxsize=256)  # A user's rows follow each other.
def _keyed_hash(fingerprint: str, text: str) -> str:
    return digest([fingerprint, text])[:_MARK_DIGITS]


def _as_json(chat: Conversation) -> str:
    messages = [each | {MARK: [*each[MARK]]} if MARK in each else each for each in chat.messages]
    return as_text(replace(chat, messages=messages))


class _Loader:
    def __init__(self, project: Project, change: Transaction, ingest: Ingest, name: str) -> None:
        self.loaded = Loaded()
        self._change = change
        self._project, self._ingest, self._redactor = project, ingest, project.redactor
        self._names = (f"{name}-{number:05}" for number in count())
        self._start_batch()

    def read(self, stretch: Stretch) -> None:
        file, root = stretch.file, self._project.root
        self._same_id, self._file = file.settings.same_id, ""
        if stretch.start:
            for line in islice(read_stretch(root, replace(stretch, start=0)), 1):
                self._file = self._hash(line)
        roles: dict[str, str] = {str(k).lower(): role for k, role in file.settings.roles.items()}
        for line in read_stretch(root, stretch):
            self._file = self._file or self._hash(line)
            if problem := line.problem or self._read(file, line, roles):
                self._reject(file.source, line, problem)
            self._size += line.size
            if self._size > _BATCH_BYTES:  # Only a gzipped file, which can't be cut, gets here.
                self.flush()
        self._end_rows()

    def flush(self) -> None:
        self._end_rows()
        self._add_chats()
        self._add_steps()
        self._batch.write(self._change)
        self._unjoined.write(self._change)
        self._start_batch()

    def _start_batch(self) -> None:
        self._batch, self._size = Batch(next(self._names), self._ingest.started_at), 0
        self._unjoined = Batch(self._batch.name + UNJOINED, self._ingest.started_at)
        self._chats: dict[str, list[Conversation]] = {}
        self._rows: dict[str, _Rows] = {}
        self._traces: dict[str, list[tuple[Step, str]]] = {}

    def _hash(self, line: LogLine) -> str:
        text = line.raw.decode(errors="replace").strip() or str(line.problem or line.value)
        return _keyed_hash(self._redactor.fingerprint, text)

    def _mark(self, chat: Conversation, position: str = "") -> Mark:
        number = float(position) if position.replace(".", "", 1).isdecimal() else None
        time = chat.started_at.timestamp() if chat.started_at else None
        may_be_reused = number is None and self._same_id != "append"
        user = self._user_of(chat) if may_be_reused and chat.metadata else None
        expires = may_be_reused and chat.names_session and len(chat.id) <= _LONGEST_REUSED_ID
        stands_alone = self._same_id == "separate"
        mark = Mark(self._file, chat.line, time, number, stands_alone, False, user, expires)
        for message in chat.messages:
            message[MARK] = mark
        return mark

    def _user_of(self, chat: Conversation) -> str | None:
        """Beside a reply, the same field may name whoever answered."""
        user = as_id(first(chat.metadata, *USER))
        if not user or all(message["role"] != "user" for message in chat.messages):
            return None
        return _keyed_hash(self._redactor.fingerprint, user.removesuffix(".0"))

    def _keep_row(self, row: Conversation, position: str) -> None:
        """Rows are gathered, to be redacted together, for as long as their positions go on."""
        mark = self._mark(row, "" if self._same_id == "append" else position)
        role = row.messages[0]["role"] if row.messages else ""
        if (rows := self._rows.get(row.id)) and rows.ends_before(row, mark, role):
            self._keep_chat(self._rows.pop(row.id).chat)
        self._rows.setdefault(row.id, _Rows(row)).add(row, mark, role)

    def _end_rows(self) -> None:
        chats = [rows.chat for rows in self._rows.values()]
        if len(chats) > 2 and all(len(chat.messages) == 1 for chat in chats):
            self.loaded.notes.append(f"{chats[0].source}: {_ONE_ROW_EACH}")
        for chat in chats:
            self._keep_chat(chat)
        self._rows = {}

    def _read(self, file: LogFile, line: LogLine, roles: dict[str, str]) -> str | None:
        """Keep all that a record holds, or none of it and return the cause."""
        try:
            found = list(read_record(line.value, roles, file.zone))
            for each in found:
                each.source, each.line = file.source, line.number
            texts = [
                as_text(each.texts if isinstance(each, Step) else each.metadata) for each in found
            ]
        except Unreadable as error:
            return str(error)
        except (RecursionError, *MISSHAPEN) as error:
            if "recursion" in str(error).lower():
                return f"{TOO_DEEP}."
            return f"a field does not hold what its format prescribes: {error}"
        for each, text in zip(found, texts, strict=True):
            if isinstance(each, Step):
                self._traces.setdefault(each.trace_id, []).append((each, text))
            elif each.format == ROWS:
                position = as_text(first(mapping(line.value), *NAMES["position"]))
                self._keep_row(each, position)
            else:
                self._keep_chat(each)
        return None

    def _reject(self, source: str, line: LogLine, problem: str) -> None:
        text = line.raw[:_REDACTED_BYTES].decode(errors="replace").strip()
        if line.value and not text and TOO_DEEP not in problem:
            text = str(line.value)[:_REDACTED_BYTES]
        cause, excerpt = self._redactor.texts([problem, text])
        excerpt = unless_about(self._ingest.erasures.ids, excerpt)
        self._batch.reject(source, line.number, cause, excerpt[:_EXCERPT_CHARACTERS])

    def _keep_chat(self, chat: Conversation) -> None:
        id_, is_rows = chat.id, chat.format == ROWS
        asked = [each["content"] for each in chat.messages if each["role"] == "user"][:2]
        if not is_rows and _NO_THREAD.match(id_) and chat.messages:
            chat.chain = digest([self._redactor.fingerprint, first_exchange(chat)])
        elif not is_rows and self._is_part(chat, len(asked)):
            self._mark(chat)
        chat = redacted(chat, self._redactor)
        chat.opening = opening_of(id_ or chat.id, asked)
        if UNREAD_TIME in chat.metadata and not self.loaded.notes:
            self.loaded.notes.append(
                f"{chat.source}:{chat.line}: the time is unclear, so it is kept as "
                f"metadata.{UNREAD_TIME}. Write times as YYYY-MM-DD HH:MM:SS."
            )
        self.loaded.conversations += bool(chat.messages)
        self._chats.setdefault(logged_id(chat.id), []).append(chat)

    def _is_part(self, chat: Conversation, turns: int) -> bool:
        if self._same_id == "unless_contradicted":
            return chat.names_thread and turns < 2
        return self._same_id == "append"

    def _add_chats(self) -> None:
        """Store a record that is alone with its id as it will most likely stay."""
        stored, erasures = {}, self._ingest.erasures
        if self._chats and self._ingest.stored:
            with unfiltered_database(self._project) as database:
                stored = stored_digests(database, self._chats)
        for id_, (chat, *others) in self._chats.items():
            roles = [message["role"] for message in chat.messages]
            is_part = bool(roles) and MARK in chat.messages[0]
            # The tables keep whether a result failed with its call, which a part may lack.
            lacks_calls = is_part and "tool" in roles and (id_ in stored or roles[0] == "tool")
            may_be_erased = erasures.name(id_) or erasures.cover(chat)
            if others or not roles or lacks_calls or may_be_erased:
                self._unjoined.steps += [
                    {"conversation_id": each.id, "thread_id": each.chain, "step": _as_json(each)}
                    | {"position": at}
                    for at, each in enumerate([chat, *others], len(self._unjoined.steps))
                ]
                continue
            version = ConversationVersion.of(join([], [chat])[0] if is_part else chat)
            if is_part or version.digest != stored.get(id_):
                self._batch.versions.append(version)

    def _add_steps(self) -> None:
        rows, pruned = self._batch.steps, {}
        if self._traces and self._ingest.has_pruned:
            with unfiltered_database(self._project) as database:
                pruned = pruned_among(database, self._traces)
        for records in self._traces.values():
            texts = self._redactor.texts([text for _, text in records])
            steps = [step.with_texts(text) for (step, _), text in zip(records, texts, strict=True)]
            trace_id = steps[0].trace_id
            thread_id = next(filter(None, (step.thread_id for step in steps)), None)
            previous = next(filter(None, (step.previous_trace_id for step in steps)), None)
            if any(map(self._ingest.erasures.name, (trace_id, thread_id, previous))):
                self.loaded.erased += 1
                continue
            times = [step.started_at for step in steps if step.started_at]
            if trace_id in pruned and all(time < pruned[trace_id] for time in times):
                self.loaded.pruned += 1
                continue
            ids = {
                "conversation_id": thread_id or trace_id,
                "trace_id": trace_id,
                "thread_id": thread_id,
                "previous_trace_id": previous,
            }
            rows += [
                ids | {"position": at, "step": as_text(step)}
                for at, step in enumerate(steps, len(rows))
            ]


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """A batch is a great many objects with no cycle, which the collector would walk in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
