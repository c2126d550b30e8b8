"""Any number of versions side by side, on the cases that they all have."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import joined, msg, plural
from evalmill.core.wording import percent
from evalmill.evaluation.runs.run import OnProgress
from evalmill.evaluation.runs.selection import UNFILTERED, Selection
from evalmill.project import Project
from evalmill.release.gate.checks.drops import difference_between
from evalmill.release.gate.explanation import differences
from evalmill.release.gate.matchup import SideLoader
from evalmill.release.gate.narrowing import keep_cases
from evalmill.release.gate.scores import Pairing, is_redefined
from evalmill.release.gate.sides import Side
from evalmill.release.reports.summary import MetricSummary, summarize
from evalmill.storage.sql.database import Row

_CONCLUSIONS = """
    select case_id, arg_min(conclusion, trial) from trial_figures where conclusion is not null
    group by case_id order by case_id
"""


@dataclass(frozen=True)
class ComparedVersion:
    """One version. `tokens` and `cost` are means per output, so that trials don't weigh in."""

    label: str
    model: str | None
    metrics: dict[str, MetricSummary]
    against_first: dict[str, Row]
    """For each metric, the `change` from the first version and its two-sided `p_value`."""
    outputs: int
    median_latency_ms: float | None
    p95_latency_ms: float | None
    tokens: float | None
    cost: float | None
    error_rate: float | None
    """The share of outputs that ended in a crash, an outage or a missing mock."""
    doubts: list[str]
    figures: Row
    """A row of the model `run_figures`: steps, tool errors, and a coding agent's own figures."""
    conclusions: dict[str, str]
    """A coding agent's last reply in each case's first trial, but not on the test split."""

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {percent(each.mean)}" for name, each in self.metrics.items())
        return " ".join([f"{self.label}: {means}.", *self.doubts])


@dataclass(frozen=True)
class SideBySide:
    versions: list[ComparedVersion]
    common_cases: int
    warnings: list[str]

    def __repr__(self) -> str:
        lines = (f"  {version!r}" for version in self.versions)
        return "\n".join([f"Cases in common: {self.common_cases:,}", *lines, *self.warnings])


def compare(
    project: Project | None,
    references: Sequence[str],
    *,
    selection: Selection = UNFILTERED,
    progress: OnProgress | None = None,
) -> SideBySide:
    """Set runs, files and agents side by side. An agent with no run that is up to date is run."""
    references = list(dict.fromkeys(references))
    if len(references) < 2:
        raise EvalmillError(
            msg("There is nothing to compare with."), msg("Name at least two different versions.")
        )
    agents = project.settings.agents if project else {}
    with ExitStack() as stack:
        loader = SideLoader(project, stack, progress, selection)
        stored = {name: loader.stored(name) for name in references if name not in agents}
        sides = [
            stored[name] if name in stored else loader.up_to_date(name, selection.split)
            for name in references
        ]
        first, *others = sides
        shared = (set(Pairing.of(first.scores, other.scores).shared) for other in others)
        common = set.intersection(*shared)
        warnings = [warning for other in others for warning in _warnings(first, other)]
        if not common:
            warnings.append(msg("No case is common to all, so each is shown on its own cases."))
        elif uneven := [side for side in sides if len(side.scores.cases) > len(common)]:
            warnings.append(
                msg("All figures are for the {cases} in common.", cases=_cases(len(common)))
            )
            for side in uneven:
                keep_cases(side.database, common, "common")
        return SideBySide([_column(s, first, sorted(common)) for s in sides], len(common), warnings)


def _warnings(first: Side, other: Side) -> Iterator[str]:
    pair = msg("{one} and {other}", one=other.results.label, other=first.results.label)
    pairing = Pairing.of(first.scores, other.scores)
    if apart := len(pairing.new) + len(pairing.absent):
        yield msg(
            "The cases of {pair} differ: only one of them has {cases}.",
            pair=pair,
            cases=_cases(apart),
        )
    if pairing.edited:
        edited = _cases(len(pairing.edited))
        yield msg("The data of {pair} differ: {cases} changed.", pair=pair, cases=edited)
    old, new = first.scores.metrics, other.scores.metrics
    unlike = (old.keys() ^ new.keys()) | {
        n for n in old.keys() & new if is_redefined(old[n], new[n])
    }
    if unlike:
        names = joined(", ", sorted(unlike))
        yield msg("The metrics of {pair} differ: {metrics}.", pair=pair, metrics=names)
    if first.run and other.run and (lines := differences(first.run, other.run, "environment")):
        changes = joined("; ", lines)
        yield msg("The environments of {pair} differ: {changes}.", pair=pair, changes=changes)


def _cases(number: int) -> str:
    return plural("{n:,} case", "{n:,} cases", number)


def _column(side: Side, first: Side, common: list[str]) -> ComparedVersion:
    report = summarize(side.results, listed=0)
    totals, agent = report.totals, ((side.run or {}).get("manifest") or {}).get("agent", {})
    outputs = totals.get("outputs", 0)

    def per_output(*names: str) -> float | None:
        known = [totals[name] for name in names if totals.get(name) is not None]
        return sum(known) / outputs if known else None

    old, new = (each.scores.of_cases(common).metrics for each in (first, side))
    changes = {
        name: difference_between(old.get(name), new[name]) for name in new if side is not first
    }
    return ComparedVersion(
        label=report.label,
        model=agent.get("model", {}).get("model"),
        metrics=report.metrics,
        against_first={
            n: {"change": d.change, "p_value": d.p_value} for n, d in changes.items() if d
        },
        outputs=outputs,
        median_latency_ms=totals.get("median_latency_ms"),
        p95_latency_ms=totals.get("p95_latency_ms"),
        tokens=per_output("input_tokens", "output_tokens"),
        cost=per_output("cost"),
        error_rate=totals.get("error_rate"),
        doubts=report.doubts,
        figures=next(iter(side.database.rows("select * exclude (run_id) from run_figures")), {}),
        conclusions=dict(side.database.execute(_CONCLUSIONS).fetchall()),
    )
