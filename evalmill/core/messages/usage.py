"""Token counts, from models' and agents' replies and from logs."""

import re
from contextlib import suppress
from typing import Any

from evalmill.core.chat import Usage
from evalmill.core.records import first, flattened, mapping

_MOST_TOKENS = 10**12
_MOST_LOGGED = 2**32
_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "prompt", "input")
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens"),
    *("completion", "output"),
)


def read_usage(counts: dict[str, Any]) -> Usage:
    """Read tokens as either API, or an agent, counts them. Raises `ValueError` on nonsense."""
    get = counts.get
    output = _count(get("output_tokens"), get("completion_tokens"))
    total = _count(get("total_tokens"))
    cache_read = _count(get("cache_read_input_tokens"))
    details = get("prompt_tokens_details") or get("input_tokens_details") or {}
    cached = _count(get("cached_tokens"), details.get("cached_tokens")) or cache_read
    cache_creation = _count(get("cache_creation_input_tokens"))
    written = _count(get("cache_write_tokens"), details.get("cache_write_tokens")) or cache_creation
    # Anthropic alone leaves what the cache held out of its count.
    taken = (
        _count(get("prompt_tokens"))
        or _count(get("input_tokens")) + cache_read + cache_creation
        or max(0, total - output)
    )
    taken += cached if cached > taken else 0
    taken += written if cached + written > taken else 0
    # Gemini counts its thinking in the total alone.
    return Usage(taken, max(output, total - taken), cached, cache_write_tokens=written)


def _count(value: Any, otherwise: Any = None) -> int:
    if value is None and not (value := otherwise):
        return 0
    if not 0 <= (tokens := int(value)) < _MOST_TOKENS:
        raise ValueError(f"{tokens} is no count of tokens")
    return tokens


def find_usage(logged: Any, *, cache_is_apart: bool = False) -> Usage | None:
    """Put a log's counts in a provider's words, and read those. What is no count is passed over.

    Unless a total shows otherwise, `cache_is_apart` says that the input leaves out the cache's.
    """
    flat = {}
    for name, count in flattened(mapping(logged)).items():
        with suppress(TypeError, ValueError):
            if 0 <= int(count) < _MOST_LOGGED:
                flat[name] = int(count)
    sent, output = first(flat, *_INPUT), first(flat, *_OUTPUT)
    if sent is None and output is None:
        return None
    cache = [(name.lower(), count) for name, count in flat.items() if "cache" in name.lower()]
    read = max((n for name, n in cache if re.search("read|cached|hit", name)), default=0)
    written = max((n for name, n in cache if re.search("creation|write", name)), default=0)
    if (total := first(flat, "total", "total_tokens", "totalTokens")) is not None:
        cache_is_apart = total >= (sent or 0) + (output or 0) + read + written
    counts = {"input_tokens": sent, "output_tokens": output, "total_tokens": total}
    if cache_is_apart or read + written > (sent or 0):
        counts |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return read_usage(counts | {"cached_tokens": read, "cache_write_tokens": written})
