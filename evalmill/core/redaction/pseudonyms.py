"""Stand-ins that have the shape of a value, and that only the holder of the key can recompute."""

import hashlib
import re
from collections.abc import Iterable
from datetime import date, timedelta
from itertools import islice
from math import prod

from evalmill.core.redaction.credentials import SECRET_PREFIX
from evalmill.core.redaction.permutation import permute_code
from evalmill.core.redaction.personal_data import digits_of, luhn_remainder

# What precedes these is a country or area code, which some spellings of a number leave out.
_SUBSCRIBER_DIGITS = 8
_ISSUER_DIGITS = 2
_TOO_MANY_TO_COLLIDE = 10**12
_RESIDENT_ID = re.compile(r"\d{6}[ -]?\d{8}[ -]?\d{3}[\dXx]")
_COMMON_HAN = "安白北春大东方风高光海和红华江金兰林明南平青秋山石天文西小新雪阳英永雨玉云中竹"


def pseudonym(key: bytes, kind: str, value: str, *, hashed: bool = False) -> str:
    """Return a text of the same length, with the same punctuation in the same places.

    It is a keyed hash, which the key can't undo. Only a value so short that two might share a hash
    is permuted instead, unless `hashed` asks for the stand-ins of release 0.1.0.
    """

    def exchanged(text: str, identity: str | None = None) -> str:
        is_drawn = hashed or _count_hashes(text) >= _TOO_MANY_TO_COLLIDE
        return _scramble(key, text, identity) if is_drawn else _permuted(key, text)

    if kind == "email":
        name, _, ending = value.rpartition(".")
        return f"{exchanged(name, value.lower())}.{ending}"
    if kind == "phone":
        digits = digits_of(value)
        area, subscriber = digits[:-_SUBSCRIBER_DIGITS], digits[-_SUBSCRIBER_DIGITS:]
        return fill_digits(value, area + exchanged(subscriber))
    if kind == "card":
        digits = digits_of(value)
        body = digits[:_ISSUER_DIGITS] + _scramble(key, digits[_ISSUER_DIGITS:-1], digits)
        return fill_digits(value, f"{body}{-luhn_remainder(body + '0') % 10}")
    if kind == "national_id" and _RESIDENT_ID.fullmatch(value):
        return _resident_id(key, value)
    if kind != "secret":
        return exchanged(value)
    # A secret names nobody, and not even the key must give it back.
    kept = prefix[0] if (prefix := re.match(SECRET_PREFIX, value)) else ""
    return kept + _scramble(key, value.removeprefix(kept))


def _count_hashes(text: str) -> int:
    """Return at least how many texts `_scramble` may give for this one."""
    counted = islice(filter(str.isalnum, text), 20)  # Enough to pass the limit.
    return prod(9 if each.isdigit() else 26 for each in counted)


def _permuted(key: bytes, text: str) -> str:
    """Texts that differ only in punctuation or in case get the same letters and digits."""
    if text.isascii() and text.isdigit():
        return permute_code(key, text)
    places = [at for at, each in enumerate(text) if each.isalnum()]
    code = permute_code(key, "".join([text[at].lower()[0] for at in places]))
    characters = list(text)
    for at, new in zip(places, code, strict=True):
        characters[at] = new.upper()[0] if text[at].isupper() else new
    return "".join(characters)


def _resident_id(key: bytes, value: str) -> str:
    """Return a Chinese resident id whose date of birth and check character are valid."""
    digits = digits_of(value[:-1])
    drawn = _scramble(key, digits)
    born = date(1950, 1, 1) + timedelta(days=int(drawn[6:14]) % 20_000)
    body = f"{digits[:2]}{drawn[2:6]}{born:%Y%m%d}{drawn[14:]}"
    # The check character X would break a JSON number, so the next serial number is taken.
    while (check := _resident_check(body)) == 10:
        body = f"{body[:-1]}{(int(body[-1]) + 1) % 10}"
    return f"{fill_digits(value[:-1], body)}{check}"


def _resident_check(body: str) -> int:
    return (1 - sum(int(digit) << 17 - place for place, digit in enumerate(body))) % 11


def fill_digits(shape: str, digits: Iterable[str]) -> str:
    supply = iter(digits)
    return "".join([next(supply) if character.isdigit() else character for character in shape])


def _scramble(key: bytes, text: str, identity: str | None = None) -> str:
    """Exchange each letter and digit. Texts that differ only in punctuation get the same ones."""
    plain = "".join(filter(str.isalnum, text))
    seed = key + (identity or plain).encode(errors="replace")
    draws = iter(hashlib.shake_256(seed).digest(len(plain)))
    return "".join([_exchange(each, next(draws)) if each.isalnum() else each for each in text])


def _exchange(character: str, draw: int) -> str:
    if character.isdigit():
        # No zero appears where there was none, since a JSON number can't start with one.
        return str(draw % 10 if character == "0" else 1 + draw % 9)
    if character.isupper():
        return chr(ord("A") + draw % 26)
    if character.islower():
        return chr(ord("a") + draw % 26)
    return _COMMON_HAN[draw % len(_COMMON_HAN)]
