"""Where a run stands: its counts for each name, and what needs attention."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cluster.run.removals import Removals
from cluster.store import Store
from crawler.frontier.summary import CrawlSummary
from imglean.dataset.attention import CAUSES, Concern, find_concerns, urgency
from imglean.dataset.results import OVERVIEW, name_summaries
from imglean.dataset.summaries import NameSummary, name_order, summed_counts

MAX_LISTED = 20  # A status of more names lists only those that need attention.
_NAMES_IN_A_REMARK = 3


@dataclass(frozen=True)
class NameStatus:
    name: str | None
    found: int
    kept: int
    dropped: dict[str, int]  # By reason.
    failed: dict[str, int]
    shortfall: int  # Downloads short of the limit, or kept pictures short of `wanted`.
    prototypes: int | None
    attention: list[Concern] = field(default_factory=list)  # The main cause first.
    wanted: int | None = None  # Kept pictures, if a harvest asked for those.

    @property
    def title(self) -> str:
        return "(no name)" if self.name is None else self.name


@dataclass(frozen=True)
class Status:
    run: str
    names: list[NameStatus]
    remarks: list[str]  # Failed providers, what is left to do, and the names that need attention.
    report: str | None

    @property
    def obtained(self) -> int:
        return sum(name.found - sum(name.failed.values()) for name in self.names)

    @property
    def total(self) -> NameStatus:
        """The sums over all names."""
        prototypes = [name.prototypes for name in self.names if name.prototypes is not None]
        return NameStatus(
            f"all {len(self.names):,} names",
            sum(name.found for name in self.names),
            sum(name.kept for name in self.names),
            summed_counts(name.dropped for name in self.names),
            summed_counts(name.failed for name in self.names),
            sum(name.shortfall for name in self.names),
            sum(prototypes) if prototypes else None,
            wanted=sum(name.wanted or 0 for name in self.names) or None,
        )

    @property
    def needing_attention(self) -> list[NameStatus]:
        """The names with a concern, the gravest first."""
        concerned = (name for name in self.names if name.attention)
        return sorted(concerned, key=lambda name: urgency(name.name, name.attention))

    def _repr_html_(self) -> str:
        from imglean.dataset.notebook import status_html

        listed = [*self.needing_attention, *(name for name in self.names if not name.attention)]
        return status_html(self.run, self.total, listed[:MAX_LISTED], len(listed), self.remarks)


def read_status(store: Store) -> Status:
    return status_from(store, name_summaries(store))


def status_from(store: Store, summaries: Mapping[str | None, NameSummary]) -> Status:
    """Build the status from counts that have been read already."""
    crawl = CrawlSummary.read(store)
    run_names = summaries.keys() | crawl.limits.keys()
    names = []
    for name in sorted(run_names, key=name_order):
        summary, limit = summaries.get(name, NameSummary(name)), crawl.limits.get(name or "", 0)
        counts = summary.found, summary.kept, summary.dropped, summary.failed
        wanted = crawl.wanted.get(name or "")
        shortfall = max(wanted - summary.kept if wanted else limit - summary.downloaded, 0)
        concerns = find_concerns(summary, limit, run_names, wanted)
        names.append(NameStatus(name, *counts, shortfall, summary.prototypes, concerns, wanted))
    remarks = crawl.remarks()
    if Removals.read(store).unfinished:
        remarks.append("A removal was interrupted. Run `imglean remove RUN --yes` to finish it.")
    if waiting := sum(map(awaits_ranking, summaries.values())):
        remarks.append(f"Not fully processed: {waiting:,} of the names. Run `imglean process`.")
    has_report = any(summary.page for summary in summaries.values())
    report = store.locate(OVERVIEW) if has_report else None
    return Status(store.location, names, remarks + _concern_remarks(names), report)


def awaits_ranking(summary: NameSummary) -> bool:
    """Tell whether `process` has work left for a name. Outlines are optional."""
    return summary.downloaded > 0 and "rank" not in summary.parts


def _concern_remarks(names: Iterable[NameStatus]) -> list[str]:
    """Write one remark for all the names that share a main cause and its remedy."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in names:
        for concern in name.attention[:1]:
            groups[concern.cause, concern.advice].append(name.title)
    remarks = []
    for cause, advice in sorted(groups, key=lambda group: [*CAUSES].index(group[0])):
        titles = groups[cause, advice]
        more = f" and {rest:,} more" if (rest := len(titles[_NAMES_IN_A_REMARK:])) else ""
        remarks.append(f"{CAUSES[cause]}: {', '.join(titles[:_NAMES_IN_A_REMARK])}{more}. {advice}")
    return remarks
