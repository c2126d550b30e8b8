"""Format-preserving encryption of words, numbers and days: no two values share a stand-in.

`step` is 1 from a value to its stand-in, and -1 on the way back.
"""

from calendar import isleap
from collections.abc import Container, Sequence
from datetime import date, timedelta
from functools import cache, lru_cache
from hashlib import blake2b
from math import isqrt, prod
from string import ascii_lowercase

from evalmill.core.redaction import vocabulary

_ROUNDS = range(4)
_VAST = 10**7
_DIGITS = "0123456789"
_CODE_ALPHABETS = {each: group for group in (_DIGITS, ascii_lowercase) for each in group}
_BLOCK = 128  # Unicode keeps a script's letters together.


def permute_word(key: bytes, word: str, step: int, kept: Container[str] = ()) -> str:
    """Exchange each character of a lower-case word for one of its class, such as a vowel."""
    if word in kept:
        return word
    alphabets = list(map(alphabet_of, word))
    if word[0] in _DIGITS:  # A JSON number can't start with a zero.
        alphabets[0] = "0" if word[0] == "0" else _DIGITS[1:]
    number, size = _numbered(word, alphabets), prod(map(len, alphabets))
    while True:
        number = _neighbour(key, number, size, step)
        if (other := _spelled(number, alphabets)) not in kept:
            return other


def permute_code(key: bytes, code: str) -> str:
    """Exchange the letters and digits of a lower-case code, such as a phone number.

    A zero among its first two characters stays, and none appears there: a JSON number can't start
    with one, and nor can a subscriber's number after the last digit of an area code.
    """
    alphabets = [_CODE_ALPHABETS.get(each) or alphabet_of(each) for each in code]
    for at, each in enumerate(code[:2]):
        if each in _DIGITS:
            alphabets[at] = "0" if each == "0" else _DIGITS[1:]
    number, size = _numbered(code, alphabets), prod(map(len, alphabets))
    # Among so many, hardly any will be its own stand-in, so one pass is enough.
    is_vast = size > _VAST
    return _spelled((_feistel if is_vast else _neighbour)(key, number, size, 1), alphabets)


def _numbered(word: str, alphabets: Sequence[str]) -> int:
    number = 0
    for character, alphabet in zip(word, alphabets, strict=True):
        number = number * len(alphabet) + alphabet.index(character)
    return number


def _spelled(number: int, alphabets: Sequence[str]) -> str:
    word = ""
    for alphabet in reversed(alphabets):
        number, index = divmod(number, len(alphabet))
        word = alphabet[index] + word
    return word


def permute_among(key: bytes, word: str, step: int, peers: Sequence[str]) -> str:
    return peers[_neighbour(key, peers.index(word), len(peers), step)]


def permute_day(key: bytes, day: date, step: int) -> date:
    """Return another day of the same year, so that a child stays a child."""
    first, size = day.replace(month=1, day=1), 365 + isleap(day.year)
    return first + timedelta(_neighbour(key + b"%d" % day.year, (day - first).days, size, step))


def _neighbour(key: bytes, number: int, size: int, step: int) -> int:
    """Return the next number in a secret order of all below `size`, which is never the same."""
    return _feistel(key, (_feistel(key, number, size, 1) + step) % size, size, -1)


def _feistel(key: bytes, number: int, size: int, direction: int) -> int:
    side = isqrt(size) + 1
    while True:  # Cycle walking brings the result below `size`.
        halves = list(divmod(number, side))
        for turn in _ROUNDS[::direction]:
            drawn = blake2b(b"%b %d %d %d" % (key, size, turn, halves[~turn & 1])).digest()
            halves[turn & 1] = (halves[turn & 1] + direction * int.from_bytes(drawn)) % side
        if (number := halves[0] * side + halves[1]) < size:
            return number


@lru_cache(maxsize=2**13)
def alphabet_of(character: str) -> str:
    """Return the characters that may stand in for this one, and for which it may."""
    if not character.isalnum():
        return character
    for alphabet in _ascii() if character.isascii() else _chinese():
        if character in alphabet:
            return alphabet
    start, listed = ord(character) // _BLOCK * _BLOCK, "".join(_chinese())
    block = map(chr, range(start, start + _BLOCK))
    peers = "".join(c for c in block if _is_plain_letter(c) and c not in listed)
    return peers if character in peers else character


def _is_plain_letter(character: str) -> bool:
    return character.isalpha() and character.upper().lower() == character


def _ascii() -> tuple[str, ...]:
    return "aeiou", "bcdfghjklmnpqrstvwxyz", _DIGITS


@cache
def _chinese() -> list[str]:
    """Return classes that share no character. Those that end a name or an address stay."""
    rows = (bytes((row, cell)) for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF))
    common = b"".join(rows).decode("gb2312")
    fixed = vocabulary.NO_NAME_CHARACTERS + vocabulary.PLACE_CHARACTERS
    classes: list[str] = []
    seen: set[str] = set()
    for group in (*fixed, vocabulary.SURNAMES, vocabulary.GIVEN_CHARACTERS, common):
        classes.append("".join(sorted(set(group) - seen)))
        seen.update(group)
    return classes
