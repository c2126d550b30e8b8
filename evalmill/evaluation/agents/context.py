"""What an agent, and whatever answers its tools, is given for a run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from evalmill.core.case import Mock
from evalmill.evaluation.agents.guest.tools import Json
from evalmill.evaluation.agents.stand_ins import CaseStandIns
from evalmill.llm.models import Models
from evalmill.llm.secrets import expand
from evalmill.project import Project
from evalmill.project.settings.agents import AgentSettings


@dataclass(frozen=True)
class AgentContext:
    """Which agent of which project is run, and with what models and budget."""

    project: Project
    name: str
    models: Models
    run_id: str
    quiet: bool = False
    """Whether to drop what the agent prints, which could give away a test case."""
    warm: bool = False
    """Whether to go on with the process of the run's earlier trials, if it is still there."""

    @property
    def settings(self) -> AgentSettings:
        return self.project.settings.agents[self.name]

    @cached_property
    def default_mocks(self) -> list[Json]:
        return as_json(self.settings.mocks)

    @cached_property
    def stand_ins(self) -> CaseStandIns:
        return CaseStandIns(self.project)

    def environment(self, changes: dict[str, str] | None = None) -> dict[str, str]:
        """Return our own variables, with any changes, and above both the agent's `env`."""
        own = {name: expand(text) for name, text in self.settings.env.items()}
        return os.environ | (changes or {}) | own


def as_json(mocks: Iterable[Mock]) -> list[Json]:
    return [m.model_dump(mode="json", exclude=None if m.fallback else {"fallback"}) for m in mocks]
