"""Which of two stored runs a judge prefers, trial against trial, and how sure that is."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import astuple, dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

from evalmill.core.case import Case
from evalmill.core.chat import Message
from evalmill.core.errors import EvalmillError, Halt, Outage, Untrustworthy
from evalmill.core.i18n import msg
from evalmill.core.output import Output, OutputStatus
from evalmill.core.stats.estimate import Estimate, mean_shift
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.agents.identity import Identity
from evalmill.evaluation.judges import material
from evalmill.evaluation.judges.base import default_judge_model, refuse_own_model
from evalmill.evaluation.judges.client import JudgeClient
from evalmill.evaluation.judges.light.cascade import PreferenceCascade
from evalmill.evaluation.judges.pairwise import DEFAULT_CRITERION, Pick, Preference, prefer
from evalmill.evaluation.runs.files import stored_trials
from evalmill.evaluation.runs.run import find_run
from evalmill.evaluation.scoring.registry import configured_metrics
from evalmill.llm.pool import each, run_sync
from evalmill.project import Project
from evalmill.project.spending import models_for
from evalmill.project.unfiltered import unfiltered_database

_SAME_CASES = """
    select case_id from run_cases group by case_id having count(distinct case_hash) = 1
"""

_LEAD: dict[Pick, int] = {"first": -1, "tie": 0, "second": 1}


@dataclass(frozen=True, slots=True)
class TrialOutcome:
    """What one run did in one trial. `text` is the reply, with any steps and later turns."""

    status: OutputStatus
    text: str


@dataclass(frozen=True, slots=True)
class TrialPair:
    """One trial of one case in both runs. With no winner, the reason is an error."""

    case_id: str
    trial: int
    winner: Pick | None
    consistent: bool
    reason: str


Pair = tuple[Case, int, TrialOutcome, TrialOutcome]


@dataclass
class RunComparer:
    """`answered` counts the pairs that each model decided."""

    project: Project
    criterion: str
    model: str
    light: str | None = None
    answered: Counter[str] = field(default_factory=Counter)

    async def judge_runs(self, first: str, second: str) -> list[TrialPair]:
        project = self.project
        async with models_for("compare", project) as models:
            with closing(JudgeClient(project, models)) as client:
                cascade = None
                if self.light:
                    cascade = PreferenceCascade(
                        project, client, self.model, self.light, self.criterion
                    )
                at_once = max(1, project.settings.concurrency // 2)  # A pair makes two requests.
                match = partial(self._match, client, cascade)
                matches = await each(_pairs(project, first, second), match, at_once)
        self.answered += cascade.answered if cascade else Counter()
        return models.redactor.mask(matches)

    async def _match(
        self, client: JudgeClient, cascade: PreferenceCascade | None, pair: Pair
    ) -> TrialPair:
        case, trial, first, second = pair
        try:
            picks = _foregone(first, second) or await self._ask(client, cascade, pair)
        except Halt:
            raise
        except Untrustworthy as error:
            return TrialPair(case.id, trial, None, True, error.cause)
        return TrialPair(case.id, trial, picks.winner, picks.consistent, picks.reason)

    async def _ask(
        self, client: JudgeClient, cascade: PreferenceCascade | None, pair: Pair
    ) -> Preference:
        case, _, first, second = pair
        asked = ([*case.history, *_opening(case)], first.text, second.text)
        about: dict[str, Any] = {
            "reference": case.reference,
            "conversation_id": case.origin.conversation_id,
        }
        if cascade and not case.core:
            return await cascade.prefer(*asked, tags=case.tags, **about)
        picks = await prefer(client, self.model, self.criterion, *asked, **about)
        self.answered[self.model] += 1
        return picks


def _pairs(project: Project, first: str, second: str) -> Iterator[Pair]:
    with unfiltered_database(project, runs=[first, second]) as database:
        unchanged = {row["case_id"] for row in database.rows(_SAME_CASES)}
    firsts = {
        (case.id, trial): _side(case, output)
        for case, trial, output in stored_trials(project, first)
        if case.id in unchanged
    }
    for case, trial, output in stored_trials(project, second):
        if side := firsts.pop((case.id, trial), None):
            yield case, trial, side, _side(case, output)


def _opening(case: Case) -> list[Message]:
    asked = case.script[0].input
    return [{"role": "user", "content": asked}] if asked else []


def _side(case: Case, output: Output) -> TrialOutcome:
    own = output.messages[len(_opening(case)) :]
    steps = [*material.unlisted_tool_use(output), *material.transcript(own)]
    return TrialOutcome(output.status, material.tagged(steps) if len(steps) > 1 else output.text)


def _foregone(first: TrialOutcome, second: TrialOutcome) -> Preference | None:
    """Return the outcome where it takes no judge."""
    statuses = (first.status, second.status)
    if "outage" in statuses:
        raise Outage(msg("the agent could not be reached"))
    if "missing_mock" in statuses:
        raise Outage(msg("a trial ended at a call that no mock answers"))
    if statuses == ("crashed", "crashed"):
        return Preference("tie", "tie", msg("both agents crashed"))
    if "crashed" in statuses:
        winner: Pick = "first" if first.status == "ok" else "second"
        return Preference(winner, winner, msg("the other agent crashed"))
    return Preference("tie", "tie", msg("the replies are the same")) if first == second else None


@dataclass(frozen=True)
class RunPreference:
    """`preference` is the second run's share of the wins, a tie being half of one.

    `matches` leave out the test split. `unpaired` trials are in one run only, or differ in case.
    """

    first: str
    second: str
    answered: Counter[str]
    preferred: Pick | None
    preference: Estimate | None
    cases: int
    wins: dict[Pick, int]
    order_dependent: int
    errors: int
    unpaired: int
    trusted: bool
    matches: list[TrialPair]


def prefer_runs(
    project: Project,
    first: str,
    second: str,
    *,
    criterion: str | None = None,
    model: str | None = None,
    light: str | None = None,
    allow_own_model: bool = False,
) -> RunPreference:
    settings = project.settings
    configured_metrics(project.settings)  # Settings with a mistake pay for nothing.
    runs = [find_run(project, reference) for reference in (first, second)]
    if (model := model or default_judge_model(settings)) is None:
        raise EvalmillError("Comparing replies needs a judge.", "Add a model to `models`.")
    for run in () if allow_own_model else runs:
        agent = Identity(run["manifest"].get("agent") or {}, {})
        for name in filter(None, (model, light)):
            refuse_own_model(settings, name, agent.model, "--allow-own-model")
    first, second = (run["run_id"] for run in runs)
    referee = RunComparer(project, criterion or DEFAULT_CRITERION, model, light)
    matches = run_sync(referee.judge_runs(first, second))
    if not matches:
        raise Untrustworthy(f"Runs {first} and {second} have no case in common.")

    leads = defaultdict(list)
    for match in matches:
        if match.winner:
            leads[match.case_id].append(_LEAD[match.winner])
    lead = mean_shift([fmean(trials) for trials in leads.values()]) if leads else None
    errors = sum(match.winner is None for match in matches)
    trusted = errors <= settings.max_error_rate * len(matches)
    with open_database(project, runs=[first, second]) as database:
        visible = database.rows("select case_id from run_cases where run_id = ?", [second])
        trials = database.value("select count(*) from outputs")
    shown = {row["case_id"] for row in visible}  # The hidden ones have other ids there.
    return RunPreference(
        first=first,
        second=second,
        answered=referee.answered,
        preferred=_leader(lead) if lead and trusted else None,
        preference=lead and Estimate(*((1 + end) / 2 for end in astuple(lead))),
        cases=len(leads),
        wins={pick: sum(match.winner == pick for match in matches) for pick in _LEAD},
        order_dependent=sum(not match.consistent for match in matches),
        errors=errors,
        unpaired=trials - len(matches) * len({first, second}),
        trusted=trusted,
        matches=[match for match in matches if match.case_id in shown],
    )


def _leader(lead: Estimate) -> Pick | None:
    return "second" if lead.low > 0 else "first" if lead.high < 0 else None
