"""The commands that run Dagster's jobs: `refresh`, `evaluate` and `worker`."""

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalmill.cli.gate import show_gate
from evalmill.cli.output import AsJson, emit, note, say
from evalmill.core.errors import EvalmillError, Untrustworthy
from evalmill.core.i18n import joined, msg, plural
from evalmill.core.loading import large_imports

if TYPE_CHECKING:
    from evalmill.pipelines.launch import DailyReport

Assets = dict[str, dict[str, Any]]

_STEPS: dict[str, Callable[[dict[str, Any]], str]] = {
    "conversations": lambda facts: plural(
        "Read {n:,} new conversation.", "Read {n:,} new conversations.", facts["added"]
    ),
    "diagnoses": lambda facts: plural(
        "Diagnosed {n:,} conversation.", "Diagnosed {n:,} conversations.", facts["read"]
    ),
    "mined_candidates": lambda facts: plural(
        "Mined {n:,} candidate.", "Mined {n:,} candidates.", facts["added"]
    ),
    "synthesized_cases": lambda facts: plural(
        "Synthesized {n:,} candidate.", "Synthesized {n:,} candidates.", facts["added"]
    ),
    "approved_dataset": lambda facts: msg(
        "The dataset has {dev_cases:,} dev and {test_cases:,} test cases (version {version}).",
        **{name: facts[name] for name in ("dev_cases", "test_cases", "version")},
    ),
    "run_outputs": lambda facts: plural("Ran {n:,} case.", "Ran {n:,} cases.", facts["rows"]),
    "regression_report": lambda _: msg("Compared it with its baseline."),
    "production_scores": lambda facts: msg(
        "Scored {sampled:,} of {population:,} new conversations from production.",
        sampled=facts["sampled"],
        population=facts["population"],
    ),
}


def _what_happened(assets: Assets) -> Iterator[str]:
    """Tell of the steps that a team cares about. Dagster's UI and `--json` have every asset."""
    for name, facts in assets.items():
        if name in _STEPS:
            yield facts.get("skipped") or _STEPS[name](facts)
        if rejected := facts.get("rejected"):
            yield msg(
                'Log records rejected: {n:,}. See why with `evalmill sql "from rejected_lines"`.',
                n=rejected,
            )
        if stopped := facts.get("stopped"):
            yield msg("Stopped early. {why}", why=stopped)
        if "delivered" in facts and (facts["rows"] or facts["delivered"] or facts["waiting"]):
            yield _alerts(facts)


def _alerts(facts: dict[str, Any]) -> str:
    if facts["waiting"]:
        return msg(
            'Alerts not delivered: {n:,}. See why with `evalmill sql "from alerts"`.',
            n=facts["waiting"],
        )
    if facts["delivered"]:
        return plural("Sent {n:,} alert.", "Sent {n:,} alerts.", facts["delivered"])
    return msg("No alert was sent, since evalmill.yaml names no channel under `alerts`.")


def _after_refresh(assets: Assets) -> str:
    if waiting := assets["review_queue"]["rows"]:
        return plural(
            "Next: {n:,} candidate waits for `evalmill review`, or for review in `evalmill ui`.",
            "Next: {n:,} candidates wait for `evalmill review`, or for review in `evalmill ui`.",
            waiting,
        )
    if assets["approved_dataset"].get("version"):
        return msg("Next: `evalmill evaluate` runs the agents on the dataset.")
    return msg("Next: write cases in cases/, or list your logs under `logs` in evalmill.yaml.")


def _after_evaluate(report: "DailyReport") -> str:
    if held := [each.candidate for each in report.gates if each.verdict != "pass"]:
        run = held[0].run_id
        return msg("Next: `evalmill report {run}` lists the failures and errors.", run=run)
    if any(job.run_ids for job in report.jobs.values()):
        return msg("Next: `evalmill report` shows the scores, and `evalmill ui` the trends.")
    return msg("No agent was run. That takes an agent in evalmill.yaml, and a case in cases/.")


def worker_command(
    slots: Annotated[
        int | None, typer.Option(min=1, help="Shards at once. By default, one per core.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Work on the cluster's shards of ingest, runs and scoring, until stopped."""
    from evalmill.llm.cluster import require_extra
    from evalmill.project import Project

    project = Project.open()
    if not (cluster := project.settings.cluster):
        raise EvalmillError("This project has no cluster.", "Add `cluster` to evalmill.yaml.")
    require_extra()
    from evalmill.pipelines.worker import serve

    slots = slots or os.cpu_count() or 1
    emit({"slots": slots}, as_json, lambda: say(f"Taking up to {slots} shards at once."))
    serve(project, cluster, slots)


def evaluate_command(
    agents: Annotated[
        list[str] | None, typer.Argument(help="By default, the scheduled agents and production.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the daily jobs now: run, score, compare with the baseline and alert."""
    with large_imports():
        from evalmill.pipelines.launch import run_daily
        from evalmill.project import Project

    report = run_daily(Project.open(), agents or ())

    def show() -> None:
        for name, job in report.jobs.items():
            agent = name.partition(" ")[2]
            for line in _what_happened(job.assets):
                say(joined(": ", [agent, line]) if agent else line)
        for result in report.gates:
            say()
            show_gate(result)
        if not report.failures:
            say("", _after_evaluate(report))

    failures = list(map(str, report.failures))
    emit(vars(report) | {"failures": failures}, as_json, show)
    if failures:
        note(*failures)
        raise typer.Exit(report.failures[0].exit_code)
    if any(result.verdict == "inconclusive" for result in report.gates):
        raise typer.Exit(Untrustworthy.exit_code)


def refresh_command(as_json: AsJson = False) -> None:
    """Run the weekly job now: ingest, mine, synthesize, queue and publish."""
    with large_imports():
        from evalmill.assets.partitions import this_week
        from evalmill.pipelines.launch import launch
        from evalmill.project import Project

    project = Project.open()
    report = launch(project, "refresh_dataset", this_week(project))
    # With no conversations, mining skips its steps for one and the same reason.
    lines = dict.fromkeys(_what_happened(report.assets))
    emit(report, as_json, lambda: say(*lines, "", _after_refresh(report.assets)))
