"""Holds the account of evidence against the allowances: only so much may go unchecked in a pass."""

from collections.abc import Iterator
from itertools import compress

from evalmill.core.i18n import joined, msg, plural
from evalmill.core.stats.permutation import trial_counts
from evalmill.core.wording import percent
from evalmill.project.settings.release import ANSWERED, GateSettings
from evalmill.release.gate.checks.evidence import EvidenceAccount, answer_rate
from evalmill.release.gate.result import Coverage, Gap, GateFinding, about_cases, case_list
from evalmill.release.gate.scores import RunScores
from evalmill.release.gate.wording import gap_list, with_reason

_RENEW = msg("If that is meant, promote a new baseline.")
_RED_LINE_GAPS: tuple[Gap, ...] = ("error", "no_answer", "lapsed", "not_judged", "missing_score")


def check_allowances(account: EvidenceAccount) -> list[GateFinding]:
    """Return what stands in the way of a pass, and remarks on the gaps that are allowed."""
    found = [*_about_answers(account), *_about_missing_mocks(account), *_about_cases(account)]
    for name in account.evidence.metrics:
        found += _about_metric(account, name)
    if all(each.verdict == "pass" for each in found):
        found += _about_the_whole(account)
    return found


def too_few_answers(who: str, scores: RunScores, settings: GateSettings) -> str | None:
    rate = answer_rate(scores)
    if rate is None or not _is_short(rate, 1, settings.min_answered):
        return None
    return msg(
        "{who} answered only {rate} of its trials, and crashed or said nothing in the rest. "
        "It must answer {needed} (gate.min_answered).",
        who=who,
        rate=percent(rate),
        needed=percent(settings.min_answered),
    )


def unchecked_red_lines(scores: RunScores) -> Iterator[str]:
    """Yield the cases that a red line never got to check, which no gate would pass."""
    never_answered = scores.answers.passes == 0 if scores.answers else False
    for name, metric in scores.metrics.items():
        is_unchecked = metric.is_red_line & ~metric.scored & (never_answered | (metric.errors > 0))
        if cases := list(compress(scores.cases, is_unchecked)):
            yield msg(
                "The red line {metric} has no score on {cases}, so no gate could pass this agent. "
                "`evalmill report` shows its crashes and errors.",
                metric=name,
                cases=case_list(cases),
            )


def _about_answers(account: EvidenceAccount) -> Iterator[GateFinding]:
    if cause := too_few_answers(msg("The baseline"), account.baseline, account.settings):
        fix = msg("Promote a run of an agent that works.")
        yield GateFinding("inconclusive", "baseline_unanswered", joined(" ", [cause, fix]))
    if cause := too_few_answers(msg("The candidate"), account.candidate, account.settings):
        fix = msg("`evalmill report` shows its crashes.")
        yield GateFinding("inconclusive", "unanswered", joined(" ", [cause, fix]), ANSWERED)


def _about_missing_mocks(account: EvidenceAccount) -> Iterator[GateFinding]:
    """Such a trial is no failure of the agent's, but what it would have done next is unknown."""
    cut_short, answers = account.context.cut_short, account.candidate.answers
    if not (cut_short and answers):
        return
    cases = tuple(dict.fromkeys(trial["case_id"] for trial in cut_short))
    message = plural(
        "{n:,} trial ended at a call that nothing answered, so the rest was not checked: {cases}.",
        "{n:,} trials ended at a call that nothing answered, so the rest was not checked: {cases}.",
        len(cut_short),
        cases=case_list(cases),
    )
    trials = int(trial_counts(answers.values).sum()) + len(cut_short)
    are_too_many = _is_short(int(answers.passes.sum()), trials, account.settings.min_answered)
    message = joined(" ", filter(None, [message, cut_short[0]["error"]]))
    yield GateFinding(
        "inconclusive" if are_too_many else "pass", "missing_mocks", message, None, cases
    )


def _about_cases(account: EvidenceAccount) -> Iterator[GateFinding]:
    pairing, retired = account.pairing, account.context.retired
    if not pairing.shared:
        message = msg("The baseline and the candidate have no case in common.")
        yield GateFinding("inconclusive", "no_common_cases", message)
    missing = [case for case in pairing.absent if case not in retired]
    message = msg("The candidate lacks {cases}.", cases=case_list(missing))
    yield from about_cases("inconclusive", "missing_cases", message, missing)
    for kind, why, cases in (
        ("retired_cases", msg("Retired"), [case for case in pairing.absent if case in retired]),
        ("new_cases", msg("New"), pairing.new),
        ("edited_cases", msg("Edited since the baseline"), pairing.edited),
    ):
        message = msg("{why}, so not compared: {cases}.", why=why, cases=case_list(cases))
        yield from about_cases("pass", kind, message, cases)


def _about_metric(account: EvidenceAccount, name: str) -> Iterator[GateFinding]:
    """Yield the first thing that keeps a metric from passing, since the rest follow from it."""
    coverage = account.evidence.metrics[name]
    obstacles = (_refused, _red_line_gaps, _excess_errors, _shortfall)
    if obstacle := next(
        (found for find in obstacles for found in find(account, name, coverage)), None
    ):
        yield obstacle
    elif not coverage.checked and "new" in coverage.gaps:
        message = msg("The baseline lacks the new metric {metric}.", metric=name)
        yield GateFinding("pass", "new_metric", message, name)
    elif not coverage.checked and not coverage.gaps:
        message = msg("{metric} was not checked: it scored no case.", metric=name)
        yield GateFinding("pass", "unscored_metric", with_reason(message, coverage), name)
    lapsed = coverage.gaps.get("lapsed", ())
    message = msg("{metric} no longer applies to {cases}.", metric=name, cases=case_list(lapsed))
    yield from about_cases("pass", "lapsed_scores", message, lapsed, name)


def _refused(account: EvidenceAccount, name: str, coverage: Coverage) -> Iterator[GateFinding]:
    """No allowance covers these: the candidate was not put to the baseline's test."""
    if cases := coverage.gaps.get("missing_metric"):
        message = msg("The candidate lacks the metric {metric}. {fix}", metric=name, fix=_RENEW)
        yield GateFinding("inconclusive", "missing_metric", message, name, cases)
    if cases := coverage.gaps.get("redefined"):
        message = msg(
            "The two sides define {metric} differently. {fix} If only evalmill was upgraded, run"
            " `evalmill score` on the baseline's run, and export it again.",
            metric=name,
            fix=_RENEW,
        )
        yield GateFinding("inconclusive", "redefined_metric", message, name, cases)
    if cases := coverage.gaps.get("downgraded"):
        message = msg(
            "{metric} is a red line in the baseline, and no longer is on {cases}. {fix}",
            metric=name,
            cases=case_list(cases),
            fix=_RENEW,
        )
        yield GateFinding("inconclusive", "downgraded_red_line", message, name, cases)
    if cases := coverage.gaps.get("missing_score"):
        listed = case_list(cases)
        message = msg("The candidate has no {metric} score for {cases}.", metric=name, cases=listed)
        yield GateFinding("inconclusive", "missing_scores", message, name, cases)


def _red_line_gaps(
    account: EvidenceAccount, name: str, coverage: Coverage
) -> Iterator[GateFinding]:
    if not (metric := account.candidate.metrics.get(name)):
        return
    red_lines = set(compress(account.candidate.cases, metric.is_red_line))
    gaps = {
        gap: found
        for gap in _RED_LINE_GAPS
        if (found := [c for c in coverage.gaps.get(gap, ()) if c in red_lines])
    }
    cases = tuple(case for each in gaps.values() for case in each)
    if "not_judged" in gaps:
        message = msg(
            "The red line {metric} needs a judge. Add a model to evalmill.yaml.", metric=name
        )
        yield GateFinding("inconclusive", "unjudged_red_line", message, name, cases)
    elif cases:
        message = msg(
            "The red line {metric} must be checked on every case, and was not: {gaps}.",
            metric=name,
            gaps=gap_list(gaps),
        )
        yield GateFinding(
            "inconclusive", "unchecked_red_line", with_reason(message, coverage), name, cases
        )


def _excess_errors(
    account: EvidenceAccount, name: str, coverage: Coverage
) -> Iterator[GateFinding]:
    sides = ((msg("candidate"), account.candidate), (msg("baseline"), account.baseline))
    for side, scores in sides:
        if not (metric := scores.metrics.get(name)):
            continue
        if is_baseline := side == "baseline":
            metric = metric.of_rows(scores.rows_of(account.pairing.shared))
        if metric.error_rate > account.max_error_rate:
            message = plural(
                "{metric} has {n:,} error in the {side}: {rate}, over the limit of {limit}.",
                "{metric} has {n:,} errors in the {side}: {rate}, over the limit of {limit}.",
                int(metric.errors.sum()),
                metric=name,
                side=side,
                rate=percent(metric.error_rate),
                limit=percent(account.max_error_rate),
            )
            explained = message if is_baseline else with_reason(message, coverage)
            yield GateFinding("inconclusive", "errors", explained, name)


def _shortfall(account: EvidenceAccount, name: str, coverage: Coverage) -> Iterator[GateFinding]:
    owed = dict(coverage.gaps)
    owed.pop("new", None)
    # A metric that only some cases define leaves the dataset along with them.
    has_left = name not in account.candidate.metrics and owed.keys() == {"retired"}
    cases = tuple(case for each in owed.values() for case in each)
    total = coverage.checked + len(cases)
    if not has_left and _is_short(coverage.checked, total, account.settings.min_compared):
        message = plural(
            "{metric} was compared on {checked:,} of {n:,} case, and a pass needs {share}: {gaps}.",
            "{metric} was compared on {checked:,} of {n:,} cases, and a pass needs {share}: "
            "{gaps}.",
            total,
            metric=name,
            checked=coverage.checked,
            share=percent(account.settings.min_compared),
            gaps=gap_list(owed),
        )
        message = joined(" ", [with_reason(message, coverage), _RENEW])
        yield GateFinding("inconclusive", "too_few_compared", message, name, cases)


def _about_the_whole(account: EvidenceAccount) -> Iterator[GateFinding]:
    """Each metric can be within its allowance, while the suite has lost whole metrics."""
    shared, total = len(account.pairing.shared), len(account.baseline.cases)
    if _is_short(shared, total, account.settings.min_compared):
        message = plural(
            "Only {shared:,} of the baseline's {n:,} case could be compared, "
            "and a pass needs {share}.",
            "Only {shared:,} of the baseline's {n:,} cases could be compared, "
            "and a pass needs {share}.",
            total,
            shared=shared,
            share=percent(account.settings.min_compared),
        )
        yield GateFinding("inconclusive", "too_few_compared", joined(" ", [message, _RENEW]))
    elif not any(each.checked for each in account.evidence.metrics.values()):
        message = msg("No metric has scores on both sides.")
        yield GateFinding("inconclusive", "nothing_compared", message)


def _is_short(part: float, whole: float, share: float) -> bool:
    return round(part - share * whole, 9) < 0
