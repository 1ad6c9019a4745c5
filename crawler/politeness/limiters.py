"""Keep each group to its budget. A request that waits for its group holds up no other."""

import asyncio
import time
from collections.abc import Callable

from crawler.messages import Pause
from crawler.politeness.budgets import Budget
from processing.reasons import Reason, Refusal

_GIVE_UP_AT = 60  # Failures in a row.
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


class RateLimiter:
    """One group's connections, request spacing, bandwidth, daily quota and pauses."""

    def __init__(
        self,
        budget: Budget,
        pause: Pause,
        max_wait: float,
        on_pause: Callable[["RateLimiter"], None],
        parent: "RateLimiter | None" = None,
    ) -> None:
        """Requests are charged to `parent` as well, but pauses stay with this limiter."""
        self.budget, self.pause, self.parent = budget, pause, parent
        self.users = 0
        self.deferred_until: float | None = None
        self._max_wait, self._on_pause = max_wait, on_pause
        self._connections = asyncio.Semaphore(budget.connections)
        self._failures = 0
        self._last_spacing = 0.0

    async def enter(
        self, sockets: Sockets, delay: float, check: Callable[[], None] | None = None
    ) -> None:
        """Wait for this group's turn, and only then take one of the worker's sockets.

        The next request starts `delay` seconds later at the earliest. `check` may raise to end the
        wait. Raises `Refusal` if the wait would be too long for this run.
        """
        self.users += 1
        await self._connections.acquire()
        try:
            while True:
                if check:
                    check()
                if (wait := self._wait()) > 0:
                    await asyncio.sleep(min(wait, 1))
                    continue
                if self.parent:
                    await self.parent.enter(sockets, delay)
                    return
                await sockets.take()
                if self.pause.until <= time.time() and self._quota_returns() is None:
                    break
                sockets.release()
        except BaseException:
            self._release()
            raise
        self.hold(max(delay, self.budget.interval))
        self._last_spacing = self.pause.until
        self._count_request(1)

    def leave(self, sockets: Sockets, seconds: float, size: int) -> None:
        """End a request that took `seconds` and brought `size` bytes."""
        self._release()
        if self.parent:
            self.parent.leave(sockets, seconds, size)
            return
        sockets.release()
        if seconds > 1:
            self.hold(self.budget.rest_after_slow_answer)
        if rate := self.budget.bytes_per_second:
            self.pause.until = max(self.pause.until, time.time() - seconds) + size / rate

    def refund(self) -> None:
        """Take back the spacing and the quota of a request that reached no server."""
        if self.pause.until == self._last_spacing:
            self.pause.until = 0.0
        self._count_request(-1)

    def hold(self, seconds: float) -> None:
        """Start no request for this long."""
        if seconds > 0:
            self.pause.until = max(self.pause.until, time.time() + seconds)
            if seconds >= 1:
                self._on_pause(self)

    def record_failure(self, weight: int) -> None:
        self._failures += weight

    def record_success(self) -> None:
        self._failures = 0

    @property
    def is_idle(self) -> bool:
        return not self.users and self.pause.until < time.time() and not self.budget.per_day

    def _count_request(self, change: int) -> None:
        if self.budget.per_day:
            hours = self.pause.requests_by_hour
            hour = str(int(time.time() // 3600))
            hours[hour] = max(hours.get(hour, 0) + change, 0)
            self._on_pause(self)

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
        if self._failures >= _GIVE_UP_AT:
            raise self._defer(max(now, self.pause.until), "the host keeps failing")
        return self.pause.until - now

    def _quota_returns(self) -> float | None:
        """When the daily quota next has room, or None if it has room now."""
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
