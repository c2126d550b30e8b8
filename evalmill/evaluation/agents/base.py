"""The interface that every kind of agent implements."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalmill.core.case import Case
from evalmill.core.chat import Message, ToolCall, text_of
from evalmill.core.errors import Outage
from evalmill.core.i18n import msg
from evalmill.core.output import Output
from evalmill.evaluation.agents.context import AgentContext
from evalmill.evaluation.agents.tools.chain import ToolChain
from evalmill.evaluation.agents.tools.mocks import is_mocked
from evalmill.evaluation.agents.tools.simulator import ToolSimulator
from evalmill.llm.openai import render

if TYPE_CHECKING:
    from evalmill.evaluation.agents.tools.server import ToolServer


class Crash(Exception):
    """The agent failed the case by its own fault."""

    def __str__(self) -> str:
        message: str = self.args[0]  # As it was given, so that it can still be translated.
        return message


def timed_out(seconds: float) -> str:
    return msg("The agent timed out after {seconds:g} s.", seconds=seconds)


def cut_off() -> str:
    return msg("The agent's reply was cut off at its limit of tokens.")


@dataclass(slots=True)
class AgentSession:
    """One trial's conversation so far."""

    case: Case
    messages: list[Message]
    tools: ToolChain
    calls: list[ToolCall] = field(default_factory=list)
    id: str = field(default_factory=lambda: os.urandom(16).hex())
    trial_id: str = field(default_factory=lambda: os.urandom(8).hex())
    """Known to the hooks too. Unlike the session's id, no endpoint can replace it."""

    @property
    def is_from_logs(self) -> bool:
        return self.case.is_from_logs

    @property
    def is_mocked(self) -> bool:
        return is_mocked(self.case)

    def as_request(self) -> dict[str, Any]:
        """Return what an endpoint or a command is sent."""
        return {
            "messages": render(self.messages),
            "input": text_of(self.messages[-1]["content"]) if self.messages else "",
            "session_id": self.id,
            "trial_id": self.trial_id,
            "mocked": self.is_mocked,
            "mocks": self.tools.mocks_to_send(),
        }


Talk = Callable[["Agent", AgentSession], Awaitable[Output]]
"""Takes an agent through all the turns of a case."""


class Agent(ABC):
    """A kind of agent. Its methods may raise `Crash`, `TimeoutError`, `Outage` or `Halt`.

    A new kind needs only `reply`, which has `session.tools` answer each of its tool calls:

        class Clerk(Agent):
            async def reply(self, session: AgentSession) -> Output:
                started = time.perf_counter()
                hours = await session.tools.answer("opening_hours", {})
                return read_answer(session, f"{hours.result}", time.perf_counter() - started)
    """

    def __init__(self, context: AgentContext) -> None:
        self.context = context
        self.settings = context.settings
        self._simulator = ToolSimulator.of(context)

    def new_session(self, case: Case) -> AgentSession:
        messages = list(case.history)
        return AgentSession(
            case, messages, ToolChain(self.context, case, messages, self._simulator)
        )

    @abstractmethod
    async def reply(self, session: AgentSession) -> Output:
        """Answer the last message. The output's messages are those that the agent added."""

    async def call(self, session: AgentSession) -> Output:
        """Run as a tool alone, on the case's `arguments`."""
        raise Outage(f"A {self.settings.kind} agent can't be run on a case's `arguments`.")

    async def uses_mocks(self) -> bool:
        """Whether its tools are known to be answered by the mocks. Only a person can say so."""
        return self.settings.uses_mocks

    async def trial(self, session: AgentSession, talk: Talk) -> Output:
        """Hold the conversation, with whatever must come before and after it."""
        return await talk(self, session)

    @cached_property
    def tool_server(self) -> "ToolServer":
        """Where an agent that runs as another program asks about its tool calls."""
        from evalmill.evaluation.agents.tools.server import ToolServer

        return ToolServer()

    async def close(self) -> None:
        """Let go of whatever the calls needed."""
        if "tool_server" in vars(self):
            await self.tool_server.close()
