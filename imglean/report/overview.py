"""The report's front page: one line for each name."""

from cluster.store import Store
from crawler.frontier.summary import CrawlSummary
from imglean.report.templating import render
from imglean.results import OVERVIEW, ResultIndex


def write_overview(store: Store, index: ResultIndex) -> None:
    crawl = CrawlSummary.read(store)
    empty = sorted(crawl.limits.keys() - {summary.name for summary in index.names})
    store.write(
        OVERVIEW, render("index.html", names=index.names, empty=empty, remarks=crawl.remarks())
    )
