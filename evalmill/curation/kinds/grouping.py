"""A model sorts new failures into the kinds that exist, and proposes kinds for the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from pydantic import BaseModel, field_validator

from evalmill.core.errors import Halt, Outage, Untrustworthy
from evalmill.core.i18n import msg
from evalmill.core.text import shorten
from evalmill.curation.kinds.catalog import (
    LONGEST_DESCRIPTION,
    LONGEST_NAME,
    MEMBER_KEYS,
    FailureKind,
    KindCatalog,
    kind_id_of,
    load_catalog,
    record_kinds,
)
from evalmill.curation.kinds.figures import open_kinds
from evalmill.evaluation.judges import material
from evalmill.evaluation.judges.client import JudgeClient
from evalmill.llm.models import model_settings
from evalmill.llm.pool import run_sync
from evalmill.llm.settings import BudgetSettings
from evalmill.project import Project
from evalmill.project.spending import models_for
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.sql.database import Row
from evalmill.storage.tables.curation import DIAGNOSES, KIND_PROPOSALS

MOST_REQUESTS = 5
FAILURES_PER_REQUEST = 80

_LONGEST_FAILURE = 400
_CONTEXT_PER_FAILURE = 500
"""In tokens. It leaves room for the list of kinds and for the reply."""

_INSTRUCTIONS = f"""\
You do error analysis for an AI assistant. Sort the numbered failures into kinds.

A kind is one mistake that one change to the assistant could fix, such as "Refunds without \
checking the order's date". Group by what the assistant did wrong, not by the topic, the \
wording or the metric that noticed it. Doing a thing and failing to do it are different kinds.
If a failure is of a known kind, use that kind's name exactly. Otherwise add a kind, with a name \
of a few words that states the mistake, and a description in one sentence by which a judge could \
recognise it. Put no customer's name, id or amount in either.
Put each failure in one kind. Leave out one that does not say what went wrong.

{material.GROUND_RULES}

Reply with a JSON object: "kinds", each with "name", "description" and "failures", their numbers."""

# Diagnoses come first, since shares are counted on them.
_UNSORTED = """
    from failure_evidence
    anti join kind_members using (member_id)
    anti join kind_proposals using (member_id)
    order by source, failed_at desc nulls last, member_id
"""


class ProposedKind(BaseModel):
    name: str
    description: str = ""
    failures: list[int]

    # As a `pattern` in the schema, this would be refused by llama.cpp and Ollama.
    @field_validator("name")
    @classmethod
    def _require_a_name(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("a kind needs a name.")
        return name


class ProposedKinds(BaseModel):
    kinds: list[ProposedKind]


@dataclass
class GroupingReport:
    sorted: int = 0
    new_kinds: int = 0
    waiting: int = 0
    """Failures that no model has answered for, which the next grouping takes up."""
    requests: int = 0
    problem: str | None = None
    skipped: str | None = None


def has_unsorted_diagnoses(project: Project) -> bool:
    """Those of an earlier command count too: it may have been killed before it sorted them."""
    if not project.store.parts(DIAGNOSES):
        return False
    with open_kinds(project) as database:
        return bool(
            database.value(f"select count(*) from ({_UNSORTED}) where source = 'diagnosis'")
        )


def group_failures(
    project: Project, model: str | None, budget: BudgetSettings | None = None
) -> GroupingReport:
    """Sort each failure once. Requests go in turn, since each must know the kinds before it."""
    with project.store.lock("grouping"):
        with open_kinds(project) as database:
            unsorted = database.rows(_UNSORTED)
        report = GroupingReport(waiting=len(unsorted))
        if model is None:
            report.skipped = msg("Proposing kinds needs a model, and none is configured.")
        elif unsorted:
            run_sync(_sort(project, model, budget or project.settings.budget, unsorted, report))
            record_kinds(project)
    return report


async def _sort(
    project: Project,
    model: str,
    budget: BudgetSettings,
    unsorted: list[Row],
    report: GroupingReport,
) -> None:
    context = model_settings(project.settings, model).context_tokens
    size = max(1, min(FAILURES_PER_REQUEST, context // _CONTEXT_PER_FAILURE))
    by_text: dict[str, list[Row]] = defaultdict(list)
    for row in unsorted:
        by_text[": ".join(filter(None, [row["metric"], row["reason"]]))].append(row)
    texts, catalog = list(by_text)[: size * MOST_REQUESTS], load_catalog(project)
    known = len(catalog.kinds)
    async with models_for("mining", project, budget) as models:
        # A cached reply would outlive the erasure of the conversations behind it.
        with closing(JudgeClient(project, models, fresh=True)) as client:
            for start in range(0, len(texts), size):
                batch = texts[start : start + size]
                prompt = material.prompt(_INSTRUCTIONS, _sections(project, catalog, batch))
                report.requests += 1
                try:
                    reply = await client.ask(model, prompt, ProposedKinds)
                except Untrustworthy as error:
                    report.problem = error.cause
                    if isinstance(error, Halt | Outage):
                        break
                    continue
                chosen = zip(batch, _chosen(catalog, reply, len(batch)), strict=True)
                rows = [_proposal(row, kind) for text, kind in chosen for row in by_text[text]]
                _store(project, rows)
                report.sorted += sum("kind_id" in row for row in rows)
                report.waiting -= len(rows)
    report.new_kinds = len(catalog.kinds) - known


def _sections(project: Project, catalog: KindCatalog, texts: list[str]) -> list[material.Section]:
    """Dismissed kinds are listed too, or they would be proposed again under another name."""
    kinds = [f"name: {k.name}\ndescription: {k.description}" for k in catalog.kinds.values()]
    kinds, texts = project.redactor.mask([kinds, texts])  # People typed some of them.
    failures = (shorten(text, _LONGEST_FAILURE) for text in texts)
    return [*(("known_kind", text) for text in kinds), *material.numbered("failure", failures)]


def _chosen(catalog: KindCatalog, reply: ProposedKinds, count: int) -> Iterator[FailureKind | None]:
    """Yield each failure's kind, the first if it is given two, and add new ones to the catalog."""
    for number in range(1, count + 1):
        proposed = next((each for each in reply.kinds if number in each.failures), None)
        if proposed is None:
            yield None
            continue
        name = shorten(proposed.name, LONGEST_NAME)
        id_ = catalog.resolve(kind_id_of(name))
        new = FailureKind(id_, name, shorten(proposed.description, LONGEST_DESCRIPTION))
        yield catalog.named(name) or catalog.kinds.setdefault(id_, new)


def _proposal(member: Row, kind: FailureKind | None) -> Row:
    return {key: member[key] for key in MEMBER_KEYS} | (vars(kind) if kind else {})


def _store(project: Project, rows: Sequence[Row]) -> None:
    with unfiltered_database(project) as database:
        earlier = database.rows("from kind_proposals")
    project.store.write(KIND_PROPOSALS, "all", [*earlier, *rows])
