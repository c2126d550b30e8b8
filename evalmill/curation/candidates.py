"""Cases that were mined, synthesized or reported, and are not in the dataset until approved."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from evalmill.core.case import Case
from evalmill.core.chat import Message, text_of
from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import msg
from evalmill.dataset.decisions import Decision, decisions_in_force
from evalmill.dataset.visibility import hidden_ids
from evalmill.project import Project
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.sql.database import Row
from evalmill.storage.tables.curation import CANDIDATES

Status = Literal["pending", "approved", "rejected"]

_LONG_FIELDS = ("case", "logged")

_last_read: dict[Hashable, list["Candidate"]] = {}
"""One decision asks for the candidates many times, and each holds a whole conversation."""


class Proposal(NamedTuple):
    case: Case
    reason: str
    logged: tuple[Message, ...] = ()
    """What followed the case's input in production. A reviewer sees it, and the case never does."""


@dataclass(frozen=True)
class Candidate:
    """A proposed case, with any edits that reviewers have made. Its id is the case's."""

    id: str
    source: str
    conversation_id: str | None
    status: Status
    reason: str
    proposed_at: datetime
    case: Case
    logged: tuple[Message, ...] = ()

    @classmethod
    def of(cls, proposal: Proposal, at: datetime) -> Self:
        case, reason, logged = proposal
        source, conversation_id = case.origin.source, case.origin.conversation_id
        return cls(case.id, source, conversation_id, "pending", reason, at, case, logged)

    @property
    def split(self) -> str | None:
        return self.case.split if self.status == "approved" else None

    def after(self, decision: Decision | None) -> "Candidate":
        if decision is None:
            return self
        case = decision.read_case() if decision.case else self.case
        return replace(self, case=case, status=status_after(decision))

    def summary(self) -> dict[str, Any]:
        """Return what a list of candidates shows of this one."""
        fields = {name: value for name, value in vars(self).items() if name not in _LONG_FIELDS}
        return fields | {"candidate_id": self.id, "input": self.case.script[0].input}


def all_candidates(project: Project) -> list[Candidate]:
    """Return the candidates with the test split's among them, which must not reach a person.

    A fresh clone knows only those whose decisions hold their case.
    """
    decisions = decisions_in_force(project)
    known = {each.id: each.after(decisions.get(each.id)) for each in as_proposed(project)}
    for id_, decision in decisions.items():
        if id_ not in known and decision.case:
            proposal = Proposal(decision.read_case(), decision.note or "")
            known[id_] = Candidate.of(proposal, decision.decided_at).after(decision)
    return list(known.values())


def stored_candidates(project: Project) -> list[Candidate]:
    """Return the candidates that a person may see."""
    hidden = hidden_ids(project).conversations
    candidates = all_candidates(project)
    return [c for c in candidates if c.split != "test" and c.conversation_id not in hidden]


def find_candidate(candidates: Iterable[Candidate], reference: str) -> Candidate:
    """Return the candidate with this id, or the only one that it starts or whose log it names."""
    candidates = list(candidates)
    matches = [each for each in candidates if each.id == reference] or [
        each
        for each in candidates
        if reference == each.conversation_id
        or (reference and each.id.startswith(reference))
        or (reference and each.id.partition("-")[2].startswith(reference))
    ]
    if len(matches) > 1:
        raise EvalmillError(
            msg("{reference!r} fits {n} candidates.", reference=reference, n=len(matches)),
            msg("Give a whole id."),
        )
    if not matches:
        raise EvalmillError(
            msg("There is no candidate {reference!r}.", reference=reference),
            msg("`evalmill review` lists them."),
        )
    return matches[0]


def opening_of(case: Case) -> str:
    """Return all that the user says up to the case's first turn, by which cases are told apart."""
    earlier = (text_of(each.get("content")) for each in case.history if each["role"] == "user")
    return "\n".join([*earlier, case.script[0].input])


def status_after(decision: Decision | None) -> Status:
    verdicts: dict[str, Status] = {"approved": "approved", "rejected": "rejected"}
    return verdicts.get(decision.decision, "pending") if decision else "pending"


def as_proposed(project: Project) -> list[Candidate]:
    """Return the stored candidates, without what reviewers made of them."""
    version = project.state_dir, *project.store.parts(CANDIDATES).values()
    if (candidates := _last_read.get(version)) is None:
        with unfiltered_database(project) as database:
            candidates = list(map(_from_row, database.stream("from candidates")))
        _last_read.clear()
        _last_read[version] = candidates
    return list(candidates)


def _from_row(row: Row) -> Candidate:
    proposal = Proposal(Case.model_validate(row["definition"]), row["reason"], tuple(row["logged"]))
    return Candidate.of(proposal, row["proposed_at"])
