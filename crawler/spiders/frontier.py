"""The spider that each worker runs: it fetches the jobs that the driver hands it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from scrapy import Request, Spider, signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from cluster.errors import ImgleanError
from crawler.download.errors import Moved
from crawler.download.runner import JobRunner
from crawler.handlers import job_of, reply_of
from crawler.items import ImageItem, Item, PageItem, SearchItem
from crawler.messages import Job
from crawler.middlewares import retry_request
from crawler.pages.reading import read_page
from crawler.politeness.policy import Policy
from crawler.providers.base import Search
from processing.reasons import Reason, Refusal

T = TypeVar("T")

# With any of these set, images too go through Scrapy's downloader and pipelines.
_CUSTOMISING_SETTINGS = (
    *("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES"),
    *("DEFAULT_REQUEST_HEADERS", "HTTPAUTH_USER"),
)
_CUSTOMISING_SWITCHES = ("COOKIES_ENABLED", "IMGLEAN_IMAGE_REQUESTS")


class FrontierSpider(Spider):
    """Turns a runner's searches and pages into requests, and responses into items.

    It takes the images too if a user's component needs to see them.
    """

    name = "frontier"
    runner: JobRunner

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_open = asyncio.Event()

    @property
    def policy(self) -> Policy:
        return self.runner.policy

    async def start(self) -> AsyncIterator[Any]:
        if not hasattr(self, "runner"):
            raise CloseSpider("imglean starts this spider in its workers. Crawl `harvest` instead.")
        is_customised = any(map(self.settings.get, _CUSTOMISING_SETTINGS)) or any(
            map(self.settings.getbool, _CUSTOMISING_SWITCHES)
        )
        kinds = ("search", "page", "image") if is_customised else ("search", "page")
        self.runner.delegates = dict.fromkeys(kinds, self._schedule)
        self.crawler.signals.connect(self._on_bug, signals.spider_error)
        self.crawler.signals.connect(self._on_bug, signals.item_error)
        self.crawler.signals.connect(self._on_dropped, signals.item_dropped)
        self.is_open.set()
        await self.runner.has_stopped.wait()  # Scrapy keeps the spider open while this runs.
        return
        yield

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
                self.runner.report_failure(job, final)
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
            self.runner.report_failure(job_of(request), refusal)
        else:
            yield PageItem(job_of(request), response.url, page)

    def parse_image(self, response: Response) -> ImageItem:
        return ImageItem(response.meta["job"], response.url, response.body)

    def parse(self, response: Response, **_: Any) -> None:
        raise ImgleanError(
            "A middleware returned a request without its callback. Make it with request.replace()."
        )

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Await work that a stop may cut short, in which case `IgnoreRequest` is raised."""
        try:
            return await self.runner.spawn(work)
        except asyncio.CancelledError:
            raise IgnoreRequest from None

    def _schedule(self, job: Job) -> None:
        try:
            self.crawler.engine.crawl(self.request_for(job))
        except Refusal as refusal:
            self.runner.report_failure(job, refusal)

    def _on_error(self, problem: Failure) -> None:
        job, error = job_of(problem.request), problem.value  # type: ignore[attr-defined]
        if isinstance(error, Refusal | Moved):
            self.runner.report_failure(job, error)
        elif isinstance(error, IgnoreRequest) and not self.runner.is_stopping:
            self.runner.report_failure(job, Refusal(Reason.REJECTED, f"by a middleware: {error}"))
        else:
            self._on_bug(problem)

    def _on_dropped(self, item: Item, exception: Exception) -> None:
        self.runner.report_failure(
            item.job, Refusal(Reason.REJECTED, f"by a pipeline: {exception}")
        )

    def _on_bug(self, failure: Failure) -> None:
        if not self.runner.is_stopping and failure.value:
            self.runner.outbox.crashed(failure.value)
