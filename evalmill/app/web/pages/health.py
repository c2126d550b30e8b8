"""Whether the measuring itself is sound: the judges, the dataset, and what users make of it."""

from datetime import date
from functools import partial

from starlette.responses import Response

from evalmill.app.web.charts import ChartPoint, amount_chart, share_chart
from evalmill.app.web.rendering import link
from evalmill.app.web.visit import Visit
from evalmill.core.i18n import msg
from evalmill.curation.incidents import open_incidents
from evalmill.curation.review.queue import approval_rates
from evalmill.dataset.health import coverage, staleness, unused_tools
from evalmill.dataset.versions import published_versions
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.calibration.calibrate import calibration_of, judge_health
from evalmill.project import Project
from evalmill.release.production.sample import why_unscorable
from evalmill.release.production.satisfaction import SatisfactionReport, compare_satisfaction
from evalmill.release.production.trend import TrendPoint, live_agent, offline_runs, production_trend
from evalmill.storage.tables.logs import CONVERSATIONS

_GAPS = "from split_gap where is_latest order by agent, metric"


def judges(visit: Visit) -> Response:
    project = visit.project
    return visit.render(
        "judges",
        judges=partial(judge_health, project),
        calibration_of=partial(calibration_of, project),
        least_kappa=project.settings.calibration.min_kappa,
    )


def dataset(visit: Visit) -> Response:
    project = visit.project
    versions = published_versions(project)
    sizes = {
        visit.day_of(v["published_at"]): v["dev_cases"] + v["test_cases"]
        for v in reversed(versions)
    }
    with open_database(project) as database:
        gaps = database.rows(_GAPS)
    sections = (staleness, coverage, unused_tools, open_incidents, approval_rates)
    return visit.render(
        "dataset",
        published=next(iter(versions), None),
        growth=amount_chart(ChartPoint(*each) for each in sizes.items()),
        gaps=gaps,
        **{each.__name__: partial(each, project) for each in sections},
    )


def production(visit: Visit) -> Response:
    project = visit.project
    return visit.render(
        "production",
        agent=partial(_live_agent, project),
        scores=partial(_scores, visit),
        next_step=partial(_next_step, project),
        satisfaction=partial(_satisfaction, visit),
    )


def _live_agent(project: Project) -> str | None:
    with open_database(project) as database:
        return live_agent(project, offline_runs(database))


def _scores(visit: Visit) -> list[tuple[str, list[TrendPoint], object]]:
    return [
        (metric, samples, share_chart(_points(visit, metric, samples)))
        for metric, samples in production_trend(visit.project).items()
    ]


def _points(visit: Visit, metric: str, samples: list[TrendPoint]) -> list[ChartPoint]:
    failures = link("failures", metric=metric)
    return [
        ChartPoint(
            visit.day_of(each.happened_at),
            each.mean,
            each.low,
            each.high,
            href=f"/runs/{each.run_id}/{failures}",
        )
        for each in samples
    ]


def _next_step(project: Project) -> tuple[str, str | None]:
    """Return what stands between the project and its first sample, and any command for it."""
    if not project.store.parts(CONVERSATIONS):
        return msg("There are no logged conversations yet. Load some:"), "evalmill ingest FILE"
    if reason := why_unscorable(project.settings):
        return reason, None
    advice = msg(
        "The daily job scores a sample of the newest logs, with the metrics that need no reference."
    )
    return advice, f"evalmill score --sample {project.settings.production.sample_size}"


def _satisfaction(visit: Visit) -> tuple[SatisfactionReport, object, object]:
    report = compare_satisfaction(visit.project, "version" if visit["by"] == "version" else "week")
    weeks = [(date.fromisoformat(p.period), p) for p in report.periods if report.by == "week"]
    offline = share_chart(ChartPoint(day, period.offline) for day, period in weeks)
    return report, offline, amount_chart(ChartPoint(day, p.satisfaction) for day, p in weeks)
