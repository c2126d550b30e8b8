"""Takes personal data and secrets out of text.

In logs, which become test cases, a value gets a stand-in of its own shape (`texts`). In what is
only read, such as an error or a report, it gets a mask that names its kind (`mask`).
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from evalmill.core.i18n import edited
from evalmill.core.jsonio import dumps
from evalmill.core.redaction.attachments import without_attachments
from evalmill.core.redaction.credentials import RANDOM_PARAMETER
from evalmill.core.redaction.detector import Detector
from evalmill.core.redaction.folding import fold, respell, spliced
from evalmill.core.redaction.known import Secrets
from evalmill.core.redaction.personal_data import NUMBERS, digits_of
from evalmill.core.redaction.pseudonyms import pseudonym
from evalmill.core.redaction.search import Detection, find, suspects
from evalmill.core.text import squeeze

if TYPE_CHECKING:
    from evalmill.core.redaction.mentions import Passage
    from evalmill.core.redaction.people import Detail
    from evalmill.core.redaction.stand_ins import StandIns

_MOST_ECHOES = 200  # Each is a pass over the texts, which a list of customers would multiply.

_MASK = re.compile(r"\[secret:\w+\]")
_SECRET_MASK = "[secret:redacted]"
# Links follow these.
_IDS = frozenset(("run_id", "run_ids", "gate_id", "case_id", "conversation_id"))

Value = TypeVar("Value")

_pseudonym = lru_cache(maxsize=2**14)(pseudonym)


class Redactor:
    """Only stand-ins need the `key`, which may be a function that is called when they do.

    What is `allowed`, such as a shop's own address, gets none. `is_hashed` tells whether they
    must agree with those of release 0.1.0.
    """

    def __init__(
        self,
        key: str | Callable[[], str] = "",
        custom: Sequence[Detector] = (),
        known: Secrets | None = None,
        allowed: Collection[str] = (),
        is_hashed: Callable[[], bool] = bool,
    ) -> None:
        self._allowed, self._is_hashed = allowed, cache(is_hashed)
        self._given_key, self._known = key, known or Secrets()
        self._scan = lru_cache(maxsize=256)(self._findings)  # Reasons and errors repeat.
        self._custom = custom

    @cached_property
    def _key(self) -> bytes:
        key = self._given_key if isinstance(self._given_key, str) else self._given_key()
        return hashlib.sha256(key.encode()).digest()

    @cached_property
    def fingerprint(self) -> str:
        """Tells whether two keys are the same, and nothing else about them."""
        return hashlib.sha256(self._key).hexdigest()

    def text(self, text: str) -> str:
        return self.texts([text])[0]

    def texts(self, texts: Sequence[str]) -> list[str]:
        """Redact texts that belong together: a value found in one is replaced in all."""
        passage = _passage(self._by_pattern(list(map(without_attachments, texts))))
        return passage.replaced(self._key, self._personal(passage.details))

    def aligned(self, records: Sequence[Sequence[str]]) -> list[list[str]]:
        """Take redacted records of one conversation, and replace in each what any of them showed.

        One names a customer in passing, and only another has the field that shows it to be a name.
        """
        passages = [_passage(list(map(without_attachments, texts))) for texts in records]
        originals = self._personal({d for each in passages for d in each.originals(self._key)})
        # By chance, one person's name may be another's stand-in, which must stay. But a record that
        # shows nothing but originals was stored before names were replaced.
        details = originals.difference(*(p.details for p in passages if not p.details <= originals))
        return [passage.replaced(self._key, details) for passage in passages]

    def stand_ins_in(self, redacted: str, *, has_key: bool) -> "StandIns":
        """`has_key` says whether this redactor's key is the one that made them."""
        from evalmill.core.redaction.stand_ins import StandIns  # No mask needs it.

        return StandIns(redacted, self._key if has_key else None, self._custom)

    def details_in(self, texts: Sequence[str]) -> "set[Detail]":
        return self._personal(_passage(texts).details)

    def again(self, texts: Sequence[str], details: "Collection[Detail]") -> list[str]:
        """Redact what earlier rules let through. What has a shape of its own was replaced then."""
        texts = self._by_pattern(list(map(without_attachments, texts)), only_labelled=True)
        return _passage(texts).replaced(self._key, details)

    def _personal(self, details: "set[Detail]") -> "set[Detail]":
        if not self._allowed:
            return details
        return {each for each in details if not self._is_allowed(each.text)}

    def _is_allowed(self, value: str) -> bool:
        return any(_is_within(allowed, value) for allowed in self._allowed)

    def _by_pattern(self, texts: list[str], *, only_labelled: bool = False) -> list[str]:
        custom = [] if only_labelled else self._custom

        def found_in(index: int, heard: Sequence[Detector] = ()) -> list[Detection]:
            return [
                each
                for each in find(texts[index], [*custom, *heard])
                if (each.labelled or not only_labelled) and not self._is_allowed(each.value)
            ]

        indexes: Iterable[int] = range(len(texts)) if custom else suspects(texts)
        found = {index: each for index in indexes if (each := found_in(index))}
        echoes = _echoes(texts, [finding for each in found.values() for finding in each])
        for index, text in enumerate(texts if echoes else ()):
            heard = [value for value in echoes if value in text]
            if heard and not _are_all_found(heard, text, found.get(index, ())):
                found[index] = found_in(index, [echoes[value] for value in heard])
        for index, findings in found.items():
            texts[index] = self._with_stand_ins(texts[index], findings)
        return texts

    def _with_stand_ins(self, text: str, findings: list[Detection]) -> str:
        new = partial(_pseudonym, self._key, hashed=self._is_hashed())
        stand_ins = (
            respell(text[f.start : f.end], f.value, new(f.kind, f.value)) for f in findings
        )
        return _spliced(text, findings, stand_ins)

    def mask(self, value: Value, *, sparing: object = None) -> Value:
        """Return a text, or the texts within JSON values and dataclasses, with masks.

        Personal data that `sparing` also holds is left, as when a reason quotes its own case.
        Masking twice changes nothing more.
        """
        return cast(Value, self._mask(value, sparing))

    def secrets_in(self, text: str) -> Secrets:
        """Return the secrets that an error gives away, to mask them wherever they went."""
        found = (text[each.start : each.end] for each in self._scan(text) if each.kind == "secret")
        return Secrets([*(("redacted", each) for each in found), *self._known.within(text)])

    def _mask(self, value: Any, sparing: object, name: object = None) -> Any:
        if isinstance(value, str):
            if name in _IDS:
                return value
            return edited(value, lambda text: self._mask_text(text, sparing, name))
        if isinstance(value, Mapping):
            return {self._mask(k, sparing): self._mask(v, sparing, k) for k, v in value.items()}
        if isinstance(value, list | tuple):
            items = [self._mask(item, sparing) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if is_dataclass(value) and not isinstance(value, type):
            given = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
            return replace(value, **{k: self._mask(v, sparing, k) for k, v in given.items()})
        return value

    def _mask_text(self, text: str, sparing: object, name: object) -> str:
        # The name of a lone value is its label, as in {"password": ...}.
        label = f"{name}: " if isinstance(name, str) and " " not in text else ""
        text = f"{label}{self._known.mask(text)}"
        findings = [each for each in self._scan(text) if each.end > len(label)]
        if not findings:
            return text.removeprefix(label)
        if sparing is not None:
            spared = fold(sparing if isinstance(sparing, str) else dumps(sparing).decode()).text
            findings = [f for f in findings if f.kind == "secret" or f.value not in spared]
        return _spliced(text, findings, _masks(findings)).removeprefix(label)

    def _findings(self, text: str) -> list[Detection]:
        extra = [*self._custom, RANDOM_PARAMETER] if "?" in text else self._custom
        findings = find(text, extra)
        if echoes := _echoes([text], findings):
            findings = find(text, [*extra, *echoes.values()])
        masked = {place for mask in _MASK.finditer(text) for place in range(*mask.span())}
        return [each for each in findings if not {each.start, each.end - 1} <= masked]


_PLAIN = Redactor()


def without_secrets(text: str) -> str:
    """Mask credentials alone, for a message that may have to name a person or a record."""
    return _PLAIN.mask(text, sparing=text)


def _passage(texts: Sequence[str]) -> "Passage":
    from evalmill.core.redaction.mentions import Passage  # Slow to load, and no mask needs it.

    return Passage(texts)


@lru_cache(maxsize=4096)
def _is_within(allowed: str, value: str) -> bool:
    """However it is spaced. A short one must be a whole word, or "Li" would be in "Linden"."""
    plain = squeeze(value)
    return plain in (squeeze(allowed) if len(plain) > 4 else map(squeeze, allowed.split()))


def _masks(findings: list[Detection]) -> Iterator[str]:
    """Values of one kind are numbered, so that "expected [email], got [email 2]" makes sense."""
    numbers: dict[str, dict[str, int]] = {}
    for finding in findings:
        kind = finding.kind.removeprefix("custom:").replace("_", " ")
        seen = numbers.setdefault(kind, {})
        number = seen.setdefault(finding.value, len(seen) + 1)
        yield _SECRET_MASK if kind == "secret" else f"[{kind}{f' {number}' * (number > 1)}]"


def _spliced(text: str, findings: list[Detection], replacements: Iterable[str]) -> str:
    pairs = zip(findings, replacements, strict=True)
    return spliced(text, ((each.start, each.end, new) for each, new in pairs))


def _are_all_found(values: list[str], text: str, findings: Sequence[Detection]) -> bool:
    """Then their echoes would add nothing, and each has a pattern that is slow to compile."""
    plain, found = fold(text).text, "\0".join([each.value for each in findings])
    return all(plain.count(value) == found.count(value) for value in values)


def _echoes(texts: Sequence[str], findings: list[Detection]) -> dict[str, Detector]:
    """Return detectors for the other spellings of what was found, which no pattern would know.

    A user types 555-010-2002 and the agent passes 5550102002, or repeats a password bare.
    """
    kinds = {}
    for finding in findings:
        if finding.kind in NUMBERS:
            digits = digits_of(finding.value)
            kinds[digits[-10:] if finding.kind == "phone" else digits] = finding.kind
            kinds[digits] = finding.kind
        # A password that is a plain word would take that word out of the whole conversation.
        if finding.labelled and not finding.value.isalpha():
            kinds[finding.value] = finding.kind
    whole = "\n".join(texts) if kinds else ""
    return {
        value: Detector(kind, f"(?<![0-9A-Za-z]){re.escape(value)}(?![0-9A-Za-z])", labelled=True)
        for value, kind in list(kinds.items())[:_MOST_ECHOES]
        if len(value) > 5 and value in whole
    }
