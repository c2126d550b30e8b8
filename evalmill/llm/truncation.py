"""Notices that a server, as Ollama does, silently dropped a part of a prompt."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evalmill.core.chat import Message, text_of

if TYPE_CHECKING:
    from evalmill.llm.models import Model

_SMALLEST_CONTEXT = 1024
_KEPT_TOKENS = 8
"""Ollama cuts to the context or to half of it, give or take the few tokens that it always keeps."""
# These refuse a prompt that is too long. A model's name tells nothing: Ollama takes any alias.
_NEVER_CUTS = re.compile(r"https://(api\.(openai|anthropic)\.com|[\w.-]+\.azure\.com)(/|$)")
_USUAL_BYTES_PER_TOKEN = 4
_MOST_BYTES_PER_TOKEN = 6
_PADDING = "\nThat is all of the material, and nothing more follows it."


async def was_truncated(
    model: "Model", messages: Sequence[Message], tokens_read: int, **options: Any
) -> bool:
    """Only the count of tokens shows it.

    One that is low for the text, or is a usual size of context, may be chance. If a longer prompt,
    sent with the same `options`, gets it too, it isn't.
    """
    if tokens_read < _SMALLEST_CONTEXT - _KEPT_TOKENS or _NEVER_CUTS.match(model.settings.url):
        return False
    text = " ".join(text_of(message.get("content")) for message in messages)
    size, context = len(text.encode()), model.settings.context_tokens
    sizes = (1 << (tokens_read + _KEPT_TOKENS).bit_length() - 1, context, context // 2)
    is_suspect = size > tokens_read and any(abs(tokens_read - n) <= _KEPT_TOKENS for n in sizes)
    if size > tokens_read * _USUAL_BYTES_PER_TOKEN:
        words = text.split()
        if sum(len(word) > 2 for word in words) > tokens_read:  # Each takes a token.
            return True
        is_suspect |= len("".join(words).encode()) > tokens_read * _MOST_BYTES_PER_TOKEN
    if not is_suspect:
        return False
    content = messages[-1].get("content") or ""
    padding = _PADDING if isinstance(content, str) else [{"type": "text", "text": _PADDING}]
    longer = [*messages[:-1], messages[-1] | {"content": content + padding}]  # type: ignore[operator]
    return (await model.chat(longer, **options)).usage.input_tokens == tokens_read
