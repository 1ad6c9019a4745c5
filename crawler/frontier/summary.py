"""What the last crawl of a run left to say: shortfalls, failed providers, and when to rerun."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from cluster.store import Store

_KEY = "frontier/summary.json"


@dataclass
class CrawlSummary:
    limits: dict[str, int] = field(default_factory=dict)  # For every name ever searched for.
    unfinished: int = 0  # Images that an interrupted crawl still meant to fetch.
    provider_failures: dict[str, str] = field(default_factory=dict)
    page_failures: dict[str, int] = field(default_factory=dict)  # By reason.
    deferred: dict[str, float] = field(default_factory=dict)  # By group, the time to try again.

    @classmethod
    def read(cls, store: Store) -> "CrawlSummary":
        return cls(**store.read_json(_KEY, {}))

    def write(self, store: Store) -> None:
        store.write_json(_KEY, asdict(self))

    def remarks(self) -> list[str]:
        remarks = [f"{name} failed: {why}" for name, why in self.provider_failures.items()]
        if self.page_failures:
            counts = ", ".join(f"{count:,} {why}" for why, count in self.page_failures.items())
            remarks.append(f"Pages not read: {counts}.")
        soonest = sorted(self.deferred.items(), key=lambda item: item[1])
        for group, until in soonest[:5]:
            moment = datetime.fromtimestamp(until + 59, UTC).astimezone()
            remarks.append(f"{group} is paused or out of quota. Rerun after {moment:%F %H:%M %Z}.")
        if len(soonest) > 5:
            remarks.append(f"{len(soonest) - 5:,} more hosts are paused.")
        if self.unfinished:
            remarks.append(f"About {self.unfinished:,} images are left. Rerun the same command.")
        return remarks
