"""A candidate scored on the answer that was logged, or on an agent's. Neither is a run."""

from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from typing import Any, Literal

from evalmill.core.case import Case
from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import msg
from evalmill.core.output import Output
from evalmill.evaluation.agents.context import AgentContext
from evalmill.evaluation.agents.identity import identify
from evalmill.evaluation.agents.kinds import build_agent
from evalmill.evaluation.agents.trial import run_trial
from evalmill.evaluation.runs.plan import new_run_id
from evalmill.evaluation.scoring.scorer import Scorer
from evalmill.llm.pool import run_sync
from evalmill.project import Project
from evalmill.project.spending import models_for

Result = Literal["passes", "fails", "unscored"]

_SHOWN = ("metric", "status", "value", "passed", "reason")


@dataclass(frozen=True)
class TryResult:
    """With no agent, the output is the one that was logged."""

    agent: str | None
    result: Result
    output: Output
    scores: list[dict[str, Any]]


def score_logged(project: Project, case: Case, logged: Output) -> TryResult:
    return run_sync(_try(project, case, logged))


def try_on_agent(project: Project, case: Case, agent: str | None = None) -> TryResult:
    """Take an agent through the case once, within the project's budget."""
    if not (agent := agent or current_agent(project)):
        raise EvalmillError(
            msg("The project has no agent."), msg("Add one under `agents` in evalmill.yaml.")
        )
    return run_sync(_try(project, case, agent))


def current_agent(project: Project) -> str | None:
    """Return the first agent that the schedule runs, or else the first of all."""
    settings = project.settings
    return next(iter((*settings.scheduled_agents, *settings.agents)), None)


async def _try(project: Project, case: Case, source: str | Output) -> TryResult:
    agent = source if isinstance(source, str) else None
    async with models_for("review", project) as models, AsyncExitStack() as stack:
        identity = identify(project, agent) if agent else None
        scorer = stack.enter_context(closing(Scorer(project, models, identity)))
        scorer.check(case)
        if isinstance(source, str):
            running = build_agent(AgentContext(project, source, models, new_run_id()))
            stack.push_async_callback(running.close)
            source = await run_trial(running, case)
        rows = await scorer.score(case, source)
    scores = [models.redactor.mask({key: row[key] for key in _SHOWN}) for row in rows]
    return TryResult(agent, _result(scores), source, scores)


def _result(scores: list[dict[str, Any]]) -> Result:
    verdicts = {score["passed"] for score in scores}
    if False in verdicts:
        return "fails"
    has_error = any(score["status"] == "error" for score in scores)
    return "passes" if True in verdicts and not has_error else "unscored"
