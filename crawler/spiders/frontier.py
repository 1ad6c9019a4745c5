"""The spider that each worker runs: it fetches whatever window the driver hands it."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from scrapy import Request, Spider, signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response, TextResponse
from twisted.python.failure import Failure

from crawler.download.client import Reply
from crawler.download.fetcher import BadStatus, Fetcher, Moved, SiteRefusal, header_opt_out
from crawler.download.outbox import Outbox
from crawler.download.sink import ImageSink
from crawler.messages import Job, Orders, Outcome, Report, failure
from crawler.pages.reading import read_page
from crawler.pipelines import Found
from crawler.providers.base import Busy, Search
from crawler.session import Session
from processing.reasons import Reason, Refusal

T = TypeVar("T")

_PROVIDER_FAILURES = 5  # In a row, after which this run stops asking.
_UNHEALTHY = (Reason.CONNECTION, Reason.SERVER_ERROR, Reason.TIMEOUT)
# Scrapy logs request URLs, and a search's URL may hold a key. So jobs travel in `meta`.
_JOB_URL = "http://frontier.invalid/"


class FrontierSpider(Spider):
    name = "frontier"
    session: Session | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.outbox = Outbox()
        self.is_open = asyncio.Event()
        self._is_stopping = False
        self._has_stopped = asyncio.Event()
        self._images: dict[str, deque[Job]] = {}
        self._lanes: Counter[str] = Counter()
        self._provider_failures: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def start(self) -> AsyncIterator[Any]:
        if self.session is None:
            raise CloseSpider("imglean starts this spider in its workers. Crawl `harvest` instead.")
        self._providers = self.session.providers
        self._provider_turns = {
            name: asyncio.Semaphore(it.budget.connections) for name, it in self._providers.items()
        }
        self._fetcher = Fetcher(
            self.session.settings, self.session.budgets, self.session.pauses, self.outbox
        )
        self._sink = ImageSink(
            self.session.store,
            self.session.settings,
            self.outbox,
            self._fetcher.sockets.has_room,
            self.session.isolate,
        )
        self.crawler.signals.connect(self._on_bug, signals.spider_error)
        self.is_open.set()
        await self._has_stopped.wait()  # Scrapy keeps the spider open while this runs.
        return
        yield

    async def exchange(self, orders: Orders) -> Report:
        await self.is_open.wait()
        for answer in orders.answers:
            self.outbox.answer(answer)
        for job in orders.jobs:
            self._enqueue(job)
        if orders.seal:
            self._sink.seal()
        if not orders.stop:
            return await self.outbox.collect()
        self._is_stopping = True
        for task in self._tasks:
            task.cancel()
        try:
            await self._sink.flush()
            await self._fetcher.close()
            self._sink.close()
            return await self.outbox.collect(at_once=True)
        finally:
            self._has_stopped.set()

    async def download(self, job: Job) -> Reply:
        if job.kind == "page":
            return await self._until_stopped(self._fetcher.fetch(job))
        return await self._until_stopped(self._search(job))

    async def drain(self, group: str) -> None:
        await self._until_stopped(self._drain(group))

    async def parse_page(self, response: Response, job: Job) -> AsyncIterator[Found]:
        assert isinstance(response, TextResponse)
        yield Found(job, await asyncio.to_thread(read_page, response, response.meta["reply"]))

    async def parse_search(self, response: Response, job: Job) -> AsyncIterator[Found]:
        search = Search.from_key(job.key)
        try:
            result = self._providers[search.provider].read(search, response.meta["reply"])
        except Refusal as refusal:
            self._failed(job, refusal)
        else:
            self._provider_failures[search.provider] = 0
            yield Found(job, result)

    async def _search(self, job: Job) -> Reply:
        search = Search.from_key(job.key)
        # Searches queue here, so that those behind a failing one see that it failed.
        async with self._provider_turns[search.provider]:
            if self._provider_failures[search.provider] >= _PROVIDER_FAILURES:
                raise Refusal(Reason.DEFERRED, "not asked again after repeated failures")
            return await self._fetcher.call_api(job, self._providers[search.provider].call(search))

    async def _drain(self, group: str) -> None:
        jobs = self._images[group]
        while jobs:
            job = jobs.popleft()
            try:
                reply = await self._fetcher.fetch(job)
                if refusal := header_opt_out(reply, reply.site_reservation):
                    raise refusal
                await self._sink.add(job, reply.body)
            except (Refusal, Moved) as error:
                self._failed(job, error)
        self._lanes[group] -= 1
        if not self._lanes[group]:
            del self._lanes[group], self._images[group]

    def _enqueue(self, job: Job) -> None:
        if self._is_stopping:
            return
        if job.kind == "rules":
            self._spawn(self._answer(job))
        elif job.kind == "image":
            self._images.setdefault(job.group, deque()).append(job)
            if self._lanes[job.group] < self._fetcher.gate(job.group).budget.connections:
                self._lanes[job.group] += 1
                self._crawl(lambda _: None, {"download_handler": "lane", "group": job.group})
        else:
            callback = self.parse_page if job.kind == "page" else self.parse_search
            self._crawl(callback, {"job": job}, job=job)

    def _crawl(self, callback: Any, meta: dict[str, Any], **arguments: Job) -> None:
        request = Request(
            _JOB_URL, callback, meta=meta, errback=self._on_error, cb_kwargs=arguments
        )
        self.crawler.engine.crawl(request)

    async def _answer(self, job: Job) -> None:
        self.outbox.finished(Outcome(job, await self._fetcher.fetch_rule_file(job)))

    def _failed(self, job: Job, error: Refusal | Moved) -> None:
        if isinstance(error, Moved):
            self.outbox.moved(job.group, error.job)
            return
        provider = Search.from_key(job.key).provider if job.kind == "search" else None
        if provider and isinstance(error, BadStatus):
            error = self._providers[provider].explain(error.reply) or error
        if isinstance(error, Busy):
            self._fetcher.gate(job.group).hold(error.seconds)
        is_own = not isinstance(error, SiteRefusal)
        if is_own and (delay := self._fetcher.retry_delay(job, error.reason)) is not None:
            again = job._replace(attempts=job.attempts + 1)
            asyncio.get_running_loop().call_later(delay, self._enqueue, again)
            return
        if provider:
            self._provider_failures[provider] += 1
            error = Refusal(error.reason, self._providers[provider].redact(str(error)))
        elif is_own and error.reason in _UNHEALTHY:
            self._fetcher.gate(job.group).strike(1)
        self.outbox.finished(Outcome(job, failure(error)))

    def _on_error(self, problem: Failure) -> None:
        if isinstance(problem.value, Refusal | Moved):
            self._failed(problem.request.meta["job"], problem.value)  # type: ignore[attr-defined]
        else:
            self._on_bug(problem)

    def _on_bug(self, failure: Failure) -> None:
        if not self._is_stopping and failure.value:
            self.outbox.crashed(failure.value)

    async def _until_stopped(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await self._spawn(work)
        except asyncio.CancelledError:
            raise IgnoreRequest from None

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in a task that a stop can cancel."""
        task = asyncio.create_task(work)
        if self._is_stopping:
            task.cancel()
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
