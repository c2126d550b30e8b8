"""Providers' prompt caches: where to mark a request, and when to send it.

A provider reads the start of a request at a fraction of the price once it has answered another
that starts alike, tools and response schema included. Anthropic and newer OpenAI models cache only
up to a marked breakpoint, and charge extra to write it. Others cache by themselves, for nothing.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from evalmill.core.chat import Message, text_of
from evalmill.llm.limits import Limiter
from evalmill.llm.structured import Json

MIN_CACHED_TOKENS = 1024
"""Most providers cache no shorter prefix."""

_MIN_BYTES = 3 * MIN_CACHED_TOKENS  # Erring low costs only a wait: a short prefix is never charged.
_LIFETIME_SECONDS = 270  # Five minutes from the start of its last use, less time to get there.
_PREFIXES_KEPT = 1024


class CacheMark(NamedTuple):
    """What an API wants on the part that ends a prefix, and on a request that chooses its own."""

    on_part: Json
    on_request: Json


class Breakpoint(NamedTuple):
    """The end of a prefix: a message's index, and how many of its characters, if not all."""

    message: int
    characters: int | None = None

    def prefix(self, messages: Sequence[Message]) -> str:
        *whole, last = (text_of(each["content"]) for each in messages[: self.message + 1])
        return "".join([*whole, last[: self.characters]])


def marked(
    messages: Sequence[Message], breakpoints: Iterable[Breakpoint], mark: Json
) -> list[Message]:
    """Return the messages with the same text, and the API's mark on the part before each point."""
    sent = list(messages)
    for index, characters in breakpoints:
        content = sent[index].get("content")
        if isinstance(content, str) and content.strip():
            head = content[:characters]
            rest = [{"type": "text", "text": content[characters:]}] if head != content else []
            sent[index] = sent[index] | {"content": [{"type": "text", "text": head} | mark, *rest]}
    return sent


def prefix_key(prefix: str, *settings: Hashable) -> int | None:
    """Return what requests with this prefix are known by, or None if it is too short to cache."""
    return hash((prefix, settings)) if len(prefix.encode()) >= _MIN_BYTES else None


@dataclass
class _Group:
    """The requests under way that share a prefix."""

    unsent: int = 0
    unfinished: int = 0
    write: asyncio.Event | None = None
    """Set when the request that is filling the cache ends."""
    all_ended: asyncio.Event = field(default_factory=asyncio.Event)


class SharedPrefixes:
    """Of one model's requests that share a prefix, lets the first finish before the rest start."""

    def __init__(self, limiter: Limiter | None) -> None:
        self._limiter = limiter
        self._groups: dict[int, _Group] = {}
        self._last_used: dict[int, float] = {}

    @asynccontextmanager
    async def sending(self, key: int, *, recurs: bool = False) -> AsyncIterator[bool]:
        """Wait for a request's turn, and yield whether to mark its prefix.

        It is marked if it is cached, if another request waits to read it, or if the caller knows
        that it `recurs`. If the first request fails, the rest go at once.
        """
        group = self._groups.setdefault(key, _Group())
        group.unsent += 1
        group.unfinished += 1
        own_write = None
        try:
            try:
                if not self._is_cached(key):
                    await asyncio.sleep(0)  # Those that were started together have now all joined.
                    if group.write:
                        await group.write.wait()
                    elif recurs or group.unsent > 1:
                        own_write = group.write = asyncio.Event()
                        if self._limiter:  # Or earlier writes would expire before they are read.
                            await self._limiter.give_way()
            finally:
                group.unsent -= 1
            started, is_marked = time.monotonic(), bool(own_write) or self._is_cached(key)
            yield is_marked
            if is_marked:
                self._remember(key, started)
        finally:
            if own_write:
                own_write.set()
                group.write = None
            group.unfinished -= 1
            if not group.unfinished:
                self._groups.pop(key).all_ended.set()

    async def wait_for_all(self, key: int) -> None:
        """Keep in step with the others, so that the next prefix is shared with them too."""
        if group := self._groups.get(key):
            await group.all_ended.wait()

    def _is_cached(self, key: int) -> bool:
        used = self._last_used.get(key)
        return used is not None and time.monotonic() - used < _LIFETIME_SECONDS

    def _remember(self, key: int, used: float) -> None:
        self._last_used[key] = max(used, self._last_used.pop(key, used))
        if len(self._last_used) > _PREFIXES_KEPT:
            del self._last_used[next(iter(self._last_used))]
