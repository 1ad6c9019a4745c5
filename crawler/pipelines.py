"""The last item pipeline, which puts each item into the run."""

from typing import Self

from scrapy.crawler import Crawler

from crawler.handlers import spider_of
from crawler.items import ImageItem, Item
from crawler.messages import Outcome
from processing.reasons import Refusal


class StorePipeline:
    """Adds an image to a shard, and hands a search or a page to the driver to plan from."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_item(self, item: Item) -> Item:
        spider = spider_of(self._crawler)
        if not isinstance(item, ImageItem):
            spider.runner.outbox.finished(Outcome(item.job, item.result))
            return item
        try:
            await spider.run(spider.runner.sink.add(item.job, item.body))
        except Refusal as refusal:
            spider.runner.report_failure(item.job, refusal)
        return item
