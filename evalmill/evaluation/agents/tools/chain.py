"""What answers an agent's tool calls, whichever kind of agent it is."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import orjson

from evalmill.core import placeholders
from evalmill.core.case import Case
from evalmill.core.chat import AnsweredBy, Message, ToolCall, reads_as_error
from evalmill.core.errors import Halt, Outage
from evalmill.core.i18n import joined, msg
from evalmill.core.text import shorten
from evalmill.core.tool_patterns import is_among, is_covered
from evalmill.evaluation.agents.context import AgentContext, as_json
from evalmill.evaluation.agents.guest.tools import Json, Runs, as_text
from evalmill.evaluation.agents.identity import tools_of
from evalmill.evaluation.agents.stand_ins import NEEDS_THE_KEY
from evalmill.evaluation.agents.tools.mocks import fitting, is_mocked, pick
from evalmill.evaluation.agents.tools.simulator import ToolSimulator
from evalmill.llm.reply import MAX_REPLY_BYTES, read_arguments

if TYPE_CHECKING:
    from evalmill.core.redaction.stand_ins import StandIns

_MOST_CALLS = 10_000
_MOST_SIMULATED = 50
"""In one turn. The clock stops for a simulation, so no timeout would end a loop of them."""
_UNWIND_SECONDS = 1
"""For an agent whose trial has ended to let go of its locks and connections."""


@dataclass(frozen=True, slots=True)
class ToolAnswer:
    """What the agent's side is to do: return the result, run the real tool, or stop."""

    action: Literal["return", "run", "stop"]
    result: Any = None
    is_error: bool = False
    number: int | None = None
    """The call's place in its turn, by which a real tool's result is recorded."""


STOP = ToolAnswer("stop")


class ToolChain:
    """Answers and records the calls of one trial.

    The first of these that can answer does: the case's mocks, the agent's defaults, the real tool
    if it is harmless, and a model that plays the tool. If none can, the trial is over.

    An adapter needs only `answer` and `record`, or `serve`, which takes either as JSON.
    """

    def __init__(
        self,
        context: AgentContext,
        case: Case,
        messages: Sequence[Message],
        simulator: ToolSimulator | None,
    ) -> None:
        self.calls: list[ToolCall] = []
        """Those of the present turn."""
        self.missing: str | None = None
        """Once a call has gone unanswered: which it was, and the fix."""
        self.excess: str | None = None
        """The limit on one turn's calls that the agent has passed, which fails the case."""
        self.halt: Exception | None = None
        """What stopped a simulation, and so must stop the run."""
        self.simulating_seconds = 0.0
        self.declared: dict[str, Json] = {}
        """The tools that were called, as the agent's framework describes them."""
        self._context, self._case, self._messages = context, case, messages
        self._simulator = simulator
        self._earlier: list[ToolCall] = []
        self._recorded_bytes = 0
        self._timer: tuple[asyncio.Timeout, float] | None = None

    @property
    def has_ended(self) -> bool:
        return bool(self.missing or self.excess or self.halt)

    def mocks_to_send(self) -> list[Json]:
        """Return the mocks for an agent that applies them itself, and so knows no order of sources.

        A default is left out where it could win over one of the case's own, or has placeholders.
        """
        own = self._own_mocks
        least: dict[str, int] = {}
        for mock in own:
            named = len(mock["arguments"] or ()) + mock["exact"]
            least[mock["name"]] = min(named, least.get(mock["name"], named))
        return own + [
            mock
            for mock in (self._context.default_mocks if is_mocked(self._case) else ())
            if mock["name"] not in least or len(mock["arguments"] or ()) < least[mock["name"]]
            if not placeholders.names_in(mock["result"])
        ]

    def tools_to_offer(self) -> list[Json]:
        """Return the agent's `tools`, or if it lists none, those that a mock names in full."""
        names = {mock["name"] for mocks in self._sources.values() for mock in mocks}
        return tools_of(self._context.settings) or [
            {"name": name, "parameters": {"type": "object", "additionalProperties": True}}
            for name in sorted(names)
            if "*" not in name
        ]

    async def answer(
        self, name: str, arguments: Any, *, has_real: bool = False, runs: Runs = "if_harmless"
    ) -> ToolAnswer:
        """Answer a call. `has_real` says that the agent's side could run the real tool."""
        call = ToolCall(name, read_arguments(arguments), delegates=runs != "if_harmless")
        async with self._in_order:
            if self.has_ended:
                return STOP
            if isinstance(call.arguments, str):
                return self._enter(call, None, {"error": "The arguments are not JSON."}, True)
            if has_real and (runs == "always" or not is_mocked(self._case)):
                return self._enter(call, "real")
            may_run = has_real and (runs == "unless_mocked" or self._is_harmless(call))
            if not may_run and self._may_hold_real_values(call):
                return self._end_at(call, NEEDS_THE_KEY)
            found = self._mock_for(call, self._earlier + self.calls)
            if found and not (may_run and found[1].get("fallback")):
                source, mock = found
                result = _filled(mock["result"], call) if source == "default" else mock["result"]
                return self._enter(call, source, result, mock["is_error"])
            if may_run:
                return self._enter(call, "real")
            if self._is_made_up(name):
                return self._enter(call, None, {"error": f"There is no tool {name}."}, True)
            return await self._simulate(call)

    def mocks_for(self, call: ToolCall | None = None) -> list[Json]:
        """Return the case's mocks and the defaults, or those that fit a call. None is used up."""
        if call is None:
            return self._own_mocks + self._context.default_mocks
        return [
            mocks[at]
            for source, mocks in self._sources.items()
            for at in fitting(mocks, call.name, self._as_read_by(source, call).arguments)
        ]

    def record(self, number: int, result: Any, is_error: bool | None = None) -> None:
        """Keep what came of a call, such as a real tool's result."""
        text = as_text(result)
        failed = reads_as_error(text) if is_error is None else bool(is_error)
        if self._is_within_limits(text):
            self.calls[number] = replace(self.calls[number], result=text, is_error=failed)

    async def serve(self, request: Json) -> ToolAnswer:
        """Take `{name, arguments, has_real}` or `{number, result, is_error}`.

        With a `name` and a `result`, it is a call that the agent's framework has dealt with itself.
        `{runs_agent}` gives the number of a call whose real tool has turned out to run an agent.
        """
        if (number := request.get("runs_agent")) is not None:
            call = self.calls[number]  # Its own code may act too, unless it is said to be harmless.
            self.calls[number] = replace(call, delegates=call.delegates or self._is_harmless(call))
            return ToolAnswer("return")
        if "number" in request:
            self.record(request["number"], request.get("result"), request.get("is_error"))
            return ToolAnswer("return")
        name, arguments = str(request["name"]), request.get("arguments")
        if self._context.settings.kind != "python":
            return await self.answer(name, arguments, has_real=bool(request.get("has_real")))
        if tool := request.get("tool"):
            self.declared[name] = tool
        if "result" not in request:
            options = {key: request[key] for key in ("has_real", "runs") if key in request}
            return await self.answer(name, arguments, **options)
        if self.has_ended:
            return STOP
        text = "" if request["result"] is None else as_text(request["result"])
        failed = request["is_error"] or reads_as_error(text)
        call = ToolCall(name, read_arguments(arguments), delegates=bool(request.get("delegates")))
        return self._enter(call, None, text, failed)

    def check_reported(self, call: ToolCall) -> ToolCall:
        """Account for a call that the agent reports, and did not ask about.

        Raises `Halt` if it may have reached a real tool. An endpoint or a command may have answered
        it from the mocks that it was sent, and then its result is one of theirs.
        """
        settings = self._context.settings
        if not is_mocked(self._case) or self._case.arguments is not None:
            return call
        source = None if settings.kind == "python" else self._source_of(call)
        is_allowed = settings.sandbox or self._is_harmless(call)
        if source or is_allowed:
            call = replace(call, answered_by=source or "real")
            self.calls += [] if self.has_ended else [call]
        elif settings.kind == "python" or not self._had_no_mock(call):
            raise self._bypassed(call)
        elif not self.has_ended:
            self._end_at(replace(call, result=None, is_error=False))
        return call

    def end_turn(self) -> None:
        self._earlier += self.calls
        self._clear_turn()

    def restart_turn(self) -> None:
        """Forget the present turn's calls, since it is about to be taken again."""
        self._clear_turn()
        for used in self._used.values():
            used.clear()
        for number, call in enumerate(self._earlier):
            if call.answered_by in ("mock", "default"):
                self._mock_for(call, self._earlier[:number])

    @asynccontextmanager
    async def timeout(
        self, seconds: float | None, grace: float = _UNWIND_SECONDS
    ) -> AsyncIterator[None]:
        """Limit a turn's time, not counting simulations. Once the trial ends, `grace` is left."""
        async with asyncio.timeout(seconds) as timer:
            self._timer = timer, grace
            try:
                yield
            finally:
                self._timer = None

    @cached_property
    def _own_mocks(self) -> list[Json]:
        return as_json(self._case.mocks)

    @cached_property
    def _in_order(self) -> asyncio.Lock:
        """Parallel calls take turns, so that a simulation sees all the results before it."""
        return asyncio.Lock()

    @cached_property
    def _used(self) -> dict[AnsweredBy, Counter[tuple[int, ...]]]:
        return {"mock": Counter(), "default": Counter()}

    @property
    def _sources(self) -> dict[AnsweredBy, list[Json]]:
        return {"mock": self._own_mocks, "default": self._context.default_mocks}

    def _clear_turn(self) -> None:
        self.calls, self.simulating_seconds, self._recorded_bytes = [], 0.0, 0

    def _is_within_limits(self, content: str) -> bool:
        """Count what is about to be recorded, and end a trial that would fill the memory."""
        self._recorded_bytes += len(content)
        if len(self.calls) >= _MOST_CALLS:
            self.excess = msg("The agent made over {n:,} tool calls in one turn.", n=_MOST_CALLS)
        elif self._recorded_bytes > MAX_REPLY_BYTES:
            self.excess = msg("The agent's tool calls hold over {n} MB.", n=MAX_REPLY_BYTES >> 20)
        else:
            return True
        self._expire()
        return False

    def _mock_for(self, call: ToolCall, earlier: list[ToolCall]) -> tuple[AnsweredBy, Json] | None:
        for source, mocks in self._sources.items():
            if mock := pick(mocks, self._as_read_by(source, call), earlier, self._used[source]):
                return source, mock
        return None

    def _as_read_by(self, source: AnsweredBy, call: ToolCall) -> ToolCall:
        """A case from logs holds stand-ins, while its agent may know the real values."""
        stand_ins = self._stand_ins_for(call) if source == "mock" else None
        return replace(call, arguments=stand_ins.put_in(call.arguments)) if stand_ins else call

    def _stand_ins_for(self, call: ToolCall) -> "StandIns | None":
        """Finding them takes a scan of the case, which a call that it has recorded does without."""
        if not (self._case.is_from_logs and self._case.mocks and call.arguments):
            return None
        is_recorded = any(mock["arguments"] == call.arguments for mock in self._own_mocks)
        return None if is_recorded else self._context.stand_ins.of(self._case)

    def _may_hold_real_values(self, call: ToolCall) -> bool:
        """Whether only the missing key could tell if one of the case's mocks fits."""
        stand_ins = self._stand_ins_for(call)
        if not stand_ins or stand_ins.has_key:
            return False
        wanted = [mock["arguments"] for mock in self._own_mocks if is_among(call, [mock["name"]])]
        sought = stand_ins.held_by(wanted) - stand_ins.held_by(call.arguments)
        return stand_ins.may_be_real(call.arguments, sought)

    def _is_harmless(self, call: ToolCall) -> bool:
        return is_covered(call, self._context.settings.harmless_tools)

    def _is_made_up(self, name: str) -> bool:
        """A model is offered all of its tools, so a call of any other is its own mistake."""
        settings = self._context.settings
        return settings.kind == "model" and all(tool.name != name for tool in settings.tools)

    async def _simulate(self, call: ToolCall) -> ToolAnswer:
        if self._simulator is None:
            return self._end_at(call)
        if sum(each.answered_by == "simulated" for each in self.calls) >= _MOST_SIMULATED:
            return self._end_at(
                call, msg("{n} results of this turn were simulated.", n=_MOST_SIMULATED)
            )
        try:
            with self._clock_stopped():
                result, is_error = await self._simulator.result_of(
                    call,
                    self._case,
                    self._messages,
                    self._earlier,
                    self.calls,
                    self.declared.get(call.name),
                )
        except Outage as outage:
            return self._end_at(
                call, msg("The model that plays tools failed: {cause}", cause=outage.cause)
            )
        except Exception as error:  # Raised here, it would leave the agent waiting for an answer.
            self.halt = error
            self._expire()
            return STOP
        return self._enter(call, "simulated", result, is_error)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        timer, started = self._timer, time.monotonic()
        if deadline := timer and timer[0].when():
            self._reschedule(None)
        try:
            yield
        finally:
            self.simulating_seconds += (waited := time.monotonic() - started)
            if deadline and timer is self._timer:
                self._reschedule(deadline + waited)

    def _enter(
        self, call: ToolCall, source: AnsweredBy | None, result: Any = None, is_error: bool = False
    ) -> ToolAnswer:
        text = None if source == "real" else as_text(result)
        if not self._is_within_limits(f"{call.arguments}{text}"):
            return STOP
        self.calls.append(replace(call, result=text, is_error=is_error, answered_by=source))
        action: Literal["run", "return"] = "run" if source == "real" else "return"
        return ToolAnswer(action, result, is_error, len(self.calls) - 1)

    def _end_at(self, call: ToolCall, *why: str) -> ToolAnswer:
        self.calls.append(call)
        cause = msg("No mock answers {call}, so the trial ended there.", call=self._shown(call))
        example = f"mocks: {{{call.name}: RESULT}}"
        fixes = [
            msg(
                "Give the case a mock, or agent {agent!r} a default, as in `{example}`.",
                agent=self._context.name,
                example=example,
            )
        ]
        if self._is_harmless(call) and self._context.settings.kind == "python":
            fixes.append(msg("To have the real tool run, call it through `tools.wrap`."))
        self.missing = joined("\n", [joined(" ", [cause, *why]), joined(" ", fixes)])
        self._expire()
        return STOP

    def _expire(self) -> None:
        if self._timer:
            self._reschedule(asyncio.get_running_loop().time() + self._timer[1])

    def _reschedule(self, deadline: float | None) -> None:
        if self._timer and not self._timer[0].expired():
            self._timer[0].reschedule(deadline)

    def _source_of(self, call: ToolCall) -> AnsweredBy | None:
        """Return whose mock a reported call agrees with, in as much as the agent reports of it."""
        if call.result is None and not self._context.settings.uses_mocks:
            return None
        for source, mocks in self._sources.items():
            fits = [mocks[place] for place in fitting(mocks, call.name, call.arguments)]
            if not call.arguments:
                fits += (mock for mock in mocks if mock["name"] == call.name)
            if any(call.result is None or _is_text_of(m["result"], call.result) for m in fits):
                return source
        return None

    def _had_no_mock(self, call: ToolCall) -> bool:
        """Whether an agent that applies the mocks itself found none, and gave up on the call."""
        has_mock = fitting(self.mocks_to_send(), call.name, call.arguments)
        gave_up = call.result is None or call.is_error
        return self._context.settings.uses_mocks and gave_up and not has_mock

    def _bypassed(self, call: ToolCall) -> Halt:
        case = self._case
        what = f"{self._shown(call)} in case {case.id!r}" if case.split == "dev" else "a call"
        return Halt(
            f"Agent {self._context.name!r} reported {what}, which did not go through the mocks. "
            "A real tool may have run, so the run was stopped.",
            "Have the mocks answer that tool. If it is harmless, list it in `harmless_tools`.",
        )

    def _shown(self, call: ToolCall) -> str:
        arguments = self._context.models.redactor.mask(as_text(call.arguments))
        return f"{call.name}({shorten(arguments, 200)})"


def _filled(result: Any, call: ToolCall) -> Any:
    """Put the call's arguments into a default. One that the call leaves out is null."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    values = {name: given.get(name) for name in placeholders.names_in(result)}
    return placeholders.fill(result, values) if values else result


def _is_text_of(value: Any, text: str) -> bool:
    with suppress(orjson.JSONDecodeError):
        if orjson.loads(text) == read_arguments(value):
            return True
    return text in (as_text(value), str(value))
