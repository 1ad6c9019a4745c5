"""A worker's side of the crawl: take the driver's jobs, and download the images among them."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from crawler.download.errors import Moved
from crawler.download.outbox import Outbox
from crawler.download.sink import ImageSink
from crawler.messages import Instructions, Job, Outcome, Report, failure
from crawler.politeness.policy import Policy
from crawler.session import Session
from processing.reasons import Refusal

T = TypeVar("T")


class JobRunner:
    """Runs jobs under one `Policy`, and passes some kinds of them to `delegates`.

    Scrapy's cost for a request is about that of the download itself. So unless the spider asks for
    them, images take a lean path that applies the same rules without Scrapy.
    """

    def __init__(self, session: Session) -> None:
        self.outbox = Outbox()
        self.policy = Policy(session, self.outbox)
        has_room = self.policy.sockets.has_room
        self.sink = ImageSink(
            session.store, session.settings, self.outbox, has_room, session.isolate
        )
        self.delegates: dict[str, Callable[[Job], None]] = {}  # By the kind of job.
        self.is_stopping = False
        self.has_stopped = asyncio.Event()
        self._image_queues: dict[str, deque[Job]] = {}  # By group.
        self._download_loops: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def exchange(self, instructions: Instructions) -> Report:
        """Take a batch of instructions from the driver, and give it what has happened since."""
        for answer in instructions.answers:
            self.outbox.answer(answer)
        for job in instructions.jobs:
            self._enqueue(job)
        if instructions.seal:
            self.sink.seal()
        if not instructions.stop:
            return await self.outbox.collect()
        self.is_stopping = True
        for task in self._tasks:
            task.cancel()
        try:
            await self.sink.flush()
            await self.policy.close()
            self.sink.close()
            return await self.outbox.collect(at_once=True)
        finally:
            self.has_stopped.set()

    def report_failure(self, job: Job, error: Refusal | Moved) -> None:
        """Tell the driver that a job has failed for good, or belongs to another group now."""
        if isinstance(error, Moved):
            self.outbox.moved(job.group, error.job)
        else:
            self.outbox.finished(Outcome(job, failure(error)))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in a task that a stop can cancel."""
        task = asyncio.create_task(work)
        if self.is_stopping:
            task.cancel()
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _enqueue(self, job: Job) -> None:
        if self.is_stopping:
            return
        if job.kind in self.delegates:
            self.delegates[job.kind](job)
        elif job.kind == "rules":
            self.spawn(self._fetch_for_other_worker(job)).add_done_callback(self._report_crash)
        else:
            self._image_queues.setdefault(job.group, deque()).append(job)
            if self._download_loops[job.group] < self.policy.limiter(job.group).budget.connections:
                self._download_loops[job.group] += 1
                self.spawn(self._download_images(job.group)).add_done_callback(self._report_crash)

    async def _download_images(self, group: str) -> None:
        """The lean path. One of these loops runs for each of the group's connections."""
        jobs = self._image_queues[group]
        while jobs:
            job = jobs.popleft()
            try:
                redirected, reply = await self.policy.fetch_image(job)
                await self.sink.add(redirected, reply.body)
            except Moved as move:
                self.report_failure(job, move)
            except Refusal as refusal:
                self._retry_image(job, refusal)
        self._download_loops[group] -= 1
        if not self._download_loops[group]:
            del self._download_loops[group], self._image_queues[group]

    def _retry_image(self, job: Job, error: Refusal) -> None:
        try:
            delay = self.policy.retry_delay(job, error)
        except Refusal as final:
            self.report_failure(job, final)
        else:
            again = job._replace(attempts=job.attempts + 1)
            asyncio.get_running_loop().call_later(delay, self._enqueue, again)

    async def _fetch_for_other_worker(self, job: Job) -> None:
        self.outbox.finished(Outcome(job, await self.policy.sites.fetch_file(job)))

    def _report_crash(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.outbox.crashed(error)
