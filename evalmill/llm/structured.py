"""Structured output: the schema that a model is given, and a reading that never guesses."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from evalmill.core.chat import Message
from evalmill.core.errors import Untrustworthy
from evalmill.core.i18n import msg
from evalmill.core.jsonio import dumps
from evalmill.core.messages.reasoning import without_reasoning
from evalmill.core.redaction.folding import fold
from evalmill.core.text import shorten

Json = dict[str, Any]

_BY_NAME = ("properties", "$defs", "definitions")
_LISTED = ("anyOf", "allOf", "prefixItems")
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)

Parsed = TypeVar("Parsed", bound=BaseModel)

VERDICT_KEYS = {"verdict", "score", "pass", "passed", "grade", "rating"}

_OBJECT_START = re.compile(r"""\{\s*["']""")
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_BRACE = re.compile(rf"""{_STRING}|[{{}}"']""", re.DOTALL)
_REPAIRABLE = re.compile(rf"{_STRING}|,(?=\s*[}}\]])|\b(?:True|False|None)\b", re.DOTALL)
_REPAIRS = {",": "", "True": "true", "False": "false", "None": "null"}
_VERDICT_LINE = re.compile(
    r"(?P<label>(?:(?:final|overall) |最终)?(?:verdict|score|grade|rating|结论|判定|评分|分数|得分)"
    r" ?[:：=] ?)?(?P<verdict>\w+(?:\.\d+)?(?: ?/ ?\d+| \(?(?:out )?of \d+)?)\)?[.。!！]?",
    re.IGNORECASE,
)
_WORD = re.compile(r"\w+")
_MARKUP = re.compile(r"""[*`#"'\[\]]""")
# An emoji is among them, since its escapes are not undone.
_LOST_IN_QUOTING = re.compile(r"""\\[nt]|[\s"'\\*`\ufffd\U00010000-\U0010ffff]""")


def strict(schema: Json, *, bounds: bool = True) -> Json:
    """Close every object and require all its keys. Without `bounds`, they become descriptions."""
    return _strict_of_json(dumps(schema), bounds)


@lru_cache(maxsize=64)
def _strict_of_json(schema: bytes, bounds: bool) -> Json:
    return _strict(json.loads(schema), bounds)


def _strict(schema: Json, bounds: bool) -> Json:
    if "$ref" in schema and "$defs" not in schema:
        return {"$ref": schema["$ref"]}
    result = {key: value for key, value in schema.items() if key != "default"}
    if "oneOf" in result:
        result["anyOf"] = result.pop("oneOf")
        result.pop("discriminator", None)
    for key in result.keys() & _BY_NAME:
        result[key] = {name: _strict(part, bounds) for name, part in result[key].items()}
    for key in result.keys() & _LISTED:
        result[key] = [_strict(part, bounds) for part in result[key]]
    if isinstance(result.get("items"), dict):
        result["items"] = _strict(result["items"], bounds)
    if result.get("type") == "object":
        result |= {"additionalProperties": False, "required": list(result.get("properties", ()))}
    if not bounds and (moved := [f"{key}: {result.pop(key)}" for key in _BOUNDS if key in result]):
        result["description"] = f"{result.get('description', '')} ({', '.join(moved)})".strip()
    return result


def with_schema_in_prompt(messages: list[Message], schema: Json) -> list[Message]:
    """Ask for the schema in words, for a server that can't enforce one."""
    request = f"Reply with one JSON object that fits this JSON schema:\n{dumps(schema).decode()}"
    first = messages[0]
    # Some chat templates take only one system message.
    if first["role"] == "system" and isinstance(first["content"], str):
        return [first | {"content": f"{first['content']}\n\n{request}"}, *messages[1:]]
    return [{"role": "system", "content": request}, *messages]


class UnreadableReply(Untrustworthy):
    """A reply that gives no one verdict. `details` keeps it as it came."""

    def __init__(self, problem: str, reply: str) -> None:
        super().__init__(
            msg("the model's reply {problem}: {reply!r}", problem=problem, reply=shorten(reply))
        )
        self.args = (problem, reply)
        self.details = {"reply": reply}


def parse_reply(text: str, verdict_type: type[Parsed], judged: str = "") -> Parsed:
    """Return the one verdict in a reply, as JSON or as a closing line. Prose is never searched.

    What also stands in `judged`, the text that the model was shown, counts as a quotation.
    """
    verdicts, shown = [], _Judged(judged)
    problem: str = msg("holds no verdict")
    takes_a_line = "verdict" in verdict_type.__pydantic_fields__
    try:
        for source, data in _statements(text, shown, takes_a_line):
            if shown.holds(source, data):
                problem = msg("only repeats a verdict from the text that it was given")
                continue
            try:
                verdicts.append(verdict_type.model_validate(data))
            except ValidationError as error:
                problem = _misfit(error)
                if source.startswith("{") and data.keys() & _telling_keys(verdict_type):
                    raise UnreadableReply(problem, text) from None  # It may be the one meant.
    except (ValueError, RecursionError):
        raise UnreadableReply(msg("holds JSON that is cut off or broken"), text) from None
    if not verdicts:
        raise UnreadableReply(problem, text)
    if any(_decision(other) != _decision(verdicts[0]) for other in verdicts[1:]):
        raise UnreadableReply(msg("holds verdicts that disagree"), text)
    return verdicts[0]


def _statements(text: str, judged: "_Judged", takes_a_line: bool) -> Iterator[tuple[str, Any]]:
    """Yield all that could be a verdict, as it is written and as data. JSON comes first."""
    if text.startswith("{"):
        with suppress(ValueError):
            yield text, _decode(text)
            return
    # A lone closing tag may be a quotation, and then all of the reply has to agree.
    answer = without_reasoning(text, may_start_inside="</think>" not in judged.text)
    position = 0
    while start := _OBJECT_START.search(answer, position):
        position = _object_end(answer, start.start())
        source = answer[start.start() : position]
        yield source, None if judged.holds(source) else _decode_leniently(source)
    if takes_a_line:
        yield from _closing_line(answer[position:], answer.strip())


def _closing_line(prose: str, reason: str) -> Iterator[tuple[str, Any]]:
    """Yield the last line, if it is only a verdict and no line of the same label differs."""
    lines = [" ".join(_MARKUP.sub("", line).split()).lower() for line in prose.splitlines()]
    found = [_VERDICT_LINE.fullmatch(line) for line in lines if line]
    # A bare number after prose may be anything, such as the answer to a sum.
    if not found or not (last := found[-1]) or (len(found) > 1 and last[0][0].isdigit()):
        return
    alike = (each for each in found if each and each["label"] == last["label"])
    if not last["label"] or all(each["verdict"] == last["verdict"] for each in alike):
        source = f"{last['label'] or 'verdict:'} {last['verdict']}"
        yield source, {"reason": reason, "verdict": last["verdict"]}


def _object_end(text: str, start: int) -> int:
    depth = 0
    for token in _BRACE.finditer(text, start):
        if token[0] in ('"', "'"):
            break
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
    raise ValueError("an object is never closed")


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_unambiguous, strict=False)


def _decode(source: str) -> Any:
    data = _DECODER.decode(source)
    if "\\u" in source:
        json.dumps(data, ensure_ascii=False).encode()  # Half a surrogate pair could not be stored.
    return data


def _decode_leniently(source: str) -> Any:
    """Accept trailing commas and Python's spellings, leaving the text in strings as it is."""

    def repair(token: re.Match[str]) -> str:
        if token[0].startswith("'"):
            return '"' + re.sub(r'(?<!\\)"', r'\\"', token[0][1:-1].replace("\\'", "'")) + '"'
        return _REPAIRS.get(token[0], token[0])

    return _decode(_REPAIRABLE.sub(repair, source))


class _Judged:
    """The text that the model was shown. Quoting may change escapes, spacing and order of keys."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lowered = fold(text).text.lower()

    def holds(self, source: str, data: Any = None) -> bool:
        """Whether it has a statement as it is written, or each of its keys with that value."""
        return self._holds(source) or (
            isinstance(data, dict) and bool(data) and all(map(self._holds, _pairs(data)))
        )

    def _holds(self, source: str) -> bool:
        # A quotation keeps its first word, and looking for that alone clears nearly every reply.
        first = _WORD.search(source := fold(source).text.lower())
        if not first or first[0] not in self._lowered:
            return False
        return _LOST_IN_QUOTING.sub("", source) in self._bare

    @cached_property
    def _bare(self) -> str:
        return _LOST_IN_QUOTING.sub("", self._lowered)


def _pairs(data: dict[str, Any]) -> Iterator[str]:
    for key, value in data.items():
        if isinstance(value, dict) and value:
            yield from _pairs(value)
        else:
            yield f"{key}:{json.dumps(value, ensure_ascii=False)}"


def _telling_keys(verdict_type: type[BaseModel]) -> set[str]:
    return VERDICT_KEYS | verdict_type.model_fields.keys() - {"reason"}


def _decision(verdict: BaseModel) -> dict[str, Any]:
    return verdict.model_dump(exclude={"reason"})


def _misfit(error: ValidationError) -> str:
    first = error.errors(include_url=False)[0]
    cause = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
    return msg("is not the verdict asked for ({cause})", cause=cause)
