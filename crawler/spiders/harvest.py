"""A whole crawl in one Scrapy process, for `scrapy crawl`."""

import asyncio
import threading
from asyncio import run_coroutine_threadsafe
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import Any

from pydantic import ValidationError
from scrapy.exceptions import CloseSpider

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.run.manifest import read_settings, writing
from cluster.store import open_store
from crawler.config import CrawlSettings
from crawler.download.runner import JobRunner
from crawler.frontier.driver import crawl_with
from crawler.frontier.workers import WorkerChannel
from crawler.harvest import Harvest, open_session
from crawler.keywords.names import Name
from crawler.messages import Instructions, Report
from crawler.providers import CAPTIONS
from crawler.session import Session
from crawler.spiders.frontier import FrontierSpider

_USAGE = "Usage: scrapy crawl harvest -a names=chair,hammer -a run=FOLDER -a contact=EMAIL"


class HarvestSpider(FrontierSpider, Progress):
    """Its own driver and only worker. Any key of the `crawl` settings is an argument too.

    The Scrapy setting IMGLEAN_CRAWL may hold those keys as a JSON object.
    """

    name = "harvest"

    def __init__(self, names: str = "", run: str = "", seed_url: str = "", **options: str) -> None:
        super().__init__()
        self._names = [
            Name(text) for text in dict.fromkeys(map(str.strip, names.split(","))) if text
        ]
        self._run, self._seed_urls, self._options = run, seed_url.split(), options

    async def start(self) -> AsyncIterator[Any]:
        loop = asyncio.get_running_loop()
        connected: Future[Session] = Future()
        finished: Future[None] = Future()

        async def exchange(instructions: Instructions) -> Report:
            await self.is_open.wait()
            return await self.runner.exchange(instructions)

        def connect(session: Session) -> list[WorkerChannel]:
            connected.set_result(session)
            return [WorkerChannel(lambda given: run_coroutine_threadsafe(exchange(given), loop))]

        def drive() -> None:
            try:
                if not self._names or not self._run:
                    raise InputError(_USAGE)
                store = open_store(self._run)
                kept = read_settings(store, may_be_new=True)
                given = (
                    kept.get("crawl", {}) | self.settings.getdict("IMGLEAN_CRAWL") | self._options
                )
                settings = CrawlSettings.model_validate(given)
                if CAPTIONS in settings.sources:
                    raise InputError("Search a caption list with `imglean crawl --captions PATH`.")
                session = open_session(store, settings, searches=not self._seed_urls)
                work = Harvest(self._names, self._seed_urls, settings, self)
                with writing(store, kept | {"crawl": settings.model_dump(mode="json")}):
                    for remark in crawl_with(connect, session, work, self).remarks():
                        self.note(remark)
                finished.set_result(None)
            except Exception as error:
                (finished if connected.done() else connected).set_exception(error)

        threading.Thread(target=drive, daemon=True).start()
        try:
            self.runner = JobRunner(await asyncio.wrap_future(connected))
            async for request in super().start():
                yield request
            await asyncio.wrap_future(finished)
        except (ImgleanError, ValidationError) as error:
            self.logger.error("%s", error)
            raise CloseSpider("failed", error=True) from None

    def note(self, message: str) -> None:
        self.logger.info("%s", message)
