"""Fetch each site's robots.txt and TDM reservation file once, and remember them."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from typing import TYPE_CHECKING

from yarl import URL

from crawler.download.client import Call
from crawler.download.errors import BadStatus, FinalRefusal, Moved
from crawler.download.outbox import Outbox
from crawler.messages import Job, Result, failure
from crawler.politeness.budgets import group_of
from crawler.politeness.site_rules import SiteRules
from crawler.urls import web_url
from processing.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.politeness.policy import Policy

_MAX_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB,
_MAX_REDIRECTS = 5  # for five redirects,
_CACHE_SECONDS = 24 * 3600  # and for a cache of at most a day.
_FAILURE_CACHE_SECONDS = 60
_MAX_SITES = 10_000


class SiteCache:
    """An LRU cache of `SiteRules`. Concurrent requests for one site share one download."""

    def __init__(self, policy: "Policy", outbox: Outbox) -> None:
        self._policy, self._outbox = policy, outbox
        self._sites: OrderedDict[str, tuple[float, asyncio.Task[SiteRules | Refusal]]]
        self._sites = OrderedDict()

    async def rules(self, url: URL) -> SiteRules:
        """The rules of the URL's site. Raises `FinalRefusal` if they cannot be had."""
        site = f"{url.scheme}://{url.host_port_subcomponent}"
        expires, loading = self._sites.get(site, (0.0, None))
        if loading is None or expires < time.monotonic():
            loading = asyncio.create_task(self._load(site))
            self._sites[site] = time.monotonic() + _CACHE_SECONDS, loading
            if len(self._sites) > _MAX_SITES:
                self._sites.popitem(last=False)
        self._sites.move_to_end(site)
        rules = loading.result() if loading.done() else await asyncio.shield(loading)
        if isinstance(rules, Refusal):
            raise FinalRefusal(rules.reason, rules.detail)
        return rules

    async def fetch_file(self, job: Job) -> Result:
        """The `body` of robots.txt or the like, which is empty where the site has none."""
        try:
            while True:
                url = web_url(job.url or job.key)
                reply = await self._policy.send(job, Call(url, _MAX_BYTES, truncate=True))
                if reply.status >= 500 or reply.status in (408, 429):
                    raise BadStatus(reply)
                if reply.location is None or job.redirects >= _MAX_REDIRECTS:
                    return {"body": reply.body if 200 <= reply.status < 300 else b""}
                job = self._policy.redirected(job, reply)
        except Moved as move:
            return await self._outbox.ask(move.job)
        except Refusal as refusal:
            return {"body": b""} if refusal.reason == Reason.BAD_URL else failure(refusal)

    def close(self) -> None:
        for _, loading in self._sites.values():
            loading.cancel()

    async def _load(self, site: str) -> SiteRules | Refusal:
        group = group_of(URL(site))
        job = Job("rules", f"{site}/robots.txt", group)
        while "reason" in (result := await self.fetch_file(job)):
            reason = Reason(result["reason"])
            if (delay := self._policy.backoff(job, reason)) is None:
                with suppress(KeyError):
                    expires = time.monotonic() + _FAILURE_CACHE_SECONDS
                    self._sites[site] = expires, self._sites[site][1]
                if reason in (Reason.SERVER_ERROR, Reason.THROTTLED):
                    reason = Reason.ROBOTS_UNREACHABLE
                return Refusal(reason, result["detail"] or "")
            await asyncio.sleep(delay)
            job = job._replace(attempts=job.attempts + 1)

        rules = SiteRules()
        if result["body"]:
            await asyncio.to_thread(rules.read_robots, result["body"])
        # With a longer delay, each run would end before it reached its first image.
        spacing = rules.delay if rules.delay <= self._policy.settings.max_wait else 0.0
        self._policy.limiter(group).hold(spacing)
        if rules.allows(URL(address := f"{site}/.well-known/tdmrep.json")):
            result = await self.fetch_file(Job("rules", address, group))
            rules.read_reservations(result.get("body", b""))
            self._policy.limiter(group).hold(spacing)
        return rules
