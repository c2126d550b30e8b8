"""What a reviewer's edits make of a case, and what it needs to enter the dataset."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import ValidationError

from evalmill.core import placeholders
from evalmill.core.case import Case
from evalmill.core.case_shorthand import FORBIDDEN_CALLS, OWN_METRICS, SHOULD
from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import joined, msg
from evalmill.core.output import Output
from evalmill.core.schema import problems
from evalmill.curation.candidates import Candidate
from evalmill.curation.review.expectations import (
    check_judge,
    notes_on,
    with_lookups_undecided,
    with_their_metrics,
)
from evalmill.curation.review.tool_names import check_tool_names
from evalmill.curation.review.trying import TryResult, score_logged, try_on_agent
from evalmill.curation.review.turns import conversations_of, logged_answer, move_to_turn, turn_of
from evalmill.curation.review.typed_edits import Refusal
from evalmill.evaluation.agents.stand_ins import CaseStandIns
from evalmill.evaluation.judges.base import Judge
from evalmill.evaluation.scoring.applicability import can_score, metrics_for
from evalmill.logs.conversation import Conversation
from evalmill.project import Project
from evalmill.project.settings import Settings

_CHECKED = frozenset({"turn", "reference", "expected_tools", "metrics", "values", *OWN_METRICS})
"""The edits that can change what a case catches."""

_FIXED = {"id", "origin"}


class Unconfirmed(EvalmillError):
    """The case may catch nothing, or fail every agent, so it needs the reviewer's word."""

    tried: TryResult | None = None
    """The logged answer's scores, where they are a reason."""


class PlannedDecision(NamedTuple):
    """The decision to record on a candidate, and what was found on the way."""

    candidate: Candidate
    verdict: str
    case: Case
    logged_answer: str | None = None
    failed_metrics: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def plan_decisions(
    project: Project,
    candidates: Sequence[Candidate],
    verdict: str,
    edits: Mapping[str, Any],
    *,
    confirmed: bool,
) -> list[PlannedDecision]:
    """Edits replace fields of the case, and `turn` moves it first."""
    checked = {each.id for each in candidates if _is_checked(each, verdict, edits)}
    logs = conversations_of(project, [c for c in candidates if c.id in checked or "turn" in edits])
    plans = []
    for candidate in candidates:
        taken = "approved" if (verdict, candidate.status) == ("edited", "approved") else verdict
        if taken != "approved" and "split" in edits:
            cause = msg("{id} gets its split when it is approved.", id=candidate.id)
            raise EvalmillError(cause, msg("Give it then."))
        case = _edited(project, candidate, logs.get(candidate.id), edits)
        if candidate.id in checked:
            plans.append(_approval(project, candidate, case, logs.get(candidate.id), confirmed))
            continue
        if taken == "approved":
            _check_scorable(project.settings, case)
        plans.append(PlannedDecision(candidate, taken, case))
    return plans


def try_candidate(
    project: Project, candidate: Candidate, edits: Mapping[str, Any], agent: str | None = None
) -> list[TryResult]:
    """Score the edited case on the logged answer, if any, and on an agent. Keep nothing."""
    log = conversations_of(project, [candidate]).get(candidate.id)
    case = _edited(project, candidate, log, edits)
    answer = logged_answer(log, case)
    case = _completed(project.settings, case, answer)
    tries = [score_logged(project, case, answer)] if answer else []
    if tries and not (agent or project.settings.agents):
        return tries
    return [*tries, try_on_agent(project, case, agent)]


def _is_checked(candidate: Candidate, verdict: str, edits: Mapping[str, Any]) -> bool:
    """A case that is approved already stays as it is, unless what it catches is edited."""
    if candidate.status == "approved":
        return verdict != "rejected" and not _CHECKED.isdisjoint(edits)
    return verdict == "approved"


def _approval(
    project: Project, candidate: Candidate, case: Case, log: Conversation | None, confirmed: bool
) -> PlannedDecision:
    answer = logged_answer(log, case)
    case = _completed(project.settings, case, answer)
    doubts, remarks = check_tool_names(project, case)
    tried = score_logged(project, case, answer) if answer else None
    if not confirmed and (doubts or (tried and tried.result != "fails")):
        raise _unconfirmed(case.id, doubts, tried if tried and tried.result != "fails" else None)
    failed = tuple(s["metric"] for s in (tried.scores if tried else ()) if s["passed"] is False)
    notes = (*notes_on(case), *doubts, *remarks)
    result = tried.result if tried else None
    return PlannedDecision(candidate, "approved", case, result, failed, notes)


def _unconfirmed(id_: str, doubts: list[str], tried: TryResult | None) -> Unconfirmed:
    """It quotes none of the case's text, which may be in the test split."""
    fix = msg(
        "Say what went wrong or move it to another turn. To approve it as it is, confirm (--yes)."
    )
    if tried is None:
        causes, fix = [], msg("Correct the name. To approve it as it is, confirm (--yes).")
    elif tried.result == "passes":
        causes = [
            msg("The logged answer passes {id} as it stands. It would have caught nothing.", id=id_)
        ]
    else:
        causes = [
            msg(
                "The logged answer to {id} could not be scored. The case may catch nothing.", id=id_
            )
        ]
        fix = msg("`evalmill review try {id}` says why. {fix}", id=id_, fix=fix)
    doubt = Unconfirmed(joined(" ", [*doubts, *causes]), fix)
    doubt.tried = tried
    return doubt


def _edited(
    project: Project, candidate: Candidate, log: Conversation | None, edits: Mapping[str, Any]
) -> Case:
    case, fields = candidate.case, dict(edits)
    if (turn := fields.pop("turn", None)) is not None:
        there = move_to_turn(candidate, log, turn).case
        case = case if turn_of(there) == turn_of(case) else there
    if edits.keys() & {"turn", "expected_tools", "read_only"}:
        case = with_lookups_undecided(case)
    # A reviewer may type the customer's real address, which must not reach Git.
    if fields and (stand_ins := CaseStandIns(project).of(case)):
        fields = stand_ins.put_in(fields)
    return _with_fields(project.settings, case, fields) if fields else case


def _completed(settings: Settings, case: Case, logged: Output | None) -> Case:
    """Return the case as it would be approved, with the metrics that it brings."""
    case = with_their_metrics(settings, case, logged)
    _check_sentence(settings, case)
    _check_scorable(settings, case)
    return case


def _check_scorable(settings: Settings, case: Case) -> None:
    """Refuse a case that would be run and paid for, and never tell anybody anything."""
    if not can_score(settings, case):
        raise Refusal(
            msg("{id} can't be approved, because no metric could score it.", id=case.id),
            msg(
                "Say what should have happened: in a sentence (--should), as expected calls"
                " (--tool) or forbidden ones (--forbid), or as a reference (--reference)."
            ),
            msg("Fill in what should have happened, the tools or a reference."),
        )


def _with_fields(settings: Settings, case: Case, edits: Mapping[str, Any]) -> Case:
    if fixed := sorted(_FIXED & edits.keys()):
        raise EvalmillError(
            msg("{id}: the {field} of a candidate can't be changed.", id=case.id, field=fixed[0])
        )
    try:
        edited = Case.model_validate(case.model_dump(exclude_defaults=True) | dict(edits))
    except ValidationError as error:
        raise EvalmillError(
            joined("\n", map(str, problems(error, PurePath(case.id), lambda _: None)))
        ) from None
    metrics_for(settings, edited)  # It refuses a metric that is invalid.
    return edited


def _check_sentence(settings: Settings, case: Case) -> None:
    applied = metrics_for(settings, case)
    if SHOULD in case.metrics and isinstance(judge := applied.get(SHOULD), Judge):
        check_judge(settings, judge)
    named = placeholders.names_in([case.metrics.get(name) for name in (SHOULD, FORBIDDEN_CALLS)])
    if missing := named - {"input", "reference", *case.values}:
        braced = "{{" + min(missing) + "}}"
        raise EvalmillError(
            msg(
                "{id} has no value for {name}, so it could not be scored.", id=case.id, name=braced
            ),
            msg("Leave out the double braces."),
        )
