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
CREATE TABLE claims (name, source, place, reason, PRIMARY KEY (name, source)) WITHOUT ROWID;
BEGIN;
"""


class Claim(NamedTuple):
    """The row that a name has for a source. With no reason, the image is stored or on its way."""

    order: int | None
    reason: str | None


class Scratch:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)  # A temporary file.
        self._db.executescript(_TABLES)
        self._numbers = count()
        self._parsed = lru_cache(maxsize=512)(self._stored_result)

    def close(self) -> None:
        self._db.close()

    def push(self, job: Job, priority: int, rows: list[Row]) -> None:
        entry = job.group, priority, next(self._numbers), orjson.dumps((tuple(job), rows))
        self._db.execute("INSERT INTO queue VALUES (?, ?, ?, ?)", entry)

    def pop(self, group: str, most: int) -> list[tuple[Job, list[Row]]]:
        found = self._db.execute(
            "SELECT priority, number, entry FROM queue WHERE grp = ? "
            "ORDER BY priority, number LIMIT ?",
            (group, most),
        ).fetchall()
        if found:
            self._db.execute(
                "DELETE FROM queue WHERE grp = ? AND (priority, number) <= (?, ?)",
                (group, *found[-1][:2]),
            )
        return [(Job(*job), rows) for job, rows in (orjson.loads(entry) for *_, entry in found)]

    def has_jobs(self, group: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM queue WHERE grp = ?", (group,)).fetchone())

    def postpone(self, group: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO unopened VALUES (?)", (group,))

    def next_postponed(self, most: int) -> list[str]:
        found = self._db.execute("SELECT rowid, grp FROM unopened ORDER BY rowid LIMIT ?", (most,))
        rows = found.fetchall()
        if rows:
            self._db.execute("DELETE FROM unopened WHERE rowid <= ?", (rows[-1][0],))
        return [group for _, group in rows]

    def remember(self, results: Iterable[tuple[str, Any]]) -> None:
        """Each result is a JSON value, or its bytes."""
        self._db.executemany(
            "INSERT OR REPLACE INTO results VALUES (?, ?)",
            ((key, it if isinstance(it, bytes) else orjson.dumps(it)) for key, it in results),
        )

    def result(self, key: str) -> Result | None:
        """Callers share the returned value, and must not change it."""
        try:
            return self._parsed(key)
        except KeyError:
            return None

    def record_claims(
        self, claims: Iterable[tuple[str | None, str, int | None, str | None]]
    ) -> None:
        """As in the row log, a stored image outranks a failure, then the better order."""
        self._db.executemany(
            "INSERT INTO claims VALUES (coalesce(?, ''), ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "place = excluded.place, reason = excluded.reason "
            "WHERE reason NOT NULL OR (excluded.reason IS NULL AND excluded.place < place)",
            claims,
        )

    def claim(self, name: str | None, source: str) -> Claim | None:
        found = self._db.execute(
            "SELECT place, reason FROM claims WHERE name = ? AND source = ?", (name or "", source)
        ).fetchone()
        return Claim(*found) if found else None

    def claims(self, name: str) -> dict[str, Claim]:
        found = self._db.execute("SELECT source, place, reason FROM claims WHERE name = ?", (name,))
        return {source: Claim(place, reason) for source, place, reason in found}

    def _stored_result(self, key: str) -> Result:
        found = self._db.execute("SELECT result FROM results WHERE key = ?", (key,)).fetchone()
        if found is None:
            raise KeyError(key)  # Raised, so that the cache keeps no misses.
        result: Result = orjson.loads(found[0])
        return result
