"""How well a judge agrees with people, and people with each other."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from evalmill.core.stats.estimate import weighted_share
from evalmill.core.stats.kappa import Distance, cohen_kappa, mismatch, squared_gap

_MOST_RATERS_PAIRED = 10


@dataclass(frozen=True, slots=True)
class RatedItem:
    """An item's labels. `judge` is None where the judge gave no verdict that could be read."""

    item_id: str
    judge: str | None
    people: Mapping[str, str]
    weight: float = 1.0
    reason: str = ""
    standing: str | None = None
    """The label that counts if the people tie. With none, the item is then left out."""


@dataclass(frozen=True)
class AgreementFigures:
    """Agreement on `n` items, with 95% intervals. Kappa is None if only one label occurs."""

    n: int
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    kappa: float | None = None
    kappa_low: float | None = None
    kappa_high: float | None = None


@dataclass(frozen=True)
class RaterPair(AgreementFigures):
    raters: tuple[str, ...] = ()


@dataclass(frozen=True)
class InterRaterAgreement:
    """`kappa` pools every pair of labels that two people gave to one item."""

    raters: list[str]
    kappa: float | None
    pairs: list[RaterPair]


@dataclass(frozen=True)
class Disagreement:
    item_id: str
    judge: str
    people: str
    reason: str


@dataclass(frozen=True)
class Agreement:
    judge: AgreementFigures
    is_ordinal: bool
    """Whether labels are levels, so that kappa is weighted by the square of each gap."""
    unreadable: int
    no_majority: int
    """The items on which the people tie."""
    confusion: dict[str, dict[str, int]]
    """Counts by the people's label, then by the judge's."""
    people: InterRaterAgreement
    disagreements: list[Disagreement]


def measure_agreement(items: Sequence[RatedItem], *, is_ordinal: bool) -> Agreement:
    """Compare the judge with the majority of the people, on the items that have both."""
    distance = squared_gap if is_ordinal else mismatch
    labelled = [item for item in items if item.people]
    judged = [(item, item.judge) for item in labelled if item.judge is not None]
    majorities = [consensus(item.people.values(), is_ordinal=is_ordinal) for item, _ in judged]
    pairs = list(zip(judged, majorities, strict=True))
    compared = [
        (item, truth, said) for (item, said), most in pairs if (truth := item.standing or most)
    ]
    tied = {item.item_id for (item, _), most in pairs if most is None}
    cells = Counter((truth, said) for _, truth, said in compared)
    labels = sorted({label for cell in cells for label in cell}, key=float if is_ordinal else str)
    disagreements = [
        Disagreement(item.item_id, said, truth, item.reason)
        for item, truth, said in compared
        if truth != said and item.item_id not in tied
    ]
    return Agreement(
        judge=_figures([(truth, said, item.weight) for item, truth, said in compared], distance),
        is_ordinal=is_ordinal,
        unreadable=len(labelled) - len(judged),
        no_majority=majorities.count(None),
        confusion={truth: {said: cells[truth, said] for said in labels} for truth in labels},
        people=_among_people(labelled, distance),
        disagreements=sorted(disagreements, key=lambda each: -distance(each.judge, each.people)),
    )


def consensus(labels: Collection[str], *, is_ordinal: bool) -> str | None:
    """Return the commonest label. If two tie, levels give their lower median, and others None."""
    votes = list(labels)
    if 2 * votes.count(votes[0]) > len(votes):
        return votes[0]
    (commonest, most), (_, next_most) = Counter(votes).most_common(2)
    if most > next_most:
        return commonest
    return sorted(votes, key=float)[(len(votes) - 1) // 2] if is_ordinal else None


def standing_label(labels: Sequence[str]) -> str:
    """Return the commonest of labels in the order given, or the one that was before a tie."""
    starts = (labels[:end] for end in range(len(labels), 0, -1))
    return next(filter(None, (consensus(each, is_ordinal=False) for each in starts)))


def _figures(ratings: Sequence[tuple[str, str, float]], distance: Distance) -> AgreementFigures:
    accuracy = weighted_share((first == second, weight) for first, second, weight in ratings)
    kappa = cohen_kappa(ratings, distance)
    estimates = (each for each in (accuracy, kappa) if each)
    return AgreementFigures(len(ratings), *(x for e in estimates for x in (e.value, e.low, e.high)))


def _among_people(items: Sequence[RatedItem], distance: Distance) -> InterRaterAgreement:
    activity = Counter(rater for item in items for rater in item.people)
    busiest = sorted(rater for rater, _ in activity.most_common(_MOST_RATERS_PAIRED))
    shared = [item for item in items if len(item.people) > 1]
    pairs = []
    for first, second in combinations(busiest, 2):
        both = (item for item in shared if first in item.people and second in item.people)
        if ratings := [(item.people[first], item.people[second], item.weight) for item in both]:
            pairs.append(RaterPair(**vars(_figures(ratings, distance)), raters=(first, second)))
    pooled = cohen_kappa(_pooled_pairs(shared), distance)
    return InterRaterAgreement(sorted(activity), pooled.value if pooled else None, pairs)


def _pooled_pairs(items: Sequence[RatedItem]) -> list[tuple[str, str, float]]:
    """Weigh each pair of labels as Fleiss does: every item counts once, however many rated it."""
    patterns: dict[tuple[str, ...], float] = defaultdict(float)
    for item in items:
        patterns[tuple(sorted(item.people.values()))] += item.weight
    pooled = []
    for votes, weight in patterns.items():
        counts = Counter(votes)
        for first, second in product(counts, counts):
            if ways := counts[first] * (counts[second] - (first == second)):
                pooled.append((first, second, weight * ways / (len(votes) * (len(votes) - 1))))
    return pooled
