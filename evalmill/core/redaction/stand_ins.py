"""Reads what was never redacted, such as an agent's call, in the stand-ins of a text that was."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import orjson

from evalmill.core.jsonio import dumps
from evalmill.core.redaction.detector import Detector
from evalmill.core.redaction.folding import fold, respell, spliced
from evalmill.core.redaction.mentions import Passage
from evalmill.core.redaction.people import lower
from evalmill.core.redaction.permutation import alphabet_of
from evalmill.core.redaction.personal_data import NUMBERS
from evalmill.core.redaction.pseudonyms import pseudonym
from evalmill.core.redaction.search import Detection, find
from evalmill.core.text import squeeze

_APART = "(?<![0-9A-Za-z])(?:{})(?![0-9A-Za-z])"
_BARE_NUMBER = Detector("number", _APART.format(r"\d{7,19}"))
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


class StandIns:
    """Those that a redacted text holds. Without their `key`, it knows only how they look."""

    def __init__(self, redacted: str, key: bytes | None, custom: Sequence[Detector] = ()) -> None:
        self._redacted, self._key, self._custom = redacted, key, custom
        self._passage, self._found = Passage([redacted]), find(redacted, custom)
        self._held = {(each.kind, _identity(each.kind, each.value)) for each in self._found}

    def __bool__(self) -> bool:
        return bool(self._held or self._passage.details)

    @property
    def has_key(self) -> bool:
        return self._key is not None

    def put_in(self, value: Any) -> Any:
        """Return a JSON value with each real value replaced, or that very object if it has none."""
        if self._key is None or not self:
            return value
        text = written = dumps(value).decode()
        if self._held:
            found = find(text, [*self._custom, _BARE_NUMBER])
            text = spliced(text, filter(None, (self._edit(self._key, text, f) for f in found)))
        if originals := self._passage.originals(self._key) - self._passage.details:
            [text] = Passage([text]).replaced(self._key, originals)
        return value if text == written else _with_keys_of(*map(orjson.loads, (written, text)))

    def held_by(self, value: Any) -> set[str]:
        """Return those that a JSON value holds, as it spells them."""
        text = _plain(value)
        lowered = lower(text)
        return {
            text[m.start() : m.end()] for each in self._spellings for m in _mentions(each, lowered)
        }

    def may_be_real(self, value: Any, stand_ins: set[str]) -> bool:
        """Whether a JSON value holds one that is new to the text, and shaped like one of these."""
        # One Chinese character has the shape of hundreds of others.
        shapes = [self._shape(each) for each in stand_ins if len(each) > 1]
        alike = re.findall(_APART.format("|".join(shapes)), _plain(value)) if shapes else ()
        return any(not _mentions(lower(each), self._lowered) for each in set(alike))

    def _edit(self, key: bytes, text: str, found: Detection) -> tuple[int, int, str] | None:
        kinds = NUMBERS if found.kind in (*NUMBERS, _BARE_NUMBER.kind) else (found.kind,)
        if any((kind, _identity(kind, found.value)) in self._held for kind in kinds):
            return None
        for kind in kinds:
            for hashed in (False, True):  # A case may be older than the store that runs it.
                new = pseudonym(key, kind, found.value, hashed=hashed)
                if (kind, _identity(kind, new)) in self._held:
                    written = text[found.start : found.end]
                    return found.start, found.end, respell(written, found.value, new)
        return None

    def _shape(self, stand_in: str) -> str:
        """Return a pattern for the values that could have got it."""
        is_detail = any(each.text == lower(stand_in) for each in self._passage.details)
        classes = []
        for character in stand_in:
            small = lower(character)
            peers = _LETTERS if small in _LETTERS and not is_detail else alphabet_of(small)
            classes.append(f"[{re.escape(peers if small == character else peers.upper())}]")
        return "".join(classes)

    @cached_property
    def _lowered(self) -> str:
        return lower(fold(self._redacted).text)

    @cached_property
    def _spellings(self) -> set[str]:
        spellings = {each.text for each in self._passage.details}
        spellings |= {lower(each.value) for each in self._found}
        return spellings | {identity for kind, identity in self._held if kind in NUMBERS}


def _identity(kind: str, value: str) -> str:
    """What the spellings of a value share. Some leave out a phone's country."""
    return squeeze(value)[-10:] if kind == "phone" else squeeze(value)


def _mentions(word: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(_APART.format(re.escape(word)), text)) if word in text else []


def _plain(value: Any) -> str:
    return fold(dumps(value).decode()).text


def _with_keys_of(original: Any, changed: Any) -> Any:
    """A name may be spelled like a key, which must stay."""
    if isinstance(original, dict) and len(original) == len(changed):
        return dict(
            zip(original, map(_with_keys_of, original.values(), changed.values()), strict=True)
        )
    if isinstance(original, list):
        return list(map(_with_keys_of, original, changed))
    return changed
