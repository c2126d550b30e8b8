"""JSON over HTTP, with timeouts and bounded retries."""

import asyncio
import re
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol, TypeVar
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from evalmill.core.errors import EvalmillError
from evalmill.core.redaction.redactor import Redactor
from evalmill.llm.failures import Rejected, Transient, failure_of
from evalmill.llm.limits import Limiter
from evalmill.llm.reply import MAX_REPLY_BYTES, estimate_tokens

Read = TypeVar("Read")

CONNECT_SECONDS = 10

# A signed URL breaks if its escapes are respelt, so only what can't be sent is escaped.
_SENT_AS_WRITTEN = "%/:?@!$&'()*+,;=[]"
_NOT_IN_HEADERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_DEFAULT_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": "evalmill",
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    """How messages speak of it. They never give the URL, which may hold a secret."""
    url: str
    headers: Mapping[str, str]
    timeout: float
    retries: int
    limiter: Limiter | None = None

    @cached_property
    def origin(self) -> str:
        """The scheme, host and port, in ASCII."""
        with suppress(ValueError):
            url = urlsplit(self.url)
            if url.scheme in ("http", "https") and url.hostname:
                host = url.hostname.encode("idna").decode()
                host = f"[{host}]" if ":" in host else host
                return f"{url.scheme}://{host}" + ("" if url.port is None else f":{url.port}")
        raise EvalmillError(f"{self.name} has no valid URL.", "Give an http(s):// address.")

    @cached_property
    def address(self) -> str:
        """The URL as it is sent, without its login."""
        origin, url = self.origin, urlsplit(self.url)
        return origin + quote(url.path + (f"?{url.query}" if url.query else ""), _SENT_AS_WRITTEN)

    @cached_property
    def all_headers(self) -> dict[str, str]:
        headers, url = dict(_DEFAULT_HEADERS), urlsplit(self.url)
        if url.username or url.password:
            login = unquote(f"{url.username}:{url.password or ''}")
            headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        headers |= {name.lower(): value for name, value in self.headers.items()}
        if _NOT_IN_HEADERS.search("".join([*headers, *headers.values()])):
            raise Rejected(f"{self.name} has a header that HTTP can't carry.")
        return headers


class HttpResponse:
    """A transport fills it in. Only a failure needs its `headers`, with names in lower case."""

    status = 0
    media_type = ""
    headers: Mapping[str, str] = {}
    is_too_large = False

    def __init__(self) -> None:
        self.content = bytearray()

    def receive(self, chunk: bytes) -> int:
        """Add to the content, and return how many bytes were taken: none, past the limit."""
        self.content += chunk
        self.is_too_large = len(self.content) > MAX_REPLY_BYTES
        return 0 if self.is_too_large else len(chunk)

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class Transport(Protocol):
    """Carries one POST. It follows no redirect, keeps no cookie and logs no URL."""

    async def send(self, endpoint: Endpoint, body: bytes, timeout: float) -> HttpResponse:
        """Raises ConnectionError if the exchange fails, or takes over `timeout` seconds."""

    async def close(self) -> None: ...


def proxy_for(origin: str) -> str | None:
    scheme, _, host = origin.partition("://")
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Http:
    def __init__(self, transport: Transport, concurrency: int, redactor: Redactor) -> None:
        self._transport = transport
        self._slots = asyncio.Semaphore(concurrency)
        self._redactor = redactor

    async def close(self) -> None:
        await self._transport.close()

    async def post(
        self,
        endpoint: Endpoint,
        body: bytes,
        read: Callable[[bytes, str], Read],
        deadline: float | None = None,
    ) -> tuple[Read, float]:
        """Return what `read` makes of the reply and its media type, and the seconds it took.

        Raises `Outage` or `Halt`. An attempt that outlasts the caller's own `deadline`, in
        seconds, raises `TimeoutError` and is not repeated. Waits and failed attempts are not timed.
        """
        try:
            return await self._attempt(endpoint, body, read, deadline)
        except Transient as failure:
            from evalmill.llm.retries import retry  # It would slow every call that needs none.

            attempt = partial(self._attempt, endpoint, body, read, deadline)
            return await retry(attempt, failure, endpoint.retries)

    async def _attempt(
        self,
        endpoint: Endpoint,
        body: bytes,
        read: Callable[[bytes, str], Read],
        deadline: float | None,
    ) -> tuple[Read, float]:
        limit = endpoint.timeout if deadline is None else min(deadline, endpoint.timeout)
        async with self._slots:
            if endpoint.limiter:
                await endpoint.limiter.admit(estimate_tokens(body))
            started = time.perf_counter()
            try:
                response = await self._transport.send(endpoint, body, limit)
            except ConnectionError as error:
                if time.perf_counter() - started < limit:
                    cause = self._redactor.mask(str(error))
                    raise Transient(f"{endpoint.name} could not be reached.\n{cause}") from None
                if limit == deadline:
                    raise TimeoutError from None
                raise Transient(f"{endpoint.name} did not answer in {limit:g} s.") from None
            seconds = time.perf_counter() - started
        if response.is_too_large:
            raise Rejected(f"{endpoint.name} sent over {MAX_REPLY_BYTES >> 20} MB.")
        content = bytes(response.content)
        if not response.is_success:
            said = self._redactor.mask(content.decode(errors="replace"))
            raise failure_of(endpoint.name, response.status, response.headers, said)
        try:
            return read(content, response.media_type.lower()), seconds
        except (ValueError, LookupError, TypeError, AttributeError):
            said = self._redactor.mask(content.decode(errors="replace"))[:200]
            raise Transient(
                f"{endpoint.name} sent an unreadable reply.\nIt began: {said}"
            ) from None
