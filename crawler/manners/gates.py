"""Keep each group to its budget. A request that waits for its group holds up no other."""

import asyncio
import time
from collections.abc import Callable

from crawler.manners.budgets import Budget
from crawler.messages import Pause
from processing.reasons import Reason, Refusal

_GIVE_UP_AT = 60  # Strikes in a row.
_DAY_HOURS = 25  # Hours are counted whole, so a day may touch 25 of them.


class Sockets(asyncio.Semaphore):
    """A worker's share of connections. None is handed out while `has_room` is clear."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.has_room = asyncio.Event()
        self.has_room.set()

    async def take(self) -> None:
        await self.acquire()
        await self.has_room.wait()


class Gate:
    def __init__(
        self, budget: Budget, pause: Pause, max_wait: float, on_pause: Callable[["Gate"], None]
    ) -> None:
        self.budget, self.pause = budget, pause
        self.users = 0
        self.deferred_until: float | None = None
        self._max_wait, self._on_pause = max_wait, on_pause
        self._connections = asyncio.Semaphore(budget.connections)
        self._strikes = 0

    async def enter(self, sockets: Sockets, delay: float) -> None:
        """Wait for this group's turn, and only then take one of the worker's sockets."""
        self.users += 1
        await self._connections.acquire()
        try:
            while True:
                while (wait := self._wait()) > 0:
                    await asyncio.sleep(min(wait, 1))
                await sockets.take()
                if self.pause.until <= time.time() and self._quota_returns() is None:
                    break
                sockets.release()
        except BaseException:
            self._release()
            raise
        self.hold(max(delay, self.budget.interval))
        if self.budget.per_day:
            hours = self.pause.requests_by_hour
            hour = str(int(time.time() // 3600))
            hours[hour] = hours.get(hour, 0) + 1
            self._on_pause(self)

    def leave(self, sockets: Sockets, seconds: float, size: int) -> None:
        sockets.release()
        self._release()
        if seconds > 1:
            self.hold(self.budget.rest_after_slow_answer)
        if rate := self.budget.bytes_per_second:
            self.pause.until = max(self.pause.until, time.time() - seconds) + size / rate

    def hold(self, seconds: float) -> None:
        """Start no request for this long."""
        if seconds > 0:
            self.pause.until = max(self.pause.until, time.time() + seconds)
            if seconds >= 1:
                self._on_pause(self)

    def strike(self, weight: int) -> None:
        self._strikes += weight

    def forgive(self) -> None:
        self._strikes = 0

    @property
    def is_idle(self) -> bool:
        return not self.users and self.pause.until < time.time() and not self.budget.per_day

    def _release(self) -> None:
        self.users -= 1
        self._connections.release()

    def _wait(self) -> float:
        """Seconds until the next request may start. Raises if this run should not wait."""
        now = time.time()
        if (returns := self._quota_returns()) is not None:
            raise self._defer(returns, f"the quota of {self.budget.per_day} a day is spent")
        if self.pause.until - now > max(self._max_wait, self.budget.interval):
            raise self._defer(self.pause.until, "the host asked for a long pause")
        if self._strikes >= _GIVE_UP_AT:
            raise self._defer(max(now, self.pause.until), "the host keeps failing")
        return self.pause.until - now

    def _quota_returns(self) -> float | None:
        if not self.budget.per_day:
            return None
        hours = self.pause.requests_by_hour
        for hour in [hour for hour in hours if (int(hour) + _DAY_HOURS) * 3600 <= time.time()]:
            del hours[hour]
        if sum(hours.values()) < self.budget.per_day:
            return None
        return (min(map(int, hours)) + _DAY_HOURS) * 3600.0

    def _defer(self, until: float, why: str) -> Refusal:
        if self.deferred_until is None:
            self.deferred_until = until
            self._on_pause(self)
        return Refusal(Reason.DEFERRED, why)
