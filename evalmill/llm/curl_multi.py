"""Runs libcurl's transfers on the event loop, through its multi-socket interface.

pycurl's own `AsyncCurlMulti` gives the loop a watcher and a timer for each request. Here the loop
watches one selector and holds one timer, and all that is ready is dealt with in one step.
"""

import asyncio
import selectors

import pycurl

_MOST_IDLE_CONNECTIONS = 4096
_READ, _WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
_WANTED = {pycurl.POLL_IN: _READ, pycurl.POLL_OUT: _WRITE, pycurl.POLL_INOUT: _READ | _WRITE}
_READY = {
    _READ: pycurl.CSELECT_IN,
    _WRITE: pycurl.CSELECT_OUT,
    _READ | _WRITE: pycurl.CSELECT_IN | pycurl.CSELECT_OUT,
}


class Transfers:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, _MOST_IDLE_CONNECTIONS)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self._failures: dict[pycurl.Curl, asyncio.Future[str | None]] = {}
        self._watched: set[int] = set()
        self._due: float | None = None
        self._timer: asyncio.Handle | None = None
        self._is_arming = False
        self._sockets = selectors.DefaultSelector()
        self._loop.add_reader(self._sockets, self._advance)

    async def perform(self, handle: pycurl.Curl) -> str | None:
        """Return why the transfer failed, if it did. Cancelling this stops it."""
        self._multi.add_handle(handle)
        failure: asyncio.Future[str | None] = self._loop.create_future()
        self._failures[handle] = failure
        try:
            return await failure
        finally:
            if self._failures.pop(handle, None):
                self._multi.remove_handle(handle)

    def close(self) -> None:
        while self._failures:
            handle, failure = self._failures.popitem()
            self._multi.remove_handle(handle)
            failure.cancel()
        self._multi.close()
        self._set_timer(-1)
        self._loop.remove_reader(self._sockets)
        self._sockets.close()

    def _watch(self, wanted: int, socket: int, *_: object) -> None:
        if socket in self._watched:
            self._watched.remove(socket)
            self._sockets.unregister(socket)
        if wanted in _WANTED:
            self._watched.add(socket)
            self._sockets.register(socket, _WANTED[wanted])

    def _set_timer(self, milliseconds: int) -> None:
        """libcurl may change its mind for every transfer, so only its last word is acted on."""
        self._due = None if milliseconds < 0 else self._loop.time() + milliseconds / 1000
        if not self._is_arming:
            self._is_arming = True
            self._loop.call_soon(self._arm)

    def _arm(self) -> None:
        self._is_arming = False
        if self._timer:
            self._timer.cancel()
        self._timer = None if self._due is None else self._loop.call_at(self._due, self._advance)

    def _advance(self) -> None:
        if self._multi.closed:
            return
        for key, events in self._sockets.select(0):
            self._multi.socket_action(key.fd, _READY[events])
        self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        _, succeeded, failed = self._multi.info_read()
        ended = dict.fromkeys(succeeded) | {handle: cause for handle, _, cause in failed}
        for handle, cause in ended.items():
            if not (failure := self._failures[handle]).cancelled():
                failure.set_result(cause)
