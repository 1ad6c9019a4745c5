"""The spider that each worker runs: it fetches the jobs that the driver hands it."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from scrapy import Request, Spider, signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from cluster.errors import ImgleanError
from crawler.download.errors import Moved
from crawler.download.outbox import Outbox
from crawler.download.sink import ImageSink
from crawler.handlers import job_of, reply_of
from crawler.items import ImageItem, Item, PageItem, SearchItem
from crawler.messages import Instructions, Job, Outcome, Report, failure
from crawler.middlewares import retry_request
from crawler.pages.reading import read_page
from crawler.politeness.policy import Policy
from crawler.providers.base import Search
from crawler.session import Session
from processing.reasons import Reason, Refusal

T = TypeVar("T")

# With any of these set, images too go through Scrapy's downloader and pipelines.
_CUSTOMISING_SETTINGS = (
    *("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES"),
    *("DEFAULT_REQUEST_HEADERS", "HTTPAUTH_USER"),
)
_CUSTOMISING_SWITCHES = ("COOKIES_ENABLED", "IMGLEAN_IMAGE_REQUESTS")


class FrontierSpider(Spider):
    """Turns jobs into requests, and responses into items.

    Scrapy's cost for a request is about that of the download itself. So unless a user's component
    needs to see them, images take a lean path that applies the same `Policy` without Scrapy.
    """

    name = "frontier"
    session: Session | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.outbox = Outbox()
        self.is_open = asyncio.Event()
        self._is_stopping = False
        self._has_stopped = asyncio.Event()
        self._image_queues: dict[str, deque[Job]] = {}  # By group.
        self._download_loops: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def start(self) -> AsyncIterator[Any]:
        if (session := self.session) is None:
            raise CloseSpider("imglean starts this spider in its workers. Crawl `harvest` instead.")
        self.policy = Policy(session, self.outbox)
        has_room = self.policy.sockets.has_room
        self.sink = ImageSink(
            session.store, session.settings, self.outbox, has_room, session.isolate
        )
        self._has_lean_images = not (
            any(map(self.settings.get, _CUSTOMISING_SETTINGS))
            or any(map(self.settings.getbool, _CUSTOMISING_SWITCHES))
        )
        self.crawler.signals.connect(self._on_bug, signals.spider_error)
        self.crawler.signals.connect(self._on_bug, signals.item_error)
        self.crawler.signals.connect(self._on_dropped, signals.item_dropped)
        self.is_open.set()
        await self._has_stopped.wait()  # Scrapy keeps the spider open while this runs.
        return
        yield

    async def exchange(self, instructions: Instructions) -> Report:
        """Take a batch of instructions from the driver, and give it what has happened since."""
        await self.is_open.wait()
        for answer in instructions.answers:
            self.outbox.answer(answer)
        for job in instructions.jobs:
            self._enqueue(job)
        if instructions.seal:
            self.sink.seal()
        if not instructions.stop:
            return await self.outbox.collect()
        self._is_stopping = True
        for task in self._tasks:
            task.cancel()
        try:
            await self.sink.flush()
            await self.policy.close()
            self.sink.close()
            return await self.outbox.collect(at_once=True)
        finally:
            self._has_stopped.set()

    def request_for(self, job: Job) -> Request:
        """A job's request, at its real URL but without any key. Raises `Refusal`."""
        call = self.policy.call(job)
        callbacks = {"search": self.parse_search, "page": self.parse_page}
        try:
            return Request(
                str(call.url),
                callbacks.get(job.kind, self.parse_image),
                call.method,
                dict(call.headers or {}),
                call.body,
                meta={"job": job, "download_maxsize": call.max_bytes},
                errback=self._on_error,
            )
        except ValueError:
            raise Refusal(Reason.BAD_URL) from None

    async def parse_search(self, response: Response) -> AsyncIterator[SearchItem | Request]:
        request = response.request
        assert request
        job = job_of(request)
        search, provider = Search.from_key(job.key), self.policy.provider(job)
        assert provider
        try:
            result = provider.read(search, reply_of(request, response))
        except Refusal as refusal:  # Many services send their errors with status 200.
            try:
                yield await retry_request(self, request, refusal)
            except Refusal as final:
                self.report_failure(job, final)
        else:
            self.policy.provider_answered(provider)
            yield SearchItem(job, search.provider, search.query, result)

    async def parse_page(self, response: Response) -> AsyncIterator[PageItem]:
        request = response.request
        assert request
        rules, max_bytes = request.meta.get("site_rules"), self.policy.settings.max_bytes
        try:
            page = await asyncio.to_thread(read_page, reply_of(request, response), rules, max_bytes)
        except Refusal as refusal:
            self.report_failure(job_of(request), refusal)
        else:
            yield PageItem(job_of(request), response.url, page)

    def parse_image(self, response: Response) -> ImageItem:
        return ImageItem(response.meta["job"], response.url, response.body)

    def parse(self, response: Response, **_: Any) -> None:
        raise ImgleanError(
            "A middleware returned a request without its callback. Make it with request.replace()."
        )

    def report_failure(self, job: Job, error: Refusal | Moved) -> None:
        """Tell the driver that a job has failed for good, or belongs to another group now."""
        if isinstance(error, Moved):
            self.outbox.moved(job.group, error.job)
        else:
            self.outbox.finished(Outcome(job, failure(error)))

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Await work that a stop may cut short, in which case `IgnoreRequest` is raised."""
        try:
            return await self._spawn(work)
        except asyncio.CancelledError:
            raise IgnoreRequest from None

    def _enqueue(self, job: Job) -> None:
        if self._is_stopping:
            return
        if job.kind == "rules":
            self._spawn(self._fetch_for_other_worker(job)).add_done_callback(self._report_crash)
        elif job.kind == "image" and self._has_lean_images:
            self._image_queues.setdefault(job.group, deque()).append(job)
            if self._download_loops[job.group] < self.policy.limiter(job.group).budget.connections:
                self._download_loops[job.group] += 1
                self._spawn(self._download_images(job.group)).add_done_callback(self._report_crash)
        else:
            try:
                self.crawler.engine.crawl(self.request_for(job))
            except Refusal as refusal:
                self.report_failure(job, refusal)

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

    def _on_error(self, problem: Failure) -> None:
        job, error = job_of(problem.request), problem.value  # type: ignore[attr-defined]
        if isinstance(error, Refusal | Moved):
            self.report_failure(job, error)
        elif isinstance(error, IgnoreRequest) and not self._is_stopping:
            self.report_failure(job, Refusal(Reason.REJECTED, f"by a middleware: {error}"))
        else:
            self._on_bug(problem)

    def _on_dropped(self, item: Item, exception: Exception) -> None:
        self.report_failure(item.job, Refusal(Reason.REJECTED, f"by a pipeline: {exception}"))

    def _on_bug(self, failure: Failure) -> None:
        if not self._is_stopping and failure.value:
            self.outbox.crashed(failure.value)

    def _report_crash(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.outbox.crashed(error)

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in a task that a stop can cancel."""
        task = asyncio.create_task(work)
        if self._is_stopping:
            task.cancel()
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
