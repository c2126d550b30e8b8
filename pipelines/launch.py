"""Runs a job, or a day's jobs, now and in this process, and leaves them in Dagster's history."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

import dagster as dg

from evalmill.assets.pinned_runs import pinned_runs
from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import joined
from evalmill.core.wording import suggest
from evalmill.logs.inbox import has_logs
from evalmill.pipelines.failures import failed_checks, failure_alert
from evalmill.pipelines.graph import definitions_of
from evalmill.pipelines.history import dagster_home, open_instance
from evalmill.pipelines.sqlite_pool import pooled_connections
from evalmill.project import Project
from evalmill.release.alerts.outbox import announce
from evalmill.release.gate.result import GateResult
from evalmill.release.gate.stored import result_of_run

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class JobReport:
    """`assets` holds the counts and notes of each asset that was materialized."""

    assets: dict[str, dict[str, Any]]
    checks: dict[str, bool]
    run_ids: list[str]


@dataclass
class DailyReport:
    jobs: dict[str, JobReport] = field(default_factory=dict)
    gates: list[GateResult] = field(default_factory=list)
    failures: list[EvalmillError] = field(default_factory=list)


def launch(project: Project, job: str, partition: str | None = None) -> JobReport:
    """Run a job by its name. A failure is announced, and then raised."""
    with _launcher(project) as execute:
        return execute(job, partition)


def run_daily(project: Project, agents: Sequence[str] = ()) -> DailyReport:
    """Evaluate these agents, or else the scheduled ones and production.

    A job that fails does not keep the others from running.
    """
    for agent in agents:
        if agent not in (known := project.settings.agents):
            raise EvalmillError(f"No agent is named {agent!r}.", suggest(agent, known))
    jobs: list[tuple[str, str | None]] = [("publish_dataset", None)]
    jobs += [("evaluate_agent", agent) for agent in agents or project.settings.scheduled_agents]
    if has_logs(project) and not agents:
        jobs.append(("watch_production", None))
    report = DailyReport()
    with _launcher(project) as execute:
        for job, partition in jobs:
            try:
                done = execute(job, partition)
            except EvalmillError as error:
                report.failures.append(error)
            else:
                report.jobs[f"{job} {partition}" if partition else job] = done
                gates = (result_of_run(project, run) for run in done.run_ids)
                report.gates += filter(None, gates)
    return report


@contextmanager
def _launcher(project: Project) -> Iterator[Callable[[str, str | None], JobReport]]:
    """Yield a function that runs jobs. They share Dagster's instance and definitions."""
    with pooled_connections(dagster_home(project)), open_instance(project) as instance:
        yield partial(_execute, project, instance, definitions_of(project))


def _execute(
    project: Project,
    instance: dg.DagsterInstance,
    definitions: dg.Definitions,
    job: str,
    partition: str | None,
) -> JobReport:
    run_id = str(uuid4())
    try:
        result = definitions.resolve_job_def(job).execute_in_process(
            _QUIET, instance=instance, partition_key=partition, run_id=run_id
        )
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except Exception as error:
        if failed := instance.get_run_by_id(run_id):
            announce(project, [failure_alert(instance, failed)])
        if isinstance(error, dg.DagsterError) and (checks := failed_checks(instance, run_id)):
            raise EvalmillError(joined("\n", checks)) from None
        raise
    return _report(result, pinned_runs(instance, run_id))


def _report(result: dg.ExecuteInProcessResult, run_ids: list[str]) -> JobReport:
    events = result.get_asset_materialization_events()
    assets = {
        made.asset_key.to_user_string(): {
            name.replace("dagster/row_count", "rows"): value.value
            for name, value in made.metadata.items()
            if name != "preview" and value.value is not None
        }
        for made in (event.step_materialization_data.materialization for event in events)
    }
    evaluations = result.get_asset_check_evaluations()
    checks = {check.asset_key.to_user_string(): check.passed for check in evaluations}
    return JobReport(assets, checks, run_ids)
