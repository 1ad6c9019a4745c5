"""What the last crawl of a run left to say: shortfalls, failed providers, and when to rerun."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson

from cluster.store import Store

_KEY = "frontier/summary.json"


@dataclass
class CrawlSummary:
    """Stored with the run, and shown by `status` and the report."""

    limits: dict[str, int] = field(default_factory=dict)  # For every name ever searched for.
    unfinished: int = 0  # Images that an interrupted crawl still meant to fetch.
    provider_failures: dict[str, str] = field(default_factory=dict)
    page_failures: dict[str, int] = field(default_factory=dict)  # By reason.
    deferred: dict[str, float] = field(default_factory=dict)  # By group, the time to try again.
    unknown_licences: int = 0  # Images that the licence filter refused for that reason.
    repeated_urls: int = 0  # Rows of a new run's list that repeat an earlier name and URL.
    offline: str | None = None  # What to tell the user, if no server could be reached.
    wanted: dict[str, int] = field(default_factory=dict)  # Kept images, if those were asked for.

    @classmethod
    def read(cls, store: Store) -> "CrawlSummary":
        return cls(**store.read_json(_KEY, {}))

    def write(self, store: Store) -> None:
        store.write_json(_KEY, asdict(self))

    def record_failure(self, key: str, result: dict[str, Any]) -> None:
        """Count the answer for a page or a search, if it is a failure."""
        if "reason" not in result:
            return
        reason = result["reason"]
        if not key.startswith("page "):
            provider, *_ = orjson.loads(key)
            self.provider_failures.setdefault(provider, f"{reason} ({result['detail']})")
        elif not key.endswith("/sitemap.xml"):  # That address is a guess, and often a wrong one.
            self.page_failures[reason] = self.page_failures.get(reason, 0) + 1

    def remarks(self) -> list[str]:
        """Sentences for the user, as `status` prints them."""
        remarks = [f"{name} failed: {why}" for name, why in self.provider_failures.items()]
        if self.page_failures:
            counts = ", ".join(f"{count:,} {why}" for why, count in self.page_failures.items())
            remarks.append(f"Pages not read: {counts}.")
        if self.unknown_licences:
            remarks.append(f"Refused because their licence is unknown: {self.unknown_licences:,}.")
        if self.repeated_urls:
            remarks.append(
                f"Skipped as repeats of an earlier name and URL: {self.repeated_urls:,}."
            )
        soonest = sorted(self.deferred.items(), key=lambda item: item[1])
        for group, until in soonest[:5]:
            moment = datetime.fromtimestamp(until + 59, UTC).astimezone()
            remarks.append(f"{group} is paused or out of quota. Rerun after {moment:%F %H:%M %Z}.")
        if len(soonest) > 5:
            remarks.append(f"{len(soonest) - 5:,} more hosts are paused.")
        if self.unfinished:
            remarks.append(f"About {self.unfinished:,} images are left. Rerun the same command.")
        return [*remarks, self.offline] if self.offline else remarks
