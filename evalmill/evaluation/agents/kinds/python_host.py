"""A Python agent's own process, which can be killed and is never stale, and the calls to it."""

import asyncio
import atexit
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import IO, Any, Self

import orjson

from evalmill.core.errors import Outage
from evalmill.core.i18n import msg
from evalmill.core.jsonio import dumps
from evalmill.core.process_groups import groups
from evalmill.core.redaction.redactor import Redactor
from evalmill.evaluation.agents.base import Crash
from evalmill.evaluation.agents.context import AgentContext
from evalmill.evaluation.agents.guest import launcher
from evalmill.evaluation.agents.guest.frames import frame, read_frame
from evalmill.evaluation.agents.guest.tools import Json
from evalmill.evaluation.agents.identity import interpreter_of
from evalmill.evaluation.agents.tools.chain import STOP, ToolChain
from evalmill.llm.reply import MAX_REPLY_BYTES

_EXIT_SECONDS = 2
_MOST_PARKED = 2  # A gate goes back and forth between two runs.

_CANCEL_SECONDS = 1
_FAIR_STALL_SHARE = 0.1

# Trials are no production traffic, so the frameworks' hosted services are not to hear of them.
_NO_UPLOADS = {
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "LANGSMITH_TRACING_V2": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Host:
    """Serves an agent at the other end of a socket. It outlives any one event loop."""

    def __init__(self, context: AgentContext) -> None:
        self.socket, theirs = socket.socketpair()
        self.tool_socket, their_tools = socket.socketpair()
        self.greeting: dict[str, Any] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._relay: threading.Thread | None = None
        target = context.settings.python
        if callable(target):
            from evalmill.evaluation.agents.guest.serve import serve

            # A function object, as from a notebook, can't be sent to another process.
            _in_thread(serve, theirs, their_tools, target)
            return
        interpreter = interpreter_of(context.project.root, context.settings)
        threads = "one" if context.project.settings.concurrency == 1 else "many"
        descriptors = [theirs.fileno(), their_tools.fileno()]
        try:
            self._process = subprocess.Popen(
                [*launcher("serve", interpreter), *map(str, descriptors), str(target), threads],
                cwd=context.project.root,
                env=context.environment(_NO_UPLOADS),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if context.quiet else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
            )
        except OSError as error:
            self.socket.close()
            self.tool_socket.close()
            raise Outage(
                msg(
                    "The interpreter {interpreter} can't start: {strerror}.",
                    interpreter=interpreter,
                    strerror=error.strerror,
                )
            ) from None
        finally:
            theirs.close()
            their_tools.close()
        groups.watch(self._process.pid)
        if prints := self._process.stdout:
            self._relay = _in_thread(_relay, prints, context.models.redactor)

    @property
    def is_alive(self) -> bool:
        return self._process is None or self._process.poll() is None

    def stop(self, timeout: float = _EXIT_SECONDS) -> int | None:
        """End the agent and all that it started, and return its exit code."""
        for connection in (self.socket, self.tool_socket):
            with connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
        groups.kill(process.pid)
        if self._relay:
            self._relay.join(_EXIT_SECONDS)  # A daemon that left the group may hold the pipe open.
        return process.wait()


def _in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _relay(prints: IO[bytes], redactor: Redactor) -> None:
    """Pass on what an agent prints, in whole lines, since no secret spans two."""
    with prints:
        while line := prints.readline(MAX_REPLY_BYTES):
            with suppress(OSError, ValueError):  # A closed stderr must not block the agent.
                sys.stderr.write(redactor.mask(line.decode(errors="replace")))


_parked: dict[str, Host] = {}


def park(run_id: str, host: Host) -> None:
    """Keep a host for further trials of its run, which then don't import the agent again."""
    if replaced := _parked.pop(run_id, None):
        replaced.stop()
    _parked[run_id] = host
    for oldest in list(_parked)[:-_MOST_PARKED]:
        if evicted := _parked.pop(oldest, None):
            evicted.stop()


def unpark(run_id: str) -> Host | None:
    host = _parked.pop(run_id, None)
    if host and not host.is_alive:
        host.stop()
        return None
    return host


@atexit.register
def _stop_parked() -> None:
    while _parked:
        _parked.popitem()[1].stop()


class SharedProcessFailure(Exception):
    """The process died or froze under several calls, so that any of them may be at fault."""


class Channel:
    """Calls to a host, many at once, with a failure blamed only on the call that caused it."""

    def __init__(self, host: Host, turns: Streams, tool_calls: Streams):
        self.host = host
        self.is_healthy = True
        """False once a call has hung or the process has ended. It then takes no new calls."""
        reader, self._writer = turns
        tool_reader, self._tool_writer = tool_calls
        self._ids = count()
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._overlapped: set[int] = set()
        self._chains: dict[int, ToolChain] = {}
        self._tasks = {
            asyncio.create_task(self._listen(reader)),
            asyncio.create_task(self._listen_for_tools(tool_reader)),
        }

    @classmethod
    async def open(cls, host: Host, timeout: float) -> Self:
        reader, writer = await asyncio.open_connection(sock=host.socket.dup())
        try:
            host.greeting = host.greeting or await _greeting(reader, timeout)
            tool_calls = await asyncio.open_connection(sock=host.tool_socket.dup())
        except BaseException:
            writer.close()
            host.stop(0)
            raise
        return cls(host, (reader, writer), tool_calls)

    async def call(self, request: Json, timeout: float, tools: ToolChain | None = None) -> Json:
        """Return the host's answer. Raises `TimeoutError`, `Crash` or `SharedProcessFailure`."""
        number = next(self._ids)
        if self._waiting:
            self._overlapped |= {number, next(iter(self._waiting))}
        answer: asyncio.Future[Json] = asyncio.Future()
        self._waiting[number] = answer
        if tools:
            self._chains[number] = tools
        try:
            self._writer.write(frame(dumps(request | {"id": number})))
            limit = tools.timeout(timeout) if tools else asyncio.timeout(timeout)
            async with limit:
                return await asyncio.shield(answer)
        except TimeoutError:
            self._chains.pop(number, None)
            self.is_healthy = False
            stalled = await self._cancel(number, answer)
            if number in self._overlapped and stalled > timeout * _FAIR_STALL_SHARE:
                raise SharedProcessFailure from None
            raise
        except asyncio.CancelledError:
            self.is_healthy = False
            raise
        finally:
            del self._waiting[number]
            self._chains.pop(number, None)
            self._overlapped.discard(number)
            if not self.is_healthy and not self._waiting:
                self.close()

    def tell(self, message: Json) -> None:
        if self.is_healthy:
            self._writer.write(frame(dumps(message)))

    def close(self) -> None:
        """Leave a healthy host running, and kill any other."""
        for task in self._tasks:
            task.cancel()
        self._tool_writer.close()
        self._writer.close()
        if not self.is_healthy:
            self.host.stop(0)

    async def _cancel(self, number: int, answer: asyncio.Future[Json]) -> float:
        """Return for how long the process was frozen during the call."""
        self._writer.write(frame(dumps({"id": number, "cancel": True})))
        await asyncio.wait([answer], timeout=_CANCEL_SECONDS)
        if not answer.done():
            self.host.stop(0)
            answer.cancel()
        elif not answer.exception():
            return float(answer.result().get("stalled", "inf"))
        return float("inf")

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        while content := await read_frame(reader):
            message = orjson.loads(content)
            if (answer := self._waiting.get(message["id"])) and not answer.done():
                answer.set_result(message)
        self.is_healthy = False
        exit_code = self.host.stop()
        for number, answer in self._waiting.items():
            if answer.done():
                continue
            if number in self._overlapped:
                answer.set_exception(SharedProcessFailure())
            else:
                ended = msg("The agent's process ended with code {code}.", code=exit_code)
                answer.set_exception(Crash(ended))

    async def _listen_for_tools(self, reader: asyncio.StreamReader) -> None:
        while content := await read_frame(reader):
            self._tasks.add(task := asyncio.create_task(self._serve_tool(orjson.loads(content))))
            task.add_done_callback(self._tasks.discard)

    async def _serve_tool(self, request: Json) -> None:
        tools = self._chains.get(request["turn"])
        answer = await tools.serve(request) if tools else STOP
        self._tool_writer.write(frame(dumps({"id": request["id"], "answer": answer})))


async def _greeting(reader: asyncio.StreamReader, timeout: float) -> Json:
    try:
        async with asyncio.timeout(timeout):
            content = await read_frame(reader)
    except TimeoutError:
        raise Outage(msg("The agent took over {timeout:g} s to import.", timeout=timeout)) from None
    if content is None:
        raise Outage(msg("The agent's process ended as it started. It needs Python 3.10 or later."))
    greeting: Json = orjson.loads(content)
    if "error" in greeting:
        raise Outage(msg("The agent can't be imported: {error}", error=greeting["error"]))
    return greeting
