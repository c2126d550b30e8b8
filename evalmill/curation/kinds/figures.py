"""Reads each kind's figures, examples and cases, for pages, commands, alerts and mining."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalmill.curation.kinds.catalog import record_kinds
from evalmill.dataset.visibility import open_database
from evalmill.project import Project
from evalmill.storage.engine import quote
from evalmill.storage.sql.database import Database, Row
from evalmill.storage.tables.runs import RUN_CASES, SCORES

_RUNS_READ = """
    select run_id from agent_runs where is_current
    union select arg_max(run_id, sequence) from production_samples having count(*) > 0
"""
_UNGUARDED = """
    select arg_max(conversation_id, (chance, week, conversation_id))
        filter (candidate_id is null and position is not null) as example
    from kind_summary
    join kind_members using (kind_id)
    join (from diagnoses where failed) using (conversation_id)
    left join (
        select candidate_id, conversation_id, status as decided from candidates
        union select candidate_id, conversation_id, decision from review_decisions
    ) using (conversation_id)
    where status != 'dismissed' and cases + test_members = 0
    group by kind_id, rank
    having count(*) filter (decided = 'pending') = 0 and example is not null
    order by rank
"""


@contextmanager
def open_kinds(project: Project) -> Iterator[Database]:
    """Open the store with the kinds up to date. Of all the runs, it reads only those they use."""
    record_kinds(project)
    with open_database(project) as database:
        runs = [row["run_id"] for row in database.rows(_RUNS_READ)]
        for table in (SCORES, RUN_CASES):
            database.narrow(table, runs)
        database.keep("failure_evidence")
        yield database


def list_kinds(database: Database) -> list[Row]:
    """Return the rows of `kind_summary`: those that came back, the open ones, and then the rest."""
    if not database.value("select count(*) from failure_kinds"):  # Spares gathering the evidence.
        return []
    order = "list_position(['returned', 'open', 'fixed', 'dismissed'], status), rank"
    return database.rows(f"from kind_summary order by {order}")


def list_members(database: Database, kind_id: str | None, most: int, skipped: int = 0) -> list[Row]:
    """Return a kind's failures, or those that have none, each with their `total`.

    Diagnoses come first, the surest and then the newest, and tell their failing step.
    """
    return database.rows(f"""
        select member.*, position, turn, quote, should, count(*) over () as total
        from failure_evidence as member
        left join kind_members using (member_id)
        left join diagnoses
            on source = 'diagnosis' and diagnoses.conversation_id = member.conversation_id
        where {_is_of(kind_id)}
        order by chance desc nulls last, failed_at desc nulls last, member_id
        limit {most} offset {skipped}
    """)


def list_shares(database: Database, kind_id: str | None) -> list[Row]:
    """Return a kind's rows of `kind_shares`, by week, and last the one of recent weeks."""
    return database.rows(f"from kind_shares where {_is_of(kind_id)} order by week nulls last")


def list_guards(database: Database, kind_id: str | None) -> list[str]:
    query = f"select case_id from kind_cases where {_is_of(kind_id)} order by case_id"
    return [row["case_id"] for row in database.stream(query)]


def unguarded_examples(project: Project) -> list[str]:
    """Return a conversation for each kind with no case and none waiting, the largest kind first."""
    with open_kinds(project) as database:
        return list(dict.fromkeys(row["example"] for row in database.stream(_UNGUARDED)))


def _is_of(kind_id: str | None) -> str:
    return f"kind_id = {quote(kind_id)}" if kind_id else "kind_id is null"
