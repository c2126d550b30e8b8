"""Posts a message to a webhook, whose URL is a secret."""

import asyncio
import ssl
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import httpx
import orjson

from evalmill.core.i18n import msg
from evalmill.core.redaction.known import Secrets
from evalmill.core.redaction.redactor import Redactor
from evalmill.llm.failures import Rejected, Transient
from evalmill.llm.http import CONNECT_SECONDS, Endpoint, Http, HttpResponse, proxy_for

_TIMEOUT_SECONDS = 15
_RETRIES = 3
# Too busy, or too many messages: Feishu's code, DingTalk's two, WeCom's, and the last two's -1.
_PASSING_CODES = {11232, 130101, 410100, 45009, -1}


class _OneOffTransport:
    """A connection for each request. An httpx client is left out, since it would log the URL."""

    async def send(self, endpoint: Endpoint, body: bytes, timeout: float) -> HttpResponse:
        url, headers, response = endpoint.address, endpoint.all_headers, HttpResponse()
        limits = {"timeout": {"connect": CONNECT_SECONDS}}
        request = httpx.Request("POST", url, headers=headers, content=body, extensions=limits)
        trusted = ssl.create_default_context()  # The system's authorities, as for models.
        try:
            async with (
                asyncio.timeout(timeout),
                httpx.AsyncHTTPTransport(trusted, proxy=proxy_for(endpoint.origin)) as transport,
                aclosing(await transport.handle_async_request(request)) as reply,
            ):
                response.status, response.headers = reply.status_code, reply.headers
                async for chunk in reply.aiter_raw():
                    response.receive(chunk)
                    if response.is_too_large:
                        break
        except (httpx.RequestError, TimeoutError, ImportError) as error:  # SOCKS needs an extra.
            raise ConnectionError(str(error)) from None
        return response

    async def close(self) -> None:
        """Nothing stays open."""


async def post_to_webhook(name: str, url: str, body: bytes, *, is_bot: bool) -> None:
    """A bot must confirm the message. Of any other webhook, HTTP 200 with no refusal will do."""
    # A server may echo the path that it was asked for, and the path is the secret.
    path, query = urlsplit(url).path.strip("/"), urlsplit(url).query
    parts = url, path, query, query.partition("&timestamp=")[0]
    redactor = Redactor(known=Secrets(("webhook", part) for part in parts))
    http = Http(_OneOffTransport(), 1, redactor)
    try:
        endpoint = Endpoint(name, url, {}, _TIMEOUT_SECONDS, _RETRIES)
        (code, why), _ = await http.post(endpoint, body, lambda reply, _: _outcome(reply))
    finally:
        await http.close()
    if code:
        refusal = msg(
            "{name} refused the message: {why} (code {code}).",
            name=name,
            why=redactor.mask(why),
            code=code,
        )
        raise Transient(refusal) if code in _PASSING_CODES else Rejected(refusal)
    if is_bot and code is None:
        raise Rejected(msg("{name} did not confirm the message.", name=name))


def _outcome(reply: bytes) -> tuple[int | None, str]:
    """Return the code and the reason that bots give inside HTTP 200. Success is 0."""
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(reply):
            case {"code": int(code), "msg": why} | {"errcode": int(code), "errmsg": why}:
                return code, str(why)
            case {"code": 0} | {"errcode": 0} | {"StatusCode": 0}:
                return 0, ""
    return None, ""
