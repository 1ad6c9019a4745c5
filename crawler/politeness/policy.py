"""The politeness rules of one worker: robots.txt, budgets, opt-outs, redirects and retries.

Each rule is one method. The Scrapy middlewares call them one each, and `fetch_image` calls them
in the same order without Scrapy.
"""

import time
from collections import Counter
from functools import partial

from yarl import URL

from crawler.download.client import Call, Client, Reply
from crawler.download.errors import BadStatus, FinalRefusal, Moved, Unreachable
from crawler.download.outbox import Outbox
from crawler.messages import Job, Pause
from crawler.politeness.budgets import group_of, parent_group
from crawler.politeness.limiters import RateLimiter, Sockets
from crawler.politeness.opt_outs import opt_out
from crawler.politeness.site_cache import SiteCache
from crawler.politeness.site_rules import SiteRules
from crawler.providers.base import Provider, Search, Throttled
from crawler.session import Session
from crawler.urls import web_url
from crawler.wikimedia_urls import is_thumbnail
from processing.reasons import Reason, Refusal

_IDLE_LIMITERS = 10_000
_THROTTLED_RETRIES = 4
_DEFAULT_PAUSE = 5.0
_THROTTLING_WEIGHT = 4  # A 429 counts as this many failures towards giving a host up.
_BROKEN_THUMBNAILS = 3  # In a row. Past this, the host is throttling us after all.
_PROVIDER_FAILURES = 5  # In a row, after which this run stops asking.
_UNHEALTHY = (Reason.CONNECTION, Reason.SERVER_ERROR, Reason.TIMEOUT)
_ACCEPT = {
    "image": {"Accept": "image/jpeg,image/png,image/*;q=0.8,*/*;q=0.5"},
    "page": {"Accept": "text/html,application/xhtml+xml,*/*;q=0.5"},
}


class Policy:
    """Decides whether and when each request is sent, and what follows from its reply."""

    def __init__(self, session: Session, outbox: Outbox) -> None:
        self.settings, self._session, self._outbox = session.settings, session, outbox
        self.client = Client(session.settings)
        self.sockets = Sockets(session.settings.connections_per_worker)
        self.sites = SiteCache(self, outbox)
        self._budgets = session.budgets
        self._limiters: dict[str, RateLimiter] = {}
        self._most_limiters = _IDLE_LIMITERS
        self._provider_failures: Counter[str] = Counter()
        self._broken_thumbnails = 0
        self._has_had_reply = False

    async def fetch_image(self, job: Job) -> tuple[Job, Reply]:
        """The job after its redirects, and its reply. Raises `Refusal` or `Moved`."""
        while True:
            call = self.call(job)
            rules = await self.check_robots(call.url)
            reservation = await self.check_reservation(job, call, rules)
            reply = await self.send(job, call, rules.delay)
            if reply.location is None:
                self.check_status(reply)
                self.check_opt_out(reply, reservation)
                return job, reply
            job = self.follow(job, reply)

    def call(self, job: Job) -> Call:
        """The request for a job, without credentials. Raises `Refusal` for a bad URL."""
        if provider := self.provider(job):
            return provider.call(Search.from_key(job.key))
        url, headers = web_url(job.url or job.key), _ACCEPT[job.kind]
        if job.referer and (referer := _browser_referrer(job.referer, url)):
            headers = headers | {"Referer": referer}
        is_page = job.kind == "page" and not url.path.endswith((".xml", ".xml.gz"))
        settings = self.settings
        return Call(url, settings.max_page_bytes if is_page else settings.max_bytes, headers)

    def provider(self, job: Job) -> Provider | None:
        """The provider that a search goes to. None for any other job."""
        if job.kind != "search":
            return None
        return self._session.providers[Search.from_key(job.key).provider]

    async def check_robots(self, url: URL) -> SiteRules:
        """The site's rules. Raises `Refusal` if they forbid the URL or cannot be had."""
        rules = await self.sites.rules(url)
        if not rules.allows(url):
            raise Refusal(Reason.ROBOTS)
        return rules

    async def check_reservation(self, job: Job, call: Call, rules: SiteRules) -> str | None:
        """What the site's TDM file says of the URL. Raises `Refusal` for a reserved image."""
        reservation = rules.reservation(call.url)
        if reservation == "1" and job.kind == "image":
            # A header can lift the site's reservation, and HEAD shows it without the image.
            head = Call(call.url, call.max_bytes, call.headers, "HEAD")
            self.check_opt_out(await self.send(job, head, rules.delay), reservation)
        return reservation

    def check_opt_out(self, reply: Reply, site_reservation: str | None) -> None:
        """Raises `Refusal` if the reply's headers or the site's reservation refuse the image."""
        headers = reply.headers
        if refusal := opt_out(
            headers.getall("X-Robots-Tag", ()),
            headers.getall("Content-Usage", ()),
            [site_reservation, headers.get("tdm-reservation")],
        ):
            raise refusal

    def check_status(self, reply: Reply) -> None:
        if reply.status != 200:
            raise BadStatus(reply)

    async def send(self, job: Job, call: Call, delay: float = 0.0) -> Reply:
        """Send one request within its group's budget. `delay` is the site's `Crawl-delay`."""
        started = await self.acquire(job, delay)
        try:
            reply = await self.client.send(call, self.settings.timeout - job.seconds)
        except BaseException as error:
            self.release(job, started, error)
            raise
        self.release(job, started, reply)
        return reply

    async def acquire(self, job: Job, delay: float) -> float:
        """Wait until the job's group may send. Pass the returned time on to `release`."""
        provider = self.provider(job)
        check = partial(self._check_provider, provider.name) if provider else None
        await self.limiter(job.group).enter(self.sockets, delay, check)
        return time.monotonic()

    def release(self, job: Job, started: float, outcome: Reply | BaseException) -> None:
        """Give the connection back, and pause the group if the reply asks for that.

        Raises `FinalRefusal` for a 429 that is about one file and not about our rate.
        """
        limiter, seconds = self.limiter(job.group), time.monotonic() - started
        if isinstance(outcome, Unreachable):
            limiter.refund()
            self._outbox.server_unreachable(job, outcome)
        if isinstance(outcome, BaseException):
            limiter.leave(self.sockets, 0, 0)
            return
        if not self._has_had_reply:
            self._has_had_reply = True
            self._outbox.server_replied()
        outcome.seconds = seconds
        limiter.leave(self.sockets, seconds, len(outcome.body))
        if self._is_broken_thumbnail(outcome):
            raise FinalRefusal(Reason.THROTTLED, "HTTP 429: this thumbnail cannot be made now")
        if outcome.is_throttled:
            asked = outcome.retry_after
            limiter.hold(_DEFAULT_PAUSE * 2**job.attempts if asked is None else asked)
            limiter.record_failure(_THROTTLING_WEIGHT)
        elif outcome.status < 500:
            limiter.record_success()

    def follow(self, job: Job, reply: Reply) -> Job:
        """The job at the address that a page or an image redirects to, within the cap."""
        if job.redirects >= self.settings.max_redirects:
            raise Refusal(Reason.TOO_MANY_REDIRECTS)
        return self.redirected(job, reply)

    def redirected(self, job: Job, reply: Reply) -> Job:
        """The job at the reply's `Location`. Raises `Moved` if that is in another group."""
        url = web_url(reply.location or "", reply.url)
        moved = job._replace(
            group=group_of(url),
            url=str(url),
            redirects=job.redirects + 1,
            seconds=job.seconds + reply.seconds,
        )
        if moved.group != job.group:
            raise Moved(moved)
        return moved

    def retry_delay(self, job: Job, error: Refusal) -> float:
        """Seconds to wait before trying a failed job again. Raises the error if it is final."""
        provider = self.provider(job)
        if provider and isinstance(error, BadStatus):
            error = provider.explain(error.reply) or error
        if isinstance(error, Throttled):
            self.limiter(job.group).hold(error.seconds)
        if isinstance(error, FinalRefusal):
            raise error
        if (delay := self.backoff(job, error.reason)) is not None:
            return delay
        if provider:
            # With no network at all, one failure shows as much as five would.
            is_offline = isinstance(error, Unreachable) and not self._has_had_reply
            self._provider_failures[provider.name] += _PROVIDER_FAILURES if is_offline else 1
            raise Refusal(error.reason, provider.redact(str(error)))
        if error.reason in _UNHEALTHY:
            self.limiter(job.group).record_failure(1)
        raise error

    def backoff(self, job: Job, reason: Reason) -> float | None:
        """Exponential backoff in seconds, or None if this run makes no more tries."""
        if reason == Reason.THROTTLED:
            # The limiter holds the whole group for as long as the host asked.
            return 0.0 if self.settings.retries and job.attempts < _THROTTLED_RETRIES else None
        if reason in (Reason.CONNECTION, Reason.SERVER_ERROR, Reason.DNS):
            return 0.25 * 4.0**job.attempts if job.attempts < self.settings.retries else None
        return None

    def provider_answered(self, provider: Provider) -> None:
        self._provider_failures[provider.name] = 0

    def limiter(self, group: str) -> RateLimiter:
        if group not in self._limiters:
            if len(self._limiters) >= self._most_limiters:
                self._forget_idle_limiters()
            parent = parent_group(group)
            self._limiters[group] = RateLimiter(
                self._budgets[group],
                self._session.pauses.get(group) or Pause(),
                self.settings.max_wait,
                partial(self._outbox.paused, group),
                None if parent == group else self.limiter(parent),
            )
        return self._limiters[group]

    async def close(self) -> None:
        self.sites.close()
        await self.client.close()

    def _forget_idle_limiters(self) -> None:
        parents = {limiter.parent for limiter in self._limiters.values()}
        self._limiters = {
            group: limiter
            for group, limiter in self._limiters.items()
            if not limiter.is_idle or limiter in parents
        }
        self._most_limiters = len(self._limiters) + _IDLE_LIMITERS

    def _check_provider(self, name: str) -> None:
        if self._provider_failures[name] >= _PROVIDER_FAILURES:
            raise FinalRefusal(Reason.DEFERRED, "not asked again after repeated failures")

    def _is_broken_thumbnail(self, reply: Reply) -> bool:
        """Wikimedia answers 429 without `Retry-After` for a file that it has failed to scale."""
        if not is_thumbnail(reply.url.raw_path):
            return False
        is_bare = reply.status == 429 and reply.retry_after is None
        self._broken_thumbnails = self._broken_thumbnails + 1 if is_bare else 0
        return is_bare and self._broken_thumbnails <= _BROKEN_THUMBNAILS


def _browser_referrer(page: str, url: URL) -> str | None:
    # Imported here, since a list of URLs has no pages and needs no Scrapy.
    from scrapy.spidermiddlewares.referer import StrictOriginWhenCrossOriginPolicy

    return StrictOriginWhenCrossOriginPolicy().referrer(page, str(url))
