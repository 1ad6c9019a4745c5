"""Copies of many small log files in one object, so that reading a log takes few requests.

A snapshot is only a cache. Its name has a digest of the files that it stands for, so it is passed
over once one of them has changed, and the files are read whenever it is missing or damaged.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import DamageError
from cluster.store import Store
from cluster.store.tables import read_table, write_table

SNAPSHOTS = "parts/snapshots"

_FILE = "log_file"  # The column with each row's place among the snapshot's files.
_MAX_BYTES = 1 << 20  # Of a snapshot, which bounds the work of making one.
_MIN_SEGMENTS = 4


class Segment(NamedTuple):
    """Consecutive files of a log, and the one object that holds them."""

    key: str
    files: tuple[str, ...]
    size: int


def find_segments(store: Store, sizes: Mapping[str, int]) -> list[Segment]:
    """Cover a log's files, given with their sizes and in order, with as few objects as possible."""
    files, longest = list(sizes), dict[int, Segment]()
    for key, size in store.list(SNAPSHOTS).items() if len(files) >= _MIN_SEGMENTS else ():
        with suppress(ValueError):
            start, end = map(int, key.rpartition("/")[2].split("-")[:2])
            if key == _snapshot_key(sizes, files, start, end):  # Longer ones are listed later.
                longest[start] = Segment(key, tuple(files[start:end]), size)
    segments, place = [], 0
    while place < len(files):
        file = files[place]
        segments.append(longest.get(place) or Segment(file, (file,), sizes[file]))
        place += len(segments[-1].files)
    return segments


def read_segment(
    store: Store,
    segment: Segment,
    columns: Sequence[str] | None,
    schema: pa.Schema,
    only: Collection[str] | None = None,
) -> pa.Table:
    """Read the rows of a segment's files, or of `only` some of them."""
    places = [place for place, file in enumerate(segment.files) if only is None or file in only]
    if len(places) > 1:
        with suppress(DamageError):
            wanted = [*(schema.names if columns is None else columns), _FILE]
            table = read_table(
                store, segment.key, wanted, schema.append(pa.field(_FILE, pa.int32()))
            )
            if len(places) < len(segment.files):
                table = table.filter(pc.is_in(table[_FILE], pa.array(places, pa.int32())))
            return table.drop_columns(_FILE)
    return pa.concat_tables(read_table(store, segment.files[n], columns, schema) for n in places)


def update_snapshots(store: Store, sizes: Mapping[str, int]) -> None:
    """Merge each long enough stretch of small segments, and delete the snapshots left over."""
    if len(sizes) < _MIN_SEGMENTS:
        return
    files, used, start = list(sizes), set[str](), 0
    for stretch in _stretches(find_segments(store, sizes)):
        end = start + sum(len(segment.files) for segment in stretch)
        if len(stretch) < _MIN_SEGMENTS:
            used |= {segment.key for segment in stretch}
        else:
            with suppress(DamageError):  # Whoever reads the damaged file will report it.
                write_table(
                    store, key := _snapshot_key(sizes, files, start, end), _joined(store, stretch)
                )
                used.add(key)
        start = end
    store.delete(store.list(SNAPSHOTS).keys() - used)


def _stretches(segments: list[Segment]) -> Iterator[list[Segment]]:
    stretch: list[Segment] = []
    for segment in segments:
        if stretch and segment.size + sum(earlier.size for earlier in stretch) > _MAX_BYTES:
            yield stretch
            stretch = []
        stretch.append(segment)
    yield stretch


def _joined(store: Store, segments: list[Segment]) -> pa.Table:
    tables, start = [], 0
    for segment in segments:
        table = read_table(store, segment.key)
        places = np.zeros(len(table), np.int32)
        if _FILE in table.column_names:
            places, table = table[_FILE].to_numpy(), table.drop_columns(_FILE)
        tables.append(table.append_column(_FILE, pa.array(places + start, pa.int32())))
        start += len(segment.files)
    table = pa.concat_tables(tables, promote_options="default")
    # Empty columns take most of a small file's time, and readers fill them in again.
    return table.select(
        [n for n in table.column_names if n == _FILE or table[n].null_count < len(table)]
    )


def _snapshot_key(sizes: Mapping[str, int], files: list[str], start: int, end: int) -> str:
    listed = repr([(file, sizes[file]) for file in files[start:end]])
    digest = hashlib.sha256(listed.encode()).hexdigest()[:16]
    return f"{SNAPSHOTS}/{start:08}-{end:08}-{digest}.parquet"
