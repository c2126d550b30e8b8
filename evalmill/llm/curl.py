"""The transport for many calls at once: libcurl, driven by the event loop."""

import os
import ssl
from collections import defaultdict
from functools import cache
from typing import Any

import pycurl

from evalmill.llm.curl_multi import Transfers
from evalmill.llm.http import CONNECT_SECONDS, Endpoint, HttpResponse, proxy_for

_MOST_MILLISECONDS = 2**31 - 1
_TO_TRUST = "\nTo trust a private authority, name its certificate in SSL_CERT_FILE."
_OPTIONS = {
    pycurl.ACCEPT_ENCODING: "identity",  # This also has a reply decoded that comes compressed.
    pycurl.CONNECTTIMEOUT: CONNECT_SECONDS,
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    pycurl.MAXAGE_CONN: 15,  # Gateways drop idle connections without a word.
    pycurl.NOPROXY: "",  # `proxy_for` has read the variables.
    pycurl.NOSIGNAL: True,
    pycurl.PATH_AS_IS: True,
}
# To libcurl, "name:" drops one of its own headers, and "name;" is a header with no value.
_DROPPED_HEADERS = ("accept", "expect")


class CurlTransport:
    def __init__(self) -> None:
        self._transfers = Transfers()
        self._proxy_for = cache(proxy_for)
        self._options = _OPTIONS | _authorities()
        # By the endpoint's name, so that a handle seldom has to be aimed anew.
        self._idle: defaultdict[str, list[tuple[pycurl.Curl, Endpoint]]] = defaultdict(list)

    async def send(self, endpoint: Endpoint, body: bytes, timeout: float) -> HttpResponse:
        idle = self._idle[endpoint.name]
        handle, aimed_at = idle.pop() if idle else (self._new_handle(), None)
        if aimed_at is not endpoint:
            self._aim(handle, endpoint)
        response = HttpResponse()
        lines: list[bytes] = []
        handle.setopt(pycurl.POSTFIELDS, body)
        handle.setopt(pycurl.HEADERFUNCTION, lines.append)
        handle.setopt(pycurl.WRITEFUNCTION, response.receive)
        # Rounded up, so that it never ends early. To libcurl, 0 is no limit.
        handle.setopt(pycurl.TIMEOUT_MS, int(min(max(timeout, 0) * 1000 + 2, _MOST_MILLISECONDS)))
        failure = await self._transfers.perform(handle)
        if failure is not None and not response.is_too_large:
            raise ConnectionError(f"{failure}{_TO_TRUST if 'certificate' in failure else ''}")
        response.status = handle.getinfo(pycurl.RESPONSE_CODE)
        response.media_type = (handle.getinfo_raw(pycurl.CONTENT_TYPE) or b"").decode("latin-1")
        if not response.is_success:
            fields = (line.decode("latin-1").partition(":") for line in lines)
            response.headers = {name.lower(): text.strip() for name, colon, text in fields if colon}
        idle.append((handle, endpoint))
        return response

    async def close(self) -> None:
        self._transfers.close()
        self._idle.clear()

    def _aim(self, handle: pycurl.Curl, endpoint: Endpoint) -> None:
        address, headers = endpoint.address, endpoint.all_headers
        lines = [
            f"{name}: {text}" if text.strip() else f"{name};" for name, text in headers.items()
        ]
        lines += (f"{name}:" for name in _DROPPED_HEADERS if name not in headers)
        handle.setopt(pycurl.URL, address)
        handle.setopt(pycurl.PROXY, (self._proxy_for(endpoint.origin) or "").encode())
        # libcurl sends a request again, unasked, when a reused connection dies before it answers.
        handle.setopt(pycurl.FRESH_CONNECT, not endpoint.retries)
        handle.setopt(pycurl.FORBID_REUSE, not endpoint.retries)
        handle.setopt(pycurl.HTTPHEADER, [line.encode() for line in lines])

    def _new_handle(self) -> pycurl.Curl:
        handle = pycurl.Curl()
        for option, value in self._options.items():
            handle.setopt(option, value)
        return handle


def _authorities() -> dict[int, Any]:
    """Trust whom Python's `ssl` trusts: the system, or SSL_CERT_FILE and SSL_CERT_DIR."""
    paths = ssl.get_default_verify_paths()
    if (named := os.environ.get(paths.openssl_cafile_env)) and not paths.cafile:
        return {pycurl.CAINFO: os.fsencode(named)}  # It is missing, and libcurl will name it.
    file, folder = (os.fsencode(path) if path else None for path in (paths.cafile, paths.capath))
    # The system's folder repeats its file, and would have it parsed anew for every connection.
    if file and not os.environ.keys() & {paths.openssl_cafile_env, paths.openssl_capath_env}:
        folder = None
    if not (file or folder):
        return {}
    return {
        pycurl.CAINFO: file,
        pycurl.CAPATH: folder,
        pycurl.PROXY_CAINFO: file,
        pycurl.PROXY_CAPATH: folder,
    }
