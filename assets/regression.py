"""The day's runs against their baselines, and the alert when they are worse."""

import dagster as dg

from evalmill.assets.lineage import assets_behind
from evalmill.assets.partitions import AGENTS
from evalmill.assets.pinned_runs import ran_the_agent, runs_of
from evalmill.core.i18n import msg
from evalmill.release.alerts.regression import gate_alerts
from evalmill.release.gate.stored import result_of_run
from evalmill.resources.alerts import AlertsResource
from evalmill.resources.project import ProjectResource
from evalmill.resources.store import StoreResource
from evalmill.storage.engine import quote


@dg.asset(
    deps=assets_behind(
        *("scores", "judge_calibration", "gate_metrics", "trial_answers", "unscored_reasons"),
        *("run_summary", "run_totals", "results_by_tag", "pass_hat_k", "failures"),
        *("trial_figures", "case_pass_rates"),
    ),
    partitions_def=AGENTS,
    group_name="release",
    kinds={"parquet"},
)
def regression_report(
    context: dg.AssetExecutionContext, project: ProjectResource, store: StoreResource
) -> dg.MaterializeResult:
    """One row per split and metric: the gate's verdict on the agent against its baseline."""
    from evalmill.release.gate.gate import check_run

    opened = project.open()
    add_trials = ran_the_agent(context)
    checked = (check_run(opened, run, add_trials=add_trials) for run in runs_of(context, opened))
    results = list(filter(None, checked))
    gates = ", ".join(quote(result.gate_id) for result in results)
    return store.describe(
        f"""
        select run_split, key as metric, value ->> 'verdict' as verdict,
            (value -> 'baseline')::double as baseline, (value -> 'candidate')::double as candidate,
            (value -> 'p_value')::double as p_value
        from gate_results, json_each(result, '$.metrics')
        where list_contains([{gates}], gate_id) order by all
        """,
        verdict=", ".join(f"{result.split}: {result.verdict}" for result in results) or None,
        extra_runs=sum(result.extra_runs for result in results),
        skipped=None
        if results
        else msg("This run is the baseline, so there is nothing to compare."),
    )


@dg.asset(deps=[regression_report], partitions_def=AGENTS, group_name="release", kinds={"slack"})
def slack_alert(
    context: dg.AssetExecutionContext, project: ProjectResource, alerts: AlertsResource
) -> dg.MaterializeResult:
    """One message per regression, and one when it is over."""
    opened = project.open()
    results = filter(None, (result_of_run(opened, run) for run in runs_of(context, opened)))
    return alerts.announce(alert for result in results for alert in gate_alerts(opened, result))
