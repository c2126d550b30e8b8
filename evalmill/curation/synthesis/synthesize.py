"""New cases, written by a model and queued for review."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from random import Random

from evalmill.core.case import Case
from evalmill.core.errors import Halt, Outage
from evalmill.core.i18n import joined, msg
from evalmill.core.terms import term
from evalmill.curation.candidates import Candidate, all_candidates
from evalmill.curation.review.queue import propose
from evalmill.curation.synthesis.briefs import Brief, Material, briefs, read_passages
from evalmill.curation.synthesis.writer import Invalid, write_case
from evalmill.dataset.decisions import rejected_texts
from evalmill.dataset.health import coverage
from evalmill.dataset.similarity import group_near_duplicates
from evalmill.dataset.splits import families
from evalmill.evaluation.scoring.applicability import load_scorable_dataset
from evalmill.llm.pool import each, run_sync
from evalmill.project import Project
from evalmill.project.spending import models_for

_ROUNDS = 3
_NEAR_DUPLICATE = "a near-duplicate"


@dataclass
class SynthesisReport:
    proposed: int = 0
    ids: list[str] = field(default_factory=list)
    requests: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    """Replies that no person will see, by cause."""
    errors: int = 0
    model: str | None = None
    tokens: int = 0
    cost: float | None = None
    stopped: str | None = None
    """Why it ended early. What was written by then is kept."""
    skipped: str | None = None


def synthesize(
    project: Project, count: int | None = None, model: str | None = None
) -> SynthesisReport:
    """Propose up to `count` cases, asking again for those that were dropped."""
    settings = project.settings
    count = settings.synthesis.count if count is None else count
    model = model or settings.synthesis.model or _first_chat_model(project)
    if model is None:
        return SynthesisReport(skipped=msg("Synthesis needs a model, and none is configured."))
    if count == 0:
        return SynthesisReport(skipped=msg("Synthesis is switched off by a count of 0."))
    cases, candidates = list(load_scorable_dataset(project)), all_candidates(project)
    material = _material(project, cases, candidates)
    if not (material.description or material.seeds or material.failures or material.passages):
        return SynthesisReport(
            skipped=msg(
                "Synthesis has nothing to start from. Add dev cases, `synthesis.description` or "
                "`synthesis.documents`."
            )
        )
    known = [case.request for case in (*cases, *(each.case for each in candidates))]
    known += rejected_texts(project)
    # Seeded by what there is, so that the next batch gets other briefs.
    batch = _Batch(project, briefs(material, Random(len(known))), known)
    run_sync(batch.write(model, count))
    report = batch.report
    if batch.failure and not batch.kept and (report.stopped or report.errors == report.requests):
        raise batch.failure
    report.ids = [candidate.id for candidate in propose(project, batch.kept)]
    report.proposed = len(report.ids)
    return report


def _first_chat_model(project: Project) -> str | None:
    models = project.settings.models.items()
    return next((name for name, each in models if "embed" not in name + each.model), None)


def _material(project: Project, cases: list[Case], candidates: list[Candidate]) -> Material:
    """Test cases are never seeds, and neither is a case that is like one."""
    waiting = [each.case for each in candidates if each.status == "pending"]
    pool = [*cases, *waiting]
    groups = families(pool)
    held_out = {group for case, group in zip(pool, groups, strict=True) if case.split == "test"}
    usable = [
        case
        for case, group in zip(pool, groups, strict=True)
        if group not in held_out and case.arguments is None
    ]
    approved = {case.id for case in cases}
    failures = [case for case in usable if case.origin.source in ("mined", "incident")]
    seeds = [case for case in usable if case.id in approved]
    gaps = [gap for gap in coverage(project).gaps if gap.level != "L1"]  # L1 has no user.
    settings = project.settings.synthesis
    passages = read_passages(project)
    return Material(settings.description, settings.personas, seeds, failures, passages, gaps)


class _Batch:
    def __init__(self, project: Project, planned: Iterator[Brief], known: list[str]) -> None:
        self._project = project
        self._planned = planned
        self._known = known
        self._dropped: Counter[str] = Counter()
        self.kept: list[tuple[Case, str]] = []
        self.failure: Outage | Halt | None = None
        self.report = SynthesisReport()

    async def write(self, name: str, count: int) -> None:
        settings, report = self._project.settings, self.report
        async with models_for("synthesis", self._project, settings.budget) as models:
            model = models[name]

            async def attempt(brief: Brief) -> tuple[Case, str] | None:
                if report.stopped:
                    return None
                report.requests += 1
                try:
                    case = await write_case(model, brief, settings.synthesis.description)
                    return case, _reason(brief)
                except Invalid as invalid:
                    self._dropped[str(invalid)] += 1
                except (Outage, Halt) as failure:
                    self.failure = failure
                    report.errors += 1
                    report.stopped = failure.cause if isinstance(failure, Halt) else report.stopped
                return None

            for _ in range(_ROUNDS):
                wanted = islice(self._planned, count - len(self.kept))
                self._keep_new(
                    list(filter(None, await each(wanted, attempt, settings.concurrency)))
                )
                if len(self.kept) == count or report.stopped or report.errors == report.requests:
                    break
            report.tokens, report.cost = models.spent.tokens, models.spent.cost
        report.model, report.dropped = name, dict(self._dropped)

    def _keep_new(self, written: list[tuple[Case, str]]) -> None:
        start = len(self._known)
        self._known += [case.request for case, _ in written]
        groups = group_near_duplicates(self._known)
        for position, proposal in enumerate(written, start):
            if groups[position] == position:
                self.kept.append(proposal)
            else:
                self._dropped[_NEAR_DUPLICATE] += 1


def _reason(brief: Brief) -> str:
    names = filter(None, (brief.scenario, brief.difficulty, brief.shape, brief.phrasing))
    traits = joined(", ", map(term, names))
    if brief.passage:
        source = brief.passage.document
        return msg(
            "Written from a passage of {document}: {traits}.", document=source, traits=traits
        )
    if brief.failure:
        return msg("Written after a failure in production: {traits}.", traits=traits)
    if brief.fills_gap:
        return msg("Written for a gap in coverage: {traits}.", traits=traits)
    return msg("Written as a variation: {traits}.", traits=traits)
