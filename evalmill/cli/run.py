"""The commands that make a run's outputs and scores: `run` and `score`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from evalmill.cli.options import Core, Difficulties, Levels, Tags, case_filter
from evalmill.cli.output import AsJson, emit, note, say, table
from evalmill.core.errors import EvalmillError, Halt
from evalmill.core.i18n import joined, msg, plural

if TYPE_CHECKING:
    from evalmill.cli.progress import ProgressDisplay
    from evalmill.evaluation.runs.estimate import RunEstimate
    from evalmill.evaluation.runs.run import OnProgress
    from evalmill.llm.settings import BudgetSettings
    from evalmill.project import Project


_INTERRUPTED_EXIT_CODE = 130

MaxCost = Annotated[
    float | None,
    typer.Option("--max-cost", "--budget", min=0, help="Overrides the budget's cost."),
]
MaxTokens = Annotated[int | None, typer.Option(min=0, help="Overrides the budget's tokens.")]


def run_command(
    agent: Annotated[str | None, typer.Argument(help="Its name. A lone agent needs none.")] = None,
    split: Annotated[str, case_filter("--split", "dev, test or all.")] = "dev",
    tags: Tags = None,
    difficulties: Difficulties = None,
    levels: Levels = None,
    ids: Annotated[
        list[str] | None,
        case_filter("--case", "With any of these ids. Their replies and calls are shown."),
    ] = None,
    core: Core = False,
    trials: Annotated[int, typer.Option(min=1, help="How many times to run each case.")] = 1,
    resume: Annotated[
        bool, typer.Option("--resume", help="Do only what the agent's last run is missing.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate calls and cost, and call nothing.")
    ] = False,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Trials at once.")] = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    as_json: AsJson = False,
) -> None:
    """Run an agent on the cases, and score what it does."""
    from evalmill.storage.engine import connect_early

    connect_early()
    from evalmill.evaluation.runs import engine
    from evalmill.evaluation.runs.selection import Selection
    from evalmill.project import Project

    project = Project.open()
    if concurrency:
        project = Project(
            project.root, project.settings.model_copy(update={"concurrency": concurrency})
        )
    name = agent or _lone_agent(project)
    selection = Selection.given(split, tags, difficulties, levels, ids, core)
    budget = _budget_of(project, max_cost, max_tokens)
    if dry_run:
        from evalmill.evaluation.runs.estimate import estimate
        from evalmill.evaluation.scoring.applicability import load_scorable_dataset

        dataset = load_scorable_dataset(project)
        forecast = estimate(project, name, dataset, selection, trials, budget, resume=resume)
        return emit(forecast, as_json, lambda: _show_estimate(forecast))
    return _work_and_report(
        project,
        lambda progress: engine.run(
            project,
            name,
            selection=selection,
            trials=trials,
            resume=resume,
            budget=budget,
            progress=progress,
        ),
        msg("`evalmill run {agent} --resume` does what is missing.", agent=name),
        as_json,
        selection.ids,
    )


def _budget_of(project: "Project", cost: float | None, tokens: int | None) -> "BudgetSettings":
    given = {key: cap for key, cap in {"cost": cost, "tokens": tokens}.items() if cap is not None}
    return project.settings.budget.model_copy(update=given)


def _work_and_report(
    project: "Project",
    work: Callable[["ProgressDisplay"], str],
    way_on: str,
    as_json: bool,
    shown_cases: Sequence[str] = (),
) -> None:
    """Show the work's progress and then its run's report, or else why it stopped."""
    from evalmill.cli.progress import ProgressDisplay
    from evalmill.cli.report import emit_report
    from evalmill.evaluation.runs.results import open_results
    from evalmill.release.reports.summary import summarize
    from evalmill.release.reports.trials import read_trials

    display = ProgressDisplay()
    try:
        with display:
            run_id = work(display)
    except (Halt, KeyboardInterrupt) as stop:
        if display.latest is None:
            raise
        is_halt = isinstance(stop, Halt)
        cause = str(stop) if is_halt else msg("Interrupted.")
        message = joined("\n", [cause, msg("What was done is saved. {way_on}", way_on=way_on)])
        note(message)
        emit({"error": message, "run_id": display.latest.run_id}, as_json, lambda: None)
        raise typer.Exit(Halt.exit_code if is_halt else _INTERRUPTED_EXIT_CODE) from None
    with open_results(run_id, project) as results:
        results.database.save_memory()  # Or the report would be the run's peak of memory.
        report = summarize(results)
        trials = read_trials(results.database, shown_cases) if shown_cases else []
    emit_report(report, as_json, trials)


def _lone_agent(project: "Project") -> str:
    agents = project.settings.agents
    if not agents:
        raise EvalmillError("The project has no agent.", "Add one under `agents` in evalmill.yaml.")
    if len(agents) > 1:
        raise EvalmillError("Name the agent to run.", f"Choose from: {', '.join(agents)}.")
    return next(iter(agents))


def _show_estimate(estimate: "RunEstimate") -> None:
    cases = plural("{n:,} case", "{n:,} cases", estimate.cases)
    trials = plural("{n:,} trial", "{n:,} trials", estimate.trials)
    say(msg("Estimate for {cases} and {trials}", cases=cases, trials=trials), "")
    rows = [(n.caller, n.calls, n.input_tokens + n.output_tokens, n.cost) for n in estimate.lines]
    all_calls = estimate.agent_calls + estimate.judge_calls
    rows.append((msg("total"), all_calls, estimate.tokens, estimate.cost))
    table(
        ["", msg("calls"), msg("tokens"), msg("cost")],
        (
            [who, f"{calls:,}", f"{tokens:,}", msg("no price") if cost is None else f"{cost:.4f}"]
            for who, calls, tokens, cost in rows
        ),
    )
    if estimate.based_on:
        say("", msg("The agent's tokens are those of run {run}.", run=estimate.based_on))
    else:
        say("", msg("The agent's tokens are a guess from the cases' length."))
    if (saving := estimate.cache_saving) > 0:
        say(msg("The cost allows for {saving:.4f} saved by the prompt cache.", saving=saving))
    if not estimate.within_budget:
        say(msg("This is over the budget, so the run would probably stop early."))


def score_command(
    run: Annotated[
        str | None, typer.Argument(help="A run's id or its start, an agent's name, or \"latest\".")
    ] = None,
    production: Annotated[
        bool,
        typer.Option("--production", help="Score real conversations. The default with no run."),
    ] = False,
    sample: Annotated[
        int | None, typer.Option(min=1, help="How many production conversations to score.")
    ] = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    as_json: AsJson = False,
) -> None:
    """Score a stored run again, or a sample of production conversations. No agent is called."""
    from evalmill.evaluation.runs.rescore import rescore
    from evalmill.evaluation.runs.run import find_run
    from evalmill.project import Project

    if run is None:
        if max_cost is not None or max_tokens is not None:
            raise EvalmillError("Production has its own budget.", "Set `production.budget`.")
        from evalmill.cli.production import score_sample

        return score_sample(sample, as_json)
    if production or sample:
        raise EvalmillError("Give a run, or --production and --sample, but not both.")
    project = Project.open()
    budget = _budget_of(project, max_cost, max_tokens)
    run_id: str = find_run(project, run)["run_id"]

    def work(progress: "OnProgress") -> str:
        rescore(project, run_id, budget=budget, progress=progress)
        return run_id

    way_on = msg("`evalmill score {run}` starts over from cached verdicts.", run=run_id)
    return _work_and_report(project, work, way_on, as_json)
