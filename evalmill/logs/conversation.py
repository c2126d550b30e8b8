"""A conversation as it is stored, and the steps of a trace or transcript that join into one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

from evalmill.core.chat import (
    Message,
    ToolCall,
    Usage,
    failed,
    new_call,
    new_message,
    new_result,
    pair_calls,
    reads_as_error,
    text_of,
    tool_calls_of,
)
from evalmill.core.errors import EvalmillError
from evalmill.core.jsonio import as_text
from evalmill.core.output import Output
from evalmill.core.records import Record, Unreadable, as_time, mapping

DELEGATED = "delegated"
"""The key under which a logged message holds the tool calls that subagents made before it.

That message is the result of the call that started them, where the log shows which that was.
"""
MARK = "mark"
"""The key under which a message holds its `Mark`, while it is being joined."""

BATCH = "batch"
"""The format of a batch API's files, in which only the caller's own id pairs two lines."""

Kind = Literal["model", "tool", "message", "other"]

SIDE_KINDS = ("guardrail", "evaluator", "embedding", "embeddings")

_TEXTS = (
    *("trace_id", "thread_id", "name", "input", "output", "call_id", "error"),
    *("model", "version", "feedback", "metadata"),
)
_TWO_BATCHES = (
    "two batches use its custom_id, so nothing shows which output answers which input. "
    "Put each batch's name into its ids."
)
_NO_TIME = datetime.max.replace(tzinfo=UTC)


class Mark(NamedTuple):
    """What tells a turn or a row that is read again from one that is said again."""

    file: str
    """A hash of the file's first record, which survives a copy, a rotation and gzip."""
    line: int | None
    time: float | None
    position: float | None = None
    stands_alone: bool = False
    """Whether the settings say that a conversation never goes on in another file."""
    is_last_read: bool = False
    """Whether the log's latest numbered row of this id was this one, or repeated it."""
    user: str | None = None
    """A keyed hash of who asked, if the log names them."""
    expires: bool = False
    """Whether its id is a session's, and short enough to come round again as a counter does."""

    @property
    def stamp(self) -> float | None:
        return self.time if self.position is None else self.position


NUMBERED = r"~[0-9]+$"
"""Ends the ids of the second and later conversations that were logged under one id."""


def logged_id(stored_id: str) -> str:
    return re.sub(NUMBERED, "", stored_id)


@dataclass(slots=True, kw_only=True)
class Facts:
    """What a log says about a conversation, beside its messages."""

    format: str = ""
    source: str = ""
    line: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    model: str | None = None
    version: str | None = None
    rating: float | None = None
    best_rating: float | None = None
    """Where the rating itself shows it: 1 for a thumb, and 5 for "4/5"."""
    feedback: str | None = None
    usage: Usage | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def learn(self, later: "Facts") -> None:
        """Take in what a later record says. Its place and its usage are the caller's to judge."""
        times = [t for t in (self.started_at, self.ended_at, later.started_at, later.ended_at) if t]
        self.started_at, self.ended_at = min(times, default=None), max(times, default=None)
        self.model = later.model or self.model
        self.version = later.version or self.version
        if later.rating is not None:
            self.rating, self.best_rating = later.rating, later.best_rating
        if later.feedback and later.feedback not in (self.feedback or ""):
            self.feedback = "\n".join(filter(None, (self.feedback, later.feedback)))
        self.metadata = self.metadata | later.metadata


@dataclass(slots=True, kw_only=True)
class Conversation(Facts):
    id: str
    messages: list[Message]
    """Their content is always text. Their indexes are the positions in the `messages` table."""
    ingested_at: datetime | None = None
    names_thread: bool = False
    """Whether its id came from a field such as `session_id`, rather than from `id`."""
    names_session: bool = False
    """Whether that field names a session, which ends, and not a thread, which may rest for days."""
    chain: str | None = None
    """If its records name no conversation: a hash of the first exchange, which they all repeat."""
    opening: str | None = None
    """See `removed.opening_of`."""

    @classmethod
    def from_json(cls, fields: Record) -> Self:
        chat = cls(**_typed(fields))
        for message in chat.messages:
            if MARK in message:
                message[MARK] = Mark(*message[MARK])
        return chat

    @property
    def tool_calls(self) -> list[ToolCall]:
        return tool_calls_of(self.messages)

    @property
    def own_messages(self) -> list[Message]:
        """The messages as a case or a metric gets them, without the work of subagents."""
        return [_own(message) for message in self.messages]

    def messages_between(self, start: int, end: int | None = None) -> list[Message]:
        """Return these positions' messages, with subagents' calls where they were made."""
        return [
            each
            for position in range(len(self.messages))[start:end]
            for each in (*self.delegated_before(position), _own(self.messages[position]))
        ]

    def calls_between(self, start: int, end: int | None = None) -> list[ToolCall]:
        """Return the calls of `messages_between`, each with its result, wherever that came."""
        messages, positions = self.messages, range(len(self.messages))[start:end]
        placed = [(at, call) for at in positions for call in messages[at].get(DELEGATED, ())]
        placed += [
            (at, replace(call, delegates=answer is not None and DELEGATED in messages[answer]))
            for (at, _, answer), call in zip(pair_calls(messages), self.tool_calls, strict=True)
            if at in positions
        ]
        return [call for _, call in sorted(placed, key=lambda each: each[0])]

    def delegated_before(self, position: int) -> Iterator[Message]:
        for number, call in enumerate(self.messages[position].get(DELEGATED, ())):
            id_ = f"delegated_{position}_{number}"
            yield new_message(
                "assistant", calls=[new_call(id_, call.name, as_text(call.arguments))]
            )
            yield _own(new_result(id_, call.result or "", is_error=call.is_error))


def _typed(fields: Record) -> Record:
    times = {name: as_time(fields[name]) for name in ("started_at", "ended_at")}
    return fields | times | {"usage": fields["usage"] and Usage(**fields["usage"])}


def count_calls(messages: Sequence[Message]) -> int:
    return sum(len(each.get("tool_calls") or ()) for each in messages)


def logged_output(messages: Sequence[Message], calls: Iterable[ToolCall]) -> Output:
    """Return a stretch of a log as an agent's output. Its reply is the last that the agent said."""
    said = (text_of(each.get("content")) for each in messages if each["role"] == "assistant")
    *_, reply = ["", *filter(None, said)]
    return Output(reply, messages=tuple(messages), tool_calls=tuple(calls))


def _own(logged: Message) -> Message:
    """`is_error` stays only on a failure, and on a success that reads like one."""
    message = {key: value for key, value in logged.items() if key not in (DELEGATED, "is_error")}
    if "tool_calls" in message:
        message["content"] = message["content"] or None
    elif message["role"] == "tool" and (failed(logged) or reads_as_error(logged["content"])):
        message["is_error"] = failed(logged)
    return message


@dataclass(slots=True, kw_only=True)
class Step(Facts):
    """Input and output stay as logged, since a step's start and end may come as two records."""

    trace_id: str
    id: str
    previous_trace_id: str | None = None
    parent_id: str | None = None
    thread_id: str | None = None
    kind: Kind | None = None
    name: str | None = None
    input: Any = None
    output: Any = None
    call_id: str | None = None
    error: str | None = None
    delegated: bool = False
    """Whether the log says that this is the work of a subagent, or one of the side kinds."""

    @property
    def order(self) -> datetime:
        return self.started_at or _NO_TIME

    @property
    def seconds(self) -> float:
        return (self.ended_at - self.order).total_seconds() if self.ended_at else 0

    @property
    def has_text(self) -> bool:
        return bool(self.input or self.output)

    @property
    def texts(self) -> Record:
        """The fields that may hold personal data."""
        return {name: getattr(self, name) for name in _TEXTS}

    def with_texts(self, redacted: str) -> Self:
        texts = mapping(redacted)
        if texts.keys() != set(_TEXTS):
            raise EvalmillError(
                "A pattern under `redaction` matches JSON's own words, such as null or a key.",
                "Make it match less.",
            )
        return replace(self, **texts)

    @classmethod
    def from_json(cls, fields: Record) -> Self:
        return cls(**_typed(fields))

    def complete(self, later: "Step") -> None:
        """Take in another record of this same step."""
        sides = ((self.input, later.input), (self.output, later.output))
        if self.format == BATCH and any(old and new and old != new for old, new in sides):
            raise Unreadable(_TWO_BATCHES)
        self.learn(later)
        self.usage = later.usage or self.usage
        for name in ("parent_id", "kind", "name", "input", "output", "call_id", "error"):
            if getattr(later, name) not in (None, "", {}):
                setattr(self, name, getattr(later, name))
