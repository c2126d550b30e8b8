"""The parts of a conversation, shared by logs, cases, agents and judges."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from evalmill.core.files.values import as_list
from evalmill.core.jsonio import dumps, parsed

Message = dict[str, Any]
"""An OpenAI-style chat message: `role`, `content`, and `tool_calls` or `tool_call_id`."""

Call = dict[str, Any]
"""An item of `tool_calls`: an `id`, and a `function` with a `name` and `arguments` as JSON."""

AnsweredBy = Literal["mock", "default", "real", "simulated"]

UNKNOWN_TOOL = "unknown_tool"

# A part holds its matter under the name of its type, as Chat Completions has it, or under these.
_PART_KEYS = frozenset({"text", "image_url", "source", "data", "input", "tool_use_id"})
# Slow to compile, so `re` does it on first use.
_ERROR_TEXT = r"""(?ix)\W{0,3}(?:
    (?:[\w.]{1,40}\ ){0,2}[\w.]{0,60}(?:error|exception)\ ?[:(\]>]
    | (?:an\ )?(?:unexpected\ )?(?:error|exception)(?!s?\ (?:rate|count|log|code\ 0))\b
    | traceback\ \(most | failed\b | failure: | fatal: | (?:unable|failed)\ to\b
    | (?:http\ )?[45]\d\d\ (?:bad|unauth|forb|not\ |too\ |internal|service|gateway)
    | [\u4e00-\u9fff]{0,6}(?:错误|失败|异常|出错|超时)(?:[:：，,。！!]|$)
)"""
_FAILED = ("error", "failed", "failure", "fail")


def text_of(content: Any) -> str:
    """Return the text of a message's content, leaving out its images. Data is given as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if is_parts(content):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return dumps(content).decode()


def is_parts(content: Any) -> bool:
    """Tell a list of texts and images from a tool's rows, which a person may write as they are."""
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        return False
    return not content or any(map(_is_part, content))


def _is_part(item: dict[str, Any]) -> bool:
    if not isinstance(kind := item.get("type"), str):
        return item.keys() == {"text"}
    return kind in item or not _PART_KEYS.isdisjoint(item)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One use of a tool. Arguments that were not valid JSON stay the string that was sent."""

    name: str
    arguments: Any
    result: str | None = None
    is_error: bool = False
    answered_by: AnsweredBy | None = field(default=None, compare=False)
    """In a run: the case's mock, the agent's default, the real tool or a model in its place."""
    delegates: bool = field(default=False, compare=False)
    """Whether it is known to be a handoff or a sub-agent's call, which acts through other calls."""


@dataclass(frozen=True)
class Usage:
    """Input tokens include those read from a prompt cache (`cached_tokens`) or written to it.

    The cost is None where no price is known. `cache_saving` is how much more it would be uncached.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    cache_write_tokens: int = 0
    cache_saving: float = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> Self:
        if self is NO_USAGE:
            return other
        unpriced = self.cost is None and other.cost is None
        return type(self)(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            None if unpriced else (self.cost or 0) + (other.cost or 0),
            self.cache_write_tokens + other.cache_write_tokens,
            self.cache_saving + other.cache_saving,
        )


NO_USAGE = Usage()


def new_message(role: str, text: str = "", calls: Sequence[Call] = ()) -> Message:
    if calls:
        return {"role": role, "content": text, "tool_calls": list(calls)}
    return {"role": role, "content": text}


def new_result(
    call_id: str | None, text: str, name: str | None = None, is_error: bool | None = None
) -> Message:
    result: Message = {"role": "tool", "tool_call_id": call_id, "content": text}
    if name:
        result["name"] = name
    if is_error is not None:
        result["is_error"] = is_error
    return result


def new_call(id_: str | None, name: str, arguments: str) -> Call:
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}


def calls_in(message: Message) -> list[Call]:
    """Return a message's calls in full, though a person may write just `{name, arguments}`."""
    calls = message.get("tool_calls")
    return [_in_full(call) for call in as_list(calls)] if calls else []


def _in_full(call: Any) -> Call:
    if not isinstance(call, dict):
        return new_call(None, str(call), "{}")
    nested = call.get("function")
    function, others = (nested, call) if isinstance(nested, dict) else (call, {})
    kinds = type(call.get("id")), type(function.get("name")), type(function.get("arguments"))
    if others and kinds == (str, str, str) and call.get("type") == "function":
        return call
    given = next((function[key] for key in ("arguments", "args", "input") if key in function), None)
    arguments = given if isinstance(given, str) else dumps({} if given is None else given).decode()
    id_ = None if call.get("id") is None else str(call["id"])
    return {**others, **new_call(id_, str(function.get("name") or UNKNOWN_TOOL), arguments)}


def pair_calls(messages: Sequence[Message]) -> list[tuple[int, Call, int | None]]:
    """Return each call with its position and that of its result, if it has one.

    Logs reuse ids, leave them out, or give a call and its result different ones. A result answers
    the nearest open call with its id, or else an open call of the latest message that made any.
    """
    positions: list[int] = []
    calls: list[Call] = []
    answers: list[int | None] = []
    latest = range(0)
    by_id: dict[str | None, list[int]] = {}
    for position, message in enumerate(messages):
        if "tool_calls" in message and (made := calls_in(message)):
            latest = range(len(calls), len(calls) + len(made))
            calls += made
            for index in reversed(latest):
                positions.append(position)
                answers.append(None)
                by_id.setdefault(calls[index]["id"], []).append(index)
        elif message.get("role") == "tool":
            id_ = message.get("tool_call_id")
            same_id = None if id_ is None else by_id.get(str(id_))
            if same_id and answers[same_id[-1]] is None:
                answers[same_id.pop()] = position
            elif waiting := [index for index in latest if answers[index] is None]:
                name = message.get("name")
                named = (index for index in waiting if calls[index]["function"]["name"] == name)
                answers[next(named, waiting[0])] = position
    return list(zip(positions, calls, answers, strict=True))


def tool_calls_of(messages: Sequence[Message]) -> list[ToolCall]:
    """Return the calls that the messages hold, in order, each with its result."""
    uses = []
    for _, call, answer in pair_calls(messages):
        name, arguments = call["function"]["name"], parsed(call["function"]["arguments"] or "{}")
        if answer is None:
            uses.append(ToolCall(name, arguments))
        else:
            result = messages[answer]
            uses.append(ToolCall(name, arguments, text_of(result.get("content")), failed(result)))
    return uses


def failed(result: Message) -> bool:
    """Go by a result's own flag, or else by its text."""
    flag = result.get("is_error")
    return reads_as_error(text_of(result.get("content"))) if flag is None else bool(flag)


def reads_as_error(text: str) -> bool:
    """Judge a result by how it starts or by its top-level keys, never by a word inside it."""
    result = parsed(text) if text.startswith("{") else text
    if not isinstance(result, dict):
        return not text.startswith(("[{", '["')) and bool(re.match(_ERROR_TEXT, text))
    code = result.get("status_code") or result.get("statusCode") or result.get("status")
    return bool(
        result.get("error")
        or result.get("errors")
        or result.get("isError")
        or result.get("is_error")
        or result.get("errcode")
        or result.get("success") is False
        or result.get("ok") is False
        or (isinstance(code, int) and 400 <= code < 600)
        # A lookup that finds a failed payment has worked, and such a record has more fields.
        or (str(code).lower() in _FAILED and (code == "error" or len(result) <= 2))
    )
