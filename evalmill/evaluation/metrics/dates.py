"""Dates in prose, in English and Chinese."""

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from evalmill.evaluation.metrics.numerals import half_width, in_words

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?<![A-Za-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)"
    r"|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
    r"(?![A-Za-z])\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?![\dA-Za-z]|:\d)"
_ANY_YEAR = r"(?P<year>\d{4}|\d\d)(?!\d)"
_HAN = "[〇零一二三四五六七八九十]"
_HAN_DAY = rf"(?:\d\d?|{_HAN}{{1,3}})"
_UNTIL = "[-–—~～至到]"

_FORMS = tuple(
    re.compile(form, re.IGNORECASE)
    for form in (
        r"(?<!\d)(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
        rf"(?:(?P<year>\d{{4}}|(?<!\d)\d\d|{_HAN}{{4}}) ?年[ 的]?)?"
        rf"(?P<month>\d\d?|{_HAN}{{1,2}}) ?月 ?"
        rf"(?P<day>{_HAN_DAY})(?: ?[日号]|(?= ?{_UNTIL} ?{_HAN_DAY} ?[日号]))",
        rf"(?<![\d:])(?P<day>\d\d?)(?P<joint>[-/.]?){_MONTH}(?P=joint){_ANY_YEAR}",
        rf"(?<!\d)(?P<year>\d{{4}})(?P<joint>[-/.]){_MONTH}(?P=joint)?{_DAY}",
        rf"{_MONTH}(?P<joint>[-/])(?P<day>\d\d?)(?P=joint){_ANY_YEAR}",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? (?P<year>\d{{4}})(?!\d))?",
        rf"(?<![\d:]){_DAY}(?: of |[ -]){_MONTH}(?:,?[ -](?P<year>\d{{4}})(?!\d))?",
        r"(?<![\d./-])(?P<day>\d\d?)(?P<either>[-/.])(?P<month>\d\d?)(?P=either)"
        r"(?P<year>\d{4}|(?<=/)\d\d)(?!\d)",
    )
)
# Most texts hold no date, and these show it far sooner than the forms do.
_HINT, _MONTH_STEM = re.compile(r"[\d月]"), re.compile("|".join(_MONTHS))
_FORMS_WITHOUT_NAMES = tuple(form for form in _FORMS if _MONTH not in form.pattern)
_COMPACT = re.compile(
    r"(?<![\dA-Za-z_#.-])(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?![\d元]|\.\d)"
)
_LEAP_YEAR = 2000

# The day of a short range that leaves its month to the other: 3月5日至7日, March 5-7, 5-7 March.
_BARE_DAY = r"\d\d?(?:st|nd|rd|th)?"
_LAST_DAY = re.compile(
    rf" ?{_UNTIL} ?({_HAN_DAY} ?[日号])|(?:[-–]|(?: [-–]| to| through| until)(?: the)? "
    rf"(?=\d\d?(?:[a-z]| \d{{4}}|[,.;)]|$)))({_BARE_DAY})(?![\w%]|[-:./,]\d| ?[ap]\.?m\b)"
)
_FIRST_DAY = re.compile(rf"(?<![\w:./$€£¥-])({_BARE_DAY})(?: ?[-–] ?| to )\Z")

# What may stand between a date and a year that is its own too: the rest of a range or a list,
# a weekday, a time of day, and small words.
_LINK = (
    r"(?:[ ,，、&~～(（)）的至到和及日号月–—-]|(?:星期|周)[一二三四五六日天]|\d\d?:\d\d(?::\d\d)?"
    r"|\d\d?(?:st|nd|rd|th)?(?![\d:])|\b(?:to|through|thru|until|till|and|or|of|in|on|at|the|year"
    r"|from|between|[ap]m|utc|gmt|[ecmp][sd]t|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
    rf"|{_MONTH.replace('?P<month>', '')})"
)
_YEAR = r"(?P<year>(?:19|20)\d\d|(?<=['’])\d\d)(?!\d|[.,]\d)"
_YEAR_AFTER = re.compile(rf"{_LINK}{{0,30}}+['’]?{_YEAR}(?![-/]\d|[ ]?[年元%])", re.IGNORECASE)
_YEAR_BEFORE = re.compile(rf"(?<![\d$€£¥.]){_YEAR}[年度]{{0,2}}{_LINK}{{0,30}}+\Z", re.IGNORECASE)
_ONLY_LINKS = re.compile(rf"{_LINK}{{0,30}}+", re.IGNORECASE)
_REACH = 80


@dataclass(frozen=True, slots=True)
class Mention:
    """A date as it is written. 04/05/2024 has two readings, each a month and a day."""

    text: str
    start: int
    year: int | None
    readings: frozenset[tuple[int, int]]

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def month(self) -> int:
        return min(self.readings)[0]

    def may_be(self, other: "Mention") -> bool:
        """Tell whether the two can be the same day. A date without a year fits any year."""
        same_year = self.year == other.year or None in (self.year, other.year)
        return same_year and not self.readings.isdisjoint(other.readings)


def find_dates(text: str, day_first: bool | None = None, *, compact: bool = False) -> list[Mention]:
    """Return the dates that name a month and a day, in their order in the text.

    20240305 is one only if `compact`, since it may as well be an amount.
    """
    text = rest = half_width(text)
    if not _HINT.search(text):
        return []
    forms = _FORMS if _MONTH_STEM.search(text.casefold()) else _FORMS_WITHOUT_NAMES
    mentions = []
    for form in (*forms, _COMPACT) if compact else forms:
        found = [mention for match in form.finditer(rest) for mention in _read(match, day_first)]
        rest = blank_out(rest, found)
        mentions += found
    mentions += [end for mention in mentions for end in _other_ends(rest, mention)]
    mentions.sort(key=lambda mention: mention.start)
    for place, mention in enumerate(mentions):
        if mention.year is None:
            year = _year_after(text, mention, mentions[place + 1 : place + 2])
            year = year or _year_before(text, mention, mentions[max(0, place - 1) : place])
            mentions[place] = replace(mention, year=year)
    return mentions


def _other_ends(rest: str, known: Mention) -> Iterator[Mention]:
    """Yield the other day of a short range. `rest` is the text with its whole dates blanked."""
    month, day = min(known.readings)
    if len(known.readings) > 1 or not any(map(str.isalpha, known.text)):
        return
    last = _LAST_DAY.match(rest, known.end)
    first = _FIRST_DAY.search(rest, max(0, known.start - _REACH), known.start)
    first = first if re.match(rf"{_BARE_DAY} ", known.text) else None
    for found, days in ((last, range(day + 1, 32)), (first, range(1, day))):
        if found and (group := found.lastindex):
            other = _number(found[group].rstrip(" 日号stndrh"))
            if other in days and other <= monthrange(known.year or _LEAP_YEAR, month)[1]:
                readings = frozenset({(month, other)})
                yield Mention(found[group], found.start(group), known.year, readings)


def _year_after(text: str, day: Mention, following: list[Mention]) -> int | None:
    """As in March 7-9, 2024. In December 30 to January 2, 2025, the first is a year earlier."""
    if not (found := _YEAR_AFTER.match(text, day.end, day.end + _REACH)):
        return None
    wraps = any(other.start < found.end() and other.month < day.month for other in following)
    return _year(found["year"]) - wraps


def _year_before(text: str, day: Mention, preceding: list[Mention]) -> int | None:
    """As in "in 2024, on March 7" and 2024年3月5日至3月7日."""
    for other in preceding:
        if _ONLY_LINKS.fullmatch(text, other.end, day.start):
            is_range = text[other.end : day.start].strip(" ,，")
            return other.year + (day.month < other.month) if other.year and is_range else None
    found = _YEAR_BEFORE.search(text, max(0, day.start - _REACH), day.start)
    return _year(found["year"]) if found else None


def _year(written: str) -> int:
    year = _number(written)
    return year + 2000 if year < 100 else year


def blank_out(text: str, mentions: list[Mention]) -> str:
    """Return the text with spaces in the place of these dates."""
    pieces: list[str] = []
    end = 0
    for mention in mentions:
        pieces += (text[end : mention.start], " " * len(mention.text))
        end = mention.end
    return "".join((*pieces, text[end:]))


def _read(match: re.Match[str], day_first: bool | None) -> Iterator[Mention]:
    month, day = _number(match["month"]), _number(match["day"])
    year = _year(match["year"]) if match["year"] else None
    orders = [(month, day)]
    if match.groupdict().get("either") in ("/", "-"):
        orders.append((day, month))
    readings = []
    for order in orders:
        with suppress(ValueError):
            date(year or _LEAP_YEAR, *order)
            readings.append(order)
    if day_first is not None:
        readings = readings[:1] if day_first else readings[-1:]
    if readings:
        yield Mention(match[0], match.start(), year, frozenset(readings))


def _number(written: str) -> int:
    if written.isdecimal():
        return int(written)
    if written.isascii():
        return _MONTHS.index(written[:3].lower()) + 1
    return next((int(numeral.value) for numeral in in_words(written)), 0)
