"""Repairs a conversation into one that a strict server accepts.

Logs and hand-written histories reuse ids, omit them, and leave calls unanswered. Cases keep them
as they are, and they are repaired on the way to an agent or a model.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from evalmill.core.chat import UNKNOWN_TOOL, Call, Message, is_parts, new_call, pair_calls, text_of
from evalmill.core.jsonio import digest, dumps, parsed

NO_RESULT = "No result was recorded for this call."

# What both OpenAI and Anthropic allow.
_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_NOT_IN_A_NAME = re.compile(r"[^\w-]+", re.ASCII)
_LONGEST_STEM = 55


def well_formed(messages: Sequence[Message]) -> list[Message]:
    """Return the messages with each call answered directly after it, under an id of its own.

    No call, result or text is lost, and what is well formed already stays as it is.
    """
    if all(map(_is_plain_text, messages)):
        return [message.copy() for message in messages]
    exchanges: dict[int, list[tuple[Call, Message]]] = {}
    answers = set()
    for position, call, answer in pair_calls(messages):
        result = {"role": "tool", "content": NO_RESULT} if answer is None else messages[answer]
        exchanges.setdefault(position, []).append((call, result))
        answers.add(answer)
    ids = _Ids()
    repaired: list[Message] = []
    for position, message in enumerate(messages):
        if position in exchanges:
            repaired += _step(message, exchanges[position], ids)
        elif message["role"] != "tool":
            if _says_something(message := _without_calls(message)):
                repaired.append(message)
        elif position not in answers:
            call = new_call(None, str(message.get("name") or UNKNOWN_TOOL), "{}")
            repaired += _step({"role": "assistant", "content": None}, [(call, message)], ids)
    return repaired


def _is_plain_text(message: Message) -> bool:
    if "tool_calls" in message or message["role"] == "tool":
        return False
    return isinstance(text := message.get("content"), str) and bool(text) and not text.isspace()


class _Ids:
    """The first call to use an id keeps it, so ids stay the same as a conversation grows."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._spare = (f"call_{number}" for number in count())

    def claim(self, id_: str | None) -> str:
        while id_ is None or id_ in self._taken or not _ID.fullmatch(id_):
            id_ = next(self._spare)
        self._taken.add(id_)
        return id_


def _step(message: Message, exchanges: list[tuple[Call, Message]], ids: _Ids) -> Iterator[Message]:
    calls = [_valid_call(call, ids) for call, _ in exchanges]
    if message["role"] not in ("assistant", "tool"):  # Its words must not become the agent's.
        if _says_something(said := _without_calls(message)):
            yield said
        message = {}
    yield message | {"role": "assistant", "content": _content(message), "tool_calls": calls}
    for call, (_, result) in zip(calls, exchanges, strict=True):
        result = _without_calls(result)
        named = {"name": call["function"]["name"]} if "name" in result else {}
        yield result | named | {"tool_call_id": call["id"], "content": result["content"] or ""}


def _valid_call(call: Call, ids: _Ids) -> Call:
    function = call["function"]
    valid = {"name": _name(function["name"]), "arguments": _arguments(function["arguments"])}
    return call | {"id": ids.claim(call["id"]), "function": function | valid}


def _name(name: str) -> str:
    if _NAME.fullmatch(name):
        return name
    stem = _NOT_IN_A_NAME.sub("_", name).strip("_")
    if name.isascii() and _NAME.fullmatch(stem):
        return stem
    return f"{stem[:_LONGEST_STEM] or 'tool'}_{digest(name)[:8]}"  # Two names must not become one.


def _arguments(text: str) -> str:
    """Return the JSON of an object, which holds anything else under `input`."""
    value = parsed(text) if text.strip() else {}
    if not isinstance(value, dict):
        return dumps({"input": value}).decode()
    return text if text.lstrip().startswith("{") else dumps(value).decode()


def _without_calls(message: Message) -> Message:
    rest = {key: value for key, value in message.items() if key != "tool_calls"}
    return rest | {"content": _content(message)}


def _content(message: Message) -> str | list[Message] | None:
    """Return text or parts, and None for what is only white space. Data becomes JSON."""
    content = message.get("content")
    if isinstance(content, str):
        return None if content.isspace() and message.get("role") != "tool" else content
    if content == [] and message.get("role") == "tool":
        return "[]"  # It found no rows.
    if content is None or not is_parts(content):
        return text_of(content) or None
    parts = [part if "type" in part else {"type": "text"} | part for part in content]
    return [part for part in parts if part["type"] != "text" or text_of([part]).strip()] or None


def _says_something(message: Message) -> bool:
    """A reply with no content may still hold blocks that its server wants back."""
    return any(value for key, value in message.items() if key not in ("role", "name"))
