"""The signs of trouble in conversations: counted inside DuckDB, and put into words for people.

The rules and weights are SQL models, in dbt_like_sql/ephemeral. Text streams past and only flags
are kept, for a bounded number of messages at once.
"""

from functools import cache

from evalmill.core.i18n import msg
from evalmill.core.jsonio import digest
from evalmill.curation.mining import phrases
from evalmill.evaluation.metrics.tool_calls import is_named_as_handover, is_named_as_lookup
from evalmill.project import Project
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.engine import quote
from evalmill.storage.sql.database import Database
from evalmill.storage.sql.ephemeral import select_model
from evalmill.storage.tables.curation import MINING_COUNTS

_MESSAGES_AT_ONCE = 600_000

_LABELS = {
    "thumbs_down": msg("low rating (thumbs down)"),
    "feedback": msg("negative feedback"),
    "complaints": msg("user complained"),
    "late_corrections": msg("user corrected the agent near the end"),
    "repeated_answers": msg("repeated answer"),
    "tool_errors": msg("tool error"),
    "cut_off": msg("cut off after a tool call"),
    "non_answers": msg("agent could not understand or answer"),
    "admissions": msg("agent admitted a mistake"),
    "rephrasings": msg("user rephrased or asked again"),
    "repeated_calls": msg("repeated tool call"),
    "unsupported_amounts": msg("amount found in no tool result"),
    "unanswered": msg("abandoned with a message unanswered"),
    "no_tools": msg("no tool call, where most have one"),
    "handoff": msg("handoff to a person"),
    "corrections": msg("user corrected the agent"),
    "frustrations": msg("user was frustrated"),
}

_KEPT = """
    select * from mining_counts semi join conversations using (conversation_id, batch)
    where counted_by = '{version}'
"""

_UNCOUNTED = f"""
    select list(batch) as batches
    from (
        select batch, sum(sum(message_count)) over (order by batch) // {_MESSAGES_AT_ONCE} as share
        from conversations anti join counts using (conversation_id)
        group by batch
    )
    group by share
"""


def describe_finding(finding: str) -> str:
    """Put into words a signal's name and its figures, such as "tool_errors 2"."""
    match finding.split():
        case ["rating", rating, best]:
            return msg("low rating ({rating} of {best})", rating=rating, best=best)
        case ["length", messages]:
            return msg("unusually long ({messages} messages)", messages=messages)
        case [name, times]:
            return msg("{signal} ({times} times)", signal=_LABELS[name], times=times)
    return _LABELS[finding]


def wordings() -> dict[str, str]:
    """Return for SQL the English of every form of finding, by its name and number of figures."""
    forms = ["rating {0} {1}", "length {0}", *_LABELS, *(f"{name} {{0}}" for name in _LABELS)]
    return {f"{form.split()[0]}/{form.count(' ')}": describe_finding(form) for form in forms}


def select_counts(database: Database, chosen: str = "true") -> str:
    """Return a query of `mining_counts` for the conversations that meet a condition."""
    used = database.rows(f"select distinct name from tool_calls where {chosen}")
    changing = [
        name
        for row in used
        if not (is_named_as_lookup(name := row["name"]) or is_named_as_handover(name))
    ]
    counted = select_model("conversation_counts", phrases=phrases, chosen=chosen, changing=changing)
    return MINING_COUNTS.select_from(f"select *, '{_version()}' as counted_by from ({counted})")


def record_counts(project: Project) -> None:
    """Bring `mining_counts` up to date, reading only the text that was not counted before."""
    kept = _KEPT.format(version=_version())
    with unfiltered_database(project) as database:
        database.create_table("counts", kept)
        shares = [", ".join(map(quote, share["batches"])) for share in database.rows(_UNCOUNTED)]
        for number, batches in enumerate(shares):
            counted = select_counts(database, f"batch in ({batches})")
            database.create_table(f"share_{number}", counted)
        if shares:
            parts = [f"from counts where batch not in ({', '.join(shares)})"]
            parts += (f"from share_{number}" for number in range(len(shares)))
            query = " union all by name ".join(parts)
            project.store.write_query(MINING_COUNTS, "all", database, query)


@cache
def _version() -> str:
    return digest(select_model("conversation_counts", phrases=phrases, chosen="true", changing=[]))


def unread_ratings(project: Project) -> list[str]:
    scale = project.settings.mining.rating_scale
    read = select_model("conversation_satisfaction", rating_scale=scale)
    query = f"select count(rating) from conversations anti join ({read}) using (conversation_id)"
    with unfiltered_database(project) as database:
        if not database.value(query):
            return []
    return [
        msg(
            "Ratings were not used: all are 1, which could be thumbs up or one star. Set "
            "`mining.rating_scale` to the worst and the best, such as [1, 5]."
        )
    ]
