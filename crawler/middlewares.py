"""The downloader middlewares. Each applies one rule of the worker's `Policy`.

They take the places of Scrapy's own for robots.txt, retries and redirects, which ignore
`Crawl-delay`, `Retry-After` and opt-outs, and allow everything when robots.txt is down.
"""

import asyncio
from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.handlers import call_of, job_of, reply_of, spider_of
from crawler.politeness.policy import Policy
from crawler.urls import web_url
from processing.reasons import Refusal

if TYPE_CHECKING:
    from crawler.spiders.frontier import FrontierSpider


class PolicyMiddleware:
    """Gives a middleware the running spider and its policy."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def spider(self) -> "FrontierSpider":
        return spider_of(self._crawler)

    @property
    def policy(self) -> Policy:
        return self.spider.policy


class RobotsMiddleware(PolicyMiddleware):
    """Refuses what robots.txt forbids, and puts the site's rules in `meta["site_rules"]`.

    Searches pass, because a documented API has its own rules.
    """

    async def process_request(self, request: Request) -> None:
        if job_of(request).kind != "search":
            checking = self.policy.check_robots(web_url(request.url))
            request.meta["site_rules"] = await self.spider.run(checking)


class OptOutMiddleware(PolicyMiddleware):
    """Refuses an image whose site or headers reserve it. A page's opt-out is read with the page."""

    async def process_request(self, request: Request) -> None:
        if rules := request.meta.get("site_rules"):
            call = call_of(request, self.policy.settings.max_bytes)
            checking = self.policy.check_reservation(job_of(request), call, rules)
            request.meta["site_reservation"] = await self.spider.run(checking)

    def process_response(self, request: Request, response: Response) -> Response:
        if job_of(request).kind == "image":
            reservation = request.meta.get("site_reservation")
            self.policy.check_opt_out(reply_of(request, response), reservation)
        return response


class RetryMiddleware(PolicyMiddleware):
    """Retries a transient failure after its backoff, and turns any other status into a failure."""

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        try:
            self.policy.check_status(reply_of(request, response))
        except Refusal as refusal:
            return await retry_request(self.spider, request, refusal)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, Refusal):
            return await retry_request(self.spider, request, exception)
        return None


class RedirectMiddleware(PolicyMiddleware):
    """Follows a page's or an image's redirect. A search's is not followed, to guard its key."""

    def process_response(self, request: Request, response: Response) -> Request | Response:
        job, reply = job_of(request), reply_of(request, response)
        if reply.location is None or job.kind == "search":
            return response
        # A new request, so that headers that were meant for the old address stay behind.
        moved = self.spider.request_for(self.policy.follow(job, reply))
        return moved.replace(callback=request.callback, errback=request.errback)


class BudgetMiddleware(PolicyMiddleware):
    """Holds a request until its host's connections, rate and quota allow it.

    It comes last, so that a response from a cache or another middleware costs no budget.
    """

    async def process_request(self, request: Request) -> None:
        rules = request.meta.get("site_rules")
        waiting = self.policy.acquire(job_of(request), rules.delay if rules else 0.0)
        request.meta["budget_acquired"] = await self.spider.run(waiting)

    def process_response(self, request: Request, response: Response) -> Response:
        if started := request.meta.pop("budget_acquired", None):
            reply = reply_of(request, response)
            self.policy.release(job_of(request), started, reply)
            request.meta["download_latency"] = reply.seconds
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if started := request.meta.pop("budget_acquired", None):
            self.policy.release(job_of(request), started, exception)


async def retry_request(spider: "FrontierSpider", request: Request, error: Refusal) -> Request:
    """The request to send next, once its backoff has passed. Raises `Refusal` if there is none."""
    job = job_of(request)
    await spider.run(asyncio.sleep(spider.policy.retry_delay(job, error)))
    return request.replace(meta=request.meta | {"job": job._replace(attempts=job.attempts + 1)})
