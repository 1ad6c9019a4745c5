"""Run the frontier spider inside an engine's worker, in a thread that lasts between calls."""

import asyncio
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, cast

from cluster.engine import Engine
from cluster.engine.base import preload
from cluster.errors import ImgleanError
from crawler.messages import Instructions, Report

if TYPE_CHECKING:
    from crawler.session import Session
    from crawler.spiders.frontier import FrontierSpider

CRAWL_MODULES = ("scrapy.crawler", "crawler.spiders.frontier")
_running: "tuple[FrontierSpider, asyncio.AbstractEventLoop] | None" = None


def warm_up(engine: Engine) -> None:
    """Have the workers import Scrapy while the driver prepares."""
    for worker in engine.workers():
        worker.submit(preload, CRAWL_MODULES)


def start(session: "Session") -> Report:
    """Start the spider in this process, and wait until it takes jobs."""
    global _running
    started: Future[tuple[FrontierSpider, asyncio.AbstractEventLoop]] = Future()

    def run() -> None:
        try:
            # Imported here, since the driver imports this module and never runs Scrapy.
            from scrapy.crawler import AsyncCrawlerRunner
            from scrapy.settings import Settings
            from scrapy.utils.misc import load_object

            settings = Settings()
            settings.setmodule("crawler.settings", "project")
            if module := session.settings.scrapy_settings:
                settings.setmodule(module, "project")
            settings["SPIDER_MODULES"] = []  # The other spider would import the driver's side.

            async def crawl() -> None:
                runner = AsyncCrawlerRunner(settings)
                spider = load_object("crawler.spiders.frontier.FrontierSpider")
                crawler = runner.create_crawler(spider)
                crawling = runner.crawl(crawler, session=session)
                while not crawling.done() and not (
                    (running := cast("FrontierSpider | None", crawler.spider))
                    and running.is_open.is_set()
                ):
                    await asyncio.sleep(0.001)
                if not crawling.done() and running:
                    started.set_result((running, asyncio.get_running_loop()))
                await crawling

            loop = settings["ASYNCIO_EVENT_LOOP"]
            with asyncio.Runner(loop_factory=load_object(loop) if loop else None) as runner:
                runner.run(crawl())
        except Exception as error:
            if started.done():
                raise
            started.set_exception(ImgleanError(f"Scrapy did not start: {error!r}"))
        if not started.done():
            started.set_exception(ImgleanError("Scrapy closed the spider before it started."))

    threading.Thread(target=run, daemon=True).start()
    _running = started.result()
    return Report()


def exchange(instructions: Instructions) -> Report:
    """Pass the driver's instructions to the running spider, and return its report."""
    assert _running
    spider, loop = _running
    return asyncio.run_coroutine_threadsafe(spider.exchange(instructions), loop).result()
