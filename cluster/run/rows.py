"""The append-only log of what became of each candidate image."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cluster.errors import ImgleanError
from cluster.store import Store
from cluster.store.tables import read_table, to_parquet

Row = dict[str, Any]

_TEXT = pa.string()
TEXT_FEATURES = (
    "file_dir",
    "file_name",
    "alt",
    "image_title",
    "page_title",
    "context10",
    "contextR",
)
OUTCOME = pa.schema(
    {
        "id": _TEXT,
        "reason": _TEXT,
        "detail": _TEXT,
        "width": pa.int32(),
        "height": pa.int32(),
        "format": _TEXT,
        "shard": _TEXT,
        "offset": pa.int64(),
        "length": pa.int64(),
        "position": pa.list_(pa.float64()),  # From EXIF.
        "final_url": _TEXT,  # Where a download's redirects ended, if it had any.
        # What the outcome depended on: a download's caps, or a file's size and date.
        "stamp": _TEXT,
    }
)
CANDIDATE = pa.schema(
    {
        "name": _TEXT,
        "source": _TEXT,
        "page_url": _TEXT,
        "provider": _TEXT,
        "mode": _TEXT,
        "query": _TEXT,
        "rank": pa.int32(),
        "order": pa.int64(),  # The place in the name's merged search results.
        **dict.fromkeys(("title", "caption", "tags", "creator", "author"), _TEXT),
        **dict.fromkeys(("licence", "licence_url"), _TEXT),
        "lat": pa.float64(),
        "lon": pa.float64(),
        **dict.fromkeys(TEXT_FEATURES, _TEXT),
        "curated": pa.bool_(),
        "extra": _TEXT,  # A JSON object of the user's own columns.
    }
)
SCHEMA = pa.unify_schemas([CANDIDATE, OUTCOME])


def with_outcome(candidate: Row, outcome: Row) -> Row:
    """A position from EXIF counts where the list or the provider gave none."""
    row = candidate | outcome
    if (position := row.get("position")) and None in (row.get("lat"), row.get("lon")):
        row["lat"], row["lon"] = position
    return row


def to_table(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """Columns that a row lacks are null."""
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


class Log:
    """Numbered Parquet files under one folder, each created only if absent."""

    def __init__(self, store: Store, folder: str, schema: pa.Schema) -> None:
        self._store, self._folder, self._schema = store, folder, schema
        self.keys = list(store.list(folder))

    def append(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        number = int(self.keys[-1].rpartition("/")[2].partition(".")[0]) if self.keys else 0
        key = f"{self._folder}/{number + 1:08}.parquet"
        if not self._store.create(key, to_parquet(to_table(rows, self._schema))):
            raise ImgleanError(f"Another writer has taken over {self._store.location}.")
        self.keys.append(key)

    def tables(self, columns: Sequence[str] | None = None) -> Iterable[pa.Table]:
        return (read_table(self._store, key, columns, self._schema) for key in self.keys)


def row_log(store: Store) -> Log:
    """Writing a row file commits the shards that it names, so those are written first."""
    return Log(store, "rows", SCHEMA)


def current_rows(table: pa.Table) -> pa.Table:
    """One row for each name and source, from rows in the order of the log.

    Stored bytes outrank a failure, then a better search rank, then the later row.
    """
    if not len(table):
        return table
    ranking = table.select(["name", "source", "order"])
    ranking = ranking.append_column("failed", table["id"].is_null())
    ranking = ranking.append_column("row", pa.array(np.arange(len(table))))
    ranking = ranking.sort_by(
        [("failed", "ascending"), ("order", "ascending"), ("row", "descending")]
    )
    best = ranking.group_by(["name", "source"], use_threads=False).aggregate([("row", "first")])
    return table.take(np.sort(best["row_first"].to_numpy()))
