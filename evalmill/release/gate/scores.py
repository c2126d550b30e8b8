"""A run's scores as arrays, and which cases and metrics of two runs can be compared."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from evalmill.core.stats.estimate import error_rate
from evalmill.core.stats.permutation import Trials, trial_counts
from evalmill.storage.sql.database import Database
from evalmill.storage.sql.hiding import opaque_id

ScoreKey = tuple[str, str, int]
"""A metric, a case and a trial."""


@dataclass(frozen=True)
class MetricScores:
    """Each array has a row per case. `attempts` counts its scores of every status."""

    values: Trials
    passes: NDArray[np.int64]
    errors: NDArray[np.int64]
    attempts: NDArray[np.int64]
    tier: str
    layer: str | None = None
    versions: Collection[str] = ()
    """More than one where cases define the metric for themselves."""
    judge_version: str | None = None
    replies: Trials | None = None
    """For a judge, a digest of what each trial's verdict was given on, or NaN if it is unknown."""
    red_lines: NDArray[np.bool_] | None = None
    """Where cases have tiers of their own: whether each makes a red line of the metric."""

    @property
    def is_red_line(self) -> NDArray[np.bool_]:
        if self.red_lines is None:
            return (self.attempts > 0) & (self.tier == "red_line")
        return self.red_lines

    @property
    def scored(self) -> NDArray[np.bool_]:
        return trial_counts(self.values) > 0

    @property
    def mean(self) -> float | None:
        values = self.values[self.scored]
        return float(np.nanmean(values, axis=1).mean()) if len(values) else None

    @property
    def error_rate(self) -> float:
        return error_rate(int(self.errors.sum()), int(trial_counts(self.values).sum()))

    def of_rows(self, rows: NDArray[np.intp]) -> Self:
        arrays: dict[str, Any] = {
            name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def has_fixed_replies(self) -> bool:
        if self.replies is None:
            return False
        first = np.fmin.reduce(self.replies, axis=1)[:, None]
        return bool(((self.replies == first) | np.isnan(self.values)).all())

    def without_repeats(self, other: Self) -> Trials:
        """Return the values, with each cached verdict once.

        A reply that the other side gave too keeps its repeats: a slip of the judge there falls on
        both sides, and how often the reply comes is the agent's doing.
        """
        if self.replies is None:
            return self.values
        own = self.replies[:, :, None]
        is_repeat = np.tril(own == self.replies[:, None, :], -1).any(axis=2)
        if other.replies is not None:
            is_repeat &= ~(own == other.replies[:, None, :]).any(axis=2)
        return np.where(is_repeat, np.nan, self.values)


@dataclass(frozen=True)
class RunScores:
    cases: dict[str, str | None]
    """Each case's id and hash, in the order of the rows."""
    metrics: dict[str, MetricScores]
    trials: int
    answers: MetricScores | None = None
    """Whether each trial gave an answer."""

    def rows_of(self, case_ids: Sequence[str]) -> NDArray[np.intp]:
        row_of = {case_id: row for row, case_id in enumerate(self.cases)}
        return np.array([row_of[case_id] for case_id in case_ids], dtype=np.intp)

    def of_cases(self, case_ids: Sequence[str]) -> Self:
        """Return these cases alone, with the metrics that were tried on any of them."""
        rows = self.rows_of(case_ids)
        metrics = {name: metric.of_rows(rows) for name, metric in self.metrics.items()}
        return replace(
            self,
            cases={case_id: self.cases[case_id] for case_id in case_ids},
            metrics={name: metric for name, metric in metrics.items() if metric.attempts.any()},
            answers=self.answers and self.answers.of_rows(rows),
        )


class TrialSource(Protocol):
    """Scores, and more of them if the agent that earned them can still be run."""

    @property
    def scores(self) -> RunScores: ...

    @property
    def is_live(self) -> bool: ...

    def extend(self, trials: int) -> None:
        """Bring the cases up to this many trials, if they have fewer."""

    def run_cases(self, case_ids: Sequence[str], trials: int) -> RunScores:
        """Return new trials of these cases, which don't become part of `scores`."""


_METRICS = "select * exclude (run_id) from gate_metrics order by metric"

# The rest only number the models' rows, for their places in the arrays.
_POSITIONS = "(select case_id, row_number() over (order by case_id) - 1 as position from run_cases)"

_CASES = f"""
    select
        dense_rank() over (order by metric) - 1 as metric, position, passes, errors,
        attempts, coalesce(tier = 'red_line', false) as red_lines
    from case_results join {_POSITIONS} using (case_id)
"""

_SCORES = f"""
    select
        dense_rank() over (order by metric) - 1 as metric,
        position,
        row_number() over (partition by metric, case_id order by trial) - 1 as repeat,
        coalesce(value, 'nan') as value
    from stg_scores join {_POSITIONS} using (case_id)
"""

_ANSWERS = f"""
    select
        position,
        row_number() over (partition by case_id order by trial) - 1 as repeat,
        coalesce(answered::double, 'nan') as value
    from trial_answers join {_POSITIONS} using (case_id)
"""


def read_scores(database: Database) -> RunScores:
    def columns(query: str) -> dict[str, NDArray[Any]]:
        found = database.execute(query).fetchnumpy()
        return {name: np.asarray(column) for name, column in found.items()}

    database.keep("case_results")
    scores, per_case, answers = map(columns, (_SCORES, _CASES, _ANSWERS))
    hashes = database.execute("select case_id, case_hash from run_cases order by 1")
    cases = dict(hashes.fetchall())
    trials = int(max(each["repeat"].max(initial=0) for each in (scores, answers))) + 1

    def by_trial(found: dict[str, NDArray[Any]], own: NDArray[np.bool_] | slice) -> Trials:
        values = np.full((len(cases), trials), np.nan)
        values[found["position"][own], found["repeat"][own]] = found["value"][own]
        return values

    metrics = {}
    for number, facts in enumerate(database.rows(_METRICS)):
        own, name = per_case["metric"] == number, facts.pop("metric")
        for column in ("passes", "errors", "attempts", "red_lines"):
            facts[column] = np.zeros(len(cases), per_case[column].dtype)
            facts[column][per_case["position"][own]] = per_case[column][own]
        metrics[name] = MetricScores(by_trial(scores, scores["metric"] == number), **facts)
    values = by_trial(answers, slice(None))
    attempts = np.bincount(answers["position"], minlength=len(cases))
    passes, errors = (values == 1).sum(axis=1), np.zeros_like(attempts)
    answered = MetricScores(values, passes, errors, attempts, "standard", "task")
    return RunScores(cases, metrics, trials, answered)


# A cached verdict comes back with the same reason. The digest is cut to fit a float.
_REPLIES = """
    select metric, case_id, list(
        if(status = 'scored' and output is not null, hash(output, reason, value) >> 11, null)
        order by trial
    ) as replies
    from (from scores where judge_version is not null)
    left join (select case_id, trial, output from outputs) using (case_id, trial)
    group by metric, case_id
"""


def with_replies(scores: RunScores, *databases: Database) -> RunScores:
    """Add which reply each judge's verdict was on, from the first database that tells."""
    rows = {case_id: row for row, case_id in enumerate(scores.cases)}
    replies = {
        name: np.full(metric.values.shape, np.nan)
        for name, metric in scores.metrics.items()
        if metric.judge_version
    }
    for database in databases:
        for name, case_id, digests in database.execute(_REPLIES).fetchall():
            row = rows.get(case_id, rows.get(opaque_id(case_id)))
            if name in replies and row is not None:
                known = np.array(digests[: len(replies[name][row])], dtype=np.float64)
                own = replies[name][row, : len(known)]
                np.copyto(own, known, where=np.isnan(own))
    metrics = {name: replace(m, replies=replies.get(name)) for name, m in scores.metrics.items()}
    return replace(scores, metrics=metrics)


@dataclass(frozen=True)
class Pairing:
    shared: list[str]
    new: list[str]
    edited: list[str]
    absent: list[str]

    @classmethod
    def of(cls, baseline: RunScores, candidate: RunScores) -> Self:
        """Pair cases by id. A file without hashes is taken at its word that they are the same."""
        pairing = cls([], [], [], [case for case in baseline.cases if case not in candidate.cases])
        for case, digest in candidate.cases.items():
            if case not in baseline.cases:
                pairing.new.append(case)
            elif digest and baseline.cases[case] not in (None, digest):
                pairing.edited.append(case)
            else:
                pairing.shared.append(case)
        return pairing


def is_redefined(baseline: MetricScores, candidate: MetricScores) -> bool:
    are_known = bool(baseline.versions and candidate.versions)
    return are_known and set(baseline.versions).isdisjoint(candidate.versions)
