"""Turns what an agent hands back into an output, and text, images and calls into messages."""

import base64
import math
import mimetypes
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalmill.core.chat import (
    Message,
    ToolCall,
    Usage,
    new_call,
    new_message,
    new_result,
    reads_as_error,
)
from evalmill.core.errors import Outage
from evalmill.core.files.values import as_list
from evalmill.core.i18n import msg
from evalmill.core.messages.replies import ReplyDraft, are_items, read_items
from evalmill.core.messages.usage import read_usage
from evalmill.core.output import Output
from evalmill.evaluation.agents.base import AgentSession, Crash
from evalmill.evaluation.agents.guest.tools import Json, as_text
from evalmill.evaluation.agents.tools.chain import ToolChain
from evalmill.llm.reply import read_arguments
from evalmill.project import Project

_TEXT_KEYS = ("output", "content")

_URL_SCHEMES = ("data:", "http://", "https://")


def is_answer(value: Any) -> bool:
    """Whether a value has an answer's parts, and is not itself the reply."""
    return isinstance(value, dict) and "output" in value


def read_answer(session: AgentSession, answer: Any, seconds: float) -> Output:
    """Read text, or an object with `output`. Raises `Halt` if a call went around the mocks."""
    if isinstance(answer, str):
        answer = {"output": answer}
    if not isinstance(answer, dict):
        kind = msg("nothing") if answer is None else type(answer).__name__
        raise Crash(
            msg("The agent returned {kind}, not text or an object with `output`.", kind=kind)
        )
    if not answer.keys() & {*_TEXT_KEYS, "tool_calls"}:
        raise Crash(
            msg(
                "The agent's reply has no `output`, only: {keys}.", keys=", ".join(map(str, answer))
            )
        )
    parts = {name: part for name, part in answer.items() if part}
    try:
        text, made = read_output(next((answer[key] for key in _TEXT_KEYS if key in answer), None))
        calls = _merge(session.tools, as_list(parts.get("tool_calls")) or made)
        images = tuple(map(str, as_list(parts.get("images"))))
        return Output(
            text=text,
            messages=(
                *messages_of(calls, len(session.calls)),
                message_of("assistant", text, images),
            ),
            tool_calls=calls,
            contexts=tuple(map(as_text, as_list(parts.get("contexts")))),
            images=images,
            files={str(name): as_text(body) for name, body in parts.get("files", {}).items()},
            usage=_usage(parts.get("usage", {})),
            latency_ms=(seconds - session.tools.simulating_seconds) * 1000,
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise Crash(
            msg("The agent's `tool_calls`, `usage` or `files` is malformed: {cause}", cause=cause)
        ) from None


def message_of(role: str, text: str, images: Sequence[str] = ()) -> Message:
    if not images:
        return {"role": role, "content": text}
    pictures = [{"type": "image_url", "image_url": {"url": image}} for image in images]
    return {"role": role, "content": [{"type": "text", "text": text}] * bool(text) + pictures}


def messages_of(calls: Sequence[ToolCall], first_number: int) -> list[Message]:
    """Return the messages that stand for tool calls, each followed by its result."""
    messages: list[Message] = []
    for number, call in enumerate(calls, first_number):
        sent = new_call(f"call_{number}", call.name, as_text(call.arguments))
        messages.append(new_message("assistant", calls=[sent]))
        messages.append(new_result(sent["id"], call.result or "", is_error=call.is_error or None))
    return messages


def read_output(value: Any) -> tuple[str, list[Json]]:
    """The output may be a provider's parts or items, of which only the last text is the reply."""
    if not are_items(value):
        return "" if value is None else as_text(value), []
    (draft := ReplyDraft()).restate(read_items(value))
    return "".join(text for _, text in draft.texts[-1:]), draft.calls


def _tool_call(call: Json | str) -> ToolCall:
    if isinstance(call, str):
        return ToolCall(call, {})
    function = call.get("function") or call
    arguments = next((function[k] for k in ("arguments", "args", "input") if k in function), None)
    result = call.get("result", call.get("output", call.get("error") or None))
    text = None if result is None else as_text(result)
    if (failed := call.get("is_error")) is None:
        failed = call.get("error") or reads_as_error(text or "")
    return ToolCall(str(function["name"]), read_arguments(arguments), text, bool(failed))


def _merge(tools: ToolChain, reported: list[Any]) -> tuple[ToolCall, ...]:
    """A call that was both seen and reported counts once. No seen call is lost."""
    merged, observed = [], list(tools.calls)
    for call in map(_tool_call, reported):
        fits = (
            place
            for place, each in enumerate(observed)
            if each.name == call.name and call.arguments in (each.arguments, {})
        )
        if (place := next(fits, None)) is None:
            merged.append(tools.check_reported(call))
        else:
            seen = observed.pop(place)
            merged.append(replace(seen, is_error=seen.is_error or call.is_error))
    return (*merged, *observed)


def _usage(usage: Json) -> Usage:
    cost = None if usage.get("cost") is None else float(usage["cost"])
    if cost is not None and not 0 <= cost < math.inf:
        raise ValueError(f"{cost} is no cost")
    return replace(read_usage(usage), cost=cost)


def image_url(project: Project, image: str) -> str:
    """Return a URL as it is, and a file of the project or of its cases as a data URL."""
    if image.startswith(_URL_SCHEMES):
        return image
    media_type, _ = mimetypes.guess_type(image)
    if not media_type or not media_type.startswith("image/"):
        raise Outage(msg("{image} is not the name of an image file.", image=image[:200]))
    if (path := image_file(project, image)) is None:
        raise Outage(
            msg("The image {image} is in neither the project's folder nor its cases.", image=image)
        )
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"


def image_file(project: Project, image: str) -> Path | None:
    if image.startswith(_URL_SCHEMES):
        return None
    candidates = (project.root / image, project.cases_dir / image)
    return next((each for each in candidates if each.is_file()), None)
