"""What personal data looks like."""

import re
from collections.abc import Callable

from evalmill.core.redaction.detector import LINKING_WORDS, WORD_START, Detector

NUMBERS = ("phone", "card", "national_id")
"""The kinds that may also be written as bare digits."""

_LOOK_BACK = 120  # To the label before a list of several order ids.
_START = r"(?<![0-9A-Za-z])(?<![0-9][.-])"
_END = r"(?:(?![0-9A-Za-z]|[.-][0-9])|(?=x[0-9]|ext))"  # A phone may have an extension.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΑ-я"
_LONGEST_LABEL = 32
_MARKS = " \t\r\n\"'#:：=.*_是为為-"
_REFERENCE = re.compile(
    r"(?:(?<![a-z])(?:order|ord|inv|booking|reservation|confirmation|transaction|ticket|reference"
    r"|(?P<code>invoice|tracking|ref|serial|sku|imei))"
    r"(?P<id>[ _]?(?:id|no|number|code|#))?s?(?: is| was| are)?"
    r"|订单|訂單|(?P<chinese_id>单号|编号|流水号|單號|編號|流水號)|(?:price|amount|total)\":|金额|金額)"
    rf"[\s{_MARKS}]*(?:\[(?:[\s\"']*[\w-]+[\"']?,)*[\s\"']*)?$"
    r"|[$¥€£￥]$"
)
_LABEL_GAP = (
    r"(?:[ _-]?(?:numbers?|num|no))?(?: at| on| me| us| back|号|號|码|碼){0,3}"
    rf"{LINKING_WORDS}?"
)
_LABEL_MARKS = r"[\s\"'#:=.,*\[：，]{0,8}"
_COUNTED = re.compile(
    r" ?(?:(?:users|people|customers|subscribers|visitors|devices|units|times|views|downloads"
    r"|requests|calls|tokens|rows|records|items|bytes|dollars|euros|yuan)\b(?![\"':=])"
    r"|[个個名位]?(?:用户|用戶)(?![名:：])|[元次台部条條万萬亿億]|人次|字节)"
)
_NO_DIGIT = re.compile("[^0-9]+")
_LOGIN = re.compile(r"(?:://(?:[^\s/:@]*:[^\s/]*)?|\b(?:ssh|scp|sftp)(?: -\w(?: \S+)?)* )$")


def digits_of(value: str) -> str:
    return _NO_DIGIT.sub("", value)


def luhn_remainder(digits: str) -> int:
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10


def _is_no_reference(match: re.Match[str]) -> bool:
    """Order ids and amounts can take any shape, so the words before a number have a say.

    "order" is enough before bare digits. Before 555-010-2002 it takes "order number".
    """
    before = match.string[max(0, match.start() - _LOOK_BACK) : match.start()]
    start = 0 if "[" in before else len(before.rstrip(_MARKS)) - _LONGEST_LABEL
    label = _REFERENCE.search(before.lower(), start)
    return not label or not (label.lastgroup or match[0].isalnum())


def _is_card(match: re.Match[str]) -> bool:
    return luhn_remainder(digits_of(match[0])) == 0 and _is_no_reference(match)


def _is_international(match: re.Match[str]) -> bool:
    is_amount = re.fullmatch(r"\+\d+\.\d+|\+\d{1,3}(?:[ .]\d{3}){2}(?:\.\d+)?", match[0])
    return not is_amount and 8 <= len(digits_of(match[0])) <= 15


def _is_no_date(match: re.Match[str]) -> bool:
    return not re.match(
        r"\d{4}[.-]\d\d[.-]\d\d\b|\d\d[.-]\d\d[.-]\d{4}\b|\d+\.\d+$", match["value"]
    )


def _is_no_quantity(match: re.Match[str]) -> bool:
    """Bare digits before a unit are a count, and round numbers that rise are a list of sizes."""
    written = match[match.lastgroup or 0]
    if written.isdigit():
        return not _COUNTED.match(match.string, match.end())
    if not re.fullmatch(r"[1-9]\d*(?: [1-9]\d*)+", written):
        return True
    numbers = list(map(int, written.split()))
    return numbers != sorted(numbers) or any(each % 16 and each % 10 for each in numbers)


def _is_phone(match: re.Match[str]) -> bool:
    return _is_no_reference(match) and _is_no_quantity(match)


def _is_mailbox(match: re.Match[str]) -> bool:
    """A login on a host is written as an address is: `git@github.com`, `ssh root@example.com`."""
    before = _LOGIN.search(match.string, max(0, match.start() - _LOOK_BACK), match.start())
    has_path = re.match(r":(?:~|/\w|[\w.-]+/)", match.string[match.end() : match.end() + 64])
    return not (before or has_path or match[0].startswith("git@"))


def _number(
    kind: str, pattern: str, hint: str, accepts: Callable[[re.Match[str]], bool] = _is_no_reference
) -> Detector:
    return Detector(kind, f"{_START}(?:{pattern}){_END}", hint, accepts=accepts)


def _labelled(kind: str, labels: str, value: str) -> Detector:
    return Detector(
        kind,
        f"{WORD_START}(?i:(?:{labels}){_LABEL_GAP}){_LABEL_MARKS}(?P<value>{value}){_END}",
        rf"(?:{labels})[^0-9]{{0,40}}[0-9][0-9 ().-]{{3}}",
        reach=64,
        accepts=lambda match: _is_no_date(match) and _is_no_quantity(match),
        labelled=True,
    )


_LONG_NUMBER = r"\d{11}|\d{4}[ .-]\d{4}[ .-]\d{4}|\d{4}[ -]\d{6}[ -]\d{4}"

# Where two find the same text, the first names its kind.
PERSONAL_DATA = (
    Detector(
        "email",
        rf"[{_LETTER}0-9_](?:[{_LETTER}0-9_.%+-]|(?<=\w)'(?=\w)){{0,63}}+@(?:[{_LETTER}0-9-]{{1,63}}+\.)"
        r"{1,8}(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{2,24}",
        r"[^\s\"]@[^\s\"]",
        reach=66,
        accepts=_is_mailbox,
    ),
    _number(
        "national_id",
        r"[1-8]\d{5}[ -]?(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])[ -]?\d{3}[\dXx]",
        r"\d{6}[ -]?(?:19|20)\d{6}",
    ),
    _number("national_id", r"\d{3}-\d\d-\d{4}", r"\d{3}-\d\d-\d{4}"),
    _number("national_id", r"[A-Z]{1,2}\d{6}\([\dA]\)", r"\d{6}\([\da]\)"),
    _number(
        "card",
        r"[2-6]\d{15}|[46]\d{18}|6\d{16,17}|4\d{12}|3[47]\d{13}|3[068]\d{12}"
        r"|[2-6]\d{3}(?:[ .-]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}",
        _LONG_NUMBER,
        _is_card,
    ),
    _number("card", r"[46]\d{3}(?:[ -]\d{4}){3}[ -]\d{3}", _LONG_NUMBER, _is_card),
    _number(
        "phone",
        r"(?:\+?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|(?:[2-9]\d\d |\d{3}[.-])\d{3}[ .-])\d{4}",
        r"\d{3}(?:\)[ -]?\d{7}|(?:\)[ -]?|[ .-])\d{3}[ .-]\d{4})",
        _is_phone,
    ),
    _number(
        "phone",
        r"(?:(?:\+|00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}"
        r"|(?:0[1-9]\d{1,2}[ -]|\(0[1-9]\d{1,2}\) ?)[1-9]\d{2,3}[ -]?\d{4}|07\d{3} \d{6}"
        r"|0[1-9](?: \d\d){4}|0[49]\d\d[ -]\d{3}[ -]\d{3}",
        r"1[3-9]\d[ -]?\d{4}[ -]?\d{4}|0[1-9]\d{1,3}(?:[ -]|\) ?)\d{3,4}[ -]?\d{3}"
        r"|0[1-9](?: \d\d){4}",
        _is_phone,
    ),
    _number(
        "phone",
        r"\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d(?:[ .-]?\d){5,11}",
        r"\+[1-9][\d ().-]{7}",
        _is_international,
    ),
    _labelled(
        "national_id",
        "ssn|social[ _]security|passport|national[ _]?(?:id|insurance)|id[ _]?card|aadhaar"
        "|ni number|social insurance|nric|dni|cpf"
        "|(?:身份证|身份證|身分證|护照|護照|证件|證件)(?:编号|編號)?",
        r"(?:[A-Z]{1,2} ?)?\d(?:[ .-]?\d){5,16}[\dA-Zx]?",
    ),
    _labelled(
        "card",
        "card[ _]?(?:number|num|no)|credit card|debit card|卡号|卡號|银行卡|銀行卡|信用卡",
        r"\d(?:[ -]?\d){12,18}",
    ),
    _labelled(
        "phone",
        "(?:tele|cell)?phones?|mobile|tel|cell|fax|call|whatsapp|(?:my|new|contact) number|msisdn"
        "|(?:reach|text|ring|contact) (?:me|us|him|her|them)|reached (?:at|on)"
        "|电话|電話|手机|手機|座机|联系方式|聯絡方式|微信|我的号码|我的號碼|新号码|新號碼",
        r"\+?(?:\(\d{1,4}\) ?)?\d(?:[ .-]?\d){6,14}",
    ),
)
