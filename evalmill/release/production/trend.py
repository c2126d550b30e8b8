"""How production has scored, sample by sample, and the offline runs that it is set against."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import sqrt
from statistics import NormalDist

from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import msg
from evalmill.core.stats.estimate import error_rate
from evalmill.core.wording import suggest
from evalmill.dataset.visibility import open_database
from evalmill.project import Project
from evalmill.storage.sql.database import Database, Row

REFERENCE_SAMPLES = 7
FALSE_ALARM_RATE = 0.01
"""For each sample, over all of its metrics together."""

_POINTS = """
    select * exclude (sequence, layer) from production_trend
    order by sequence, layer <> 'task', metric
"""


@dataclass(frozen=True)
class TrendPoint:
    """One metric on one sample, with its 95% interval."""

    run_id: str
    drawn_at: datetime
    happened_at: datetime
    """When the newest of the conversations that it was drawn from ended."""
    mean: float | None
    low: float | None
    high: float | None
    scored: int
    errors: int
    before: float | None = None
    """The mean of the latest samples before it that had not dropped."""
    dropped_since: str | None = None
    """The run of the first sample in an unbroken series of drops."""


def production_trend(project: Project) -> dict[str, list[TrendPoint]]:
    """Return each metric's points under its latest definition, the oldest first."""
    series, tiers = defaultdict(list), {}
    with open_database(project) as database:
        for row in database.stream(_POINTS):
            metric = row.pop("metric")
            tiers[metric] = row.pop("tier")
            series[metric].append(row)
    return {
        metric: list(_mark_drops(project, metric, tiers[metric], rows, len(series)))
        for metric, rows in series.items()
    }


def _mark_drops(
    project: Project, metric: str, tier: str, rows: list[Row], metrics: int
) -> Iterator[TrendPoint]:
    tolerance = 0 if tier == "red_line" else project.settings.gate.tolerance(metric, tier)
    z = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / metrics)
    sizes: deque[int] = deque(maxlen=REFERENCE_SAMPLES)
    totals: deque[float] = deque(maxlen=REFERENCE_SAMPLES)
    since = None
    for row in rows:
        mean, scored = row["mean"], row["scored"]
        if mean is None or error_rate(row["errors"], scored) > project.settings.max_error_rate:
            yield TrendPoint(**row)
            continue
        size = sum(sizes)
        before = sum(totals) / size if size else None
        if (
            before is not None
            and before - mean > tolerance
            and before - mean > z * _standard_error(before, size, mean, scored)
        ):
            since = since or row["run_id"]
        else:
            since = None
            sizes.append(scored)
            totals.append(mean * scored)
        yield TrendPoint(**row, before=before, dropped_since=since)


def _standard_error(one: float, one_size: int, other: float, other_size: int) -> float:
    """Of a difference between two shares. The larger of two estimates, since near 100% the pooled
    one takes a single failure for a drop. Graded values vary no more than shares do.
    """
    pooled = (one * one_size + other * other_size) / (one_size + other_size)
    apart = one * (1 - one) / one_size + other * (1 - other) / other_size
    return sqrt(max(apart, pooled * (1 - pooled) * (1 / one_size + 1 / other_size), 0))


def offline_runs(database: Database) -> list[Row]:
    """Return the runs that stand for their agents outside the test split, the latest last."""
    return database.rows("from agent_runs where stands and split <> 'test' order by sequence")


def live_agent(project: Project, runs: list[Row], given: str | None = None) -> str | None:
    """Return the agent that is asked for, or the settings' one, or the one that was run most."""
    agents = [run["agent"] for run in reversed(runs)]
    name = given or project.settings.production.agent
    if name and name not in (known := {*agents, *project.settings.agents}):
        raise EvalmillError(msg("There is no agent {name!r}.", name=name), suggest(name, known))
    return name or max(dict.fromkeys(agents), key=agents.count, default=None)
