"""One site's robots.txt and TDM reservation file."""

import math
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import unquote

import orjson
from protego import Protego
from yarl import URL

from crawler.politeness.opt_outs import AGENT

_MAX_SITEMAPS = 50


@dataclass
class SiteRules:
    """What a site allows. `delay` is the seconds that it asks for between requests."""

    robots: Protego | None = None
    delay: float = 0.0
    reservations: list[tuple[str, str]] = field(default_factory=list)

    def read_robots(self, body: bytes) -> None:
        self.robots = Protego.parse(body.decode("utf-8-sig", "replace"))
        delay = self.robots.crawl_delay(AGENT) or 0.0
        if (rate := self.robots.request_rate(AGENT)) and rate.requests:
            delay = max(delay, rate.seconds / rate.requests)
        self.delay = min(delay, 86_400) if math.isfinite(delay) else 0.0

    @property
    def sitemaps(self) -> list[str]:
        return list(self.robots.sitemaps)[:_MAX_SITEMAPS] if self.robots else []

    def read_reservations(self, body: bytes) -> None:
        """Read tdmrep.json. Many sites answer any path with a page, which reserves nothing."""
        try:
            entries = orjson.loads(body.decode("utf-8-sig", "replace"))
        except orjson.JSONDecodeError:
            return
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and isinstance(location := entry.get("location"), str):
                # As in robots.txt, only * and a final $ are special.
                glob = unquote(location).replace("[", "[[]").replace("?", "[?]")
                glob = glob[:-1] if glob.endswith("$") else f"{glob}*"
                self.reservations.append((glob, str(entry.get("tdm-reservation"))))

    def allows(self, url: URL) -> bool:
        # The bare name, since words in a contact address can match another crawler's rules.
        return self.robots is None or self.robots.can_fetch(str(url), AGENT)

    def reservation(self, url: URL) -> str | None:
        """The URL's TDM reservation, "1" or "0". The first match holds, unlike in robots.txt."""
        for glob, value in self.reservations:
            if fnmatchcase(url.path_qs, glob):
                return value
        return None
