"""What a gate found. Everything that shows or stores a verdict starts from here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from evalmill.core.i18n import joined, plural
from evalmill.core.schema import Prose
from evalmill.core.wording import percent
from evalmill.project.settings.release import MARGIN
from evalmill.storage.manifest import sortable_id

Verdict = Literal["pass", "inconclusive", "block"]
CaseKind = Literal["red_line", "broken", "worse", "fixed"]
Gap = Literal[
    "new",
    "edited",
    "retired",
    "left_out",
    "missing_case",
    "missing_metric",
    "missing_score",
    "redefined",
    "downgraded",
    "error",
    "baseline_error",
    "no_answer",
    "not_judged",
    "lapsed",
]
"""Why a case was not compared on a metric."""

_NAMED_CASES = 5

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "block": 1, "inconclusive": 3}
BY_SEVERITY: tuple[Verdict, ...] = ("block", "inconclusive", "pass")


@dataclass(frozen=True)
class GateFinding:
    """One reason for the verdict. One whose own verdict is "pass" is a remark."""

    verdict: Verdict
    kind: str
    message: Prose
    metric: str | None = None
    cases: tuple[str, ...] = ()


def about_cases(
    verdict: Verdict, kind: str, message: str, cases: Sequence[str], metric: str | None = None
) -> Iterator[GateFinding]:
    """Yield a finding if there are such cases."""
    if cases:
        yield GateFinding(verdict, kind, message, metric, tuple(cases))


def case_list(cases: Sequence[str]) -> str:
    ids = some_of(cases)
    return plural("{n:,} case ({ids})", "{n:,} cases ({ids})", len(cases), ids=ids)


def some_of(cases: Sequence[str]) -> str:
    return joined(", ", [*cases[:_NAMED_CASES], *["…"] * (len(cases) > _NAMED_CASES)])


def worst_verdict(findings: Iterable[GateFinding]) -> Verdict:
    return min((each.verdict for each in findings), key=BY_SEVERITY.index, default="pass")


@dataclass(frozen=True)
class MetricChange:
    """A metric on the cases that both sides scored. Its figures are None if there are none.

    `low` to `high` is the 95% interval of the change. It and the two-sided `p_value` already
    allow for every look that the gate might have taken.
    """

    tier: str
    layer: str | None
    verdict: Verdict = "pass"
    tolerance: float | None = None
    cases: int = 0
    errors: int = 0
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    unseen_drop: float | None = None
    """For a drop within the tolerance: the largest that the evidence leaves open."""
    more_trials: int | None = None
    """For a drop that could be noise: how many more trials of each case would settle it."""
    broken: int = 0
    """Cases whose share of passing trials fell by half or more. `fixed` is the reverse."""
    fixed: int = 0

    @property
    def is_skipped(self) -> bool:
        """Nothing was compared, though nothing stands in the way either."""
        return self.verdict == "pass" and not self.cases


@dataclass(frozen=True)
class Coverage:
    """A metric's cases: how many were checked, and the others under the reason why not."""

    checked: int
    not_applicable: int
    gaps: dict[Gap, tuple[str, ...]]
    reason: Prose | None = None
    """The commonest reason that the metric itself gave for a missing score."""


@dataclass(frozen=True)
class GateEvidence:
    """What a verdict rests on, with the allowances that it was held to."""

    metrics: dict[str, Coverage]
    baseline_answered: float | None
    candidate_answered: float | None
    min_compared: float
    min_answered: float
    max_error_rate: float


@dataclass(frozen=True)
class TagChange:
    metric: str
    tag: str
    cases: int
    baseline: float
    candidate: float

    @property
    def loss(self) -> float:
        """The drop, in whole cases."""
        return round((self.baseline - self.candidate) * self.cases, 9)


@dataclass(frozen=True)
class CaseChange:
    """A case's mean on a metric, with the trial of each side that shows it best."""

    kind: CaseKind
    case_id: str
    metric: str
    baseline: float | None
    candidate: float
    conversation_id: str | None = None
    input: str | None = None
    reason: Prose | None = None
    baseline_output: str | None = None
    candidate_output: str | None = None
    tool_changes: tuple[str, ...] = ()
    """Calls that the candidate dropped, after "- ", and that it added, after "+ "."""


@dataclass(frozen=True)
class AgentVersion:
    """One side of a gate. A file has no `run_id`."""

    label: Prose
    agent: str | None = None
    run_id: str | None = None
    trials: int = 0


@dataclass(frozen=True)
class GateResult:
    gate_id: str
    decided_at: datetime
    verdict: Verdict
    split: str
    baseline: AgentVersion
    candidate: AgentVersion
    findings: list[GateFinding]
    metrics: dict[str, MetricChange] = field(default_factory=dict)
    extra_runs: int = 0
    """Agent runs that the gate made past each live side's first trial."""
    tags: list[TagChange] = field(default_factory=list)
    cases: list[CaseChange] = field(default_factory=list)
    differences: list[Prose] = field(default_factory=list)
    scheduled: bool = False
    evidence: GateEvidence | None = None
    """None if the gate halted before it had scores, or was stored by release 0.1.0."""

    def __repr__(self) -> str:
        moves = (
            f"  {name}: {percent(each.baseline)} → {percent(each.candidate)}, {each.verdict}"
            for name, each in self.metrics.items()
        )
        reasons = (each.message for each in self.findings if each.verdict != "pass")
        headline = f"{self.verdict}: {self.candidate.label} against {self.baseline.label}"
        return "\n".join([headline, *moves, *reasons])

    @property
    def least_certain(self) -> str | None:
        """For a pass: the metric that leaves open a drop furthest past its tolerance, if far."""
        excess = {
            name: metric.unseen_drop - metric.tolerance
            for name, metric in self.metrics.items()
            if self.verdict == "pass" and metric.unseen_drop and metric.tolerance is not None
        }
        return max((n for n in excess if excess[n] > MARGIN), key=excess.__getitem__, default=None)

    @classmethod
    def of(
        cls,
        findings: list[GateFinding],
        split: str,
        baseline: AgentVersion,
        candidate: AgentVersion,
    ) -> Self:
        """Return the verdict that these findings give now."""
        now = datetime.now(UTC)
        ordered = sorted(findings, key=lambda finding: BY_SEVERITY.index(finding.verdict))
        gate_id = sortable_id(now)
        return cls(gate_id, now, worst_verdict(findings), split, baseline, candidate, ordered)
