"""Has a judge score stored outputs outside any run, with or without examples made from labels."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from evalmill.core.chat import Usage
from evalmill.core.errors import EvalmillError
from evalmill.core.text import normalize
from evalmill.core.wording import suggest
from evalmill.evaluation.calibration.evidence import Evidence
from evalmill.evaluation.calibration.items import Item, load_item
from evalmill.evaluation.calibration.records import Verdict
from evalmill.evaluation.judges import material
from evalmill.evaluation.judges.base import Judge
from evalmill.evaluation.judges.rubric import Example, RubricJudge
from evalmill.evaluation.scoring.applicability import metrics_for
from evalmill.evaluation.scoring.registry import configured_metrics
from evalmill.evaluation.scoring.scorer import Scorer, scoring
from evalmill.llm.pool import each, run_sync
from evalmill.project import Project
from evalmill.storage.sql.database import Row

Subject = TypeVar("Subject")
Result = TypeVar("Result")


def example_from(item: Item, verdict: str, reason: str) -> Example:
    return Example(
        input=_lead_up(item),
        output=item.output.text,
        reference=item.case.script[-1].reference,
        reason=reason,
        verdict=int(verdict) if verdict.isdecimal() else verdict,
        source=item.id,
    )


def was_used_for_examples(judge: RubricJudge, item: Item, *, was_labelled: bool) -> bool:
    """Tell whether an output helped to make the judge, and so can't count in its kappa.

    Examples are picked by reading the labels in the order of their ids, and all that were read
    are used up. Leaving out only the picks, each a mistake, would raise kappa by itself.
    """
    last_pick = max((example.source or "" for example in judge.examples), default="")
    if was_labelled and last_pick.startswith("out-") and item.id <= last_pick:
        return True
    inputs = {normalize(text) for text in (_lead_up(item), item.case.script[-1].input)}
    return any(
        normalize(example.input) in inputs
        if example.input
        else normalize(example.output) == normalize(item.output.text)
        for example in judge.examples
    )


def _lead_up(item: Item) -> str:
    """Return the input, or the whole exchange where there was more to it."""
    output = item.output
    steps = list(material.transcript([*item.case.history, *output.messages[:-1]]))
    steps += material.numbered("context", output.contexts)
    if len(steps) <= 1:
        return item.case.script[-1].input
    return "\n".join(f"{speaker}: {text}" for speaker, text in steps)


def judges_of(project: Project) -> dict[str, Judge]:
    metrics = configured_metrics(project.settings)
    return {name: metric for name, metric in metrics.items() if isinstance(metric, Judge)}


def current_version(project: Project, metric: str, evidence: Evidence) -> str | None:
    """A judge that only cases define has no version in the settings: it is its commonest."""
    if judge := judges_of(project).get(metric):
        return judge.judge_version(project.settings)
    return max(evidence.verdicts, key=lambda version: len(evidence.verdicts[version]), default=None)


def judge_named(project: Project, metric: str) -> Judge:
    judges = judges_of(project)
    if metric not in judges:
        raise EvalmillError(f"No metric named {metric!r} asks a judge.", suggest(metric, judges))
    if judges[metric].model_name(project.settings) is None:
        raise EvalmillError(f"The judge of {metric} has no model.", "Add one to evalmill.yaml.")
    return judges[metric]


def rubric_judge_named(project: Project, metric: str) -> RubricJudge:
    judge = judge_named(project, metric)
    if not isinstance(judge, RubricJudge):
        raise EvalmillError(f"This needs a judge with a rubric, and {metric} is a {judge.type}.")
    return judge


def with_changes(project: Project, metric: str, **changes: object) -> Project:
    """Return the project as it would be with some of a metric's settings changed."""
    metrics = configured_metrics(project.settings)
    changed = metrics | {metric: metrics[metric].model_copy(update=changes)}
    return replace(project, settings=project.settings.model_copy(update={"metrics": changed}))


def for_each_item(
    project: Project,
    metric: str,
    items: Iterable[Subject],
    work: Callable[[Scorer, Subject], Awaitable[Result]],
) -> tuple[list[Result], Usage]:
    """Return the results of some work with a metric's scorer, and what its requests cost."""

    async def work_through() -> tuple[list[Result], Usage]:
        async with scoring("calibration", project, [metric]) as scorer:
            results = await each(items, partial(work, scorer), project.settings.concurrency)
            return results, scorer.spent

    return run_sync(work_through())


def judge_labelled(
    project: Project, metric: str, item_ids: Iterable[str]
) -> tuple[list[Verdict], Usage]:
    """Return what the metric's judge, as the settings have it, says of labelled outputs."""
    version = judge_named(project, metric).judge_version(project.settings)

    async def judge(scorer: Scorer, item_id: str) -> Verdict:
        item = load_item(project, item_id)
        if item and (rows := await scorer.score(item.case, item.output)):
            # A case may change the judge for itself. It is still this version of the metric.
            return record_of(project, item, rows[0] | {"judge_version": version}, was_labelled=True)
        return Verdict(item_id, metric, version, datetime.now(UTC), "not_applicable")

    return for_each_item(project, metric, item_ids, judge)


def record_of(project: Project, item: Item, score: Row, *, was_labelled: bool) -> Verdict:
    """Return the record of a score, marked as an example if the output went into the judge."""
    name, version = score["metric"], score["judge_version"]
    judge = metrics_for(project.settings, item.case).get(name)
    rubric = judge if isinstance(judge, RubricJudge) else None
    is_example = rubric is not None and was_used_for_examples(
        rubric, item, was_labelled=was_labelled
    )
    return Verdict(
        item.id,
        name,
        version,
        datetime.now(UTC),
        "example" if is_example else score["status"],
        score["value"],
        score["threshold"],
        rubric.scale if rubric else "pass_fail",
        score["reason"] or "",
    )
