"""The commands that measure a judge against people: `agreement` and `calibrate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalmill.cli.output import AsJson, emit, say, table
from evalmill.core.errors import Untrustworthy
from evalmill.core.wording import MISSING, count, interval, percent

if TYPE_CHECKING:
    from evalmill.evaluation.calibration.agreement import Agreement, AgreementFigures
    from evalmill.evaluation.calibration.calibrate import CalibrationReport, JudgeVersion


_LISTED_DISAGREEMENTS = 10


def agreement_command(
    file: Annotated[Path, typer.Argument(help="Rows of item_id, rater, label: CSV, xlsx or JSON.")],
    judge: Annotated[str, typer.Option(metavar="NAME", help="The rater that is the judge.")],
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A rater that is no person. Repeat it for more."),
    ] = None,
    unordered: Annotated[
        bool, typer.Option("--unordered", help="Numbers name classes, not levels.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Compare a judge with the majority of the people in a file of labels."""
    from evalmill.evaluation.calibration.ratings_file import agreement_in_file

    agreement = agreement_in_file(file, judge, ignore or (), unordered=unordered)
    emit(agreement, as_json, lambda: show_agreement(agreement, judge, "They are left out."))


def show_agreement(agreement: "Agreement", judge: str, of_ties: str) -> None:
    from evalmill.core.text import shorten

    people = agreement.people
    pairs = [(" and ".join(pair.raters), pair) for pair in people.pairs]
    show_figures("between", [(f"{judge} and the majority", agreement.judge), *pairs])
    among = "" if people.kappa is None else f" Their kappa together is {people.kappa:.3f}."
    say(f"\nCounted as people: {shorten(', '.join(people.raters), 300)}.{among}")
    if agreement.is_ordinal:
        say("Labels are levels, so kappa is weighted by the square of each gap.")
    if agreement.unreadable:
        say(f"Left out: {count(agreement.unreadable, 'item')} with no readable verdict.")
    if agreement.no_majority:
        say(f"The people are split on {count(agreement.no_majority, 'item')}. {of_ties}")
    rows = ([label, *row.values()] for label, row in agreement.confusion.items())
    table(["people \\ judge", *agreement.confusion], rows, "Confusion")
    if listed := agreement.disagreements[:_LISTED_DISAGREEMENTS]:
        table(
            ["item", "judge", "people", "the judge's reason"],
            ([each.item_id, each.judge, each.people, shorten(each.reason, 200)] for each in listed),
            f"Disagreements ({len(listed)} of {len(agreement.disagreements):,}; --json has all)",
        )


def show_figures(
    heading: str, rows: Iterable[tuple[str, "AgreementFigures"]], title: str = ""
) -> None:
    table(
        [heading, "items", "accuracy", "95% interval", "kappa", "95% interval"],
        (
            [
                *(name, each.n, percent(each.accuracy)),
                *(interval(each.accuracy_low, each.accuracy_high), each.kappa),
                MISSING if each.kappa is None else f"{each.kappa_low:.2f} to {each.kappa_high:.2f}",
            ]
            for name, each in rows
        ),
        title,
    )


def calibrate_command(
    metric: Annotated[str | None, typer.Argument(help="By default, every judge.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score judges on people's stored labels, and show how far each version can be trusted."""
    from evalmill.evaluation.calibration.calibrate import calibrate
    from evalmill.project import Project

    report = calibrate(Project.open(), metric)
    figures = [each.agreement.judge for each in report.metrics.values()]
    weakest = min(figures, key=lambda each: (not each.n, each.kappa or 0), default=None)
    emit({"judge": weakest} | vars(report), as_json, lambda: _show_calibration(report))
    if report.too_many_errors:
        raise typer.Exit(Untrustworthy.exit_code)


def _show_calibration(report: "CalibrationReport") -> None:
    if report.skipped:
        say(report.skipped)
        return
    for metric, calibration in report.metrics.items():
        say(f"{metric}: {calibration.status.state}. {calibration.status.note}\n")
        if calibration.agreement.judge.n:
            show_agreement(calibration.agreement, "the judge", "The earlier label stands.")
        if used := calibration.used_as_examples:
            say(f"\n{count(used, 'label')} went into this version's examples, and can't count.")
        if len(calibration.versions) > 1:
            rows = ((_name(each), each.on_shared_labels) for each in calibration.versions)
            show_figures("version", rows, "Versions, on the labels that all of them answered")
        say()
    for error in report.too_many_errors:
        say(error)
    if report.newly_scored:
        say(
            f"Scored {count(report.newly_scored, 'output')}: {count(report.spent.tokens, 'token')}."
        )


def _name(version: "JudgeVersion") -> str:
    since = f", {version.first_scored_at:%Y-%m-%d}" if version.first_scored_at else ""
    current = ", current" if version.is_current else ""
    return f"{version.judge_version[:8]} ({version.status.state}{since}{current})"
