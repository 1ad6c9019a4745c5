"""What a worker has to tell the driver, gathered between two exchanges."""

import asyncio
import copy
from contextlib import suppress

from crawler.manners.gates import Gate
from crawler.messages import Job, Outcome, Report, Result

_QUIET_SECONDS = 0.05
_GATHER_SECONDS = 0.01


class Outbox:
    def __init__(self) -> None:
        self._report = Report()
        self._has_news = asyncio.Event()
        self._questions: dict[Job, asyncio.Future[Result]] = {}
        self._error: BaseException | None = None

    def finished(self, outcome: Outcome) -> None:
        self._report.outcomes.append(outcome)
        self._has_news.set()

    def moved(self, left_group: str, job: Job) -> None:
        self._report.moved.append((left_group, job))
        self._has_news.set()

    def sealed(self, shard: str) -> None:
        self._report.sealed.append(shard)
        self._has_news.set()

    def paused(self, group: str, gate: Gate) -> None:
        self._report.pauses[group] = copy.deepcopy(gate.pause)
        if gate.deferred_until is not None:
            self._report.deferred[group] = gate.deferred_until

    def crashed(self, error: BaseException) -> None:
        """Scrapy would log a bug or a full disk and go on. The driver must stop instead."""
        self._error = self._error or error
        self._has_news.set()

    async def ask(self, job: Job) -> Result:
        """Have a rule file fetched by whichever worker owns its group."""
        if job not in self._questions:
            self._questions[job] = asyncio.get_running_loop().create_future()
            self._report.questions.append(job)
            self._has_news.set()
        return await asyncio.shield(self._questions[job])

    def answer(self, outcome: Outcome) -> None:
        self._questions.pop(outcome.job).set_result(outcome.result)

    async def collect(self, *, at_once: bool = False) -> Report:
        """Wait a moment for news, so that an exchange carries a batch of it."""
        if not at_once:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_news.wait(), _QUIET_SECONDS)
                await asyncio.sleep(_GATHER_SECONDS)
        if self._error:
            raise self._error
        report, self._report = self._report, Report()
        self._has_news.clear()
        return report
