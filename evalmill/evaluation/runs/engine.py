"""Runs an agent on cases: plan, execute, and finish with one atomic commit."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from evalmill.core.errors import EvalmillError, Halt
from evalmill.dataset.dataset import Dataset
from evalmill.evaluation.agents.context import AgentContext
from evalmill.evaluation.agents.identity import identify
from evalmill.evaluation.agents.kinds import build_agent
from evalmill.evaluation.runs import reopen
from evalmill.evaluation.runs.execute import Work, execute
from evalmill.evaluation.runs.files import RunFiles
from evalmill.evaluation.runs.plan import new_run_id, plan
from evalmill.evaluation.runs.run import OnProgress, Run, find_run, latest_run
from evalmill.evaluation.runs.selection import UNFILTERED, Selection
from evalmill.evaluation.scoring.applicability import load_scorable_dataset
from evalmill.llm.failures import headline
from evalmill.llm.models import Models
from evalmill.llm.settings import BudgetSettings
from evalmill.project import Project
from evalmill.storage.damage import saving
from evalmill.storage.engine import quote
from evalmill.storage.tables.runs import OUTPUTS, SCORES


def run(
    project: Project,
    agent: str,
    *,
    dataset: Dataset | None = None,
    selection: Selection = UNFILTERED,
    trials: int = 1,
    kind: str = "run",
    score: bool = True,
    resume: str | bool | None = None,
    budget: BudgetSettings | None = None,
    progress: OnProgress | None = None,
) -> str:
    """Run the agent and return the run's id. After `Halt`, or any interruption, it can be resumed.

    `resume` is a run, or True for the agent's latest, and a new one if it has none. A resumed run
    keeps its selection and trials, and what it has spent counts against the budget.
    """
    identity = identify(project, agent)
    if trials < 1:
        raise EvalmillError("A run needs at least one trial.")
    dataset = load_scorable_dataset(project) if dataset is None else dataset
    earlier = run_to_resume(project, agent, resume, selection, kind)
    with reopen.locked_run(project, earlier or new_run_id(), wait=False) as files:
        work = Work(identity=identity, score=score, budget=budget, progress=progress)
        # Building the agent refuses a missing key or variable, while nothing is stored yet.
        build_agent(AgentContext(project, agent, Models(project, budget), files.run_id))
        if earlier:
            planned = _reopen(files, agent, dataset, selection, trials)
            work = replace(work, already_spent=files.spent())
        else:
            planned = plan(
                files,
                dataset,
                selection,
                agent=agent,
                kind=kind,
                identity=identity,
                trials=trials,
                budget=budget,
            )
        execute_and_finish(files, planned, work, otherwise=replace(planned, status="stopped"))
    return planned.run_id


def add_trials(
    project: Project,
    run_id: str,
    trials: int,
    *,
    budget: BudgetSettings | None = None,
    progress: OnProgress | None = None,
) -> int:
    """Add this many whole trials of a complete run's own cases, and return how many it then has.

    The budget is for these trials alone. If they are cut short the run stays as it was, and the
    next call takes them up. If the metrics have changed, the earlier trials are scored again.
    """
    with reopen.locked_run(project, run_id) as files:
        before = files.load()
        if before.status != "complete":
            raise EvalmillError(
                f"Run {run_id} is {before.status}, not complete.",
                f"Finish it with `evalmill run {before.agent} --resume`.",
            )
        identity = reopen.same_agent(project, before)
        after = reopen.with_current_metrics(files, before, identity)
        first_trial = before.trials if after.scoring == before.scoring else 0
        work = Work(identity=identity, first_trial=first_trial, budget=budget, progress=progress)
        after = replace(after, trials=before.trials + trials)
        execute_and_finish(files, after, work, otherwise=before)
    return after.trials


def finish(files: RunFiles, run: Run, *, scored: bool) -> None:
    """Commit the run once every shard is executed. It is complete only if no output is missing."""
    query = f"select count(distinct (case_id, trial)) from stored where trial < {run.trials}"
    if list(files.select(OUTPUTS, query)) != [(run.cases * run.trials,)]:
        run = replace(run, status="stopped")
    else:
        finished_at = run.finished_at or datetime.now(UTC)
        run = replace(run, status="complete" if scored else "unscored", finished_at=finished_at)
    _save_with_totals(files, run)
    for earlier in range(run.scoring):
        files.project.store.delete(SCORES, files.scores_part(earlier))


def execute_and_finish(files: RunFiles, run: Run, work: Work, *, otherwise: Run) -> None:
    """Do a run's work, here or on workers. If that is cut short, the run stays `otherwise`."""
    try:
        if workers := files.project.workers:
            from evalmill.evaluation.runs.shards import execute_in_shards

            execute_in_shards(files, run, work, workers.shards)
        else:
            execute(files, run, work)
    except BaseException as error:
        with suppress(Halt):
            _save_with_totals(files, otherwise)
        if isinstance(error, Halt) and run.run_split != "dev":
            # What a server says may quote a test case.
            raise type(error)(headline(error), error.fix) from None
        raise
    finish(files, run, scored=work.score)


def _save_with_totals(files: RunFiles, run: Run) -> None:
    spent = files.spent(by_agent=False)
    with saving():
        files.save(replace(run, judge_tokens=spent.tokens, judge_cost=spent.cost))


def run_to_resume(
    project: Project, agent: str, resume: str | bool | None, selection: Selection, kind: str
) -> str | None:
    if isinstance(resume, str):
        return str(find_run(project, resume)["run_id"])
    if not resume:
        return None
    same = f"run_split = {quote(selection.split)}"
    # With no selection given, a stopped run is meant whichever cases it has.
    is_meant = f"({same} or status <> 'complete')" if selection == UNFILTERED else same
    latest = latest_run(project, agent, kind, is_meant)
    if latest is None:
        return None
    is_other = Selection.restore(latest["run_split"], latest["selection"]) != selection
    return None if is_other and latest["status"] == "complete" else str(latest["run_id"])


def _reopen(
    files: RunFiles, agent: str, dataset: Dataset, selection: Selection, trials: int
) -> Run:
    stored = files.load()
    stored_selection = Selection.restore(stored.run_split, stored.selection)
    for name, asked, default, had in (
        ("agent", agent, None, stored.agent),
        ("selection", selection, UNFILTERED, stored_selection),
        ("number of trials", trials, 1, stored.trials),
    ):
        if asked not in (default, had):
            raise EvalmillError(
                f"Run {stored.run_id} has another {name}: {had}, not {asked}.",
                "Resume it as it was, or start a new run.",
            )
    identity = reopen.same_agent(files.project, stored)
    reopen.require_same_cases(files, stored, dataset)
    running = replace(reopen.with_current_metrics(files, stored, identity), status="running")
    with saving():
        files.save(running)
    reopen.drop_errors(files, running)
    return running
