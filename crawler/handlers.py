"""Scrapy's download handler, and the conversions between its objects and the client's."""

from typing import TYPE_CHECKING, cast

from multidict import CIMultiDict, CIMultiDictProxy
from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from crawler.download.client import Call, Reply
from crawler.messages import Job
from crawler.politeness.budgets import group_of
from crawler.urls import web_url

if TYPE_CHECKING:
    from crawler.spiders.frontier import FrontierSpider


class GuardedHandler(BaseDownloadHandler):
    """Sends a request through the client, with its address guard and its caps.

    A search gets its key only here, so that no middleware, cache or log sees it.
    """

    async def download_request(self, request: Request) -> Response:
        spider, job = spider_of(self.crawler), job_of(request)
        policy = spider.policy
        call = call_of(request, policy.settings.max_bytes)
        if provider := policy.provider(job):
            call = provider.with_credentials(call)
        reply = await spider.run(policy.client.send(call, policy.settings.timeout - job.seconds))
        headers = Headers()
        for name, value in reply.headers.items():
            if name.lower() != "content-encoding":  # The client has decompressed the body.
                headers.appendlist(name, value.encode(errors="surrogateescape"))
        kind = responsetypes.from_args(headers, request.url, body=reply.body)
        return kind(request.url, status=reply.status, headers=headers, body=reply.body)


def spider_of(crawler: Crawler) -> "FrontierSpider":
    return cast("FrontierSpider", crawler.spider)


def job_of(request: Request) -> Job:
    """The request's job. A request that a user's component makes for itself counts as a page."""
    if "job" not in request.meta:
        request.meta["job"] = Job("page", request.url, group_of(web_url(request.url)))
    return cast(Job, request.meta["job"])


def call_of(request: Request, default_max_bytes: int) -> Call:
    return Call(
        web_url(request.url),
        request.meta.get("download_maxsize", default_max_bytes),
        CIMultiDict(request.headers.to_tuple_list()),
        request.method,
        request.body or None,
    )


def reply_of(request: Request, response: Response) -> Reply:
    """The response as the policy and the parsers read it, with what middlewares have changed."""
    headers = CIMultiDict(
        (name.decode("latin-1"), value.decode(errors="surrogateescape"))
        for name, values in response.headers.items()
        for value in values
    )
    url, seconds = web_url(request.url), request.meta.get("download_latency", 0.0)
    return Reply(url, response.status, CIMultiDictProxy(headers), response.body, seconds)
