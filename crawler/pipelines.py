"""The item pipeline."""

from dataclasses import dataclass
from typing import Self

from scrapy.crawler import Crawler

from crawler.messages import Job, Outcome, Result


@dataclass
class Found:
    """The item for a search or a page that was read."""

    job: Job
    result: Result


class ReportPipeline:
    """Hands each item to the driver, which plans from it and stores it."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_item(self, item: Found) -> Found:
        self._crawler.spider.outbox.finished(Outcome(item.job, item.result))  # type: ignore[union-attr]
        return item
