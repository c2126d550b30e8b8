"""The OpenAI chat and embeddings API, as OpenAI, Azure, DeepSeek, vLLM and Ollama speak it."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from evalmill.core.chat import Message, Usage, is_parts, new_message, reads_as_error, text_of
from evalmill.core.jsonio import parsed
from evalmill.core.messages.replies import are_items, finish_of, read_reply_message
from evalmill.core.messages.usage import read_usage
from evalmill.llm.prompt_cache import CacheMark
from evalmill.llm.reply import Reply
from evalmill.llm.settings import ModelSettings
from evalmill.llm.structured import Json, strict
from evalmill.llm.well_formed import well_formed

_OPENAIS_REASONING_MODEL = re.compile(r"(openai/)?(o\d|gpt-[5-9])")
_VERSIONED = re.compile(r"(?:openai/)?gpt-(\d+)(?:\.(\d+))?")
_FIRST_WITHOUT_CHAT_TOOLS = _FIRST_WITH_BREAKPOINTS = (5, 6)
BREAKPOINT = "prompt_cache_breakpoint"
_SAID = ("content", "refusal", "tool_calls")
_REASONING_KEYS = ("reasoning_content", "reasoning")


def url(settings: ModelSettings, path: str = "chat/completions") -> str:
    base = root(settings)
    is_dated = settings.api_version not in (None, "v1", "preview") and not settings.url.endswith(
        "/v1"
    )
    if settings.api != "azure" or not is_dated:
        return f"{base}/{path}"
    deployment = f"{base.removesuffix('/v1')}/deployments/{quote(settings.model)}"
    return f"{deployment}/{path}?api-version={settings.api_version}"


def root(settings: ModelSettings) -> str:
    if settings.api != "azure":
        return settings.url
    return f"{settings.url.removesuffix('/v1').removesuffix('/openai')}/openai/v1"


def is_reasoning_model(settings: ModelSettings) -> bool:
    """Whether its name is that of one of OpenAI's, here or behind a gateway."""
    return _OPENAIS_REASONING_MODEL.match(settings.model) is not None


def refuses_tools(settings: ModelSettings) -> bool:
    """Whether it is known to take tools on the Responses API alone."""
    if settings.api != "openai" or "api.openai.com" not in settings.url:
        return False
    is_recent = _version(settings) >= _FIRST_WITHOUT_CHAT_TOOLS
    return is_recent and settings.parameters.get("reasoning_effort") != "none"


def cache_mark(settings: ModelSettings) -> CacheMark | None:
    """Older models need no mark. Newer ones, left alone, charge for writing every request whole."""
    if _version(settings) < _FIRST_WITH_BREAKPOINTS:
        return None
    explicit = {"mode": "explicit"}
    return CacheMark({BREAKPOINT: explicit}, {"prompt_cache_options": explicit})


def _version(settings: ModelSettings) -> tuple[int, int]:
    version = _VERSIONED.match(settings.model)
    return (int(version[1]), int(version[2] or 0)) if version else (0, 0)


def headers(settings: ModelSettings, key: str | None) -> dict[str, str]:
    if key is None:
        return {}
    return {"api-key": key} if settings.api == "azure" else {"authorization": f"Bearer {key}"}


def request(
    settings: ModelSettings, messages: list[Message], tools: Sequence[Json], schema: Json | None
) -> Json:
    sent = render(messages)
    if "deepseek" in settings.model.lower():  # It refuses a call that comes without its reasoning.
        sent = [{"reasoning_content": ""} | each if "tool_calls" in each else each for each in sent]
    body: Json = {"model": settings.model, "messages": sent}
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    if settings.max_tokens:
        # OpenAI's reasoning models reject the old name, and Ollama knows no other.
        is_openai = settings.api == "azure" or is_reasoning_model(settings)
        is_openai |= "api.openai.com" in settings.url or ".azure.com" in settings.url
        body["max_completion_tokens" if is_openai else "max_tokens"] = settings.max_tokens
    if tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in tools]
    if schema:
        body["response_format"] = response_format(settings, schema)
    return body


def response_format(settings: ModelSettings, schema: Json) -> Json:
    if not settings.structured_output:
        return {"type": "json_object"}
    wanted = {"name": "reply", "strict": True, "schema": strict(schema)}
    return {"type": "json_schema", "json_schema": wanted}


def render(messages: Sequence[Message]) -> list[Message]:
    """Return the messages as this API takes them, which is also how agents are given them."""
    return [_unflagged(each) if "is_error" in each else each for each in well_formed(messages)]


def _unflagged(result: Message) -> Message:
    """The API has no flag for a failed result, so its text must say so. JSON stays JSON."""
    rest = {key: value for key, value in result.items() if key != "is_error"}
    text = text_of(result["content"])
    if not result["is_error"] or reads_as_error(text):
        return rest
    is_json = text.startswith(("{", "[")) and not isinstance(parsed(text), str)
    return rest | {"content": f'{{"error": {text}}}' if is_json else f"Error: {text}".strip()}


def reply(body: Json) -> Reply:
    choice = body["choices"][0]
    sent, reason = choice["message"], choice.get("finish_reason")
    if not (reason or any(sent.get(key) is not None for key in _SAID)):
        raise ValueError("the server broke off")
    content = sent.get("content") or sent.get("refusal") or ""
    if not isinstance(content, str):
        if not (is_parts(content) or are_items(content)):
            raise TypeError("the content is not text")
        content = "".join(each["content"] for each in read_reply_message({"content": content}))
    message = new_message("assistant", content)
    # DeepSeek wants even empty reasoning back.
    message |= {key: sent[key] for key in _REASONING_KEYS if sent.get(key) is not None}
    finish = "filtered" if sent.get("refusal") else finish_of(reason)
    if not (calls := sent.get("tool_calls")):
        return Reply(message, finish or "stop", usage(body))
    # Other keys stay, since some servers want their signatures back.
    calls = [call | {"id": call.get("id") or f"call_{n}"} for n, call in enumerate(calls)]
    if not all(isinstance(call["function"]["name"], str) for call in calls):
        raise TypeError("a tool call has no name")
    return Reply(message | {"tool_calls": calls}, finish or "tool_calls", usage(body))


def embeddings(body: Json) -> list[list[float]]:
    """Gemini leaves out an index of 0."""
    items = sorted(body["data"], key=lambda item: item.get("index") or 0)
    return [item["embedding"] for item in items]


def usage(body: Json) -> Usage:
    return read_usage(body.get("usage") or {})
