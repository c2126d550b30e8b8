"""Offline scores beside online satisfaction. If only the first rises, the cases are being gamed."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from evalmill.core.errors import EvalmillError
from evalmill.core.git import ask_git
from evalmill.core.i18n import msg
from evalmill.core.stats.estimate import Z_95
from evalmill.core.wording import suggest
from evalmill.dataset.visibility import open_database
from evalmill.project import Project
from evalmill.project.settings.deployment import monday_of
from evalmill.release.production.online import By, from_file, from_logs
from evalmill.release.production.trend import live_agent, offline_runs
from evalmill.storage.sql.database import Row

LEAST_RISE = 0.05
FEWEST_RESPONSES = 10
RECENT_PERIODS = 4

_FLAT = 0.01  # Of the earlier satisfaction, whatever its scale.
_SHORTEST_HASH = 7

Means = dict[str, dict[str, float]]
"""By run, then by metric."""


@dataclass(frozen=True)
class Period:
    period: str
    offline: float | None
    runs: int
    satisfaction: float | None
    responses: int | None


@dataclass(frozen=True)
class Divergence:
    """From `first` to `last` the offline score rose, and satisfaction did not."""

    first: Period
    last: Period


@dataclass(frozen=True)
class SatisfactionReport:
    """The correlation is Pearson's, over the periods that have both figures: three at least."""

    by: By
    agent: str | None
    metrics: list[str]
    periods: list[Period]
    correlation: float | None
    correlation_interval: tuple[float, float] | None
    divergence: Divergence | None
    skipped: str | None


def compare_satisfaction(
    project: Project,
    by: By = "week",
    *,
    file: Path | None = None,
    agent: str | None = None,
    metric: str | None = None,
) -> SatisfactionReport:
    if file is None and (configured := project.settings.production.satisfaction_file):
        file = project.root / configured
    online = from_file(file, by, project.settings.timezone) if file else from_logs(project, by)
    with open_database(project) as database:
        runs = offline_runs(database)
        means: Means = defaultdict(dict)
        for row in database.rows("select run_id, metric, mean from run_summary where cases > 0"):
            means[row["run_id"]][row["metric"]] = row["mean"]
    live = live_agent(project, runs, agent)
    if by == "week" or agent:
        runs = [run for run in runs if run["agent"] == live]
    runs = [run for run in runs if run["run_id"] in means]
    if by == "week":
        grouped = _by_week(runs, project.settings.timezone)
        order = sorted({*grouped, *online})
    else:
        grouped = {version: _runs_of_version(project, runs, version) for version in online}
        order = list(online)
    metrics = _metrics([means[run["run_id"]] for each in grouped.values() for run in each], metric)
    periods = []
    for name in order:
        scores = _scores([means[run["run_id"]] for run in grouped.get(name, ())], metrics)
        users = online.get(name)
        offline = statistics.fmean(scores) if scores else None
        figures = (users.satisfaction, users.responses) if users else (None, None)
        periods.append(Period(name, offline, len(scores), *figures))
    skipped = None if online else _why_not(project, by, file)
    shown = live if by == "week" else agent
    return SatisfactionReport(
        by, shown, metrics, periods, *_correlation(periods), _divergence(periods), skipped
    )


def _why_not(project: Project, by: By, file: Path | None) -> str:
    from evalmill.curation.mining.signals import unread_ratings  # Slow to import.

    if file:
        return msg("{file} holds no satisfaction.", file=str(file))
    if unread := unread_ratings(project):
        return unread[0]
    lacking = msg("a rating and a version") if by == "version" else msg("a rating")
    return msg(
        "No conversation has {lacking}. Name a table of satisfaction in evalmill.yaml, as "
        "`production.satisfaction_file`.",
        lacking=lacking,
    )


def _by_week(runs: list[Row], zone: tzinfo) -> dict[str, list[Row]]:
    weeks = defaultdict(list)
    for run in runs:
        day = run["started_at"].astimezone(zone).date()
        weeks[str(monday_of(day))].append(run)
    return weeks


def _runs_of_version(project: Project, runs: list[Row], version: str) -> list[Row]:
    """A version names an agent, a run, the agent's hash, or a Git commit or tag."""
    name = project.settings.production.versions.get(version, version)
    named = [
        run
        for run in runs
        if name == run["agent"]
        or any(_starts(run[column], name) for column in ("run_id", "agent_hash"))
    ]
    if named or not runs:
        return named
    commit = ask_git(project.root, "rev-parse", "--verify", f"refs/tags/{name}^{{commit}}") or name
    live = live_agent(project, runs)
    clean = (run for run in runs if run["agent"] == live and not run["git_dirty"])
    return [run for run in clean if _starts(run["git_commit"], commit)]


def _starts(whole: str | None, start: str) -> bool:
    return len(start) >= _SHORTEST_HASH and (whole or "").startswith(start)


def _metrics(means: list[dict[str, float]], asked: str | None) -> list[str]:
    """By default, those that every run has, so that adding an easy metric is no rise."""
    known = {name for each in means for name in each}
    if asked and known and asked not in known:
        cause = msg("No run has scored the metric {metric!r}.", metric=asked)
        raise EvalmillError(cause, suggest(asked, known))
    if asked:
        return [asked]
    shared = [name for name in sorted(known) if all(name in each for each in means)]
    return shared or sorted(means[-1] if means else ())


def _scores(means: list[dict[str, float]], metrics: list[str]) -> list[float]:
    whole = (each for each in means if each.keys() >= set(metrics))
    return [statistics.fmean(each[name] for name in metrics) for each in whole]


def _paired(periods: list[Period]) -> list[tuple[float, float, Period]]:
    return [
        (each.offline, each.satisfaction, each)
        for each in periods
        if each.offline is not None and each.satisfaction is not None
    ]


def _correlation(periods: list[Period]) -> tuple[float | None, tuple[float, float] | None]:
    """The 95% interval is Fisher's, which needs a fourth period."""
    paired = _paired(periods)
    offline = [round(score, 9) for score, _, _ in paired]
    online = [round(satisfaction, 9) for _, satisfaction, _ in paired]
    if len(paired) < 3 or len(set(offline)) == 1 or len(set(online)) == 1:
        return None, None
    correlation = statistics.correlation(offline, online)
    if len(paired) == 3 or math.isclose(abs(correlation), 1):
        return correlation, None
    middle, margin = math.atanh(correlation), Z_95 / math.sqrt(len(paired) - 3)
    return correlation, (math.tanh(middle - margin), math.tanh(middle + margin))


def _divergence(periods: list[Period]) -> Divergence | None:
    """Set the latest period against the recent one with the lowest offline score."""
    heard = [each for each in periods if (each.responses or math.inf) >= FEWEST_RESPONSES]
    recent = _paired(heard)[-RECENT_PERIODS:]
    if len(recent) < 2:
        return None
    offline, online, last = recent[-1]
    offline_before, online_before, first = min(reversed(recent[:-1]), key=lambda each: each[0])
    rose = round(offline - offline_before, 9) >= LEAST_RISE
    is_flat = online - online_before <= _FLAT * abs(online_before)
    return Divergence(first, last) if rose and is_flat else None
