"""Has a check compare like with like on a case from logs, whose agent may know the real values.

The rule: a check that needs something of the case, or whose settings hold a value that the case
replaced, reads its settings and the output in the case's stand-ins. Others read them as they are,
so that a pattern for a shop's own address still finds it.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from evalmill.core.output import Output
from evalmill.core.score import Score, reaches
from evalmill.evaluation.agents.stand_ins import NEEDS_THE_KEY, CaseStandIns
from evalmill.evaluation.metrics.base import Context, Metric, Sample
from evalmill.evaluation.scoring.registry import parse_metric

if TYPE_CHECKING:
    from evalmill.core.redaction.stand_ins import StandIns

# A customer may well be called what a model is.
_NO_VALUES = {*Metric.model_fields, "model", "light_model", "cascade", "function"}


async def score_in_stand_ins(metric: Metric, sample: Sample) -> Score:
    metric, sample = in_stand_ins(metric, sample)
    score = await metric.score(sample)
    return Score.error(NEEDS_THE_KEY) if _is_in_doubt(score, metric, sample) else score


def in_stand_ins(metric: Metric, sample: Sample) -> tuple[Metric, Sample]:
    """Return the metric and the sample as they are to be compared."""
    if not (stand_ins := _stand_ins_of(sample)):
        return metric, sample
    written = _settings_of(metric)
    if (settings := stand_ins.put_in(written)) is not written:
        changes = {name: new for name, new in settings.items() if new != written[name]}
        metric = parse_metric(metric.model_dump(exclude_unset=True, by_alias=True) | changes)
    if not (metric.needs or stand_ins.held_by(settings)):
        return metric, sample
    output, *earlier = (_read(each, stand_ins) for each in (sample.output, *sample.earlier))
    return metric, replace(sample, output=output, earlier=tuple(earlier))


def _is_in_doubt(score: Score, metric: Metric, sample: Sample) -> bool:
    """Whether the key is missing, and could have turned the verdict.

    The key only makes more values match: that could fail what forbids them, and pass the rest.
    """
    stand_ins = _stand_ins_of(sample)
    if not stand_ins or stand_ins.has_key or score.value is None:
        return False
    if reaches(score.value, metric.threshold) != metric.forbids:
        return False
    needed = metric.needs or ""
    expected = sample.turn.model_dump(mode="json").get(needed) or sample.values.get(needed)
    sought = stand_ins.held_by([_settings_of(metric), expected])
    output = sample.output
    given = [[call.arguments for call in output.tool_calls], sample.replies, output.state]
    if not metric.forbids:
        sought -= stand_ins.held_by(given)
    return stand_ins.may_be_real(given, sought)


def _stand_ins_of(sample: Sample) -> "StandIns | None":
    return sample.context.once(_open, sample.context).of(sample.case)


def _open(context: Context) -> CaseStandIns:
    return CaseStandIns(context.project)


def _settings_of(metric: Metric) -> dict[str, Any]:
    return metric.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude=_NO_VALUES)


def _read(output: Output, stand_ins: "StandIns") -> Output:
    calls = [[call.arguments, call.result] for call in output.tool_calls]
    given = [output.text, output.messages, calls, output.contexts, output.files, output.state]
    if (read := stand_ins.put_in(given)) is given and not output.turns:
        return output
    text, messages, calls, contexts, files, state = read
    return replace(
        output,
        text=text,
        messages=tuple(messages),
        tool_calls=tuple(
            replace(call, arguments=arguments, result=result)
            for call, (arguments, result) in zip(output.tool_calls, calls, strict=True)
        ),
        contexts=tuple(contexts),
        files=files,
        state=state,
        turns=tuple(_read(turn, stand_ins) for turn in output.turns),
    )
