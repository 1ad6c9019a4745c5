"""Scrapy download handlers, which put every request through the spider's fetcher."""

from typing import TYPE_CHECKING, cast

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.http import HtmlResponse, Response

if TYPE_CHECKING:
    from crawler.spiders.frontier import FrontierSpider


class JobHandler(BaseDownloadHandler):
    """One search or page for each request."""

    async def download_request(self, request: Request) -> Response:
        spider = cast("FrontierSpider", self.crawler.spider)
        reply = request.meta["reply"] = await spider.download(request.meta["job"])
        content_type = reply.headers.get("Content-Type", "").encode("ascii", "ignore")
        return HtmlResponse(request.url, headers={"Content-Type": content_type}, body=reply.body)


class LaneHandler(BaseDownloadHandler):
    """The lean path: one request stands for a connection, and drains its group's images.

    Scrapy's cost for a request is about that of the download itself. A lane pays it once.
    """

    async def download_request(self, request: Request) -> Response:
        await cast("FrontierSpider", self.crawler.spider).drain(request.meta["group"])
        return Response(request.url)
