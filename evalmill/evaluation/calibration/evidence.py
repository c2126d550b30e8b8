"""People's labels beside a judge's verdicts, and the pass rate corrected for their differences."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from evalmill.core.stats.estimate import Estimate, prediction_powered_rate
from evalmill.evaluation.calibration.agreement import (
    Agreement,
    RatedItem,
    consensus,
    measure_agreement,
    standing_label,
)
from evalmill.evaluation.calibration.records import (
    Draw,
    Label,
    Verdict,
    read_draws,
    read_verdicts,
    standing_labels,
)
from evalmill.evaluation.judges.verdicts import LEVELS, PASS, label_of, outcome_of, value_of
from evalmill.project import Project
from evalmill.project.unfiltered import unfiltered_database

Concord = Literal["agreed", "disagreed", "tied"]

# A case counts once, as in the raw pass rate. A crash fails its trial without being judged.
_TRIALS = """
    select case_id, trial, passed, threshold, outputs.status = 'ok' as is_judged,
        1 / count(*) over (partition by case_id) as share
    from scores join outputs using (run_id, case_id, trial)
    where metric = $metric and scores.status = 'scored'
"""
_TOTALS = f"""
    select count(distinct case_id) as cases, coalesce(sum(share) filter (passed), 0) as passes,
        sum(share) filter (is_judged) as judged
    from ({_TRIALS})
"""
_OF_CASES = f"from ({_TRIALS}) where is_judged and case_id in (select unnest($cases))"


@dataclass(frozen=True)
class Evidence:
    labels: dict[str, list[Label]]
    """By output."""
    weights: dict[str, float]
    verdicts: dict[str, dict[str, Verdict]]
    """By judge version, oldest first, then by output. Only labelled outputs are here."""

    @classmethod
    def of(cls, project: Project, metric: str) -> Self:
        labels = labels_by_item(project, metric)
        weights: dict[str, float] = defaultdict(float)
        verdicts: dict[str, dict[str, Verdict]] = defaultdict(dict)
        if labels:
            for draw, weight in labelled_draws(project, metric, labels):
                weights[draw.item_id] += weight
            for verdict in read_verdicts(project):
                if verdict.metric == metric and verdict.item_id in labels:
                    verdicts[verdict.judge_version][verdict.item_id] = verdict
        return cls(labels, dict(weights), dict(verdicts))

    def counted(self, version: str) -> list[Verdict]:
        """Return the verdicts that count towards a version's kappa, or would if readable."""
        verdicts = self.verdicts.get(version, {}).values()
        return [verdict for verdict in verdicts if verdict.status in ("scored", "error")]

    def unscored(self, version: str) -> set[str]:
        """Return the labelled outputs that a version has yet to give a readable verdict on."""
        verdicts = self.verdicts.get(version, {}).values()
        return self.labels.keys() - {each.item_id for each in verdicts if each.status != "error"}

    def agreement(self, verdicts: Collection[Verdict]) -> Agreement:
        is_ordinal = self._is_ordinal(verdicts)
        items = [self._rated(verdict, is_ordinal) for verdict in verdicts]
        return measure_agreement(items, is_ordinal=is_ordinal)

    def concords(self, verdicts: Collection[Verdict]) -> dict[str, Concord]:
        """Return how each readable verdict enters the agreement, by its output."""
        is_ordinal = self._is_ordinal(verdicts)

        def concord(item: RatedItem) -> Concord:
            if consensus(item.people.values(), is_ordinal=is_ordinal) is None:
                return "tied"
            return "agreed" if item.standing == item.judge else "disagreed"

        items = (self._rated(verdict, is_ordinal) for verdict in verdicts)
        return {item.item_id: concord(item) for item in items if item.judge is not None}

    def passes(self, verdict: Verdict) -> bool:
        """Tell whether the people's standing label passes an output."""
        return self._rated(verdict, is_ordinal=False).standing == PASS

    def _is_ordinal(self, verdicts: Collection[Verdict]) -> bool:
        """Levels are compared where the judge and the people all gave them, else pass or fail."""
        return bool(verdicts) and all(
            verdict.scale == "1-5" and label.label in LEVELS
            for verdict in verdicts
            for label in self.labels[verdict.item_id]
        )

    def last_labelled(self, verdicts: Iterable[Verdict]) -> datetime | None:
        labels = (label for verdict in verdicts for label in self.labels[verdict.item_id])
        return max((label.labelled_at for label in labels), default=None)

    def _rated(self, verdict: Verdict, is_ordinal: bool) -> RatedItem:
        def name(value: float) -> str:
            return label_of(value, "1-5" if is_ordinal else "pass_fail", verdict.threshold)

        people = {e.person: name(value_of(str(e.label))) for e in self.labels[verdict.item_id]}
        return RatedItem(
            verdict.item_id,
            None if verdict.value is None else name(verdict.value),
            people,
            self.weights.get(verdict.item_id, 1.0),
            verdict.reason,
            standing_label(list(people.values())),
        )


def labels_by_item(project: Project, metric: str) -> dict[str, list[Label]]:
    labels: dict[str, list[Label]] = {}
    for label in standing_labels(project):
        if label.metric == metric:
            labels.setdefault(label.item_id, []).append(label)
    return labels


def labelled_draws(
    project: Project, metric: str, labels: dict[str, list[Label]]
) -> Iterator[tuple[Draw, float]]:
    """Yield the draws of labelled outputs, with weights that keep a half-labelled sample fair.

    Outputs that had a label before they were drawn are no random part of their sample: they are
    the ones that did not change. They count only as far as the rest of it has been labelled.
    """
    samples = defaultdict(list)
    for draw in read_draws(project):
        if draw.metric == metric:
            samples[draw.run_id, draw.drawn_at].append(draw)
    for draws in samples.values():
        labelled = [each for each in draws if each.item_id in labels]
        known = {each for each in labelled if each.came_after(labels[each.item_id][0])}
        waited = len(draws) - len(known)
        progress = (len(labelled) - len(known)) / waited if waited else 1
        for draw in labelled if progress else ():
            yield draw, draw.weight * (progress if draw in known else 1)


def people_pass(labels: Iterable[Label], threshold: float) -> bool | None:
    """Tell whether most of the people passed an output. None means that they are split."""
    outcomes = [outcome_of(value_of(str(label.label)), threshold) for label in labels]
    outcome = consensus(outcomes, is_ordinal=False)
    return None if outcome is None else outcome == PASS


def corrected_rate(project: Project, run_id: str, metric: str) -> Estimate | None:
    """Return the pass rate that people would give, or None if none of the run's sample is labelled.

    Labels from other runs are not used: a judge's mistakes change with what the agent says.
    """
    labels = labels_by_item(project, metric)
    # An output that was drawn twice is still one label, and must not narrow the interval twice.
    weights: dict[tuple[str, int, str], float] = defaultdict(float)
    for draw, weight in labelled_draws(project, metric, labels) if labels else ():
        if draw.run_id == run_id:
            weights[draw.case_id, draw.trial, draw.item_id] += weight
    if not weights:
        return None
    with unfiltered_database(project, runs=[run_id]) as database:
        [totals] = database.rows(_TOTALS, {"metric": metric})
        cases = [case_id for case_id, _, _ in weights]
        rows = database.rows(_OF_CASES, {"metric": metric, "cases": cases})
    trials = {(row["case_id"], row["trial"]): row for row in rows}
    sample = [
        (row["passed"], truth, weight * row["share"])
        for (case_id, trial, item_id), weight in weights.items()
        if (row := trials.get((case_id, trial)))
        and (truth := people_pass(labels[item_id], row["threshold"])) is not None
    ]
    if not sample:
        return None
    judged_rate = min(1.0, totals["passes"] / totals["judged"])
    rate = prediction_powered_rate(judged_rate, totals["cases"], sample)
    judged = min(1.0, totals["judged"] / totals["cases"])
    return Estimate(rate.value * judged, rate.low * judged, rate.high * judged)
