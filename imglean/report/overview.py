"""The report's front page: one line for each name, and a map that compares them."""

import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.run.rows import Row
from cluster.store import Store
from crawler.frontier.summary import CrawlSummary
from imglean.dataset.keys import digest
from imglean.dataset.results import OVERVIEW, ResultIndex, name_tables
from imglean.report import figures
from imglean.report.templating import render

_MAX_COMPARED = 12  # Names on one map.
_MAPPED = ["has_outline", "outline", "terms", "width", "height", "cluster", "cluster_place"]
_STATE = "report/state.json"


def write_overview(engine: Engine, store: Store, index: ResultIndex) -> None:
    crawl = CrawlSummary.read(store)
    state = digest([summary.page for summary in index.names], crawl.limits, crawl.remarks())
    if store.read_json(_STATE) != state or OVERVIEW not in store.list("report"):
        engine.map(_write, [(store, index, crawl)])  # A worker has the algorithms loaded.
        store.write_json(_STATE, state)


def _write(task: tuple[Store, ResultIndex, CrawlSummary]) -> None:
    store, index, crawl = task
    empty = sorted(crawl.limits.keys() - {summary.name for summary in index.names})
    compared = _compared(store) if 1 < len(index.names) <= _MAX_COMPARED else None
    page = render(
        "index.html", names=index.names, empty=empty, remarks=crawl.remarks(), map=compared
    )
    store.write(OVERVIEW, page)


def _compared(store: Store) -> figures.ShapeMap | None:
    rows: list[Row] = []
    groups: list[int] = []
    for group, table in enumerate(name_tables(store, [*_MAPPED, "title", "file_name"])):
        shown = table.filter(pc.and_(table["has_outline"], pc.equal(table["status"], "kept")))
        rows += figures.typical_first(shown.slice(0, 300).to_pylist())
        groups += [group] * (len(rows) - len(groups))
    return figures.shape_map(rows, groups)
