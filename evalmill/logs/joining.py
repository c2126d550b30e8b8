"""Joins the records that share an id.

The rule: a record joins the conversation with its id unless it contradicts it, and is then a
conversation of its own, as is a turn or a row of another log or of a stranger. Records are taken
in the log's order, and a stored conversation keeps the marks of the turns and rows that it came
from, so it makes no difference where a log is cut.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate, islice
from operator import attrgetter

from evalmill.core.chat import Message, Usage
from evalmill.logs.conversation import MARK, Conversation, Mark
from evalmill.logs.formats.chat import REQUEST, ROWS
from evalmill.logs.history import message_key

_EVER = datetime.min.replace(tzinfo=UTC)
_LONGEST_SILENCE = timedelta(hours=12)


def join(
    stored: Sequence[Conversation],
    records: Iterable[Conversation],
    log_of: Callable[[str], str | None] = lambda _: None,
) -> list[Conversation]:
    """Return the stored conversations of one id with these records, and then any new ones.

    `log_of` names the log that a file is of, or None if it may be of any.
    """
    threads = list(map(_Thread, stored))
    # A whole service may log under one id, such as "default", so no record meets every user's.
    by_user: dict[str | None, dict[_Thread, None]] = defaultdict(dict)
    for each in threads:
        by_user[each.user][each] = None
    for chat in (part for whole in records for part in _parts(whole, threads)):
        record, log = _Record(chat), log_of(chat.source)
        near = [*by_user[None], *by_user[record.user]] if record.user else threads
        own = [each for each in near if not log or log_of(each.chat.source) in (log, None)]
        likeliest = sorted(
            own, key=lambda each: (each.chat.source == chat.source, bool(each.last_read))
        )[::-1]
        start = likeliest[0].rows_before(record) if own else []
        foreign = [each for each in near if each not in own] if len(own) < len(near) else []
        thread = _taking(record, likeliest, start) or _with_same_words(record, foreign)
        if not thread:
            threads.append(thread := _Thread(replace(chat, messages=start + chat.messages)))
        by_user[None].pop(thread, None)
        by_user[thread.user][thread] = None
        if record.positions:
            for each in {*own, thread}:
                each.note_last_read(record.positions[-1] if each is thread else None)
    return [thread.finished() for thread in threads]


def _parts(chat: Conversation, threads: list["_Thread"]) -> list[Conversation]:
    """Part the rows that come before a user's first, which may end another user's conversation."""
    if chat.format != ROWS or not any(each.user for each in threads):
        return [chat]
    users = [each[MARK].user if MARK in each else None for each in chat.messages]
    at = next((at for at, user in enumerate(users) if user), 0)
    if not at or all(each.user in (None, users[at]) for each in threads):
        return [chat]
    facts = {name: getattr(chat, name) for name in ("id", "format", "source", "line", "started_at")}
    return [
        Conversation(messages=chat.messages[:at], **facts),
        replace(chat, messages=chat.messages[at:]),
    ]


def _taking(record: "_Record", threads: list["_Thread"], start: list[Message]) -> "_Thread | None":
    """Give a record to the first of these conversations that takes it."""
    if record.positions:
        fitting = [each for each in threads if each.has_line_of(record)]
        fitting = fitting or [each for each in threads if each.starts_with(start)]
        takers = (t for t in fitting if t.repeats(record) or t.carry_on(record) or t.append(record))
        return next(takers, None)
    return (
        next((each for each in threads if each.repeats(record)), None)
        or next((each for each in threads if each.carry_on(record)), None)
        or next((each for each in _addressed_by(record, threads) if each.append(record)), None)
    )


def _addressed_by(record: "_Record", threads: list["_Thread"]) -> list["_Thread"]:
    """Return the one conversation, if any, that a turn or unnumbered rows may be appended to."""
    if not record.marks:
        return []
    mark = record.marks[0]._replace(user=record.user)
    open_ = [each for each in threads if not is_stranger(record.chat, mark, each.chat, each.user)]
    # A reply names no user, and goes with the message before it.
    return [max(open_, key=lambda each: each.last_line_in(mark.file))] if open_ else []


def is_stranger(part: Conversation, mark: Mark, known: Conversation, user: str | None) -> bool:
    """Whether a turn or a row is another user's, or is long before or after a conversation."""
    if mark.user and user and mark.user != user:
        return True
    if not (mark.expires and part.started_at and known.started_at):
        return False
    after = part.started_at - (known.ended_at or known.started_at)
    before = known.started_at - (part.ended_at or part.started_at)
    return max(after, before) > _LONGEST_SILENCE


def _with_same_words(record: "_Record", threads: list["_Thread"]) -> "_Thread | None":
    """Another log may hold a copy, feedback or a longer version. A lone greeting shows nothing."""
    if record.is_rows and len(record.keys) < 2:
        return None
    return next((each for each in threads if each.repeats(record) or each.carry_on(record)), None)


def chain(stored: Sequence[Conversation], records: Sequence[Conversation]) -> list[Conversation]:
    """Join records that name no conversation, by the history that each of them repeats."""
    threads: list[_Thread] = []
    by_id: dict[str, _Thread] = {}
    holding: dict[int, _Thread] = {}
    ending: dict[int, list[_Thread]] = defaultdict(list)
    if all(chat.started_at for chat in records if chat.messages):
        records = sorted(records, key=lambda chat: (not chat.messages, chat.started_at or _EVER))
    for at, chat in enumerate([*stored, *records]):
        record = _Record(chat)
        *starts, whole = prefix_hashes(record.keys)
        same, holder = by_id.get(chat.id), holding.get(whole)
        # Two users may well start with the same words, so a first turn is no repeat by itself.
        may_repeat = len(record.keys) > 2 or chat.started_at
        if holder and not (may_repeat and not is_later(chat, holder.chat)):
            holder = None
        is_new = at >= len(stored)
        if is_new and any(each and each.repeats(record) for each in (same, holder)):
            continue
        waiting = next(filter(None, map(ending.get, reversed(starts[1:]))), None)
        if is_new and waiting:
            thread = waiting.pop(waiting.index(same) if same and same in waiting else -1)
            thread.carry_on(record)
        else:
            threads.append(thread := _Thread(chat))
        by_id[chat.id] = thread
        holding |= dict.fromkeys([*starts, whole], thread)
        ending[whole].append(thread)
    return [thread.finished() for thread in threads]


def first_exchange(chat: Conversation) -> list[Hashable]:
    return list(map(message_key, islice(filter(_is_said, chat.messages), 2)))


def prefix_hashes(keys: Iterable[Hashable]) -> list[int]:
    """Return a hash of the first 0, 1, 2... of them."""
    return list(accumulate(keys, lambda before, each: hash((before, each)), initial=0))


def is_later(record: Conversation, known: Conversation) -> bool:
    return bool(record.started_at and known.ended_at and record.started_at > known.ended_at)


def _is_said(message: Message) -> bool:
    """A request sends its system prompt again, or another, so that is not compared."""
    return bool(message["role"] != "system")


class _Record:
    def __init__(self, chat: Conversation) -> None:
        self.chat = chat
        self.said = list(filter(_is_said, chat.messages))
        self.keys = list(map(message_key, self.said))
        self.marks: list[Mark] = [each[MARK] for each in chat.messages if MARK in each]
        self.is_rows = chat.format == ROWS and bool(self.marks)
        self.positions = [each.position for each in self.marks if each.position is not None]
        self.user = next((each.user for each in self.marks if each.user), None)


class _Thread:
    """A conversation that takes in a record in time that grows with the record alone."""

    def __init__(self, chat: Conversation) -> None:
        self.chat = replace(chat, messages=[])
        self._said: list[Message] = []
        self._keys: list[Hashable] = []
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        self._prompts: set[Hashable] = set()
        self.user: str | None = None
        self._forget_marks()
        self._add(chat.messages)

    def _forget_marks(self) -> None:
        for message in self.chat.messages:
            message.pop(MARK, None)
        self.last_read: list[Message] = []
        self._lines: set[tuple[Hashable, str, int | None]] = set()
        self._files: dict[str, int] = {}
        self._times: set[float | None] = set()
        self._stamps: dict[tuple[Hashable, float | None], set[str]] = {}
        self._by_position: dict[float, list[Message]] = {}
        self._last_position, self._shares_positions = 0.0, False

    def repeats(self, record: _Record) -> bool:
        """Take in what else a record says, if all of its messages are here already."""
        if not record.marks:
            is_known = not record.keys or any(self._holding(record.keys))
        elif record.is_rows:
            is_known = all(map(self._has, record.chat.messages))
        else:
            is_known = self._has_turn(record) or (
                not is_later(record.chat, self.chat)
                and any(MARK not in self._said[end - 1] for end in self._holding(record.keys))
            )
        if is_known:
            if not record.is_rows and (prompts := self._new_prompts(record)):
                self._add(prompts)
                self.chat.messages = (
                    self.chat.messages[-len(prompts) :] + self.chat.messages[: -len(prompts)]
                )
            self._learn(record.chat)
            if self._was_read_from(record):  # Its times may now be read in another zone.
                self.chat.started_at, self.chat.ended_at = (
                    record.chat.started_at,
                    record.chat.ended_at,
                )
            self.chat.usage = self.chat.usage or record.chat.usage
        return is_known

    def carry_on(self, record: _Record) -> bool:
        """Add the rest of a record that starts with this conversation, or with its end."""
        if record.is_rows:
            return self._carry_on_rows(record)
        overlaps = (
            size
            for size in range(min(len(record.keys) - 1, len(self._keys)), 0, -1)
            if self._keys[-size] == record.keys[0] and self._keys[-size:] == record.keys[:size]
        )
        if not (size := next(overlaps, 0)) and self._keys:
            return False
        for known, again in zip(self._said[len(self._said) - size :], record.said, strict=False):
            if again.get("is_error"):
                known["is_error"] = True
        holds_all = size == len(self._keys)
        self._add([*self._new_prompts(record), *record.said[size:]])
        self._learn(chat := record.chat)
        if holds_all:
            self.chat.source, self.chat.line, self.chat.format = chat.source, chat.line, chat.format
        if holds_all and not record.marks:  # It no longer consists of turns that were logged apart.
            self._forget_marks()
        # A request counts only its own tokens. A whole conversation counts all so far.
        self._count(chat.usage, is_total=holds_all and chat.format != REQUEST)
        return True

    def append(self, record: _Record) -> bool:
        """Add a turn, or rows whose positions are free."""
        if not record.marks or self._contradicted_by(record):
            return False
        if record.is_rows:
            self._add([each for each in record.chat.messages if not self._has(each)])
        else:
            self._add([*self._new_prompts(record), *record.said])
        self._learn(record.chat)
        self._count(record.chat.usage)
        return True

    def rows_before(self, record: _Record) -> list[Message]:
        """Return the rows that these follow, which a stranger may have repeated."""
        reached: float = self.last_read[0][MARK].position if self.last_read else self._last_position
        if not record.positions or reached >= record.positions[0] or self._is_closed_to(record):
            return []
        return [row for at, rows in self._by_position.items() if at <= reached for row in rows]

    def starts_with(self, rows: list[Message]) -> bool:
        return all(map(self._has, rows))

    def has_line_of(self, record: _Record) -> bool:
        row = record.chat.messages[0]
        return (message_key(row), row[MARK].file, row[MARK].line) in self._lines

    def last_line_in(self, file: str) -> int:
        return self._files.get(file, 0)

    def note_last_read(self, position: float | None) -> None:
        now = [] if position is None else self._by_position.get(position, [])[-1:]
        for rows, is_last in ((self.last_read, False), (now, True)):
            for row in rows:
                row[MARK] = row[MARK]._replace(is_last_read=is_last)
        self.last_read = now

    def finished(self) -> Conversation:
        """Put turns and rows in the order of their positions, or else of their times."""
        marks = [message.get(MARK) for message in self.chat.messages]
        for order in map(attrgetter, ("position", "time")):
            if all(mark and order(mark) is not None for mark in marks):
                self.chat.messages.sort(key=lambda message: order(message[MARK]))
                break
        return self.chat

    def _carry_on_rows(self, record: _Record) -> bool:
        """Rows carry on from messages that came without marks, or as another export of them."""
        if self._said and MARK in self._said[0]:
            if self._by_position and record.positions:
                return False
            first, again = self._said[0][MARK], record.said[0][MARK] if record.said else None
            if len(self._said) < 2 or not again or again.file == first.file:
                return False
            if again.time != first.time or record.keys[: len(self._keys)] != self._keys:
                return False
            starts = [0]
        else:
            starts = self._places.get(record.keys[0], []) if record.keys else []
        for start in [] if is_later(record.chat, self.chat) else starts:
            at, new = start, []
            for message, key in zip(record.said, record.keys, strict=True):
                if self._keys[at : at + 1] == [key]:
                    at += 1
                else:
                    new.append(message)
            # One message that is said again is no sign of having been read before.
            is_read_again = at - start > 1 or (start == 0 and record.chat.line == self.chat.line)
            if is_read_again and (at == len(self._keys) or not new):
                self._add([*self._new_prompts(record), *new])
                self._learn(record.chat)
                return True
        return not self.chat.messages and self.append(record)

    def _was_read_from(self, record: _Record) -> bool:
        """Whether this record alone is where the whole conversation, and its times, came from."""
        chat = record.chat
        is_there = (chat.source, chat.line) == (self.chat.source, self.chat.line)
        is_whole = record.keys == self._keys and (chat.format != REQUEST or len(self._keys) <= 2)
        return is_there and is_whole and chat.started_at is not None

    def _is_closed_to(self, record: _Record) -> bool:
        return record.marks[0].stands_alone and record.marks[0].file not in self._files

    def _contradicted_by(self, record: _Record) -> bool:
        if self._is_closed_to(record):
            return True
        for message in record.chat.messages:
            if (position := message[MARK].position) is None or self._has(message):
                continue
            if not self._by_position:
                if position < min(2, len(self._keys)):
                    return True
            elif there := self._by_position.get(position):
                # Where positions count turns, the last one is open to more messages.
                is_open = self._shares_positions or there[0]["role"] != message["role"]
                if position < self._last_position or not is_open:
                    return True
        return False

    def _has(self, message: Message) -> bool:
        """Whether this very turn or row was read before, rather than the same words."""
        mark, key = message[MARK], message_key(message)
        if (key, mark.file, mark.line) in self._lines:
            return True
        if not (files := self._stamps.get((key, mark.stamp))):
            return False
        is_elsewhere = files != {mark.file}
        if mark.position is not None:
            return is_elsewhere or not self._shares_positions
        # Some logs give every row the time of its conversation.
        return self.chat.format != ROWS or (is_elsewhere and len(self._times) > 1)

    def _has_turn(self, record: _Record) -> bool:
        """Two questions at one logged time may get the same answer, so that alone shows nothing."""
        if not self._has(record.chat.messages[-1]):
            return False
        return all(map(self._has, record.said)) or any(self._holding(record.keys))

    def _holding(self, keys: list[Hashable]) -> Iterator[int]:
        """Yield where each run of just these messages ends."""
        ends = (place + 1 for place in self._places.get(keys[-1], ()))
        return (end for end in ends if self._keys[max(0, end - len(keys)) : end] == keys)

    def _new_prompts(self, record: _Record) -> list[Message]:
        prompts = (each for each in record.chat.messages if not _is_said(each))
        return [each for each in prompts if message_key(each) not in self._prompts]

    def _add(self, messages: list[Message]) -> None:
        for message in map(dict, messages):
            key = message_key(message)
            self.chat.messages.append(message)
            if _is_said(message):
                self._places[key].append(len(self._keys))
                self._said.append(message)
                self._keys.append(key)
            else:
                self._prompts.add(key)
            if mark := message.get(MARK):
                self._remember(message, key, mark)

    def _remember(self, message: Message, key: Hashable, mark: Mark) -> None:
        self._lines.add((key, mark.file, mark.line))
        self._files[mark.file] = max(mark.line or 0, self.last_line_in(mark.file))
        self.user = self.user or mark.user
        if mark.is_last_read:
            self.last_read.append(message)
        self._times.add(mark.time)
        if mark.stamp is not None:
            self._stamps.setdefault((key, mark.stamp), set()).add(mark.file)
        if mark.position is not None:
            self._shares_positions |= mark.position in self._by_position
            self._by_position.setdefault(mark.position, []).append(message)
            self._last_position = max(self._last_position, mark.position)

    def _learn(self, record: Conversation) -> None:
        self.chat.learn(record)
        if (record.opening or "").startswith(self.chat.opening or ""):
            self.chat.opening = record.opening or self.chat.opening

    def _count(self, usage: Usage | None, is_total: bool = False) -> None:
        if usage:
            self.chat.usage = usage if is_total else usage + (self.chat.usage or Usage())
