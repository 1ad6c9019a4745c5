"""Where a run stands."""

from dataclasses import dataclass

from cluster.store import Store
from crawler.frontier.summary import CrawlSummary
from imglean.dataset.results import OVERVIEW, NameSummary, name_order, name_summaries
from imglean.dataset.steps import STEPS


@dataclass(frozen=True)
class NameStatus:
    name: str | None
    found: int
    kept: int
    dropped: dict[str, int]  # By reason.
    failed: dict[str, int]
    shortfall: int  # Downloads short of the limit.
    prototypes: int | None


@dataclass(frozen=True)
class Status:
    run: str
    names: list[NameStatus]
    remarks: list[str]  # Failed providers, and what is left to do.
    report: str | None

    @property
    def obtained(self) -> int:
        return sum(name.found - sum(name.failed.values()) for name in self.names)


def read_status(store: Store) -> Status:
    crawl = CrawlSummary.read(store)
    summaries = name_summaries(store)
    remarks = crawl.remarks()
    waiting = [
        summary
        for summary in summaries.values()
        if STEPS[-1] not in summary.parts and summary.downloaded
    ]
    if waiting:
        remarks.append(
            f"Not fully processed: {len(waiting):,} of the names. Run `imglean process`."
        )
    if drawn := [
        summary
        for summary in summaries.values()
        if 2 * summary.dropped.get("drawing", 0) > summary.found
    ]:
        remarks.append(
            f"Mostly dropped as drawings: {len(drawn):,} of the names. To keep them, process with "
            "--keep-drawings, or add your own specimens with --curated."
        )
    names = []
    for name in sorted(summaries.keys() | crawl.limits.keys(), key=name_order):
        summary = summaries.get(name, NameSummary(name))
        shortfall = max(crawl.limits.get(name or "", 0) - summary.downloaded, 0)
        names.append(
            NameStatus(
                name,
                summary.found,
                summary.kept,
                summary.dropped,
                summary.failed,
                shortfall,
                summary.prototypes,
            )
        )
    has_report = any(summary.page for summary in summaries.values())
    return Status(store.location, names, remarks, store.locate(OVERVIEW) if has_report else None)
