"""The append-only log of what became of each candidate image."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import DamageError, LeaseLostError
from cluster.run.manifest import last_row_number, log_files, log_number, log_numbers
from cluster.run.snapshots import find_segments, read_segment
from cluster.store import Store
from cluster.store.tables import to_parquet
from processing.reasons import Reason

Row = dict[str, Any]

WITHDRAWN = "withdrawn"
"""The reason of a tombstone: a row that cancels the earlier rows of its name and source."""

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
        "discarded": _TEXT,  # If its bytes were given up, the reason for which it had been dropped.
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
        "split": _TEXT,  # The one that it had in the dataset that it came from.
        "catalogue": _TEXT,  # The table, archive or dataset folder that listed a local file.
        "listed_as": _TEXT,  # The name that it came with, if that was renamed. Empty for none.
        "moved_from": _TEXT,  # On the copy that a label moved here, its old name. Empty for none.
        "extra": _TEXT,  # A JSON object of the user's own columns.
    }
)
SCHEMA = pa.unify_schemas([CANDIDATE, OUTCOME])


def with_outcome(candidate: Row, outcome: Row) -> Row:
    """Join a candidate and its outcome. A position from EXIF counts if the candidate has none."""
    row = candidate | outcome
    if (position := row.get("position")) and None in (row.get("lat"), row.get("lon")):
        row["lat"], row["lon"] = position
    return row


def to_table(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """Make a table of rows. Columns that a row lacks are null."""
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


class Log:
    """Numbered Parquet files under one folder, each created only if absent."""

    def __init__(self, store: Store, folder: str, schema: pa.Schema, reached: int = 0) -> None:
        """Numbers up to `reached` are not given out again, since a missing file may come back."""
        self._store, self._folder, self._schema = store, folder, schema
        self._sizes = log_files(store, folder)
        self._last = max([reached, *map(log_number, self._sizes)])

    @property
    def keys(self) -> list[str]:
        return list(self._sizes)

    def append(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        key = f"{self._folder}/{self._last + 1:08}.parquet"
        if not self._store.create(key, data := to_parquet(to_table(rows, self._schema))):
            raise LeaseLostError(f"Another writer has taken over {self._store.location}.")
        self._sizes[key] = len(data)
        self._last += 1

    def tables(self, columns: Sequence[str] | None = None) -> Iterable[pa.Table]:
        """Read the log in order. A table holds one file's rows, or those of several small ones."""
        segments = find_segments(self._store, self._sizes)
        return (read_segment(self._store, segment, columns, self._schema) for segment in segments)

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Read the whole log into one table."""
        empty = self._schema.empty_table().select(columns or self._schema.names)
        return pa.concat_tables([empty, *self.tables(columns)])


def row_log(store: Store) -> Log:
    """Open the log of rows. A row file commits the shards that it names, so they come first."""
    return Log(store, "rows", SCHEMA, last_row_number(store))


def missing_row_files(store: Store, reached: int) -> list[str]:
    """List the gaps in the row log, which is known to have reached the number `reached`."""
    numbers = set(log_numbers(store, "rows").values())
    expected = range(1, max([reached, *numbers]) + 1)
    return [f"rows/{number:08}.parquet" for number in expected if number not in numbers]


def check_row_log(store: Store) -> None:
    """Raise `DamageError` for a gap. Results made without a row file would lose its rows."""
    if missing := missing_row_files(store, last_row_number(store)):
        problem = (
            "is missing. If the run is still being copied, wait. If not, its rows need mending"
        )
        raise DamageError(store.location, missing[0], problem)


def tombstone(row: Row) -> Row:
    """Make the row that withdraws `row` and all others of its name and source."""
    return {column: row.get(column) for column in ("name", "source", "order", "provider")} | {
        "reason": WITHDRAWN
    }


def current_rows(table: pa.Table) -> pa.Table:
    """Choose one row for each name and source, from rows in the order of the log.

    A tombstone or a `lost` row cancels all earlier rows of its name and source. Among the rest,
    stored bytes outrank a failure, then a better search rank, then the later row. Tombstones
    themselves are left out, so a name may end with no rows. The table needs the columns `name`,
    `source`, `order`, `id` and `reason`.
    """
    if not len(table):
        return table
    keys = ["name", "source"]
    ranking = table.select([*keys, "order"])
    ranking = ranking.append_column("failed", table["id"].is_null())
    ranking = ranking.append_column("row", pa.array(np.arange(len(table))))
    cancels = is_cancelling(table)
    if pc.any(cancels).as_py():
        is_live = _since_last(ranking.select([*keys, "row"]), cancels.to_numpy())
        is_tombstone = pc.equal(table["reason"], WITHDRAWN).fill_null(False).to_numpy()
        ranking = ranking.filter(is_live & ~is_tombstone)
    ranking = ranking.sort_by(
        [("failed", "ascending"), ("order", "ascending"), ("row", "descending")]
    )
    best = ranking.group_by(keys, use_threads=False).aggregate([("row", "first")])
    return table.take(np.sort(best["row_first"].to_numpy()))


def is_cancelling(table: pa.Table) -> pa.ChunkedArray:
    """Tell for each row whether it cancels the earlier rows of its name and source."""
    return pc.is_in(table["reason"], pa.array([WITHDRAWN, Reason.LOST.value]))


def _since_last(rows: pa.Table, is_marked: np.ndarray) -> np.ndarray:
    """Tell for each row whether no later row of its name and source is marked."""
    groups = rows.group_by(["name", "source"], use_threads=False).aggregate([("row", "list")])
    members = groups["row_list"].combine_chunks()
    group_of = np.empty(len(rows), int)
    group_of[members.flatten().to_numpy()] = pc.list_parent_indices(members).to_numpy()
    last_marked = np.zeros(len(groups), int)
    np.maximum.at(last_marked, group_of[is_marked], np.flatnonzero(is_marked))
    return np.arange(len(rows)) >= last_marked[group_of]
