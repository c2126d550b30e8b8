"""The Anthropic Messages API, translated from and to OpenAI-style messages."""

import re
from collections.abc import Sequence

from evalmill.core.chat import Call, Message, calls_in, new_message, text_of
from evalmill.core.jsonio import parsed
from evalmill.core.messages.replies import finish_of, read_reply_message
from evalmill.core.messages.usage import read_usage
from evalmill.llm.prompt_cache import CacheMark
from evalmill.llm.reply import Reply
from evalmill.llm.settings import ModelSettings
from evalmill.llm.structured import Json, strict
from evalmill.llm.well_formed import well_formed

_VERSION = "2026-10-21"
_LAST_VERSION_WITH_SAMPLING = "2023-06-01"
_DEFAULT_MAX_TOKENS = 8192
_SYSTEM_ROLES = ("system", "developer")
_THINKING = ("thinking", "redacted_thinking")
_MARK = "cache_control"
CACHE_MARK = CacheMark({_MARK: {"type": "ephemeral"}}, {})
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
# A paused turn goes on only if its blocks, the server's own tools among them, are sent back whole.
_PAUSED = "paused_blocks"
# A log may open with the agent's greeting, and some servers want the user to speak first.
_OPENING = "(The conversation starts.)"


def url(settings: ModelSettings) -> str:
    return f"{settings.url.removesuffix('/v1')}/v1/messages"


def headers(settings: ModelSettings, key: str | None) -> dict[str, str]:
    samples = settings.temperature is not None or settings.parameters.keys() & {"top_p", "top_k"}
    version = settings.api_version or (_LAST_VERSION_WITH_SAMPLING if samples else _VERSION)
    # Bedrock refuses a key that is sent both ways.
    has_own = "x-api-key" in map(str.lower, settings.headers)
    credentials = {"authorization": f"Bearer {key}"} if key and not has_own else {}
    return {"anthropic-version": version} | credentials


def request(
    settings: ModelSettings, messages: list[Message], tools: Sequence[Json], schema: Json | None
) -> Json:
    messages = well_formed(messages)
    body: Json = {
        "model": settings.model,
        "max_tokens": settings.max_tokens or _DEFAULT_MAX_TOKENS,
        "messages": _turns([each for each in messages if each["role"] not in _SYSTEM_ROLES]),
    }
    if system := [each for each in messages if each["role"] in _SYSTEM_ROLES]:
        body["system"] = _system(system)
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if tools:
        body["tools"] = [_tool(tool) for tool in tools]
    elif used := {call["function"]["name"] for each in messages for call in calls_in(each)}:
        # Some servers refuse a history of calls in a request that defines no tools.
        body["tools"] = [_tool({"name": name}) for name in sorted(used)]
        body["tool_choice"] = {"type": "none"}
    if schema and settings.structured_output:
        wanted = {"type": "json_schema", "schema": strict(schema, bounds=False)}
        body["output_config"] = {"format": wanted}
    return body


def reply(body: Json) -> Reply:
    blocks, stop = body["content"], body.get("stop_reason")
    usage = read_usage(body.get("usage") or {})
    if stop == "schema_enforcement_failed":
        return Reply({"role": "assistant", "content": ""}, "filtered", usage)
    ours = [block for block in blocks if block["type"] in ("text", "tool_use")]
    [message] = read_reply_message({"content": ours}) or [new_message("assistant")]
    if thinking := [block for block in blocks if block["type"] in _THINKING]:
        message["thinking_blocks"] = thinking
    if stop == "pause_turn":
        message[_PAUSED] = blocks
    finish = finish_of(stop) or ("tool_calls" if "tool_calls" in message else "stop")
    return Reply(message, finish, usage)


def _system(messages: list[Message]) -> str | list[Json]:
    blocks = [block for message in messages for block in _blocks(message)]
    if any(_MARK in block for block in blocks):
        return blocks
    return "\n\n".join(text_of(message["content"]) for message in messages)


def _tool(tool: Json) -> Json:
    named = {key: tool[key] for key in ("name", "description") if tool.get(key)}
    return named | {"input_schema": tool.get("parameters") or {"type": "object"}}


def _turns(messages: list[Message]) -> list[Json]:
    """Tool results belong to the user's turn, and the results of one step share a turn."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        blocks = _blocks(message)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if turns and turns[0]["role"] == "assistant":
        turns.insert(0, {"role": "user", "content": [{"type": "text", "text": _OPENING}]})
    return turns


def _blocks(message: Message) -> list[Json]:
    if _PAUSED in message:
        return list(message[_PAUSED])
    content = message.get("content") or []
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    # The API refuses a text that is all white space, even one that it wrote itself.
    parts = [part for part in parts if part["type"] != "text" or part["text"].strip()]
    blocks = [_image(part) if part["type"] == "image_url" else part for part in parts]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": blocks}
        if blocks and _MARK in blocks[-1]:  # It belongs on the result, not inside it.
            blocks[-1] = dict(blocks[-1])
            result[_MARK] = blocks[-1].pop(_MARK)
        if message.get("is_error"):  # The API refuses a failure that says nothing.
            result |= {"is_error": True, "content": blocks or [{"type": "text", "text": "Error"}]}
        return [result]
    uses = map(_tool_use, message.get("tool_calls") or ())
    return [*message.get("thinking_blocks", ()), *blocks, *uses]


def _tool_use(call: Call) -> Json:
    name, arguments = call["function"]["name"], parsed(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def _image(part: Json) -> Json:
    address = part["image_url"]["url"]
    if inline := _DATA_URL.match(address):
        source = {"type": "base64", "media_type": inline[1], "data": address[inline.end() :]}
    else:
        source = {"type": "url", "url": address}
    return {"type": "image", "source": source}
