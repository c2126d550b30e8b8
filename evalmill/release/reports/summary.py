"""What a run's report says, read from the SQL models."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalmill.core.i18n import joined, msg, plural
from evalmill.core.stats.estimate import Estimate, error_rate
from evalmill.core.terms import term
from evalmill.core.wording import interval, percent
from evalmill.evaluation.runs.results import Results
from evalmill.evaluation.scoring.registry import JUDGE_TYPES
from evalmill.storage.engine import quote
from evalmill.storage.sql.database import Database, Row

if TYPE_CHECKING:
    from evalmill.evaluation.calibration.status import JudgeStatus

LISTED_CASES = 20

_RAG_TYPES = {name for name, target in JUDGE_TYPES.items() if ".rag:" in target}
_BY_TIER = "list_position(['red_line', 'core', 'standard'], tier)"


@dataclass
class MetricSummary:
    """The mean is over cases, and `low` to `high` is its 95% interval."""

    metric_type: str | None
    layer: str | None
    tier: str | None
    mean: float | None
    low: float | None
    high: float | None
    pass_rate: float | None
    cases: int
    scored: int
    failures: int
    errors: int
    not_applicable: int
    flaky_cases: int
    judge_version: str | None
    pass_hat_k: dict[str, float] = field(default_factory=dict)
    below_pass_rate: int = 0
    """How many cases pass fewer of their trials than their `min_pass_rate`."""
    calibration: "JudgeStatus | None" = None
    corrected: Estimate | None = None
    """A judge's pass rate, corrected by people's labels of this run."""

    def shortfall(self, name: str) -> str:
        return plural(
            "{metric} passes fewer trials than its `min_pass_rate` in {n:,} case.",
            "{metric} passes fewer trials than its `min_pass_rate` in {n:,} cases.",
            self.below_pass_rate,
            metric=name,
        )

    @property
    def error_rate(self) -> float:
        return error_rate(self.errors, self.scored)


@dataclass(frozen=True)
class RunReport:
    run_id: str
    label: str
    run: Row | None
    metrics: dict[str, MetricSummary]
    totals: Row
    tags: list[Row]
    failures: list[Row]
    flaky: list[Row]
    notes: list[str]
    doubts: list[str]
    """Why these results can't be trusted, if they can't."""

    @property
    def trusted(self) -> bool:
        return not self.doubts


def summarize(results: Results, *, listed: int = LISTED_CASES) -> RunReport:
    """Return the report, with at most `listed` failures and as many flaky cases."""
    database = results.database
    database.keep("case_results")
    metrics = _metrics(results)
    # Planning a query costs as much as running a small one, so those with no answer are skipped.
    any_failed = any(metric.failures or metric.errors for metric in metrics.values())
    any_flaky = any(metric.flaky_cases for metric in metrics.values())
    any_tags = database.value("select bool_or(len(tags) > 0) from run_cases")
    totals = next(database.stream("select * exclude (run_id) from run_totals"), {})
    if results.run and (results.run["judge_tokens"] or totals.get("input_tokens")):
        totals |= next(database.stream(_PROMPT_CACHE), {})
    return RunReport(
        run_id=results.run_id,
        label=results.label,
        run=results.run,
        metrics=metrics,
        totals=totals,
        tags=database.rows(_TAGS) if any_tags else [],
        failures=_failures(results, listed) if any_failed and listed else [],
        flaky=database.rows(_FLAKY.format(listed=listed)) if any_flaky and listed else [],
        notes=[*_notes(database, metrics), *_cache_note(totals)],
        doubts=_doubts(results, metrics),
    )


_PROMPT_CACHE = "select cached_share, cache_saving, uncached_cost from run_spending"

_TAGS = "select * exclude (run_id) from results_by_tag where cases > 0 order by mean, tag, metric"

_FAILURES = f"""
    select * exclude (run_id, output) from failures
    order by {_BY_TIER}, status desc, trial, case_id, metric
    limit {{listed}}
"""

_FLAKY = """
    select case_id, metric, passes, scored
    from case_results semi join (from stg_cases where split = 'dev') using (case_id)
    where passes > 0 and passes < scored
    order by abs(passes / scored - 0.5), case_id, metric
    limit {listed}
"""


def _failures(results: Results, listed: int) -> list[Row]:
    """Replies are fetched for the listed rows alone, since a join would hold them all in memory."""
    database = results.database
    failures = database.rows(_FAILURES.format(listed=listed))
    keys = ", ".join(f"({quote(row['case_id'])}, {row['trial']})" for row in failures)
    query = f"select case_id, trial, output from stg_outputs where (case_id, trial) in ({keys})"
    replies = (
        {(r["case_id"], r["trial"]): r["output"] for r in database.rows(query)} if keys else {}
    )
    rows = (row | {"output": replies.get((row["case_id"], row["trial"]))} for row in failures)
    # A stored reason holds no personal data but its case's own.
    return [results.redactor.mask(row, sparing=row["reason"]) for row in rows]


def _metrics(results: Results) -> dict[str, MetricSummary]:
    database = results.database
    rows = database.rows(f"select * exclude (run_id) from run_summary order by {_BY_TIER}, metric")
    metrics = {row.pop("metric"): MetricSummary(**row) for row in rows}
    if any(metric.scored > metric.cases for metric in metrics.values()):
        for row in database.rows("select metric, k, value from pass_hat_k order by k"):
            metrics[row["metric"]].pass_hat_k[str(row["k"])] = row["value"]
    else:  # With one trial of each case, there is only pass^1, which is the pass rate.
        for metric in metrics.values():
            metric.pass_hat_k = {} if metric.pass_rate is None else {"1": metric.pass_rate}
    if any(metric.failures for metric in metrics.values()):
        for row in database.rows("select metric from case_pass_rates where not is_met"):
            metrics[row["metric"]].below_pass_rate += 1
    for name, metric in metrics.items():
        if metric.judge_version and metric.scored and results.project:
            from evalmill.evaluation.calibration.status import judge_status

            metric.calibration = judge_status(results.project, name, metric.judge_version)
            if results.project.reviews_dir.is_dir():
                from evalmill.evaluation.calibration.evidence import corrected_rate

                metric.corrected = corrected_rate(results.project, results.run_id, name)
    return metrics


def _notes(database: Database, metrics: dict[str, MetricSummary]) -> Iterator[str]:
    yield from (each.shortfall(name) for name, each in metrics.items() if each.below_pass_rate)
    unchecked = [
        name
        for name, metric in metrics.items()
        if metric.scored and (status := metric.calibration)
        if status.state == "uncalibrated" and not (status.labels or status.was_calibrated)
    ]
    merged = unchecked if len(unchecked) > 1 else []
    if merged:
        names = joined(", ", merged)
        yield msg(
            "The judges of {metrics} have not been calibrated. See `evalmill judge status`.",
            metrics=names,
        )
    for name, metric in metrics.items():
        if not metric.scored and not metric.errors:
            if why := database.rows("from unscored_reasons where metric = ?", [name]):
                yield msg("{metric} scored no case: {reason}", metric=name, reason=why[0]["reason"])
            else:
                yield msg("{metric} scored no case.", metric=name)
        elif metric.calibration and name not in merged:
            yield metric.calibration.note
        elif not metric.calibration and metric.judge_version and metric.scored:
            yield msg("The judge of {metric} has no known calibration.", metric=name)
        if estimate := metric.corrected:
            yield msg(
                "{metric} passes {judged} by its judge, "
                "and {corrected} ({interval}) once corrected by people's labels.",
                metric=name,
                judged=percent(metric.pass_rate),
                corrected=percent(estimate.value),
                interval=interval(estimate.low, estimate.high),
            )
    if any(metric.metric_type in _RAG_TYPES for metric in metrics.values()):
        for row in database.rows("from rag_diagnosis"):
            yield plural(
                "RAG: retrieval failed in {retrieval} of {n:,} case, "
                "and generation in {generation}.",
                "RAG: retrieval failed in {retrieval} of {n:,} cases, "
                "and generation in {generation}.",
                row["cases"],
                retrieval=row["retrieval_failures"],
                generation=row["generation_failures"],
            )


def _cache_note(totals: Row) -> Iterator[str]:
    share, saving = totals.get("cached_share"), totals.get("cache_saving") or 0
    if saving < 0:
        yield msg("Writing to the prompt cache cost {extra:.4f} more than it saved.", extra=-saving)
    elif saving:
        yield msg(
            "The prompt cache held {share} of the input, and saved {saving:.4f} of {cost:.4f}.",
            share=percent(share),
            saving=saving,
            cost=totals["uncached_cost"],
        )
    elif share:
        yield msg("The prompt cache held {share} of the input.", share=percent(share))


def _doubts(results: Results, metrics: dict[str, MetricSummary]) -> list[str]:
    limit = results.max_error_rate
    doubts: list[str] = [
        plural(
            "{metric} has {n:,} error: {rate}, over the limit of {limit}.",
            "{metric} has {n:,} errors: {rate}, over the limit of {limit}.",
            metric.errors,
            metric=name,
            rate=percent(metric.error_rate),
            limit=percent(limit),
        )
        for name, metric in metrics.items()
        if metric.error_rate > limit
    ]
    if results.run and results.run["status"] != "complete":
        doubts.append(msg("The run is {status}, not complete.", status=term(results.run["status"])))
    elif not doubts and not any(metric.scored for metric in metrics.values()):
        doubts.append(msg("Nothing was scored."))
    return doubts
