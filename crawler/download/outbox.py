"""What a worker has to tell the driver, gathered between two exchanges."""

import asyncio
import copy
from contextlib import suppress

from crawler.messages import Job, Outcome, Report, Result
from crawler.politeness.limiters import RateLimiter
from processing.reasons import Refusal

_QUIET_SECONDS = 0.05
_GATHER_SECONDS = 0.01


class Outbox:
    """Buffers a worker's next `Report`."""

    def __init__(self) -> None:
        self._report = Report()
        self._has_content = asyncio.Event()
        self._questions: dict[Job, asyncio.Future[Result]] = {}
        self._error: BaseException | None = None

    def finished(self, outcome: Outcome) -> None:
        self._report.outcomes.append(outcome)
        self._has_content.set()

    def moved(self, left_group: str, job: Job) -> None:
        self._report.moved.append((left_group, job))
        self._has_content.set()

    def sealed(self, shard: str) -> None:
        self._report.sealed.append(shard)
        self._has_content.set()

    def paused(self, group: str, limiter: RateLimiter) -> None:
        self._report.pauses[group] = copy.deepcopy(limiter.pause)
        if limiter.deferred_until is not None:
            self._report.deferred[group] = limiter.deferred_until

    def server_replied(self) -> None:
        self._report.is_online = True

    def server_unreachable(self, job: Job, refusal: Refusal) -> None:
        self._report.unreachable[job.kind] = f"{refusal.reason}: {refusal}"

    def crashed(self, error: BaseException) -> None:
        """Have the driver stop for a bug or a full disk, which Scrapy would only log."""
        self._error = self._error or error
        self._has_content.set()

    async def ask(self, job: Job) -> Result:
        """Have a rule file fetched by whichever worker owns its group."""
        if job not in self._questions:
            self._questions[job] = asyncio.get_running_loop().create_future()
            self._report.questions.append(job)
            self._has_content.set()
        return await asyncio.shield(self._questions[job])

    def answer(self, outcome: Outcome) -> None:
        self._questions.pop(outcome.job).set_result(outcome.result)

    async def collect(self, *, at_once: bool = False) -> Report:
        """The report so far. It waits a moment first, so that an exchange carries a batch."""
        if not at_once:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_content.wait(), _QUIET_SECONDS)
                await asyncio.sleep(_GATHER_SECONDS)
        if self._error:
            raise self._error
        report, self._report = self._report, Report()
        self._has_content.clear()
        return report
