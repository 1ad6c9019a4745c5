"""Count what the row log holds, and cut it into batches."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from cluster.engine import Engine
from cluster.run.rows import SCHEMA
from cluster.run.snapshots import Segment, find_segments, read_segment
from cluster.store import Store
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.dataset.results import moved_rows

MOVED = "parts/moved"

_BATCH_BYTES = 1 << 20  # Of row files.
_BATCH_FILES = 16
_ROWS_IN_BUCKET = 4000
_MIN_BUCKETS, _MAX_BUCKETS = 16, 4096

Batch = tuple[str, ...]  # Consecutive row files.


@dataclass(frozen=True)
class Census:
    """What the row log holds."""

    batches: list[Batch]  # The last may be a part with the rows that labels have moved.
    shards: dict[str, int]  # The number of images in each.
    names: Counter[str | None]  # The number of rows of each, superseded ones too.
    last_row_file: str

    @property
    def rows(self) -> int:
        return self.names.total()

    @property
    def buckets(self) -> int:
        """For the names, which are worth sharing out even in a small run."""
        return max(self.partitions, _MIN_BUCKETS)

    @property
    def partitions(self) -> int:
        """For any other shuffle."""
        return _buckets_for(self.rows)

    @property
    def slice_counts(self) -> dict[str | None, int]:
        """The names that are too large for one task, and how many slices each is cut into."""
        large = (name for name, rows in self.names.items() if rows >= 2 * _ROWS_IN_BUCKET)
        return {name: _buckets_for(self.names[name]) for name in sorted(large, key=str)}


def _buckets_for(rows: int) -> int:
    """A power of two, so that it changes only when the rows have doubled."""
    return min(1 << (rows // _ROWS_IN_BUCKET).bit_length(), _MAX_BUCKETS)


def take_census(engine: Engine, store: Store) -> Census:
    """Count the run, and batch its row files. A top-up changes no batch but the last."""
    batches: list[Batch] = []
    size, sizes = 0, store.list("rows")
    for key, file_size in sizes.items():
        if not batches or size >= _BATCH_BYTES or len(batches[-1]) >= _BATCH_FILES:
            batches.append(())
            size = 0
        batches[-1] += (key,)
        size += file_size
    segments = find_segments(store, sizes)
    if moved := _write_moved_rows(store):
        batches.append((moved,))
        segments.append(Segment(moved, (moved,), 0))
    shards: Counter[str] = Counter()
    names: Counter[str | None] = Counter()
    tasks = [(store, segments[n : n + _BATCH_FILES]) for n in range(0, len(segments), _BATCH_FILES)]
    for counts, batch_names in engine.map(_count, tasks):
        shards |= counts
        names.update(batch_names)
    return Census(batches, dict(shards), names, max(sizes, default=""))


def _write_moved_rows(store: Store) -> str | None:
    """Store the moved rows like a row file, so that stages judge them under their new names."""
    table, stored = moved_rows(store), store.list(MOVED)
    key = None if table is None else f"{MOVED}/{digest(table.to_pydict())}.parquet"
    if key and key not in stored:
        write_table(store, key, table)
    store.delete(stored.keys() - {key})
    return key


def read_batch(store: Store, batch: Batch, columns: list[str]) -> pa.Table:
    return pa.concat_tables(read_table(store, key, columns, SCHEMA) for key in batch)


def _count(task: tuple[Store, list[Segment]]) -> tuple[Counter[str], Counter[str | None]]:
    store, segments = task
    columns = ["name", "shard", "id"]
    table = pa.concat_tables(read_segment(store, segment, columns, SCHEMA) for segment in segments)
    images = set(zip(table["shard"].to_pylist(), table["id"].to_pylist(), strict=True))
    return Counter(shard for shard, _ in images if shard), Counter(table["name"].to_pylist())
