"""Download a list of URLs."""

import hashlib
from collections import deque
from collections.abc import Iterable
from itertools import filterfalse, islice

import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.removals import Removals
from cluster.run.rows import CANDIDATE, Row, to_table
from cluster.store import Store
from cluster.store.tables import read_table, to_parquet
from crawler.frontier.driver import Work
from crawler.frontier.frontier import Frontier
from crawler.frontier.summary import CrawlSummary
from crawler.licences import with_known_licence
from crawler.politeness.budgets import group_of
from crawler.urls import path_features, web_url
from processing.reasons import Reason, Refusal

_PART_ROWS = 5000
_LARGE_HOST_ROWS = 500
_STEP_ROWS = 1000  # Few enough that workers are never kept waiting.


def store_list(store: Store, rows: Iterable[Row]) -> dict[str, int]:
    """Copy a list into the run's frontier. Gives each part's key and number of rows."""
    parts, remaining = {}, filterfalse(Removals.read(store).covers, rows)
    while part := list(islice(remaining, _PART_ROWS)):
        data = to_parquet(to_table(part, CANDIDATE))
        key = f"frontier/lists/{hashlib.sha256(data).hexdigest()[:32]}.parquet"
        store.create(key, data)
        parts[key] = len(part)
    return parts


class ListWork(Work):
    """Feeds a stored list to the frontier, part by part.

    Rows of a host that fills much of the list stay in their parts until that host needs them, so
    a few slow hosts with most of the URLs cost the others next to nothing.
    """

    has_only_images = True

    def __init__(self, parts: dict[str, int]) -> None:
        self._parts = parts
        self._done = 0

    def begin(self, frontier: Frontier, summary: CrawlSummary) -> None:
        self._frontier, self._summary = frontier, summary
        self._unread = deque(self._parts)
        self._rows: deque[Row] = deque()
        self._set_aside: dict[str, deque[tuple[str, str]]] = {}  # By group: parts and hosts.
        # A rerun queues everything, so that a host's untried URLs precede all of its repeats.
        self._is_rerun = bool(frontier.journal.rows.keys)
        self._done = 0
        frontier.on_row = self._count

    def feed(self) -> bool:
        if not self._rows and not self._read_more():
            return False
        for _ in range(min(_STEP_ROWS, len(self._rows))):
            self._request(self._rows.popleft())
        return True

    def counts(self) -> tuple[int, int]:
        return self._done, sum(self._parts.values())

    def _read_more(self) -> bool:
        idle_group = next(filter(self._frontier.queues.has_no_backlog, self._set_aside), None)
        if idle_group:
            key, host = self._set_aside[idle_group].popleft()
            if not self._set_aside[idle_group]:
                del self._set_aside[idle_group]
            table, hosts = self._read(key)
            wanted = pc.equal(hosts, host)
        elif self._unread:
            table, hosts = self._read(key := self._unread.popleft())
            counts = pc.value_counts(hosts)
            large_hosts = counts.filter(pc.greater(counts.field("counts"), _LARGE_HOST_ROWS)).field(
                "values"
            )
            names = [
                host
                for host in large_hosts.to_pylist()
                if not self._is_rerun and self._set_host_aside(key, host)
            ]
            wanted = pc.invert(pc.is_in(hosts, pa.array(names, pa.string())))
        else:
            return False
        self._rows += table.filter(wanted).to_pylist()
        return True

    def _set_host_aside(self, key: str, host: str) -> bool:
        try:
            group = group_of(web_url(f"http://{host}"))
        except Refusal:
            return False
        self._set_aside.setdefault(group, deque()).append((key, host))
        return True

    def _read(self, key: str) -> tuple[pa.Table, pa.ChunkedArray]:
        table = read_table(self._frontier.session.store, key)
        used = [name for name in table.column_names if table[name].null_count < len(table)]
        found = pc.extract_regex(table["source"], "^https?://(?P<host>[^/?#]*)")
        return table.select(used), pc.struct_field(found, "host").fill_null("")

    def _request(self, row: Row) -> None:
        db, name, url = self._frontier.db, row.get("name"), row["source"]
        state = db.row_state(name, url)
        if state and state.reason is None and not self._is_rerun:
            self._summary.repeated_urls += 1
        if state and (state.reason is None or (db.result(url) or {}).get("reason")):
            self._done += 1
            return
        row = with_known_licence(row) | path_features(url) | {"provider": "list"}
        if refusal := self._frontier.licence_refusal(row):
            if state and state.reason == Reason.LICENCE:
                self._done += 1
            else:
                self._frontier.settle(row, refusal)
            return
        db.record_row_states([(name, url, None, None)])
        # Repeats go last, or lasting errors could get a host given up before its other URLs.
        is_repeat = state is not None and state.reason != Reason.DEFERRED
        self._frontier.download(row, 1 + is_repeat)

    def _count(self, row: Row) -> None:
        self._done += 1
