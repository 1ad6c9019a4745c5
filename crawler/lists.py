"""Download a list of URLs."""

import hashlib
from collections.abc import Iterable
from itertools import islice

from cluster.run.rows import CANDIDATE, Row, to_table
from cluster.store import Store
from cluster.store.tables import read_table, to_parquet
from crawler.frontier.driver import Work
from crawler.frontier.frontier import Frontier
from crawler.frontier.summary import CrawlSummary
from crawler.urls import path_features
from processing.reasons import Reason

_PART_ROWS = 5000
_STEP_ROWS = 1000  # Few enough that workers are never kept waiting.


def store_list(store: Store, rows: Iterable[Row]) -> dict[str, int]:
    """Copy a list into the run's frontier. Gives each part's key and number of rows."""
    parts, remaining = {}, iter(rows)
    while part := list(islice(remaining, _PART_ROWS)):
        data = to_parquet(to_table(part, CANDIDATE))
        key = f"frontier/lists/{hashlib.sha256(data).hexdigest()[:32]}.parquet"
        store.create(key, data)
        parts[key] = len(part)
    return parts


class ListWork(Work):
    def __init__(self, parts: dict[str, int]) -> None:
        self._parts = parts
        self._done = 0

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier = frontier
        self._rows = (row for key in self._parts for row in self._read(key))
        self._done = 0
        frontier.on_row = self._count

    def feed(self) -> bool:
        frontier, scratch = self._frontier, self._frontier.scratch
        rows = list(islice(self._rows, _STEP_ROWS))
        for row in rows:
            name, url = row.get("name"), row["source"]
            claim = scratch.claim(name, url)
            if claim and (claim.reason is None or (scratch.result(url) or {}).get("reason")):
                self._done += 1
                continue
            scratch.record_claims([(name, url, None, None)])
            # Repeats go last, or lasting errors could get a host given up before its other URLs.
            is_repeat = claim is not None and claim.reason != Reason.DEFERRED
            frontier.download(row | path_features(url) | {"provider": "list"}, 1 + is_repeat)
        return bool(rows)

    def counts(self) -> tuple[int, int]:
        return self._done, sum(self._parts.values())

    def _read(self, key: str) -> list[Row]:
        table = read_table(self._frontier.session.store, key)
        used = [name for name in table.column_names if table[name].null_count < len(table)]
        rows: list[Row] = table.select(used).to_pylist()
        return rows

    def _count(self, row: Row) -> None:
        self._done += 1
