"""Which hosts share a budget, and how large it is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from yarl import URL

from crawler.wikimedia_urls import is_original

# Wikimedia throttles originals far harder than thumbnails, so they are queued and paused apart.
_ORIGINALS = " originals"


@dataclass(frozen=True)
class Budget:
    """The most that all workers together may ask of one group of hosts."""

    connections: int = 4
    per_minute: float | None = None
    per_day: int | None = None
    bytes_per_second: float | None = None
    rest_after_slow_answer: float = 0.0  # Seconds, after an answer that took over one.

    @property
    def interval(self) -> float:
        """Seconds between the starts of two requests."""
        # The margin keeps network jitter from squeezing one request too many into a minute.
        return 63 / self.per_minute if self.per_minute else 0.0


# The services' own policies. Wikimedia's pages leave one connection for its API.
_POLICIES = {
    "wikimedia media": Budget(2, bytes_per_second=25e6 / 8),
    "wikimedia pages": Budget(3, per_minute=20 * 60),
    "inaturalist media": Budget(4, per_day=60_000, bytes_per_second=5e9 / 3600),
    "flickr media": Budget(2),
}
_DOMAINS = {
    "upload.wikimedia.org": "wikimedia media",
    "thumb.wikimedia.org": "wikimedia media",
    "wikimedia.org": "wikimedia pages",
    "wikipedia.org": "wikimedia pages",
    "static.inaturalist.org": "inaturalist media",
    "inaturalist-open-data.s3.amazonaws.com": "inaturalist media",
    "staticflickr.com": "flickr media",
}


def group_of(url: URL) -> str:
    """The host, or the name of the set of hosts that it shares a budget with."""
    host = (url.raw_host or "").rstrip(".")
    group = _DOMAINS.get(host) or _DOMAINS.get(".".join(host.split(".")[-2:]), host)
    return group + _ORIGINALS if is_original(url.raw_path) else group


def parent_group(group: str) -> str:
    """The group whose connections and bandwidth this one draws on, which is mostly itself."""
    return group.removesuffix(_ORIGINALS)


class Budgets:
    """Looks up a group's budget: an API's, a service's published policy, or the default."""

    def __init__(self, connections: int, apis: Mapping[str, tuple[Budget, set[str]]]) -> None:
        """`apis` gives each API group's budget, and the groups of the hosts that serve it."""
        self._connections = connections
        self._apis = apis

    def __getitem__(self, group: str) -> Budget:
        if group != parent_group(group):
            return Budget(1)
        if group in self._apis:
            budget, spare = self._apis[group][0], self._connections
        else:
            taken = sum(api.connections for api, hosts in self._apis.values() if group in hosts)
            budget, spare = _POLICIES.get(group, Budget()), self._connections - taken
        return replace(budget, connections=max(1, min(budget.connections, spare)))
