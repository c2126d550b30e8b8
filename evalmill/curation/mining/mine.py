"""Ranks the conversations, has a model read some, and queues the worst that are not known yet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from evalmill.core.case import Case
from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import joined, msg
from evalmill.core.jsonio import as_text
from evalmill.core.text import squeeze
from evalmill.curation.candidates import Candidate, Proposal, all_candidates, opening_of
from evalmill.curation.kinds.figures import unguarded_examples
from evalmill.curation.kinds.grouping import GroupingReport, group_failures, has_unsorted_diagnoses
from evalmill.curation.mining.diagnosis import (
    CURRENT_DIAGNOSES,
    Diagnosis,
    diagnosis_model,
    stored_diagnoses,
)
from evalmill.curation.mining.phrases import ANY_TEXT, says
from evalmill.curation.mining.ranking import Learning, rank
from evalmill.curation.mining.signals import describe_finding, unread_ratings
from evalmill.curation.replay import candidate_id, origin_of, replay
from evalmill.curation.review.queue import propose
from evalmill.dataset.dataset import take_inventory
from evalmill.dataset.decisions import standing_decisions
from evalmill.dataset.similarity import group_near_duplicates
from evalmill.dataset.visibility import open_database
from evalmill.logs.conversation import Conversation
from evalmill.logs.stored import load_conversations
from evalmill.project import Project
from evalmill.project.settings.deployment import monday_of
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.sql.database import Row

_MOST_SUSPECTS = 2000
_COMPARED_CHARACTERS = 1000

# What a model found to have failed comes first, then what it has not read. The rest it cleared.
_OPENINGS = f"""
    with suspects as (
        select
            conversation_id, score, findings, chance,
            coalesce(diagnosed.turn, mining_scores.turn) as turn,
            coalesce(failed, tool_errors > 0) as has_own_fault
        from mining_scores
        join mining_counts using (conversation_id)
        left join ({CURRENT_DIAGNOSES}) as diagnosed using (conversation_id)
        where mining_scores.week between ? and ? and coalesce(failed, len(signals) > 0)
        order by chance desc nulls last, score desc, conversation_id
        limit ?
    )
    select suspects.*, string_agg(content, e'\\n' order by position) as opening
    from suspects join messages using (conversation_id)
    where role = 'user' and {says("content", ANY_TEXT)} and position <= turn
    group by all
    having max(position) = turn
    order by chance desc nulls last, score desc, conversation_id
"""


@dataclass(frozen=True)
class Suspect:
    """The highest-ranked conversation of a group of near-duplicates."""

    conversation_id: str
    score: float
    findings: list[str]
    turn: int
    group_size: int = 1


@dataclass(frozen=True)
class Shortlist:
    suspects: list[Suspect]
    known: int
    """How many conversations were left out as being like a case, a candidate or a rejection."""


def shortlist(project: Project, candidates: list[Candidate], first: date, last: date) -> Shortlist:
    """Group the flagged conversations of these weeks by what their users asked."""
    cases = [*take_inventory(project).dataset, *(each.case for each in candidates)]
    decisions = standing_decisions(project).values()
    seen = {case.origin.conversation_id for case in cases} | {d.conversation_id for d in decisions}
    known = [(opening_of(case), _covers_tool_errors(case)) for case in cases]
    known += [(each.opening, True) for each in decisions if each.opening]
    with open_database(project) as database:
        rows = database.rows(_OPENINGS, [first, last, _MOST_SUSPECTS + len(seen)])
    texts = [*(text for text, _ in known), *(row["opening"] for row in rows)]
    groups = group_near_duplicates(text[:_COMPARED_CHARACTERS] for text in texts)
    members = list(zip(rows, groups[len(known) :], strict=True))
    closed = {group for (_, covers_all), group in zip(known, groups, strict=False) if covers_all}
    closed |= {group for row, group in members if row["conversation_id"] in seen}
    verbatim = {squeeze(text) for text, _ in known}

    def is_new(row: Row, group: int) -> bool:
        """A case for a lookup that works says nothing of the same words about one that fails."""
        differs = row["has_own_fault"] and squeeze(row["opening"]) not in verbatim
        return group not in closed and (group >= len(known) or bool(differs))

    kinds: dict[int, list[Row]] = defaultdict(list)
    for row, group in members:
        if is_new(row, group):
            kinds[group].append(row)
    suspects = [
        Suspect(top["conversation_id"], top["score"], top["findings"], top["turn"], 1 + len(rest))
        for top, *rest in kinds.values()
    ]
    return Shortlist(suspects, len(rows) - sum(each.group_size for each in suspects))


def _covers_tool_errors(case: Case) -> bool:
    return case.origin.conversation_id is not None or any(mock.is_error for mock in case.mocks)


@dataclass
class MiningReport:
    """The counts are the week's, though every conversation is ranked."""

    week: date | None = None
    conversations: int = 0
    flagged: int = 0
    known: int = 0
    added: int = 0
    candidates: list[str] = field(default_factory=list)
    learning: Learning | None = None
    screened: int = 0
    """How many a model read just now, of which it found no failure in those `cleared`."""
    cleared: int = 0
    tokens: int = 0
    warnings: list[str] = field(default_factory=list)
    skipped: str | None = None


def mine(
    project: Project,
    week: date | None = None,
    *,
    count: int | None = None,
    more: bool = False,
    read: bool = True,
) -> MiningReport:
    """Fill the batch of the week of ingest that holds this day, or with `more`, add another.

    By default it is the latest week, together with those since the last batch. Without `read`, it
    makes do with the diagnoses that are stored.
    """
    with project.store.lock("mining"):
        report, candidates = MiningReport(), all_candidates(project)
        if not (weeks := _rank_weeks(project, week, candidates, report)):
            return report
        if read:
            _read(project, weeks, candidates, report, more=more)
            if has_unsorted_diagnoses(project) and (problem := sort_into_kinds(project).problem):
                report.warnings.append(
                    msg("Some failures were not sorted into kinds: {problem}", problem=problem)
                )
        size = count or project.settings.mining.batch_size
        room = size if more else size - _weeks_of(candidates).count(weeks[1])
        if room <= 0:
            report.skipped = msg(
                "The week of {week} has its batch. `evalmill mine --more` adds one.",
                week=report.week,
            )
            return report
        found = shortlist(project, candidates, *weeks)
        report.known = found.known
        added = propose(
            project, _proposals(project, _batch(project, found.suspects)[:room], report.week)
        )
        report.added, report.candidates = len(added), [each.id for each in added]
    return report


def diagnose(project: Project, week: date | None = None) -> MiningReport:
    """Do the reading that `mine` would, and queue nothing."""
    if not (project.settings.models and project.settings.mining.judge):
        return MiningReport(skipped=msg("Diagnosis needs a model, and none is configured for it."))
    with project.store.lock("mining"):
        report, candidates = MiningReport(), all_candidates(project)
        if weeks := _rank_weeks(project, week, candidates, report):
            _read(project, weeks, candidates, report, more=False)
    return report


def sort_into_kinds(project: Project) -> GroupingReport:
    """Have the model that diagnoses sort the failures that have no kind yet."""
    try:
        model = diagnosis_model(project.settings)
    except EvalmillError as error:
        return GroupingReport(skipped=str(error))
    judge = project.settings.mining.judge
    return group_failures(project, model, judge.budget if judge else None)


def propose_conversations(project: Project, ids: Sequence[str]) -> list[str]:
    """Queue these ranked conversations outside any batch, and return their candidates' ids."""
    proposals = _proposals(project, _suspects(project, ids), None)
    propose(project, proposals)
    return [each.case.id for each in proposals]


def _rank_weeks(
    project: Project, week: date | None, candidates: list[Candidate], report: MiningReport
) -> tuple[date, date] | None:
    """Rank everything, and return the first and last week to mine, unless they hold nothing."""
    with unfiltered_database(project) as database:
        latest = database.value("select local_day(arg_max(ingested_at, batch)) from conversations")
    if latest is None:
        report.skipped = msg("There are no conversations. `evalmill ingest` reads logs.")
        return None
    report.week = last = monday_of(week or latest)
    report.learning = rank(project)
    report.warnings += unread_ratings(project)
    previous = max((each for each in _weeks_of(candidates) if each < last), default=date.min)
    first = last if week else previous + timedelta(weeks=1)
    report.conversations, report.flagged = _count(project, first, last)
    if not report.conversations:
        report.skipped = msg("No conversation was ingested in the week of {week}.", week=last)
        return None
    return first, last


def _read(
    project: Project,
    weeks: tuple[date, date],
    candidates: list[Candidate],
    report: MiningReport,
    *,
    more: bool,
) -> None:
    try:
        model = diagnosis_model(project.settings)
    except EvalmillError as error:
        report.warnings.append(msg("No conversation was read. {error}", error=str(error)))
        return
    if model is None:
        return
    from evalmill.curation.mining.reading import read_weeks

    def suspects() -> list[str]:
        return [each.conversation_id for each in shortlist(project, candidates, *weeks).suspects]

    readings = read_weeks(project, model, weeks, suspects, more=more)
    verdicts = [each.failed for each in readings.diagnoses if not each.error]
    report.screened, report.cleared = len(verdicts), verdicts.count(False)
    report.tokens = readings.tokens
    report.warnings += readings.warnings


def _weeks_of(candidates: list[Candidate]) -> list[date]:
    weeks = (each.case.origin.details.get("week") for each in candidates if each.source == "mined")
    return [date.fromisoformat(week) for week in weeks if week]


def _count(project: Project, first: date, last: date) -> tuple[int, int]:
    query = """
        select count(*) as total, count(*) filter (len(signals) > 0) as flagged
        from mining_scores where week between ? and ?
    """
    with unfiltered_database(project) as database:
        [row] = database.rows(query, [first, last])
    return row["total"], row["flagged"]


def _batch(project: Project, suspects: list[Suspect]) -> list[Suspect]:
    """A kind of failure with no case goes first, though its users asked what some case asks."""
    listed = {each.conversation_id: each for each in suspects}
    examples = _suspects(project, unguarded_examples(project))
    return [*(listed.pop(each.conversation_id, each) for each in examples), *listed.values()]


def _suspects(project: Project, ids: Sequence[str]) -> list[Suspect]:
    query = """
        select conversation_id, score, findings, turn from mining_scores
        where turn is not null and conversation_id in (select unnest(?::json::varchar[]))
    """
    with open_database(project) as database:
        found = {row["conversation_id"]: row for row in database.rows(query, [as_text(list(ids))])}
    return [Suspect(**found[id_]) for id_ in ids if id_ in found]


def _proposals(project: Project, suspects: list[Suspect], week: date | None) -> list[Proposal]:
    ids = [each.conversation_id for each in suspects]
    with open_database(project) as database:
        loaded = {each.id: each for each in load_conversations(database, ids)}
        failures = {id_: each for id_, each in stored_diagnoses(database).items() if each.failed}
    return [
        _proposal(project, each, loaded[id_], failures.get(id_), week)
        for id_, each in zip(ids, suspects, strict=True)
    ]


def _proposal(
    project: Project,
    suspect: Suspect,
    conversation: Conversation,
    diagnosis: Diagnosis | None,
    week: date | None,
) -> Proposal:
    signals = list(map(describe_finding, suspect.findings))
    details: dict[str, Any] = {"score": suspect.score, "group_size": suspect.group_size}
    turn, fields = suspect.turn, {}
    if diagnosis:
        signals.insert(0, msg("judge: {reason}", reason=diagnosis.mistake or "?"))
        details["diagnosis"] = diagnosis.for_reviewer()
        if diagnosis.turn is not None:
            turn, fields = diagnosis.turn, diagnosis.drafted_fields(project.settings)
    details |= {"signals": list(map(str, signals))} | ({"week": str(week)} if week else {})
    origin = origin_of(conversation, "mined", **details)
    alike = [msg("{n} alike", n=suspect.group_size)] if suspect.group_size > 1 else []
    reason = joined("; ", [*signals, *alike])
    id_ = candidate_id("mined", conversation.id)
    return replay(id_, conversation, turn, origin, reason, **fields)
