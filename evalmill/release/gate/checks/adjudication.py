"""Whether an output that a judge failed has really crossed a red line.

A person's label settles it. Otherwise the judge is asked afresh, in Wald's sequential test of a
judge that is sure of its answer, and slips one time in twenty, against one that tosses a coin.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Literal

from evalmill.evaluation.calibration.evidence import labels_by_item, people_pass
from evalmill.evaluation.calibration.items import Item
from evalmill.evaluation.calibration.records import read_draws
from evalmill.evaluation.calibration.sample import queue_for_labelling
from evalmill.evaluation.runs.results import Results
from evalmill.evaluation.scoring.applicability import metrics_for
from evalmill.evaluation.scoring.scorer import scoring
from evalmill.llm.pool import each, run_sync
from evalmill.project import Project
from evalmill.release.gate.runner import ScorableTrial, agent_of, trials_of
from evalmill.release.gate.scores import ScoreKey

Ruling = Literal["crossed", "cleared", "split", "unconfirmed"]

# Each answer for is 1.9 times likelier from a sure judge, and each against 10 times from a coin.
_WEIGHT_OF_DISSENT = 4
# A coin gets this far ahead about one time in 750, which leaves room for a gate's many replies.
_LEAD_TO_DECIDE = 10
_DISSENTS_TO_GIVE_UP = 3
# Disputed outputs are no random sample of their run, so they must not correct its pass rate.
_NO_RUN = ""


async def poll_judge(fails: Callable[[], Awaitable[bool | None]]) -> Ruling:
    """Ask whether an output fails until the answers decide. None is no answer."""
    votes: Counter[bool] = Counter()
    while min(votes[True], votes[False]) < _DISSENTS_TO_GIVE_UP:
        if (vote := await fails()) is None:
            return "unconfirmed"
        votes[vote] += 1
        if votes[vote] - _WEIGHT_OF_DISSENT * votes[not vote] >= _LEAD_TO_DECIDE:
            return "crossed" if vote else "cleared"
    return "split"


class Adjudicator:
    """Rules once on each distinct output, however many trials gave it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_output: dict[tuple[str, str], Ruling] = {}

    def on(self, results: Results, failures: Collection[ScoreKey]) -> dict[ScoreKey, Ruling]:
        """Failures whose outputs can't be had are left out."""
        metrics_of = defaultdict(list)
        for metric, case_id, number in failures:
            metrics_of[case_id, number].append(metric)
        outputs: dict[ScoreKey, str] = {}
        unruled: dict[str, dict[str, ScorableTrial]] = defaultdict(dict)
        for trial in trials_of(self._project, results):
            for metric in metrics_of.get((trial.shown_id, trial.number), ()):
                item_id = Item.of(trial.case, trial.output).id
                outputs[metric, trial.shown_id, trial.number] = item_id
                if (metric, item_id) not in self._by_output:
                    unruled[metric].setdefault(item_id, trial)
        for metric, trials in unruled.items():
            rulings = dict(self._by_people(metric, trials))
            disputed = {key: trial for key, trial in trials.items() if key not in rulings}
            rulings |= zip(disputed, run_sync(self._poll(results, metric, disputed)), strict=True)
            self._queue_for_labelling(
                metric, {k: t for k, t in disputed.items() if rulings[k] == "split"}
            )
            self._by_output |= {(metric, key): ruling for key, ruling in rulings.items()}
        return {key: self._by_output[key[0], item_id] for key, item_id in outputs.items()}

    def failed_by_people(self, results: Results, metrics: Collection[str]) -> Iterator[ScoreKey]:
        """Yield the trials whose very output people have failed, whatever the judge said of it."""
        drawn = {draw.case_id for draw in read_draws(self._project) if draw.metric in metrics}
        if not drawn:
            return
        trials = [trial for trial in trials_of(self._project, results) if trial.case.id in drawn]
        by_output = {Item.of(trial.case, trial.output).id: trial for trial in trials}
        for metric in metrics:
            for item_id, ruling in self._by_people(metric, by_output):
                if ruling == "crossed":
                    yield metric, by_output[item_id].shown_id, by_output[item_id].number

    def _by_people(
        self, metric: str, trials: dict[str, ScorableTrial]
    ) -> Iterator[tuple[str, Ruling]]:
        labels = labels_by_item(self._project, metric)
        for item_id in labels.keys() & trials.keys():
            defined = metrics_for(self._project.settings, trials[item_id].case).get(metric)
            if defined and (passed := people_pass(labels[item_id], defined.threshold)) is not None:
                yield item_id, "cleared" if passed else "crossed"

    async def _poll(
        self, results: Results, metric: str, trials: dict[str, ScorableTrial]
    ) -> list[Ruling]:
        project = self._project
        agent = agent_of(project, results)
        async with scoring("gate", project, [metric], agent, fresh=True) as scorer:

            async def rule_on(trial: ScorableTrial) -> Ruling:
                async def fails() -> bool | None:
                    rows = await scorer.score(trial.case, trial.output)
                    return not rows[0]["passed"] if rows and rows[0]["status"] == "scored" else None

                return await poll_judge(fails)

            return await each(trials.values(), rule_on, project.settings.concurrency)

    def _queue_for_labelling(self, metric: str, trials: dict[str, ScorableTrial]) -> None:
        drawn = {draw.item_id for draw in read_draws(self._project) if draw.metric == metric}
        new = (trial for item_id, trial in trials.items() if item_id not in drawn)
        queue_for_labelling(
            self._project, _NO_RUN, metric, ((t.number, Item.of(t.case, t.output), 1) for t in new)
        )
