"""How far a version of a judge can be trusted. Every report and gate asks, so this stays light."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from evalmill.core.i18n import joined, msg, plural
from evalmill.core.wording import percent
from evalmill.project import Project
from evalmill.project.settings import Settings
from evalmill.project.settings.judges import CalibrationSettings

if TYPE_CHECKING:
    from evalmill.evaluation.calibration.evidence import Evidence
    from evalmill.evaluation.calibration.records import Verdict

State = Literal["uncalibrated", "trusted", "distrusted"]

_IMPROVE = msg("See why with `evalmill calibrate`, and try `evalmill judge improve`.")
_LABEL = msg("Label some outputs with `evalmill label`.")


@dataclass(frozen=True)
class JudgeStatus:
    """`note` says why in whole sentences, and ends in what to do."""

    state: State
    note: str
    labels: int = 0
    kappa: float | None = None
    kappa_low: float | None = None
    kappa_high: float | None = None
    labelled_at: datetime | None = None
    was_calibrated: bool = False
    """Whether an earlier version was trusted, and this one has yet to be scored on its labels."""


def judge_status(project: Project, metric: str, judge_version: str) -> JudgeStatus:
    if not project.reviews_dir.is_dir():
        return _uncalibrated(metric, _LABEL)
    from evalmill.evaluation.calibration.evidence import Evidence

    return status_from(Evidence.of(project, metric), project.settings, metric, judge_version)


def status_from(evidence: "Evidence", settings: Settings, metric: str, version: str) -> JudgeStatus:
    """A version inherits the distrust of any other, until the same labels have cleared it."""

    def own_status(version: str) -> JudgeStatus:
        return _assess(evidence, evidence.counted(version), settings.calibration, metric)

    status = own_status(version)
    if status.state == "distrusted":
        return status
    unscored = evidence.unscored(version)
    for other, verdicts in evidence.verdicts.items():
        owed = unscored & verdicts.keys()
        is_settled = len(owed) <= settings.max_error_rate * len(verdicts)
        if other == version or (is_settled and status.state == "trusted"):
            continue
        earlier = own_status(other)
        if earlier.state == "trusted" and status.state == "uncalibrated" and not is_settled:
            note = msg(
                "The judge of {metric} had a kappa of {kappa:.2f} before its prompt or model"
                " changed. The labels still hold: score it on them with `evalmill calibrate`.",
                metric=metric,
                kappa=earlier.kappa,
            )
            status = replace(status, note=note, was_calibrated=True)
        if earlier.state == "distrusted":
            unproven = plural(
                "This one has yet to be scored on {n:,} stored label. Run `evalmill calibrate`.",
                "This one has yet to be scored on {n:,} stored labels. Run `evalmill calibrate`.",
                len(owed),
            )
            note = msg(
                "People disagreed with another version of the judge of {metric}.", metric=metric
            )
            detail = status.note if is_settled else unproven
            return replace(status, state="distrusted", note=joined(" ", [note, detail]))
    return status


def _assess(
    evidence: "Evidence", verdicts: Collection["Verdict"], limits: CalibrationSettings, metric: str
) -> JudgeStatus:
    """Return the status that these verdicts earn by themselves."""
    if not verdicts:
        fix = msg("Score it on the stored labels with `evalmill calibrate`.")
        return _uncalibrated(metric, fix if evidence.labels else _LABEL)
    agreement = evidence.agreement(verdicts)
    figures = agreement.judge
    classes = Counter(evidence.passes(each) for each in verdicts if each.value is not None)
    facts = {"metric": metric, "labels": plural("{n:,} label", "{n:,} labels", figures.n)}
    kappa = figures.kappa or 0.0
    is_enough = limits.is_enough([classes[True], classes[False]])
    state: State = "distrusted"
    if is_enough and limits.is_met(kappa):
        state = "trusted"
        note = msg(
            "The judge of {metric} has a kappa of {kappa:.2f} on {labels}.", kappa=kappa, **facts
        )
    elif is_enough:
        note = msg(
            "The judge of {metric} has a kappa of {kappa:.2f} on {labels}, below {least}.",
            kappa=kappa,
            least=limits.min_kappa,
            **facts,
        )
    elif figures.n >= limits.min_labels and _is_hopeless(evidence, verdicts, limits):
        note = msg(
            "The judge of {metric} agrees with people on only {share} of {labels}.",
            share=percent(figures.accuracy),
            **facts,
        )
    else:
        state = "uncalibrated"
        note = msg(
            "The judge of {metric} has {labels}, of which {passed} pass and {failed} fail. "
            "It needs {least}, with {each} of each.",
            passed=classes[True],
            failed=classes[False],
            least=limits.min_labels,
            each=limits.min_per_class,
            **facts,
        )
    advice = {"trusted": [], "distrusted": [_IMPROVE], "uncalibrated": [_LABEL]}[state]
    if agreement.no_majority:
        ties = plural(
            "People tied on {n:,} output, whose earlier label stands.",
            "People tied on {n:,} outputs, whose earlier labels stand.",
            agreement.no_majority,
        )
        note = joined(" ", [note, ties])
    kappas = (figures.kappa, figures.kappa_low, figures.kappa_high)
    labelled_at = evidence.last_labelled(verdicts)
    return JudgeStatus(state, joined(" ", [note, *advice]), figures.n, *kappas, labelled_at)


def _uncalibrated(metric: str, fix: str) -> JudgeStatus:
    note = msg("The judge of {metric} has not been calibrated.", metric=metric)
    return JudgeStatus("uncalibrated", joined(" ", [note, fix]))


def _is_hopeless(
    evidence: "Evidence", verdicts: Collection["Verdict"], limits: CalibrationSettings
) -> bool:
    """Tell whether the judge errs too often for the kappa required, however labels divide.

    Otherwise a judge that passes outputs which people all fail would never be caught.
    """
    outcomes = evidence.agreement([replace(verdict, scale="pass_fail") for verdict in verdicts])
    best = outcomes.judge.accuracy_high
    return best is not None and best < (1 + limits.min_kappa) / 2
