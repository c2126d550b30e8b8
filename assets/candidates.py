"""Proposed cases, and what people decided about them."""

from datetime import date

import dagster as dg

from evalmill.assets.lineage import assets_behind
from evalmill.assets.partitions import WEEKS
from evalmill.curation.publishing import record_curated
from evalmill.curation.review.queue import record_review
from evalmill.resources.project import ProjectResource
from evalmill.resources.store import StoreResource

_CANDIDATES = """
    select candidate_id, conversation_id, status, proposed_at from candidates
    where source = '{source}' order by proposed_at desc, candidate_id
"""


@dg.asset(
    deps=assets_behind("mining_scores", "messages"),
    partitions_def=WEEKS,
    group_name="candidates",
    kinds={"parquet"},
)
def diagnoses(
    context: dg.AssetExecutionContext, project: ProjectResource, store: StoreResource
) -> dg.MaterializeResult:
    """One row per conversation that a model read: a week's suspects, and its random sample."""
    from evalmill.curation.mining.mine import diagnose

    report = diagnose(project.open(), date.fromisoformat(context.partition_key))
    for warning in report.warnings:
        context.log.warning(warning.partition(":")[0])  # The rest may quote a conversation.
    return store.describe(
        "select conversation_id, week, sampled, chance, position from diagnoses order by week desc",
        read=report.screened,
        tokens=report.tokens,
        skipped=report.skipped,
    )


# It also reads the runs and notes that it led to last time, where an edge would close a circle.
@dg.asset(
    deps=assets_behind("diagnoses", "production_samples"),
    group_name="candidates",
    kinds={"git", "parquet"},
)
def failure_kinds(project: ProjectResource, store: StoreResource) -> dg.MaterializeResult:
    """One row per kind of failure, as a model proposed it and people decided in reviews/."""
    from evalmill.curation.mining.mine import sort_into_kinds

    report = sort_into_kinds(project.open())
    return store.describe(
        "select kind_id, status, is_proposed, metric from failure_kinds order by kind_id",
        sorted=report.sorted,
        new_kinds=report.new_kinds,
        waiting=report.waiting,
        skipped=report.skipped,
    )


@dg.asset(
    deps=assets_behind(
        "diagnoses",
        "failure_kinds",
        "mining_scores",
        "mining_counts",
        "conversation_satisfaction",
        "messages",
    ),
    partitions_def=WEEKS,
    group_name="candidates",
    kinds={"parquet"},
)
def mined_candidates(
    context: dg.AssetExecutionContext, project: ProjectResource, store: StoreResource
) -> dg.MaterializeResult:
    """One row per candidate case found in the conversations of a week of ingest."""
    from evalmill.curation.mining.mine import mine

    report = mine(project.open(), date.fromisoformat(context.partition_key), read=False)
    query = _CANDIDATES.format(source="mined")
    return store.describe(query, added=report.added, skipped=report.skipped)


@dg.asset(group_name="candidates", kinds={"git", "parquet"})
def curated_cases(project: ProjectResource, store: StoreResource) -> dg.MaterializeResult:
    """One row per case that people wrote in cases/."""
    report = record_curated(project.open())
    return store.describe(
        "select case_id, split, tags, file, case_hash from curated_cases",
        problems=len(report.problems),
        skipped=report.skipped,
    )


@dg.asset(deps=[curated_cases, mined_candidates], group_name="candidates", kinds={"parquet"})
def synthesized_cases(project: ProjectResource, store: StoreResource) -> dg.MaterializeResult:
    """One row per candidate case that a model wrote from the seeds."""
    from evalmill.curation.synthesis.synthesize import synthesize

    report = synthesize(project.open())
    query = _CANDIDATES.format(source="synthesized")
    return store.describe(
        query,
        added=report.proposed,
        errors=report.errors,
        stopped=report.stopped,
        skipped=report.skipped,
    )


@dg.asset(deps=[mined_candidates, synthesized_cases], group_name="review", kinds={"parquet"})
def review_queue(project: ProjectResource, store: StoreResource) -> dg.MaterializeResult:
    """One row per candidate that waits for a person."""
    record_review(project.open())
    return store.describe("select position, candidate_id, source from review_queue order by 1")


@dg.asset(deps=[review_queue], group_name="review", kinds={"git", "parquet"})
def review_decisions(project: ProjectResource, store: StoreResource) -> dg.MaterializeResult:
    """One row per candidate that a person approved or rejected, from reviews/."""
    record_review(project.open())
    return store.describe("select * exclude (note) from review_decisions order by decided_at desc")
