"""What waits for a reviewer, and the tables that follow from proposals and from reviews/."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from evalmill.core.case import Case
from evalmill.core.errors import EvalmillError
from evalmill.core.files.disk import digest_files
from evalmill.core.i18n import msg
from evalmill.curation.candidates import (
    Candidate,
    Proposal,
    all_candidates,
    as_proposed,
    find_candidate,
    status_after,
    stored_candidates,
)
from evalmill.dataset.decisions import decision_files, decisions_in_force, standing_decisions
from evalmill.dataset.moves import move_files
from evalmill.evaluation.agents.stand_ins import KEY_ID
from evalmill.project import Project
from evalmill.storage.tables.curation import CANDIDATES, REVIEW_DECISIONS, REVIEW_QUEUE

_URGENCY = {"incident": 0, "mined": 1}

_LOCK = "review"
_RECORDED = "review-recorded"


def pending(project: Project) -> list[Candidate]:
    """Return incidents, then mined candidates, then the rest, each in the order proposed."""
    candidates = stored_candidates(project)
    incidents = {each.conversation_id for each in candidates if each.source == "incident"} - {None}
    waiting = (
        each
        for each in candidates
        if each.status == "pending"
        # An incident takes the place of what was mined from its conversation.
        and not (each.source == "mined" and each.conversation_id in incidents)
    )
    return sorted(waiting, key=lambda each: _URGENCY.get(each.source, len(_URGENCY)))


def look_up(project: Project, references: list[str]) -> list[Candidate]:
    """Return candidates to show, whether decided or not. The test split's are refused."""
    everything = all_candidates(project)
    visible = {each.id for each in stored_candidates(project)}
    found = [find_candidate(everything, reference) for reference in references]
    for reference, candidate in zip(references, found, strict=True):
        if candidate.id not in visible:
            raise EvalmillError(
                msg("{id!r} belongs to the test split, which shows totals only.", id=reference)
            )
    return found


@dataclass(frozen=True)
class ApprovalRate:
    """The rate is of those that were decided, and None while there are none."""

    source: str
    pending: int
    approved: int
    rejected: int
    approval_rate: float | None


def approval_rates(project: Project) -> list[ApprovalRate]:
    counts = Counter((each.source, each.decision) for each in standing_decisions(project).values())
    waiting = Counter(each.source for each in pending(project))
    rates = []
    for source in sorted({source for source, _ in counts} | waiting.keys()):
        approved, rejected = counts[source, "approved"], counts[source, "rejected"]
        rate = approved / (approved + rejected) if approved + rejected else None
        rates.append(ApprovalRate(source, waiting[source], approved, rejected, rate))
    return rates


def propose(
    project: Project, proposals: Iterable[Proposal | tuple[Case, str]], at: datetime | None = None
) -> list[Candidate]:
    """Queue cases with their reasons, and return those whose ids were not proposed before."""
    key_id, at = project.redaction_key_id, at or datetime.now(UTC)
    fresh = [Candidate.of(Proposal(_naming(key_id, case), *rest), at) for case, *rest in proposals]
    with project.store.lock(_LOCK):
        known = {each.id: each for each in as_proposed(project)}
        added = [each for each in fresh if known.setdefault(each.id, each) is each]
        _write(project, known.values())
    return added


def _naming(key_id: str | None, case: Case) -> Case:
    """Have a case from logs say which key made its stand-ins, so that no other is taken for it."""
    if not (key_id and case.is_from_logs):
        return case
    origin = case.origin.model_copy(update={"details": {KEY_ID: key_id} | case.origin.details})
    return case.model_copy(update={"origin": origin})


def record_review(project: Project) -> None:
    with project.store.lock(_LOCK):
        _write(project, as_proposed(project))


def catch_up(project: Project) -> None:
    """Record the tables if reviews/ is ahead of them, as after a pull or a kill."""
    if project.store.read_document(_RECORDED) != _state_of_files(project):
        record_review(project)


def _state_of_files(project: Project) -> str | None:
    files = [*decision_files(project), *move_files(project)]
    return digest_files(project.root, files) if files else None


def _write(project: Project, candidates: Iterable[Candidate]) -> None:
    store, state = project.store, _state_of_files(project)
    store.write_document(_RECORDED, "under way")
    decisions = decisions_in_force(project)
    proposed = (
        candidate.summary()
        | {"definition": candidate.case, "logged": candidate.logged}
        | {"status": status_after(decision), "split": decision and decision.split}
        for candidate in candidates
        for decision in [decisions.get(candidate.id)]
    )
    store.write(CANDIDATES, "all", proposed)
    decided = (
        each.model_dump(exclude={"case"}) | {"split": each.split}
        for each in decisions.values()
        if each.decision != "edited"
    )
    store.write(REVIEW_DECISIONS, "all", decided)
    queue = enumerate(pending(project), 1)
    store.write(REVIEW_QUEUE, "all", (each.summary() | {"position": at} for at, each in queue))
    store.write_document(_RECORDED, state)
