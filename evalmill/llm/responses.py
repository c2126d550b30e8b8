"""OpenAI's Responses API, translated from and to OpenAI-style messages. It stores nothing there."""

from collections.abc import Sequence

from evalmill.core.chat import Message, new_message, text_of
from evalmill.core.messages.parts import read_call
from evalmill.core.messages.replies import finish_of, read_items, reason_of_response
from evalmill.llm import openai
from evalmill.llm.reply import Reply
from evalmill.llm.settings import ModelSettings
from evalmill.llm.structured import Json

headers = openai.headers

# Within a tool loop, reasoning must be sent back with the items that followed it.
_ITEMS = "response_items"
# Chat Completions' parameters, and where this API has them.
_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


def url(settings: ModelSettings) -> str:
    return f"{openai.root(settings)}/responses"


def request(
    settings: ModelSettings, messages: list[Message], tools: Sequence[Json], schema: Json | None
) -> Json:
    items = [item for message in openai.render(messages) for item in _items(message)]
    body: Json = {"model": settings.model, "input": items, "store": False}
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if settings.max_tokens:
        body["max_output_tokens"] = settings.max_tokens
    if tools:
        # Left unsaid, `strict` may make every argument required.
        body["tools"] = [{"type": "function", "strict": False} | tool for tool in tools]
        if settings.api != "responses" or openai.is_reasoning_model(settings):  # Others refuse it.
            body["include"] = ["reasoning.encrypted_content"]
    if schema:
        body["text"] = {"format": _flat(openai.response_format(settings, schema))}
    return body


def parameters(given: Json) -> Json:
    """Return a model's parameters, of which some may be written for Chat Completions."""
    found = {_RENAMED.get(key, key): value for key, value in given.items()}
    for key, (outer, inner) in _NESTED.items():
        if (value := found.pop(key, None)) is not None:
            found[outer] = {inner: value} | found.get(outer, {})
    if wanted := found.pop("response_format", None):
        found["text"] = {"format": _flat(wanted)} | found.get("text", {})
    if isinstance(found.get("tool_choice"), dict):
        found["tool_choice"] = _flat(found["tool_choice"])
    return found


def reply(body: Json) -> Reply:
    finish, items = finish_of(reason_of_response(body)), body["output"]
    said = [item for item in items if item["type"] == "message"]
    calls = [read_call(item) for item in items if item["type"] == "function_call"]
    text = read_items(said[-1:])[0]["content"] if said else ""  # Any before it are commentary.
    if any(part["type"] == "refusal" for item in said for part in item["content"]):
        finish = "filtered"
    found = Reply(new_message("assistant", text, calls), finish or "stop", openai.usage(body))
    if not calls:
        return found
    thoughts = [item for item in items if item["type"] == "reasoning"]
    # Reasoning that is only an id can't be looked up, since nothing was stored.
    if all(item.get("encrypted_content") or item.get("content") for item in thoughts):
        found.message[_ITEMS] = items
    return found._replace(finish=finish or "tool_calls")


def _flat(choice: Json) -> Json:
    """This API has beside `type` what Chat Completions has under the type's name."""
    return (
        {"type": choice["type"], **choice[choice["type"]]} if choice["type"] in choice else choice
    )


def _items(message: Message) -> list[Json]:
    role, content = message["role"], message["content"]
    if role == "tool":
        output = _content(content)
        return [
            {"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}
        ]
    calls = (
        {"type": "function_call", "call_id": call["id"]}
        | {key: call["function"][key] for key in ("name", "arguments")}
        for call in message.get("tool_calls", ())
    )
    if _ITEMS in message:  # Its calls are sent as they were repaired.
        return [
            item | next(calls) if item["type"] == "function_call" else item
            for item in message[_ITEMS]
        ]
    said = text_of(content) if role == "assistant" else _content(content)
    return [{"role": role, "content": said}] * bool(said) + list(calls)


def _content(content: str | list[Json] | None) -> str | list[Json]:
    return list(map(_part, content)) if isinstance(content, list) else content or ""


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        image = part["image_url"]
        return {
            "type": "input_image",
            "image_url": image["url"],
            "detail": image.get("detail", "auto"),
        }
    if part["type"] == "file":
        return {"type": "input_file", **part["file"]}
    if part["type"] == "text":
        kept = {key: part[key] for key in ("text", openai.BREAKPOINT) if key in part}
        return {"type": "input_text", **kept}
    return part
