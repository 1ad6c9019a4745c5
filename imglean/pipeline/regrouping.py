"""The shuffle: bring each name's rows and measurements together, from shards filled by host."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cluster.engine import Engine
from cluster.run.rows import SCHEMA
from cluster.run.snapshots import Segment, find_segments, read_segment
from cluster.store import Store
from cluster.store.regroup import Section, find_sections, merge, scatter
from cluster.store.tables import read_table, write_table
from imglean.dataset.keys import digest
from imglean.dataset.results import moved_rows
from imglean.pipeline.stage import FAULT_COLUMNS, part_key

MOVED = "parts/moved"

_BATCH_BYTES = 1 << 20  # Of row files.
_BATCH_FILES = 16
_ROWS_IN_BUCKET = 4000
_MIN_BUCKETS, _MAX_BUCKETS = 16, 4096
_MIN_BUCKETS_TO_MERGE = 64
_CHANGING_BATCHES = 2  # The last row files, and the moved rows.

Batch = tuple[str, ...]  # Consecutive row files.


@dataclass(frozen=True)
class Census:
    """What the row log holds."""

    batches: list[Batch]  # The last may be a part with the rows that labels have moved.
    shards: dict[str, int]  # The number of images in each.
    rows: int
    names: int
    last_row_file: str

    @property
    def buckets(self) -> int:
        """A power of two, so that it changes only when the run has doubled."""
        wanted = 1 << (self.rows // _ROWS_IN_BUCKET).bit_length()
        return min(max(wanted, _MIN_BUCKETS), _MAX_BUCKETS)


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
    rows, names = 0, set()
    tasks = [(store, segments[n : n + _BATCH_FILES]) for n in range(0, len(segments), _BATCH_FILES)]
    for counts, batch_rows, batch_names in engine.map(_count, tasks):
        shards |= counts
        rows += batch_rows
        names |= batch_names
    return Census(batches, dict(shards), rows, len(names), max(sizes, default=""))


def _write_moved_rows(store: Store) -> str | None:
    """Store the moved rows like a row file, so that stages judge them under their new names."""
    table, stored = moved_rows(store), store.list(MOVED)
    key = None if table is None else f"{MOVED}/{digest(table.to_pydict())}.parquet"
    if key and key not in stored:
        write_table(store, key, table)
    store.delete(stored.keys() - {key})
    return key


def _count(task: tuple[Store, list[Segment]]) -> tuple[Counter[str], int, set[str | None]]:
    store, segments = task
    columns = ["name", "shard", "id"]
    table = pa.concat_tables(read_segment(store, segment, columns, SCHEMA) for segment in segments)
    images = set(zip(table["shard"].to_pylist(), table["id"].to_pylist(), strict=True))
    return (
        Counter(shard for shard, _ in images if shard),
        len(table),
        set(table["name"].to_pylist()),
    )


@dataclass(frozen=True)
class View:
    """Some columns of an image stage. The default stands for the rows themselves."""

    stage: str = "rows"
    stage_key: str = ""
    columns: tuple[str, ...] = tuple(SCHEMA.names)
    retry_state: str = ""

    @property
    def name(self) -> str:
        return "-".join([self.stage, *self.columns]) if self.stage_key else self.stage


def regroup(engine: Engine, store: Store, census: Census, view: View) -> list[list[Section]]:
    """Shuffle a view by name, and give the sections of each bucket of names."""
    tasks = {
        digest(batch, census.buckets, view): (store, view, batch, census.buckets)
        for batch in census.batches
    }
    keys = run_missing(engine, store, f"parts/by-name/{view.name}", _scatter_batch, tasks)
    if census.buckets < _MIN_BUCKETS_TO_MERGE:
        return find_sections(store, keys, census.buckets)
    return _merged_sections(engine, store, f"parts/merged/{view.name}", keys, census.buckets)


def _merged_sections(
    engine: Engine, store: Store, folder: str, keys: list[str], buckets: int
) -> list[list[Section]]:
    """The second pass of a large shuffle, which saves a read for each batch and bucket.

    Each full group of about sqrt(buckets) batches is cut anew into as many objects, each with a
    range of the buckets. A task thus holds as much as one batch, and a top-up redoes no merge.
    """
    size = 1 << (buckets.bit_length() - 1) // 2
    width, settled = buckets // size, max(len(keys) - _CHANGING_BATCHES, 0) // size * size
    tasks = {
        digest(group, first): (store, group, buckets, range(first, first + width))
        for group in (keys[start : start + size] for start in range(0, settled, size))
        for first in range(0, buckets, width)
    }
    merged = run_missing(engine, store, folder, _merge_batches, tasks)
    by_range = (find_sections(store, merged[number::size], width) for number in range(size))
    rest = find_sections(store, keys[settled:], buckets)
    return [old + new for old, new in zip(chain.from_iterable(by_range), rest, strict=True)]


def _merge_batches(task: tuple[str, Store, list[str], int, range]) -> None:
    key, store, sources, buckets, wanted = task
    merge(store, key, sources, buckets, wanted)


def run_missing(
    engine: Engine,
    store: Store,
    folder: str,
    write: Callable[[Any], None],
    tasks: Mapping[str, tuple[Any, ...]],
) -> list[str]:
    """Make `folder` hold one part for each task. `write` gets a key and its task."""
    wanted = {f"{folder}/{name}": task for name, task in tasks.items()}
    finished = store.list(folder)
    engine.map(write, [(key, *task) for key, task in wanted.items() if key not in finished])
    store.delete(finished.keys() - wanted.keys())
    return list(wanted)


def _scatter_batch(task: tuple[str, Store, View, Batch, int]) -> None:
    key, store, view, batch, buckets = task
    scatter(store, key, read_view(store, batch, view), "name", buckets)


def read_view(store: Store, batch: Batch, view: View) -> pa.Table:
    """Read a batch's share of a view. An image stage gives `name`, `id` and its faults too."""
    if not view.stage_key:
        return _read_batch(store, batch, list(view.columns))
    rows = _read_batch(store, batch, ["name", "id", "shard"])
    pieces = []
    for shard in rows["shard"].drop_null().unique().to_pylist():
        key = part_key(view.stage, view.stage_key, shard)
        part = read_table(store, key, ["id", *FAULT_COLUMNS, *view.columns])
        wanted = rows.filter(pc.equal(rows["shard"], shard))
        places = pc.index_in(wanted["id"], part["id"].combine_chunks())
        names = wanted["name"].filter(places.is_valid())
        pieces.append(part.take(places.drop_null()).append_column("name", names))
    return pa.concat_tables(pieces) if pieces else rows.slice(0, 0)


def _read_batch(store: Store, batch: Batch, columns: list[str]) -> pa.Table:
    return pa.concat_tables(read_table(store, key, columns, SCHEMA) for key in batch)
