"""Limits on calls to models: how fast they may come, and how much they may spend."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from evalmill.core.chat import NO_USAGE, Usage
from evalmill.core.errors import Halt
from evalmill.llm.settings import BudgetSettings

AGENT_ACCOUNT = "agent"
"""The ledger's name for what the agent spends, as against its judges and simulated users."""
TOOLS_ACCOUNT = "simulated tools"
"""These calls are made inside an agent's turn. It holds room for one, and they never await it."""

_FAILURES_PER_CALL = 2


class BudgetSpent(Halt):
    """The next call would not fit the budget."""


class Ledger(Protocol):
    """Counts spending. One that keeps its count elsewhere can hold a budget across processes.

    An account is a series of like calls: an agent's, or one model's.
    """

    spent: Usage

    async def reserve(self, account: str) -> None:
        """Wait until the budget has room for a call, or raise `BudgetSpent`."""

    def settle(self, account: str, usage: Usage | None) -> None:
        """End a reservation. A call that failed has no usage."""


@dataclass
class Books:
    """By account: what was spent, the largest call in tokens and in money, and calls in flight."""

    spent: dict[str, Usage] = field(default_factory=dict)
    largest: dict[str, tuple[int, float]] = field(default_factory=dict)
    in_flight: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Books") -> "Books":
        total = Books(dict(self.spent), dict(self.largest), self.in_flight + other.in_flight)
        for account, usage in other.spent.items():
            total.enter(account, usage, other.largest[account])
        return total

    def ahead_of(self, account: str) -> Counter[str]:
        """Return the calls in flight that one of this account must leave room for."""
        if account != TOOLS_ACCOUNT:
            return self.in_flight
        return Counter({name: n for name, n in self.in_flight.items() if name != AGENT_ACCOUNT})

    def enter(self, account: str, usage: Usage, call: tuple[int, float]) -> None:
        tokens, cost = self.largest.get(account, call)
        self.largest[account] = max(tokens, call[0]), max(cost, call[1])
        self.spent[account] = self.spent.get(account, NO_USAGE) + usage

    def write_off(self, calls: Counter[str]) -> None:
        """Count calls that will never be settled as spent, each as large as any so far."""
        self.in_flight -= calls
        for account, (tokens, cost) in self.largest.items():
            self.spent[account] += Usage(calls[account] * tokens, cost=calls[account] * cost)


class LocalLedger:
    """Holds room for each call in flight: as much as the largest of its account so far.

    An account's first call therefore goes alone, and fewer go at once as the budget runs out.
    """

    def __init__(
        self,
        budget: BudgetSettings,
        spent: Usage | None = None,
        record: Callable[[str, Usage], None] = lambda account, usage: None,
    ) -> None:
        self.spent = self._earlier = spent or Usage()
        self._budget = budget
        self._record = record
        self._books = Books()
        self._failures: Counter[str] = Counter()
        self._settled = asyncio.Event()

    async def reserve(self, account: str) -> None:
        while self._budget.is_capped and not self._has_room(self._books, account):
            self._require_calls_to_wait_for(self._books, account)
            self._settled.clear()
            await self._settled.wait()
        self._books.in_flight[account] += 1

    def settle(self, account: str, usage: Usage | None) -> None:
        self._books.in_flight[account] -= 1
        self._settled.set()
        if usage is None:
            self._failures[account] += 1
            return
        self._books.enter(account, usage, (usage.tokens, usage.cost or 0))
        if usage.tokens or usage.cost:
            self.spent += usage
            self._record(account, usage)

    def _has_room(self, books: Books, account: str) -> bool:
        is_new = account not in books.largest
        # A failure tells nothing of a call's size, yet a dead server must not be tried one by one.
        if is_new and books.in_flight[account] > self._failures[account] // _FAILURES_PER_CALL:
            return False
        spent = sum(books.spent.values(), self._earlier)
        tokens, cost = spent.tokens, spent.cost or 0
        calls = books.ahead_of(account) + Counter([account])
        calls[TOOLS_ACCOUNT] = max(calls[TOOLS_ACCOUNT], calls[AGENT_ACCOUNT])
        for name, (most_tokens, most_cost) in books.largest.items():
            tokens += calls[name] * most_tokens
            cost += calls[name] * most_cost
        totals = ((tokens, self._budget.tokens), (round(cost, 12), self._budget.cost))
        # A first call will cost something, so it needs more room than none.
        return all(
            cap is None or total < cap or (total == cap and not is_new) for total, cap in totals
        )

    def _require_calls_to_wait_for(self, books: Books, account: str) -> None:
        if books.ahead_of(account).total():
            return
        spent, used = sum(books.spent.values(), self._earlier), []
        if self._budget.tokens is not None:
            used.append(f"{spent.tokens:,} of {self._budget.tokens:,} tokens")
        if self._budget.cost is not None:
            used.append(f"a cost of {spent.cost or 0:.4g} of {self._budget.cost:g}")
        raise BudgetSpent(
            f"The budget has no room for another call: {' and '.join(used)} spent.",
            "Raise `budget` in evalmill.yaml.",
        )


class Limiter(Protocol):
    """Paces the use of a model. One that keeps its count elsewhere can hold across processes."""

    async def admit(self, tokens: int) -> None:
        """Wait until a request of about this many tokens may be sent."""

    async def give_way(self) -> None:
        """Wait until no request of this process is waiting for its turn."""

    def correct(self, tokens: int) -> None:
        """Count the tokens that a request took beyond its estimate, or give back the spare."""


class Pacer:
    """Spaces requests evenly, since providers enforce a minute's limit over seconds too."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._request_seconds = 60 / requests_per_minute if requests_per_minute else 0
        self._token_seconds = 60 / tokens_per_minute if tokens_per_minute else 0
        self._requests_free_at = self._tokens_free_at = 0.0
        self._queue, self._giving_way = asyncio.Lock(), asyncio.Lock()

    async def admit(self, tokens: int) -> None:
        async with self._queue:
            while (wait := self._free_at - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            now = time.monotonic()
            self._requests_free_at = now + self._request_seconds
            self._tokens_free_at = now + tokens * self._token_seconds

    async def give_way(self) -> None:
        async with self._giving_way:
            await asyncio.sleep(0)  # The one that gave way before this has now joined the queue.
            while self._queue.locked() or self._free_at > time.monotonic():
                async with self._queue:
                    pass
                await asyncio.sleep(self._free_at - time.monotonic())

    def correct(self, tokens: int) -> None:
        self._tokens_free_at += tokens * self._token_seconds

    @property
    def _free_at(self) -> float:
        return max(self._requests_free_at, self._tokens_free_at)
