"""Runs agents and scores outputs again for one gate or promotion, all within one budget."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from evalmill.core.case import Case
from evalmill.core.chat import Usage
from evalmill.core.output import Output, parse_output
from evalmill.dataset.dataset import Dataset
from evalmill.evaluation.agents.identity import Identity
from evalmill.evaluation.runs import engine
from evalmill.evaluation.runs.files import stored_trials
from evalmill.evaluation.runs.provenance import identity_of
from evalmill.evaluation.runs.results import Results
from evalmill.evaluation.runs.rows import case_hash
from evalmill.evaluation.runs.run import OnProgress, Progress, Run
from evalmill.evaluation.runs.selection import Selection
from evalmill.evaluation.scoring.applicability import load_scorable_dataset
from evalmill.evaluation.scoring.scorer import Scorer, scoring
from evalmill.llm.models import Models
from evalmill.llm.pool import each, run_sync
from evalmill.llm.settings import BudgetSettings
from evalmill.project import Project
from evalmill.storage.sql.database import Row
from evalmill.storage.sql.hiding import opaque_id
from evalmill.storage.table import Table
from evalmill.storage.tables.runs import SCORES

_RESCORED = Table("rescored", "A side's scores, given again.", SCORES.columns)

Result = TypeVar("Result")


class ScorableTrial(NamedTuple):
    shown_id: str
    """The case's id as queries show it, which is opaque for the test split."""
    number: int
    case: Case
    output: Output


class Runner:
    def __init__(self, project: Project, progress: OnProgress | None = None) -> None:
        self.project = project
        self._progress = progress
        self._spent = Usage()
        self.started: set[str] = set()

    def run(
        self,
        agent: str,
        selection: Selection,
        kind: str,
        dataset: Dataset | None = None,
        trials: int = 1,
    ) -> str:
        start = partial(engine.run, self.project, agent, selection=selection, kind=kind)
        run_id = self._paying_for(partial(start, dataset=dataset, trials=trials))
        self.started.add(run_id)
        return run_id

    def run_cases(
        self, agent: str, split: str, of_run: str, case_ids: Collection[str], trials: int
    ) -> str:
        """Run some of a run's cases. A run of this kind never stands for its agent."""
        wanted = set(case_ids)
        cases = {
            case.id: case
            for case, _, _ in stored_trials(self.project, of_run)
            if case.id in wanted or opaque_id(case.id) in wanted
        }
        return self.run(agent, Selection(split), "baseline", Dataset.of(cases.values()), trials)

    def add_trials(self, run_id: str, trials: int) -> None:
        self._paying_for(partial(engine.add_trials, self.project, run_id, trials))

    def rescore(self, results: Results, metrics: list[str]) -> None:
        self._paying_for(partial(_rescore, self.project, results, metrics))

    def _paying_for(self, work: Callable[..., Result]) -> Result:
        before, budget = self._spent, self.project.settings.budget

        def note(progress: Progress) -> None:
            self._spent = before + progress.spent
            if self._progress:
                self._progress(progress)

        left = BudgetSettings(
            cost=budget.cost and max(0.0, budget.cost - (before.cost or 0)),
            tokens=budget.tokens and max(0, budget.tokens - before.tokens),
        )
        return work(budget=left, progress=note)


def current_metrics_hash(project: Project) -> str:
    return Scorer(project, Models(project)).hash


def _rescore(
    project: Project,
    results: Results,
    metrics: list[str],
    *,
    budget: BudgetSettings,
    progress: OnProgress,
) -> None:
    """Replace some metrics' scores, in memory alone. A test split's file has no outputs for it."""
    database = results.database
    if results.is_file and database.value("select bool_or(split = 'test') from run_cases"):
        return
    trials = list(trials_of(project, results))
    done = Progress(results.run_id, len(trials))

    async def score_all() -> list[list[Row]]:
        agent = agent_of(project, results)
        async with scoring("gate", project, metrics, agent, budget=budget) as scorer:

            async def score(trial: ScorableTrial) -> list[Row]:
                rows = await scorer.score(trial.case, trial.output)
                passed = [row["passed"] for row in rows]
                errored = any(row["status"] == "error" for row in rows)
                done.count(failed=False in passed, errored=errored, passed=True in passed)
                done.spent = scorer.spent
                progress(done)
                return [row | _key(results, trial) for row in rows]

            return await each(trials, score, project.settings.concurrency)

    progress(done)
    database.load(_RESCORED, (row for rows in run_sync(score_all()) for row in rows))
    kept = f"from recorded_scores anti join {_RESCORED.name} using (metric)"
    database.define(SCORES, f"{kept} union all by name from {_RESCORED.name}", former="recorded")


def _key(results: Results, trial: ScorableTrial) -> Row:
    key = {"run_id": results.run_id, "case_id": trial.shown_id, "trial": trial.number}
    hidden = {} if trial.shown_id == trial.case.id else {"reason": None, "details": None}
    return key | {"split": trial.case.split} | hidden


def trials_of(project: Project, results: Results) -> Iterator[ScorableTrial]:
    """Yield a side's trials, as far as it has their outputs and their cases can be found."""
    if results.is_file:
        yield from _trials_of_file(project, results)
        return
    left = set(results.database.value("select list(case_id) from run_cases") or ())
    for run_id in reversed([results.run_id, *results.joined]):
        found = set()
        for case, number, output in stored_trials(project, run_id):
            if (shown := case.id if case.id in left else opaque_id(case.id)) in left:
                found.add(shown)
                yield ScorableTrial(shown, number, case, output)
        left -= found


def _trials_of_file(project: Project, results: Results) -> Iterator[ScorableTrial]:
    """A file holds only its cases' hashes, so the cases themselves come from the dataset."""
    cases = {
        case_hash(project, entry.definition): entry
        for entry in load_scorable_dataset(project).entries()
    }
    query = """
        select case_id, case_hash, trial, trajectory from outputs join run_cases using (case_id)
    """
    for row in results.database.stream(query):
        # Only an export has a status there. Another harness's messages are not a whole output.
        if row["case_hash"] in cases and "status" in row["trajectory"]:
            case, output = cases[row["case_hash"]].parse(), parse_output(row["trajectory"])
            yield ScorableTrial(row["case_id"], row["trial"], case, output)


def agent_of(project: Project, results: Results) -> Identity | None:
    return identity_of(project, Run(**results.run)) if results.run else None
