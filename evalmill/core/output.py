"""What an agent did with a case."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalmill.core.chat import NO_USAGE, Message, ToolCall, Usage

OutputStatus = Literal["ok", "crashed", "outage", "missing_mock"]
"""A crash or a timeout fails the case. An outage says nothing about the agent.

With `missing_mock`, the trial ended at a call that nothing answered, so it has no reply.
"""


@dataclass(frozen=True)
class Output:
    """One trial of a case, or one turn of that trial.

    `text` is the last reply. `messages` run from the user's input to that reply, without the
    case's history. A trial of several turns holds each of them in `turns`, and their sum itself.
    """

    text: str = ""
    status: OutputStatus = "ok"
    error: str | None = None
    messages: tuple[Message, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    contexts: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    exit_code: int | None = None
    usage: Usage = NO_USAGE
    latency_ms: float | None = None
    turns: tuple["Output", ...] = ()
    state: Any = None
    """What the agent's teardown hook returned, as JSON."""
    schemas: dict[str, Any] = field(default_factory=dict)
    """The parameters of each tool that was called, where the agent's framework gave them."""


def parse_output(stored: dict[str, Any]) -> Output:
    """Return the output whose JSON this is."""
    parts = {
        key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()
    }
    parts["tool_calls"] = tuple(ToolCall(**call) for call in stored.get("tool_calls", ()))
    parts["turns"] = tuple(map(parse_output, stored.get("turns", ())))
    parts["usage"] = Usage(**stored.get("usage", {}))
    parts["state"] = stored.get("state")
    return Output(**parts)  # type: ignore[arg-type]
