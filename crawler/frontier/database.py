"""The driver's index of the stored frontier, on disk so that memory does not grow with a crawl.

It is rebuilt from the run at each start, and nothing is lost with it.
"""

import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import orjson

from cluster.run.rows import Row
from crawler.messages import Job, Result

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -24000;
CREATE TABLE queue (grp, priority, number, entry, PRIMARY KEY (grp, priority, number))
    WITHOUT ROWID;
CREATE TABLE unopened (grp UNIQUE);
CREATE TABLE results (key PRIMARY KEY, result);
CREATE TABLE row_states (name, source, place, reason, PRIMARY KEY (name, source)) WITHOUT ROWID;
CREATE TABLE unknown_licences (name, source, PRIMARY KEY (name, source)) WITHOUT ROWID;
BEGIN;
"""


class RowState(NamedTuple):
    """The row that a name has for a source. With no reason, the image is stored or on its way."""

    order: int | None
    reason: str | None


class FrontierDb:
    """A temporary SQLite file of queued jobs, known results, and the state of each row."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", isolation_level=None)  # A temporary file.
        self._connection.executescript(_TABLES)
        self._numbers = count()
        self._parsed = lru_cache(maxsize=512)(self._stored_result)

    def close(self) -> None:
        self._connection.close()

    def push(self, job: Job, priority: int, rows: list[Row]) -> None:
        entry = job.group, priority, next(self._numbers), orjson.dumps((tuple(job), rows))
        self._connection.execute("INSERT INTO queue VALUES (?, ?, ?, ?)", entry)

    def pop(self, group: str, most: int) -> list[tuple[Job, list[Row]]]:
        found = self._connection.execute(
            "SELECT priority, number, entry FROM queue WHERE grp = ? "
            "ORDER BY priority, number LIMIT ?",
            (group, most),
        ).fetchall()
        if found:
            self._connection.execute(
                "DELETE FROM queue WHERE grp = ? AND (priority, number) <= (?, ?)",
                (group, *found[-1][:2]),
            )
        return [(Job(*job), rows) for job, rows in (orjson.loads(entry) for *_, entry in found)]

    def has_jobs(self, group: str) -> bool:
        return bool(
            self._connection.execute("SELECT 1 FROM queue WHERE grp = ?", (group,)).fetchone()
        )

    def postpone(self, group: str) -> None:
        self._connection.execute("INSERT OR IGNORE INTO unopened VALUES (?)", (group,))

    def next_postponed(self, most: int) -> list[str]:
        found = self._connection.execute(
            "SELECT rowid, grp FROM unopened ORDER BY rowid LIMIT ?", (most,)
        )
        rows = found.fetchall()
        if rows:
            self._connection.execute("DELETE FROM unopened WHERE rowid <= ?", (rows[-1][0],))
        return [group for _, group in rows]

    def remember(self, results: Iterable[tuple[str, Any]]) -> None:
        """Store results by key. Each is a JSON value, or its bytes."""
        self._connection.executemany(
            "INSERT OR REPLACE INTO results VALUES (?, ?)",
            (
                (key, result if isinstance(result, bytes) else orjson.dumps(result))
                for key, result in results
            ),
        )

    def result(self, key: str) -> Result | None:
        """The stored result, if any. Callers share the value, and must not change it."""
        try:
            return self._parsed(key)
        except KeyError:
            return None

    def record_row_states(
        self, row_states: Iterable[tuple[str | None, str, int | None, str | None]]
    ) -> None:
        """Store each (name, source, order, reason). A stored image outranks a failure."""
        self._connection.executemany(
            "INSERT INTO row_states VALUES (coalesce(?, ''), ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "place = excluded.place, reason = excluded.reason "
            "WHERE reason NOT NULL OR (excluded.reason IS NULL AND excluded.place < place)",
            row_states,
        )

    def row_state(self, name: str | None, source: str) -> RowState | None:
        found = self._connection.execute(
            "SELECT place, reason FROM row_states WHERE name = ? AND source = ?",
            (name or "", source),
        ).fetchone()
        return RowState(*found) if found else None

    def row_states(self, name: str) -> dict[str, RowState]:
        found = self._connection.execute(
            "SELECT source, place, reason FROM row_states WHERE name = ?", (name,)
        )
        return {source: RowState(place, reason) for source, place, reason in found}

    def record_unknown_licence(self, name: str | None, source: str) -> None:
        self._connection.execute(
            "INSERT OR IGNORE INTO unknown_licences VALUES (?, ?)", (name or "", source)
        )

    def count_unknown_licences(self) -> int:
        return int(self._connection.execute("SELECT count(*) FROM unknown_licences").fetchone()[0])

    def _stored_result(self, key: str) -> Result:
        found = self._connection.execute(
            "SELECT result FROM results WHERE key = ?", (key,)
        ).fetchone()
        if found is None:
            raise KeyError(key)  # Raised, so that the cache keeps no misses.
        result: Result = orjson.loads(found[0])
        return result
