"""A job's requests, made with manners: site rules, budgets, redirects and pauses.

Searches, pages and images all pass through here, so each rule is applied in one place.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from yarl import URL

from crawler.config import CrawlSettings
from crawler.download.client import Call, Client, Reply
from crawler.download.outbox import Outbox
from crawler.manners.budgets import Budgets, group_of
from crawler.manners.gates import Gate, Sockets
from crawler.manners.opt_outs import opt_out
from crawler.manners.site_rules import SiteRules
from crawler.messages import Job, Pause, Result, failure
from crawler.urls import web_url
from processing.reasons import Reason, Refusal

_RULES_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB,
_RULES_REDIRECTS = 5  # for five redirects,
_RULES_SECONDS = 24 * 3600  # and for a cache of at most a day.
_FAILED_RULES_SECONDS = 60
_REMEMBERED_SITES = 10_000
_THROTTLED_RETRIES = 4
_DEFAULT_PAUSE = 5.0
_ACCEPT = {
    "image": {"Accept": "image/jpeg,image/png,image/*;q=0.8,*/*;q=0.5"},
    "page": {"Accept": "text/html,application/xhtml+xml,*/*;q=0.5"},
}


class Moved(Exception):
    """A redirect led into a group that another worker may own."""

    def __init__(self, job: Job) -> None:
        self.job = job


class BadStatus(Refusal):
    def __init__(self, reply: Reply) -> None:
        status = reply.status
        if status == 429 or (status == 503 and reply.retry_after is not None):
            reason = Reason.THROTTLED
        elif status >= 500 or status == 408:
            reason = Reason.SERVER_ERROR
        else:
            reason = Reason.NOT_FOUND if status in (404, 410) else Reason.HTTP_ERROR
        super().__init__(reason, f"HTTP {status}")
        self.reply = reply


class SiteRefusal(Refusal):
    """The site's rules could not be had, after retries, so nothing of it is fetched."""


class Fetcher:
    def __init__(
        self,
        settings: CrawlSettings,
        budgets: Budgets,
        pauses: Mapping[str, Pause],
        outbox: Outbox,
    ) -> None:
        self._settings, self._budgets, self._outbox = settings, budgets, outbox
        self._stored_pauses = pauses
        self._client = Client(settings)
        self.sockets = Sockets(settings.connections_per_worker)
        self._gates: dict[str, Gate] = {}
        self._gate_limit = _REMEMBERED_SITES
        self._sites: OrderedDict[str, tuple[float, asyncio.Task[SiteRules | Refusal]]]
        self._sites = OrderedDict()

    async def fetch(self, job: Job) -> Reply:
        """An image or a page. Raises `Refusal`, or `Moved` for the new group's owner."""
        settings = self._settings
        max_bytes = settings.max_bytes if job.kind == "image" else settings.max_page_bytes
        url = web_url(job.url or job.key)
        while True:
            rules = await self._rules(url)
            if not rules.allows(url):
                raise Refusal(Reason.ROBOTS)
            reserved = rules.reservation(url)
            call = Call(url, max_bytes, _ACCEPT[job.kind])
            if reserved == "1" and job.kind == "image":
                # A header can lift the site's reservation, and HEAD shows it without the image.
                head, _ = await self._send(job, replace(call, method="HEAD"), rules.delay)
                if refusal := header_opt_out(head, reserved):
                    raise refusal
            reply, seconds = await self._send(job, call, rules.delay)
            if reply.location is None:
                reply.site_reservation = reserved
                return _checked(reply)
            if job.redirects >= settings.max_redirects:
                raise Refusal(Reason.TOO_MANY_REDIRECTS)
            url = web_url(reply.location, url)
            job = _redirected(job, url, seconds)

    async def call_api(self, job: Job, call: Call) -> Reply:
        """An API follows its own rules, not robots.txt. Keys never travel along a redirect."""
        return _checked((await self._send(job, call))[0])

    async def fetch_rule_file(self, job: Job) -> Result:
        """The body of robots.txt or the like, which is empty where the site has none."""
        try:
            while True:
                url = web_url(job.url or job.key)
                reply, seconds = await self._send(job, Call(url, _RULES_BYTES, truncate=True))
                if reply.status >= 500 or reply.status in (408, 429):
                    raise BadStatus(reply)
                if reply.location is None or job.redirects >= _RULES_REDIRECTS:
                    return {"body": reply.body if 200 <= reply.status < 300 else b""}
                job = _redirected(job, web_url(reply.location, url), seconds)
        except Moved as move:
            return await self._outbox.ask(move.job)
        except Refusal as refusal:
            return {"body": b""} if refusal.reason == Reason.BAD_URL else failure(refusal)

    def retry_delay(self, job: Job, reason: Reason) -> float | None:
        """Seconds until the next try, or None if this run makes no more."""
        if reason == Reason.THROTTLED:
            # The gate holds the whole group for as long as the host asked.
            return 0.0 if self._settings.retries and job.attempts < _THROTTLED_RETRIES else None
        if reason in (Reason.CONNECTION, Reason.SERVER_ERROR, Reason.DNS):
            return 0.25 * 4.0**job.attempts if job.attempts < self._settings.retries else None
        return None

    def gate(self, group: str) -> Gate:
        if group not in self._gates:
            if len(self._gates) >= self._gate_limit:
                self._gates = {name: gate for name, gate in self._gates.items() if not gate.is_idle}
                self._gate_limit = len(self._gates) + _REMEMBERED_SITES
            self._gates[group] = Gate(
                self._budgets[group],
                self._stored_pauses.get(group) or Pause(),
                self._settings.max_wait,
                partial(self._outbox.paused, group),
            )
        return self._gates[group]

    async def close(self) -> None:
        for _, loading in self._sites.values():
            loading.cancel()
        await self._client.close()

    async def _send(self, job: Job, call: Call, delay: float = 0.0) -> tuple[Reply, float]:
        """One request in its group's turn, and the seconds that it took."""
        gate = self.gate(job.group)
        await gate.enter(self.sockets, delay)
        started, size = time.monotonic(), 0
        try:
            reply = await self._client.send(call, self._settings.timeout - job.seconds)
            size = len(reply.body)
            if reply.status in (429, 503) and BadStatus(reply).reason == Reason.THROTTLED:
                asked = reply.retry_after
                gate.hold(_DEFAULT_PAUSE * 2**job.attempts if asked is None else asked)
                gate.strike(4)
            elif reply.status < 500:
                gate.forgive()
            return reply, time.monotonic() - started
        finally:
            gate.leave(self.sockets, time.monotonic() - started, size)

    async def _rules(self, url: URL) -> SiteRules:
        site = f"{url.scheme}://{url.host_port_subcomponent}"
        expires, loading = self._sites.get(site, (0.0, None))
        if loading is None or expires < time.monotonic():
            loading = asyncio.create_task(self._load_rules(site))
            self._sites[site] = time.monotonic() + _RULES_SECONDS, loading
            if len(self._sites) > _REMEMBERED_SITES:
                self._sites.popitem(last=False)
        self._sites.move_to_end(site)
        rules = loading.result() if loading.done() else await asyncio.shield(loading)
        if isinstance(rules, Refusal):
            raise SiteRefusal(rules.reason, rules.detail)
        return rules

    async def _load_rules(self, site: str) -> SiteRules | Refusal:
        group = group_of(URL(site))
        job = Job("rules", f"{site}/robots.txt", group)
        while "reason" in (result := await self.fetch_rule_file(job)):
            reason = Reason(result["reason"])
            if (delay := self.retry_delay(job, reason)) is None:
                with suppress(KeyError):
                    self._sites[site] = (
                        time.monotonic() + _FAILED_RULES_SECONDS,
                        self._sites[site][1],
                    )
                if reason in (Reason.SERVER_ERROR, Reason.THROTTLED):
                    reason = Reason.ROBOTS_UNREACHABLE
                return Refusal(reason, result["detail"] or "")
            await asyncio.sleep(delay)
            job = job._replace(attempts=job.attempts + 1)

        rules = SiteRules()
        if result["body"]:
            await asyncio.to_thread(rules.read_robots, result["body"])
        # With a longer delay, each run would end before it reached its first image.
        spacing = rules.delay if rules.delay <= self._settings.max_wait else 0.0
        self.gate(group).hold(spacing)
        if rules.allows(URL(address := f"{site}/.well-known/tdmrep.json")):
            result = await self.fetch_rule_file(Job("rules", address, group))
            rules.read_reservations(result.get("body", b""))
            self.gate(group).hold(spacing)
        return rules


def header_opt_out(reply: Reply, site_reservation: str | None) -> Refusal | None:
    headers = reply.headers
    return opt_out(
        headers.getall("X-Robots-Tag", ()),
        headers.getall("Content-Usage", ()),
        [site_reservation, headers.get("tdm-reservation")],
    )


def _checked(reply: Reply) -> Reply:
    if reply.status != 200:
        raise BadStatus(reply)
    return reply


def _redirected(job: Job, url: URL, seconds: float) -> Job:
    moved = job._replace(
        group=group_of(url),
        url=str(url),
        redirects=job.redirects + 1,
        seconds=job.seconds + seconds,
    )
    if moved.group != job.group:
        raise Moved(moved)
    return moved
