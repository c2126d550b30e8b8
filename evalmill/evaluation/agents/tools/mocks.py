"""Picks the mock that answers a call."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from evalmill.core.case import Case
from evalmill.core.chat import ToolCall
from evalmill.core.tool_patterns import command_of, is_among, is_covered, is_same_command
from evalmill.evaluation.agents.guest.tools import Json

_WHOLE_COMMAND = 1 << 30
"""Closer than any pattern can be spelled."""


def is_mocked(case: Case) -> bool:
    """Whether the case must reach no real tool, other than a harmless one."""
    return bool(case.mocks) or case.level == "L2" or case.is_from_logs


def fitting(mocks: Sequence[Json], name: str, arguments: Any) -> dict[int, tuple[int, int, bool]]:
    """Return the places of the mocks that fit a call, each with how closely it does.

    A mock fits a call that has all its arguments and, if it is exact, no others. The closer one
    spells out more of the tool's name, or else names more arguments, or else is exact.
    One that gives a Bash `command` fits that command, also when it is run as a mocked one.
    """
    given = arguments if isinstance(arguments, dict) else {}
    call, found = ToolCall(name, arguments), {}
    for place, mock in enumerate(mocks):
        pattern, wanted = mock["name"], mock["arguments"] or {}
        if command_of(logged := ToolCall(pattern, wanted)):
            if is_same_command(logged, call):
                found[place] = (_WHOLE_COMMAND, 1, True)
            continue
        if pattern != name and not is_covered(call, [pattern]):
            continue
        if _set_in(wanted) == _set_in(given) if mock["exact"] else wanted.items() <= given.items():
            spelled = len(pattern.replace("*", "")) - ("*" in pattern)
            found[place] = (spelled, len(wanted), mock["exact"])
    return found


def _set_in(arguments: Json) -> Json:
    """Frameworks differ in whether they pass an unused option as null or leave it out."""
    return {key: value for key, value in arguments.items() if value is not None}


def pick(
    mocks: Sequence[Json],
    call: ToolCall,
    earlier: Sequence[ToolCall],
    used: Counter[tuple[int, ...]],
) -> Json | None:
    """Return the closest mock, and of those the one that comes `after` the latest call.

    Mocks that are equal in both answer in turn, the last from then on.
    """
    ranks = {
        place: (closeness, since)
        for place, closeness in fitting(mocks, call.name, call.arguments).items()
        if (since := _in_force_since(mocks[place]["after"], earlier)) is not None
    }
    if not ranks:
        return None
    highest = max(ranks.values())
    best = tuple(place for place, rank in ranks.items() if rank == highest)
    used[best] += 1
    return mocks[best[min(used[best], len(best)) - 1]]


def _in_force_since(after: str | None, calls: Sequence[ToolCall]) -> int | None:
    """Return how many calls had been made when this tool last worked, or None if it never has."""
    if after is None:
        return 0
    worked = (n for n, call in enumerate(calls, 1) if is_among(call, [after]) and not call.is_error)
    return max(worked, default=None)
