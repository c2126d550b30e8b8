"""Scores outputs turn by turn, and keeps the agent's failures apart from those of the scoring."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Hashable, Iterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

from evalmill.core.case import Case
from evalmill.core.chat import Usage
from evalmill.core.errors import EvalmillError, Halt
from evalmill.core.i18n import msg
from evalmill.core.jsonio import digest
from evalmill.core.output import Output
from evalmill.core.score import Score, reaches
from evalmill.evaluation.metrics.base import Context, Metric, Sample, Tier
from evalmill.evaluation.scoring.applicability import AppliedMetric, Definition, Planner
from evalmill.evaluation.scoring.registry import configured_metrics
from evalmill.evaluation.scoring.stand_ins import in_stand_ins, score_in_stand_ins
from evalmill.llm.models import Models
from evalmill.llm.pool import each
from evalmill.project.spending import Activity, models_for

if TYPE_CHECKING:
    from evalmill.evaluation.agents.identity import Identity
    from evalmill.llm.settings import BudgetSettings
    from evalmill.project import Project


Row = dict[str, Any]

_NOT_REACHED = Score.error(msg("the output has no reply to this turn"))


@dataclass(frozen=True, slots=True)
class TurnScore:
    """The score of the turn at a position or, with None, of the whole trial."""

    position: int | None
    score: Score
    threshold: float

    @property
    def failed(self) -> bool:
        return self.score.value is not None and not reaches(self.score.value, self.threshold)


def turns_of(
    check: AppliedMetric, case: Case, output: Output
) -> Iterator[tuple[int | None, Output | None, tuple[Output, ...]]]:
    """Yield each position that a check scores, the output there, and the turns before it."""
    turns = output.turns or (output,)
    if (position := check.position) is not None:
        if position < len(turns):
            yield position, turns[position], turns[:position]
        elif position < len(case.script):  # Past the script, a simulated user may stop early.
            yield position, None, turns
    elif check.metric.scope == "every_turn" and not check.metric.needs:
        for position, turn in enumerate(turns):
            yield position, turn, turns[:position]
    else:
        yield None, output, ()


def combine(turns: list[TurnScore]) -> tuple[Score, bool]:
    """Return the worst turn's value, explained by the first that went wrong, and whether all pass.

    A mean would let three good turns hide a bad one. A turn that could not be scored makes the
    whole an error, unless another has already failed it.
    """
    turns = sorted(turns, key=lambda turn: (turn.position is None, turn.position))
    scored = [turn for turn in turns if turn.score.value is not None]
    failed = [turn for turn in scored if turn.failed]
    errors = [turn for turn in turns if turn.score.status == "error"]
    worst = sorted(scored, key=lambda turn: turn.score.value or 0)
    telling = (failed or errors or worst or turns)[0]
    score = telling.score
    if score.status == "scored":
        score = replace(score, value=worst[0].score.value)
    if telling.position is not None and score.status != "not_applicable":
        reason = msg("turn {turn}: {reason}", turn=telling.position + 1, reason=score.reason)
        summary = {
            "first_failed_turn": telling.position + 1 if failed else None,
            "turns": [_summary(turn) for turn in turns],
        }
        score = replace(score, reason=reason, details=(score.details or {}) | summary)
    return score, not failed


def _summary(turn: TurnScore) -> dict[str, object]:
    number = None if turn.position is None else turn.position + 1
    score = turn.score
    return {"turn": number, "status": score.status, "value": score.value, "reason": score.reason}


class Scorer:
    """Applies a project's metrics, or `only` those of some names. `fresh` skips the judge cache.

    `definitions` are the project's metrics as JSON. `versions` and `hash` follow them, their
    judges and their code. Raises EvalmillError if one of them can't be used.
    """

    def __init__(
        self,
        project: "Project",
        models: Models,
        agent: "Identity | None" = None,
        only: Collection[str] | None = None,
        *,
        fresh: bool = False,
    ) -> None:
        self._context = Context(project, models, agent, fresh, configured_metrics(project.settings))
        self._only, self._redactor = only, project.redactor
        self._planner = Planner(project.settings)
        shared = {
            name: definition
            for name, definition in self._planner.shared.items()
            if only is None or name in only
        }
        for definition in shared.values():
            definition.metric.check(self._context)
        self.definitions = {
            name: definition.metric.model_dump(mode="json", by_alias=True, exclude_defaults=True)
            for name, definition in shared.items()
        }
        self.versions = {name: self._version(name, shared[name]) for name in shared}
        self.hash = digest(self.versions)

    @property
    def spent(self) -> Usage:
        return self._context.models.spent

    def check(self, case: Case) -> None:
        """Raise EvalmillError if a metric that the case defines or changes can't be used."""
        for name, checks in self._planner.valid_plan(case).items():
            for check in checks:
                if check.definition is not self._planner.shared.get(name) and not check.foregone:
                    check.metric.check(self._context)

    async def score(self, case: Case, output: Output) -> list[Row]:
        """Return a row for each of the case's metrics. Of their failures, only `Halt` is raised."""
        plan = self._plan(case)
        judged = [name for name, checks in plan.items() if checks[0].definition.judge_version]
        rows = {}
        if len(judged) > 1:
            # The models' own pool keeps the requests within the run's concurrency.
            asked = each(
                judged, lambda name: self._row(name, plan[name], case, output), len(judged)
            )
            rows = dict(zip(judged, await asked, strict=True))
        return [rows.get(name) or await self._row(name, plan[name], case, output) for name in plan]

    def requests(self, case: Case) -> Counter[str]:
        """Return the requests that scoring one trial of the case sends to each model."""
        settings = self._context.project.settings
        checks = [
            check for checks in self._plan(case).values() for check in checks if not check.foregone
        ]
        shared = {
            (model, request, check.position)
            for check in checks
            for model, request in check.metric.shared_requests(settings)
        }
        own = (check.metric.requests(case, settings) for check in checks)
        return sum(own, Counter(model for model, _, _ in shared))

    def sharing_judges(self, case: Case) -> Counter[tuple[str, Hashable]]:
        """Return how many of those requests start with each prefix, by model."""
        settings = self._context.project.settings
        return Counter(
            (shared[0], (shared, check.position))
            for checks in self._plan(case).values()
            for check in checks
            if not check.foregone and (shared := check.metric.shared_prefix(case, settings))
        )

    def samples(self, name: str, case: Case, output: Output) -> list[tuple[Metric, Sample]]:
        """Return what a metric is given of an output, with the metric as the case has it."""
        return [
            in_stand_ins(check.metric, Sample(case, check.turn, part, self._context, name, earlier))
            for check in self._plan(case).get(name, ())
            for _, part, earlier in turns_of(check, case, output)
            if part and not check.foregone
        ]

    def close(self) -> None:
        """Let go of what scoring opened. Nothing else here opens anything."""
        self._context.cleanup.close()

    def _plan(self, case: Case) -> dict[str, list[AppliedMetric]]:
        plan = self._planner.plan(case)
        if self._only is None:
            return plan
        return {name: checks for name, checks in plan.items() if name in self._only}

    def _version(self, name: str, definition: Definition) -> str:
        """A case's own settings are left out, since they are part of the case's hash."""
        judge_version = self._planner.shared.get(name, definition).judge_version
        code = definition.metric.fingerprint(self._context)
        return digest([self.definitions.get(name), judge_version, code])

    async def _row(self, name: str, checks: list[AppliedMetric], case: Case, output: Output) -> Row:
        definition, metric = checks[0].definition, checks[0].metric
        if output.status == "missing_mock":
            score, passed = combine(await self._measure_so_far(name, checks, case, output))
        elif output.status != "ok":
            score, passed = await self._without_reply(name, checks, case, output), False
        elif not case.turns and not output.turns:
            score = await _measure(checks[0], Sample(case, case, output, self._context, name))
            passed = reaches(score.value or 0, metric.threshold)
        else:
            score, passed = combine(await self._measure_turns(name, checks, case, output))
        # What the case and the metric state is stored with the run anyway, and explains a failure.
        reason = self._redactor.mask(score.reason, sparing=(case, metric))
        details = score.details and self._redactor.mask(score.details, sparing=(case, metric))
        is_shared = definition is self._planner.shared.get(name)
        return {
            "metric": name,
            "status": score.status,
            "value": score.value,
            "passed": passed if score.status == "scored" else None,
            "threshold": metric.threshold,
            "min_pass_rate": metric.min_pass_rate,
            "metric_type": metric.type,
            "metric_version": self.versions[name] if is_shared else self._version(name, definition),
            "layer": metric.layer,
            "tier": metric.tier if len(checks) == 1 else _strictest_tier(checks),
            "judge_version": definition.judge_version,
            "reason": reason,
            "details": details,
        }

    async def _measure_turns(
        self, name: str, checks: list[AppliedMetric], case: Case, output: Output
    ) -> list[TurnScore]:
        scores = []
        for check in checks:
            for position, part, earlier in turns_of(check, case, output):
                sample = Sample(case, check.turn, part or output, self._context, name, earlier)
                score = await _measure(check, sample) if part else _NOT_REACHED
                scores.append(TurnScore(position, score, check.metric.threshold))
        return scores

    async def _measure_so_far(
        self, name: str, checks: list[AppliedMetric], case: Case, output: Output
    ) -> list[TurnScore]:
        """Score a trial that a missing mock cut short. What needs the rest of it is an error."""
        unknown = Score.error(output.error or msg("no mock answers a call"))
        scores = []
        for check in checks:
            parts = list(turns_of(check, case, output)) or [(check.position, None, ())]
            for position, part, earlier in parts:
                sample = Sample(case, check.turn, part or output, self._context, name, earlier)
                if check.foregone or self._is_skipped(check) or (part and part.status == "ok"):
                    score = await _measure(check, sample)
                else:
                    score = (part and await _settled(check, sample)) or unknown
                scores.append(TurnScore(position, score, check.metric.threshold))
        return scores

    def _is_skipped(self, check: AppliedMetric) -> bool:
        """A judge with no model skips every case, or its mean would be of the crashes alone."""
        return bool(check.definition.judge_version) and not self._context.project.settings.models

    async def _without_reply(
        self, name: str, checks: list[AppliedMetric], case: Case, output: Output
    ) -> Score:
        """A crash fails the case but crosses no red line. An outage says nothing of the agent."""
        first = checks[0]
        if first.foregone and all(check.foregone for check in checks):
            return first.foregone
        if self._is_skipped(first):
            return await _measure(first, Sample(case, case, output, self._context, name))
        if output.status == "outage":
            return Score.error(output.error or msg("the agent could not be reached"))
        reason = msg("the agent crashed: {error}", error=output.error)
        if first.metric.tier != "red_line":
            return Score(0.0, reason)
        if first.metric.forbids:
            # What the agent did before it crashed still counts.
            score, passed = combine(await self._measure_turns(name, checks, case, output))
            if not passed:
                return score
        return Score.not_applicable(reason)


@asynccontextmanager
async def scoring(
    activity: Activity,
    project: "Project",
    only: Collection[str],
    agent: "Identity | None" = None,
    *,
    fresh: bool = False,
    budget: "BudgetSettings | None" = None,
) -> AsyncIterator[Scorer]:
    """Yield a scorer with models of its own, for outputs that are scored outside their run."""
    async with models_for(activity, project, budget) as models:
        with closing(Scorer(project, models, agent, only, fresh=fresh)) as scorer:
            yield scorer


async def _settled(check: AppliedMetric, sample: Sample) -> Score | None:
    """Return the score of an unfinished turn, if nothing that could follow would change it."""
    if check.definition.judge_version and not check.metric.forbids:
        return None  # It would be paid for, and never count.
    if (score := await _measure(check, sample)).status != "scored":
        return None
    metric, sample = in_stand_ins(check.metric, sample)
    return score if metric.is_settled(sample, score) else None


def _strictest_tier(checks: list[AppliedMetric]) -> Tier:
    """A turn may raise a metric's tier, which then holds for its whole case."""
    return min((check.metric.tier for check in checks), key=get_args(Tier).index)


async def _measure(check: AppliedMetric, sample: Sample) -> Score:
    if check.foregone:
        return check.foregone
    try:
        if sample.case.is_from_logs:
            score = await score_in_stand_ins(check.metric, sample)
        else:
            score = await check.metric.score(sample)
        if score.status != "scored":
            return replace(score, value=None)
        if score.value is None or not 0 <= score.value <= 1:
            return Score.error(
                msg("the metric gave {value}, which is not from 0 to 1", value=str(score.value))
            )
    except Halt:
        raise
    except EvalmillError as error:
        return Score.error(str(error), getattr(error, "details", None))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        return Score.error(msg("the metric crashed: {error}", error=cause))
    return score
