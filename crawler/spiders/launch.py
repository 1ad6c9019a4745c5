"""Start the frontier spider in a worker, with the project's and the user's Scrapy settings."""

import asyncio
from collections.abc import Callable
from typing import cast

from scrapy.crawler import AsyncCrawlerRunner
from scrapy.settings import Settings

from crawler.download.runner import JobRunner
from crawler.spiders.frontier import FrontierSpider


def scrapy_settings(users_module: str | None) -> Settings:
    settings = Settings()
    settings.setmodule("crawler.settings", "project")
    if users_module:
        settings.setmodule(users_module, "project")
    settings["SPIDER_MODULES"] = []  # The other spider would import the driver's side.
    return settings


async def crawl_for(
    settings: Settings, runner: JobRunner, on_open: Callable[[JobRunner], None]
) -> None:
    """Run the spider for as long as the runner, and call `on_open` once it takes jobs."""
    crawlers = AsyncCrawlerRunner(settings)
    crawler = crawlers.create_crawler(FrontierSpider)
    crawling = crawlers.crawl(crawler, runner=runner)
    while not crawling.done():
        if crawler.spider and cast(FrontierSpider, crawler.spider).is_open.is_set():
            on_open(runner)
            break
        await asyncio.sleep(0.001)
    await crawling
