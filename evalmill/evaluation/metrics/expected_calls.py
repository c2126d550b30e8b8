"""The calls that a reviewer expects, held to what they change, not to the way there."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from evalmill.core.case import ExpectedTool
from evalmill.core.chat import Message, ToolCall, tool_calls_of
from evalmill.core.i18n import joined, msg
from evalmill.core.score import Score
from evalmill.core.tool_patterns import as_call, is_among, is_covered
from evalmill.evaluation.metrics.base import Layer, Metric, Sample, Tier, ToolPatterns
from evalmill.evaluation.metrics.tool_calls import (
    ToolCalls,
    is_delegation,
    is_named_as_handover,
    is_named_as_lookup,
    names_of,
)

_ANY_ORDER, _SUBSET = (ToolCalls(type="tool_calls", order=each) for each in ("any_order", "subset"))


def still_owed(expected: Sequence[ExpectedTool], history: Sequence[Message]) -> list[ExpectedTool]:
    """Leave out what the history has done. A bare name says too little to be known as done."""
    done = [call for call in tool_calls_of(history) if not call.is_error]
    exact = [at for at, tool in enumerate(expected) if tool.arguments is not None]
    settled = {exact[at] for at in _SUBSET.pairs([expected[at] for at in exact], done).values()}
    return [tool for at, tool in enumerate(expected) if at not in settled]


class ExpectedCalls(Metric):
    """The agent makes the expected changes and no other, in any order. Extra look-ups are free."""

    layer: Layer = "behaviour"
    tier: Tier = "core"
    threshold: float = Field(default=1, ge=0, le=1)
    read_only: ToolPatterns = ()
    changes_state: ToolPatterns = ()
    lookups: Literal["required", "optional"] = "required"
    """Whether the expected look-ups must be made, too."""

    @property
    def needs(self) -> str:
        return "expected_tools"

    def is_change(self, call: ToolCall) -> bool:
        if is_among(call, self.changes_state):
            return True
        is_named_so = is_named_as_lookup(call.name) or is_named_as_handover(call.name)
        return not (is_named_so or is_covered(call, self.read_only))

    def is_lookup(self, name: str) -> bool:
        """An extra hand-over is as free as a look-up, but one that is expected is always owed."""
        return not self.is_change(as_call(name)) and not (
            is_named_as_handover(name) and not is_covered(as_call(name), self.read_only)
        )

    async def score(self, sample: Sample) -> Score:
        owed = still_owed(sample.turn.expected_tools or (), sample.case.history)
        return self.compare(owed, sample.output.tool_calls)

    def is_settled(self, sample: Sample, score: Score) -> bool:
        """A wrong change can't be taken back. A pass needs the last call to be the one awaited."""
        owed = still_owed(sample.turn.expected_tools or (), sample.case.history)
        calls = sample.output.tool_calls
        if score.value == 1:
            return self.compare(owed, calls[:-1]).value != 1
        changes = self._changes(owed, calls)
        return len(_SUBSET.pairs(owed, changes)) < len(changes)

    def compare(self, owed: Sequence[ExpectedTool], calls: Sequence[ToolCall]) -> Score:
        if self.lookups == "optional":
            owed = [tool for tool in owed if not self.is_lookup(tool.name)]
        changes = [tool for tool in owed if self.is_change(as_call(tool.name, tool.arguments))]
        others = [tool for tool in owed if not self.is_change(as_call(tool.name, tool.arguments))]
        scores = [
            _ANY_ORDER.compare(changes, self._changes(changes, calls)),
            _SUBSET.compare(others, calls),
        ]
        failed = [score for score in scores if score.value != 1]
        if not failed:
            reason = msg(
                "the expected calls were made, and no other change: {tools}", tools=names_of(owed)
            )
            return Score(1.0, reason if owed else msg("no change was expected, and none was made"))
        details: dict[str, list[str]] = {}
        for score in failed:
            for kind, problems in (score.details or {}).items():
                details.setdefault(kind, []).extend(problems)
        value = min(score.value or 0 for score in failed)
        return Score(value, joined("; ", (score.reason for score in failed)), details=details)

    def _changes(self, owed: Sequence[ExpectedTool], calls: Sequence[ToolCall]) -> list[ToolCall]:
        """A refused call changed nothing, so it counts only as the attempt at one still owed.

        Nor does a handoff or a sub-agent's call change anything, so it counts only if it is owed.
        """
        free = {
            at
            for at, call in enumerate(calls)
            if is_delegation(call) and not is_among(call, self.changes_state)
        }
        if free:
            free -= _SUBSET.pairs(owed, calls).keys()
        calls = [call for at, call in enumerate(calls) if at not in free]
        made = [call for call in calls if not call.is_error and self.is_change(call)]
        met = set(_SUBSET.pairs(owed, made).values())
        unmet = [tool for at, tool in enumerate(owed) if at not in met]
        refused = [call for call in calls if call.is_error and self.is_change(call)]
        return made + [refused[at] for at in _SUBSET.pairs(unmet, refused)]
