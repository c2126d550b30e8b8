"""Starts only as many trials as the budget can finish, since one that is cut short is redone."""

import asyncio

from evalmill.core.chat import NO_USAGE, Usage
from evalmill.llm.settings import BudgetSettings

_CALLS_PER_TRIAL = 20
"""What is allowed for until a trial has ended."""


class Admission:
    """Held for the length of a trial. A lone one always starts, and the ledger may stop it."""

    def __init__(self, budget: BudgetSettings, earlier: Usage | None) -> None:
        self._budget = budget
        self._earlier = earlier or NO_USAGE
        self._spent = NO_USAGE
        self._calls = self._running = self._ended = 0
        self._changed = asyncio.Event()

    def count(self, call: Usage) -> None:
        self._spent += call
        self._calls += 1
        self._changed.set()

    async def __aenter__(self) -> None:
        while self._running and not self._has_room():
            self._changed.clear()
            await self._changed.wait()
        self._running += 1

    async def __aexit__(self, *_: object) -> None:
        self._running -= 1
        self._ended += 1
        self._changed.set()

    def _has_room(self) -> bool:
        """It errs high: what the running trials have spent counts towards the mean."""
        if not (trials_paid := self._ended or self._calls / _CALLS_PER_TRIAL):
            return False
        growth = 1 + (self._running + 1) / trials_paid
        return self._budget.allows(
            self._earlier.tokens + self._spent.tokens * growth,
            (self._earlier.cost or 0) + (self._spent.cost or 0) * growth,
        )
