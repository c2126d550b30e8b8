"""A model reads a random sample of some weeks' conversations, and their likeliest failures."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import chain, takewhile, zip_longest

from evalmill.core.errors import Halt, Untrustworthy
from evalmill.core.files.text import read_text
from evalmill.core.i18n import msg
from evalmill.core.jsonio import as_text
from evalmill.core.wording import count
from evalmill.curation.mining.diagnosis import Diagnosis, stored_diagnoses
from evalmill.curation.mining.prompt import AgentBrief, Reading, request_for, verified
from evalmill.curation.review.trying import current_agent
from evalmill.dataset.visibility import hidden_ids, open_database
from evalmill.evaluation.agents.identity import system_prompt, tools_of
from evalmill.evaluation.judges.client import JudgeClient, TooLong
from evalmill.evaluation.scoring.registry import configured_metrics
from evalmill.llm.models import model_settings
from evalmill.llm.pool import each, run_sync
from evalmill.llm.prompt_cache import Breakpoint
from evalmill.logs.conversation import Conversation
from evalmill.logs.stored import load_conversations, stored_digests
from evalmill.project import Project
from evalmill.project.settings.curation import DiagnosisSettings
from evalmill.project.spending import models_for
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.tables.curation import DIAGNOSES

# A hash gives each conversation a permanent random number. Any start of that order is a simple
# random sample, so a budget may end it anywhere, and later ingests keep most of what was read.
_POPULATION = """
    select conversation_id, week, score, len(signals) > 0 as flagged from mining_scores
    where week between ? and ? order by md5('sample ' || conversation_id)
"""

_USED_TOOLS = """
    select name, json_keys(min(arguments) filter (json_valid(arguments))) as parameters
    from tool_calls
    group by name having not bool_and(is_error) order by count(*) desc, name limit 100
"""

_POLICY = Breakpoint(0)
"""The system message holds what conversations share: our instructions, and the agent's."""


@dataclass
class Readings:
    """What one call of `read_weeks` did."""

    diagnoses: list[Diagnosis] = field(default_factory=list)
    tokens: int = 0
    warnings: list[str] = field(default_factory=list)


def read_weeks(
    project: Project,
    model: str,
    weeks: tuple[date, date],
    suspects: Callable[[], list[str]],
    *,
    more: bool,
) -> Readings:
    """Bring `diagnoses` up to the numbers in the settings or, with `more`, read further suspects.

    The sample is drawn from all conversations, suspects too, so it alone gives unbiased shares.
    They are slow to find, so they are asked for only while there is room for one.
    """
    settings = project.settings.mining.judge
    assert settings
    hidden = hidden_ids(project).conversations
    with unfiltered_database(project) as database:
        stored = stored_diagnoses(database)
        rows = database.rows(_POPULATION, list(weeks))
    done = {id_ for id_, each in stored.items() if not each.error}
    week_of = {row["conversation_id"]: row["week"] for row in rows}
    for id_ in set(hidden) - stored.keys():
        week_of.pop(id_, None)
    sample = list(week_of)[: settings.sample]
    others = week_of.keys() - sample
    room = settings.top - (0 if more else len(others & done))
    unflagged = sorted((row for row in rows if not row["flagged"]), key=lambda row: -row["score"])
    ranked = chain(suspects() if room > 0 else (), (row["conversation_id"] for row in unflagged))
    top = [id_ for id_ in dict.fromkeys(ranked) if id_ in others and id_ not in done]
    in_turn = chain.from_iterable(zip_longest(top[: max(room, 0)], sample))
    readings = _read(project, settings, model, [id_ for id_ in in_turn if id_ and id_ not in done])

    stored |= {each.conversation_id: each for each in readings.diagnoses}
    drawn = set(takewhile(stored.__contains__, sample))
    for id_ in stored.keys() & week_of.keys():
        chance = len(drawn) / len(week_of) if id_ in drawn else None
        stored[id_] = replace(
            stored[id_], week=week_of[id_], sampled=id_ in drawn, inclusion_probability=chance
        )
    project.store.write(DIAGNOSES, "all", stored.values())
    return readings


def agent_brief(project: Project, settings: DiagnosisSettings) -> AgentBrief:
    """Tools that the agent does not declare are known by the calls in the logs."""
    agent = project.settings.agents.get(current_agent(project) or "")
    tools = {tool["name"]: as_text(tool) for tool in tools_of(agent)} if agent else {}
    if not tools:
        with open_database(project) as database:
            used = sorted(database.rows(_USED_TOOLS), key=lambda row: row["name"])
        tools = {
            row["name"]: f"{row['name']}({', '.join(row['parameters'] or ())})" for row in used
        }
    if settings.instructions:
        instructions: str | None = read_text(project.root / settings.instructions)
    else:
        instructions = system_prompt(project, agent) if agent else None
    return AgentBrief(instructions and project.redactor.text(instructions), tools)


def _read(project: Project, settings: DiagnosisSettings, model: str, ids: list[str]) -> Readings:
    model_settings(project.settings, model)
    configured_metrics(project.settings)  # Settings with a mistake pay for nothing.
    readings = Readings()
    if not ids:
        return readings
    agent = agent_brief(project, settings)
    with open_database(project) as database:
        conversations = load_conversations(database, ids)
        digests = stored_digests(database, ids)
    policies = Counter(_POLICY.prefix(request_for(each, agent)) for each in conversations)

    async def read(client: JudgeClient, conversation: Conversation) -> None:
        id_, request = conversation.id, request_for(conversation, agent)
        try:
            shared = _POLICY if policies[_POLICY.prefix(request)] > 1 else None
            reading = await client.ask(
                model, request, Reading, conversation_id=id_, shared=shared, recurs=True
            )
            found = verified(reading, conversation, agent)
        except Halt:
            raise
        except Untrustworthy as error:
            fix = " Use a model with a longer context." if isinstance(error, TooLong) else ""
            found = Diagnosis(conversation_id=id_, error=project.redactor.text(error.cause + fix))
        now = datetime.now(UTC)
        readings.diagnoses.append(replace(found, digest=digests[id_], model=model, read_at=now))

    async def read_all() -> None:
        async with models_for(
            "mining", project, settings.budget or project.settings.budget
        ) as models:
            with closing(JudgeClient(project, models)) as client:
                try:
                    concurrency = project.settings.concurrency
                    await each(conversations, lambda one: read(client, one), concurrency)
                finally:
                    readings.tokens = models.spent.tokens

    try:
        run_sync(read_all())
    except Halt as error:
        unread = count(len(conversations) - len(readings.diagnoses), "conversation")
        readings.warnings.append(
            msg("The model left {unread} unread: {cause}", unread=unread, cause=error.cause)
        )
    if errors := [each.error for each in readings.diagnoses if each.error]:
        readings.warnings.append(
            msg(
                "{conversations} could not be diagnosed. The first: {error}",
                conversations=count(len(errors), "conversation"),
                error=errors[0],
            )
        )
    return readings
