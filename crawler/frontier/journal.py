"""What a crawl stores, in an order that makes any prefix of it a valid run.

Only the driver writes here. A row is held back until its shard is written, and everything that led
to a download is stored no later than its row. So a rerun finds exactly a past state of the crawl.
"""

import time
from collections.abc import Iterator
from dataclasses import asdict

import orjson
import pyarrow as pa

from cluster.run.removals import Removals
from cluster.run.rows import Log, Row, row_log
from cluster.store import Store
from crawler.messages import LogLengths, Pause, Result
from processing.reasons import Reason

_PAUSES = "frontier/pauses.json"
_ANSWERS = pa.schema({"key": pa.string(), "reason": pa.string(), "result": pa.binary()})
_FLUSH_SECONDS = 5
_SHARD_SECONDS = 0.5  # In a fast crawl, several shards share a row file.
_FLUSH_ROWS = 5000


def answer_log(store: Store) -> Log:
    """Search answers and pages. With the names, they determine what is left to fetch."""
    return Log(store, "frontier/answers", _ANSWERS)


def log_lengths(store: Store) -> LogLengths:
    return LogLengths(len(row_log(store).keys), len(answer_log(store).keys))


def read_pauses(store: Store) -> dict[str, Pause]:
    """The stored pauses and spent quotas that still apply, by group."""
    pauses = {group: Pause(**pause) for group, pause in store.read_json(_PAUSES, {}).items()}
    return {
        group: pause
        for group, pause in pauses.items()
        if pause.until > time.time() or pause.requests_by_hour
    }


class Journal:
    """A write buffer for a crawl's rows, answers and pauses."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.rows, self.answers = row_log(store), answer_log(store)
        self.pauses, self.removals = read_pauses(store), Removals.read(store)
        self._rows: list[Row] = []
        self._answers: list[Row] = []
        self._held: dict[str, list[Row]] = {}  # By unwritten shard.
        self._has_new_pauses = self._has_new_shards = self._is_urgent = False
        self._flushed = time.monotonic()

    def stored_answers(self) -> Iterator[tuple[int, str, str | None, bytes]]:
        """Each answer's file number from 0, its key, its reason and its JSON."""
        for number, table in enumerate(self.answers.tables()):
            for key, reason, result in zip(*table.to_pydict().values(), strict=True):
                yield number, key, reason, result

    def add_answer(self, key: str, result: Result) -> None:
        result = self.removals.without_removed(result)
        row = {"key": key, "reason": result.get("reason"), "result": orjson.dumps(result)}
        self._answers.append(row)

    def add_row(self, row: Row) -> None:
        if row.get("reason") != Reason.REMOVED and not self.removals.covers(row):
            self._held.get(row.get("shard", ""), self._rows).append(row)

    def add_pauses(self, pauses: dict[str, Pause]) -> None:
        self.pauses |= pauses
        self._has_new_pauses |= bool(pauses)
        # A quick rerun must not ignore a pause, or spend a quota twice.
        self._is_urgent |= any(pause.until > time.time() + 2 for pause in pauses.values())

    def shard_opened(self, shard: str) -> None:
        self._held.setdefault(shard, [])

    def shard_written(self, shard: str) -> None:
        self._rows += self._held.pop(shard, [])
        self._has_new_shards = True

    def flush_if_due(self) -> None:
        wait = _SHARD_SECONDS if self._has_new_shards else _FLUSH_SECONDS
        is_due = (
            self._is_urgent
            or len(self._rows) + 5 * len(self._answers) >= _FLUSH_ROWS
            or time.monotonic() - self._flushed > wait
        )
        if is_due:
            self.flush()

    def flush(self) -> None:
        if self._has_new_pauses:
            self._store.write_json(
                _PAUSES, {group: asdict(pause) for group, pause in self.pauses.items()}
            )
        self.answers.append(self._answers)
        self._answers = []
        self.rows.append(self._rows)
        self._rows = []
        self._has_new_pauses = self._has_new_shards = self._is_urgent = False
        self._flushed = time.monotonic()
