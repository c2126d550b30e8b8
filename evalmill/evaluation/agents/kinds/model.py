"""An agent that is a model with a system prompt, whose tools the case's mocks answer."""

from collections import Counter
from contextlib import nullcontext

from evalmill.core.chat import NO_USAGE, Call, Message, ToolCall
from evalmill.core.errors import Outage
from evalmill.core.i18n import msg
from evalmill.core.jsonio import dumps
from evalmill.core.output import Output, OutputStatus
from evalmill.evaluation.agents.base import Agent, AgentSession, cut_off, timed_out
from evalmill.evaluation.agents.context import AgentContext
from evalmill.evaluation.agents.identity import system_prompt, tools_of
from evalmill.evaluation.agents.tools.chain import ToolChain
from evalmill.llm.limits import AGENT_ACCOUNT
from evalmill.llm.prompt_cache import Breakpoint, prefix_key
from evalmill.llm.reply import Reply, read_arguments
from evalmill.llm.settings import CACHE_READ_RATE, CACHE_WRITE_RATE
from evalmill.llm.truncation import was_truncated

_BREAK_EVEN = (CACHE_WRITE_RATE - 1) / (1 - CACHE_READ_RATE)
"""The chance of a read at which a cache write pays for itself."""


class ModelAgent(Agent):
    def __init__(self, context: AgentContext) -> None:
        super().__init__(context)
        self._model = context.models[str(self.settings.model)]
        system = system_prompt(context.project, self.settings)
        self._opening: list[Message] = [{"role": "system", "content": system}] if system else []
        self._tools = tools_of(self.settings)
        self._prefix = prefix_key(dumps([self._tools, system]).decode()) if system else None
        self._steps: Counter[tuple[int, bool]] = Counter()
        """How often each step of a turn did, and did not, lead to another."""

    async def uses_mocks(self) -> bool:
        return True

    async def reply(self, session: AgentSession) -> Output:
        tools = session.tools
        earlier = session.messages
        if self._opening and session.is_from_logs:  # The prompt under test replaces the logged one.
            earlier = [message for message in earlier if message["role"] != "system"]
        added: list[Message] = []
        usage, seconds = NO_USAGE, 0.0
        cached: list[Breakpoint] = []

        def output(status: OutputStatus, error: str | None = None, text: str = "") -> Output:
            calls = tuple(tools.calls)
            return Output(
                text, status, error, tuple(added), calls, usage=usage, latency_ms=seconds * 1000
            )

        for step in range(self.settings.max_steps):
            sent = [*self._opening, *earlier, *added]
            # The last mark stays, so that what it wrote is read.
            cached = cached[-1:] + [Breakpoint(len(sent) - 1)] * self._is_worth_caching(step)
            try:
                reply = await self._ask(sent, cached, self.settings.timeout - seconds)
                await self._refuse_if_truncated(sent, reply.usage.input_tokens)
            except Outage as outage:
                return output("outage", str(outage))
            except TimeoutError:
                seconds = self.settings.timeout
                return output("crashed", timed_out(seconds))
            usage, seconds = usage + reply.usage, seconds + reply.seconds
            added.append(reply.message)
            self._steps[step, "tool_calls" in reply.message] += 1
            if reply.finish == "paused":
                continue
            if reply.finish == "length":
                tools.calls += map(_unanswered, reply.message.get("tool_calls", ()))
                return output("crashed", cut_off())
            if "tool_calls" not in reply.message:
                return output("ok", text=reply.text)
            added += await _results(tools, reply.message["tool_calls"])
            if tools.has_ended:
                return output("missing_mock")
        return output(
            "crashed", msg("The agent gave no answer in {n} steps.", n=self.settings.max_steps)
        )

    def _is_worth_caching(self, step: int) -> bool:
        """Only the reply tells whether another step will read this one, so earlier replies decide.

        For a step that no turn has finished yet, the one before it stands in, unless that is the
        first: one call and then the answer is the commonest loop.
        """
        if step + 1 == self.settings.max_steps:
            return False
        if step > 1 and not self._steps[step, True] + self._steps[step, False]:
            step -= 1
        went_on, ended = self._steps[step, True], self._steps[step, False]
        return went_on > _BREAK_EVEN * (went_on + ended)

    async def _ask(self, sent: list[Message], cached: list[Breakpoint], deadline: float) -> Reply:
        """Every case starts with the same tools and system prompt, which are cached apart."""
        prefixes, key = self._model.prefixes, self._prefix
        recurs = bool(cached) or self._steps.total() > 1
        turn = nullcontext(False) if key is None else prefixes.sending(key, recurs=recurs)
        async with turn as is_marked:
            return await self._model.chat(
                sent,
                tools=self._tools,
                account=AGENT_ACCOUNT,
                deadline=deadline,
                breakpoints=[Breakpoint(0), *cached] if is_marked else cached,
            )

    async def _refuse_if_truncated(self, sent: list[Message], tokens_read: int) -> None:
        if await was_truncated(self._model, sent, tokens_read, tools=self._tools, breakpoints=()):
            raise Outage(
                msg(
                    "The server of model {model!r} read only {tokens:,} tokens of the request.",
                    model=self._model.name,
                    tokens=tokens_read,
                ),
                msg("Give the server a longer context, and set the model's context_tokens to it."),
            )


def _unanswered(call: Call) -> ToolCall:
    function = call["function"]
    return ToolCall(function["name"], read_arguments(function.get("arguments")))


async def _results(tools: ToolChain, calls: list[Call]) -> list[Message]:
    results = []
    for call in calls:
        name, arguments = call["function"]["name"], call["function"].get("arguments")
        if tools.has_ended:  # It was made together with the one that got no answer.
            tools.calls.append(_unanswered(call))
        elif (await tools.answer(name, arguments)).action == "return":
            made = tools.calls[-1]
            result: Message = {"role": "tool", "tool_call_id": call["id"], "content": made.result}
            results.append(result | {"is_error": True} if made.is_error else result)
    return results
