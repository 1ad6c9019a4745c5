"""Regroup rows by a key, without any one process holding them all.

Each task scatters its table into one object with a section for each bucket. A later task gathers
one bucket from all those objects with ranged reads. Where objects and buckets are both many, a
merge in between makes the sections fewer and larger.
"""

import io
import itertools
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cluster.errors import DamageError
from cluster.store.base import Store
from processing.arrays import Integers

_OFFSET = np.dtype("<i8")


def bucket_of(key: str | None, buckets: int) -> int:
    return zlib.crc32((key or "").encode()) % buckets


@dataclass(frozen=True)
class Section:
    key: str
    offset: int
    length: int


def scatter(store: Store, key: str, table: pa.Table, by: str | Integers, buckets: int) -> None:
    """Write a table with its rows sorted into buckets, by a text column or by bucket numbers."""
    if isinstance(by, str):
        by = np.array([bucket_of(value, buckets) for value in table[by].to_pylist()], int)
    places = by.astype(np.uint16)  # Sorted by radix.
    order = np.argsort(places, kind="stable")
    edges = np.searchsorted(places[order], np.arange(buckets + 1))
    table = table.take(order)
    _write(store, key, [_serialised(table.slice(a, b - a)) for a, b in itertools.pairwise(edges)])


def merge(store: Store, key: str, sources: Iterable[str], buckets: int, wanted: range) -> None:
    """Join the buckets `wanted` of several objects into one object that has only those buckets."""
    pieces: list[list[pa.Table]] = [[] for _ in wanted]
    for source in sources:
        offsets = _offsets(store, source, buckets)[wanted.start : wanted.stop + 1]
        first, length = offsets[0], offsets[-1] - offsets[0]
        data = _read(store, Section(source, first, length)) if length else b""
        for tables, (start, end) in zip(pieces, itertools.pairwise(offsets), strict=True):
            if end > start:
                tables.append(_parsed(store, source, data[start - first : end - first]))
    joined = (pa.concat_tables(tables).combine_chunks() if tables else () for tables in pieces)
    _write(store, key, [_serialised(table) for table in joined])


def find_sections(store: Store, keys: Iterable[str], buckets: int) -> list[list[Section]]:
    """Find where the rows of each bucket lie, in the order of `keys`."""
    found: list[list[Section]] = [[] for _ in range(buckets)]
    for key in keys:
        offsets = _offsets(store, key, buckets)
        for sections, start, end in zip(found, offsets, offsets[1:], strict=False):
            if end > start:
                sections.append(Section(key, start, end - start))
    return found


def gather(store: Store, sections: Sequence[Section]) -> pa.Table:
    """Read the rows of one bucket, which must not be empty."""
    return pa.concat_tables(_parse(store, section) for section in sections)


def read_sections(store: Store, sections: Iterable[Section]) -> dict[Section, bytes]:
    """Read many small sections, those that lie close together with one request."""
    found: dict[Section, bytes] = {}
    ordered = sorted(sections, key=lambda section: (section.key, section.offset))
    for key, group in itertools.groupby(ordered, lambda section: section.key):
        own = list(group)
        starts, ends = [one.offset for one in own], [one.offset + one.length for one in own]
        data = io.BytesIO(store.read_ranges(key, starts, ends))
        found |= {one: data.read(one.length) for one in own}
    return found


def check_scattered(store: Store, key: str) -> bool:
    """Tell whether `scatter` wrote an object. Raises `DamageError` if it did, and it is damaged."""
    header_size = int.from_bytes(store.read_range(key, 0, _OFFSET.itemsize), "little")
    buckets, remainder = divmod(header_size - _OFFSET.itemsize, _OFFSET.itemsize)
    if remainder or not 0 < buckets <= 1 << 16:
        return False
    for sections in find_sections(store, [key], buckets):
        for section in sections:
            _parse(store, section)
    return True


def _write(store: Store, key: str, sections: Sequence[bytes]) -> None:
    header_size = (len(sections) + 1) * _OFFSET.itemsize
    offsets = np.cumsum([header_size, *map(len, sections)], dtype=_OFFSET)
    store.write(key, [offsets.tobytes(), *sections])


def _offsets(store: Store, key: str, buckets: int) -> list[int]:
    header = _read(store, Section(key, 0, (buckets + 1) * _OFFSET.itemsize))
    offsets: list[int] = np.frombuffer(header, _OFFSET).tolist()
    if offsets[0] != len(header) or offsets != sorted(offsets):
        raise DamageError(store.location, key, "is damaged")
    return offsets


def _parse(store: Store, section: Section) -> pa.Table:
    return _parsed(store, section.key, _read(store, section))


def _parsed(store: Store, key: str, data: bytes) -> pa.Table:
    try:
        return pa.ipc.open_stream(data).read_all()
    except (pa.ArrowInvalid, OSError) as error:
        raise DamageError(store.location, key, "is damaged") from error


def _read(store: Store, section: Section) -> bytes:
    try:
        data = store.read_range(section.key, section.offset, section.length)
    except KeyError:
        raise DamageError(store.location, section.key, "is missing") from None
    if len(data) < section.length:
        raise DamageError(store.location, section.key, "is cut short")
    return data


def _serialised(table: pa.Table) -> bytes:
    if not len(table):
        return b""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
