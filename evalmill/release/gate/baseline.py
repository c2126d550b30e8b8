"""Baselines: the run that each agent is held against until another is promoted."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from evalmill.core.errors import EvalmillError, Untrustworthy
from evalmill.core.i18n import joined, msg
from evalmill.core.terms import term
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.agents.identity import identify
from evalmill.evaluation.runs.results import Results, open_results
from evalmill.evaluation.runs.run import OnProgress, find_run
from evalmill.evaluation.runs.selection import Selection
from evalmill.llm.limits import BudgetSpent
from evalmill.project import Project
from evalmill.release.gate.checks.allowances import too_few_answers, unchecked_red_lines
from evalmill.release.gate.checks.sequential import add_baseline_trials
from evalmill.release.gate.scores import read_scores
from evalmill.release.gate.sides import Side
from evalmill.release.reports.summary import summarize
from evalmill.storage.engine import quote
from evalmill.storage.sql.database import Row
from evalmill.storage.tables.release import BASELINES
from evalmill.storage.tables.runs import OUTPUTS, RUN_CASES, SCORES

if TYPE_CHECKING:
    from evalmill.release.gate.runner import Runner


@dataclass(frozen=True)
class Baseline:
    agent: str
    run_split: str
    run_id: str
    promoted_at: datetime
    joined: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[str]:
        return [self.run_id, *self.joined]


@dataclass(frozen=True)
class Promotion:
    """`note` says why the baseline has fewer trials than it should, if it has."""

    agent: str
    split: str
    run_id: str
    trials: int
    note: str | None = None


def baselines(project: Project) -> list[Baseline]:
    """Return the baseline in force for each agent and split."""
    query = """
        select distinct on (agent, run_split) * exclude (sequence) from baselines
        order by agent, run_split, sequence desc
    """
    with open_database(project) as database:
        return [Baseline(**row) for row in database.rows(query)]


def baseline_of(project: Project, agent: str, split: str = "dev") -> Baseline | None:
    own = (each for each in baselines(project) if (each.agent, each.run_split) == (agent, split))
    return next(own, None)


def promote(
    project: Project,
    reference: str,
    *,
    split: str = "dev",
    trials: int | None = None,
    progress: OnProgress | None = None,
) -> Promotion:
    """Make a run, or a new run of an agent, that agent's baseline.

    Trials are added up to `trials`, or else until the baseline's own noise is small.
    """
    from evalmill.release.gate.runner import Runner

    runner = Runner(project, progress)
    if reference in project.settings.agents:
        reference = runner.run(reference, Selection(split), "run")
    run = find_run(project, reference)
    read = partial(open_results, run["run_id"], project)
    with Side(read, runner if can_rerun(project, run) else None) as side:
        _require_trust(side.results)
        note: str | None = None
        if not side.is_live:
            note = msg("The agent has changed or gone, so no trials were added.")
        try:
            side.extend(trials) if trials else add_baseline_trials(side, project.settings.gate)
        except BudgetSpent as spent:
            note = msg("No more trials could be added. {cause}", cause=spent.cause)
        # One trial that crashes may be bad luck, so this waits for the others.
        if (unchecked := list(unchecked_red_lines(side.scores))) or side.extra_runs:
            _require_trust(side.results, *unchecked)
        baseline = Baseline(run["agent"], run["run_split"], run["run_id"], datetime.now(UTC))
        with project.store.lock("baselines"):
            find_run(project, run["run_id"])  # It may have been pruned meanwhile.
            _save(project, baseline)
        return Promotion(run["agent"], run["run_split"], run["run_id"], side.scores.trials, note)


def can_rerun(project: Project, run: Row) -> bool:
    """Tell whether a complete run's agent is still there, and still the same."""

    is_there = run["status"] == "complete" and run["agent"] in project.settings.agents
    return is_there and identify(project, run["agent"]).hash == run["agent_hash"]


def _require_trust(results: Results, *known: str) -> None:
    assert results.project
    doubts = [*summarize(results, listed=0).doubts, *known]
    scores, settings = read_scores(results.database), results.project.settings.gate
    if cause := too_few_answers(msg("It"), scores, settings):
        doubts.append(cause)
    if doubts:
        refusal = msg("{run} can't be a baseline.", run=results.label)
        raise Untrustworthy(joined(" ", [refusal, *doubts]))


def open_baseline(project: Project, baseline: Baseline) -> Results:
    """Open the promoted run with the cases that have joined it, each from the run it came with."""
    results = open_results(baseline.run_id, project)
    if not baseline.joined:
        return results
    results.__exit__()
    database = open_database(project, runs=baseline.runs)
    order = f"list_position([{', '.join(map(quote, baseline.runs))}], run_id)"
    members = f"select case_id, arg_max(run_id, {order}) as run_id from former_run_cases group by 1"
    for table in (RUN_CASES, OUTPUTS, SCORES):
        database.define(
            table,
            f"""
            select * replace ({quote(baseline.run_id)} as run_id) from former_{table.name}
            semi join ({members}) using (run_id, case_id)
        """,
            former="former",
        )
    return replace(results, database=database, joined=tuple(baseline.joined))


def join(runner: "Runner", baseline: Baseline, candidate: Side, case_ids: list[str]) -> None:
    """Add cases to a baseline, as a candidate that has just passed answers them."""
    project, passed = runner.project, candidate.results.run_id
    trials = find_run(project, baseline.run_id)["trials"]
    run_id = runner.run_cases(baseline.agent, baseline.run_split, passed, case_ids, trials)
    candidate.extra_runs += len(case_ids) * trials
    with open_results(run_id, project) as results:
        _require_trust(results)
    with project.store.lock("baselines"):
        current = baseline_of(project, baseline.agent, baseline.run_split)
        if current and current.promoted_at == baseline.promoted_at:
            _save(project, replace(current, joined=[*current.joined, run_id]))


def require_baseline(project: Project, agent: str | None, split: str) -> Baseline:
    if baseline := agent and baseline_of(project, agent, split):
        return baseline
    whose = (
        msg("Agent {name}", name=repr(agent))
        if agent
        else msg("The candidate names no agent, so it")
    )
    command = f"evalmill baseline promote {agent or 'AGENT'} --split {split}"
    cause = msg("{whose} has no baseline on the {split} split.", whose=whose, split=term(split))
    raise EvalmillError(cause, msg("Make one with `{command}`.", command=command))


def _save(project: Project, baseline: Baseline) -> None:
    part = f"{baseline.promoted_at:%Y%m%d-%H%M%S-%f}-{baseline.run_id}"
    project.store.write(BASELINES, part, [baseline])
