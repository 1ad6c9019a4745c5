"""Read a caption list in pieces, as Arrow batches of the columns that a search needs."""

import io
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store import Store, open_store
from cluster.store.strays import is_stray
from imglean.inputs.catalogues import LIST_SUFFIXES, read_url_list
from imglean.inputs.columns import URL_COLUMNS, ColumnMap, heading_key
from imglean.inputs.tables import table_suffix
from imglean.paths import Location

TEXT_COLUMNS = (
    *("source", "caption", "title", "tags"),
    *("page_url", "creator", "author", "licence", "licence_url"),
)
# The columns that only filter, by their headings in LAION, COYO and img2dataset's tables.
_MEASURES = {
    "width": ("originalwidth", "width"),
    "height": ("originalheight", "height"),
    "unsafe": ("punsafe", "nsfwscoreopennsfw2", "nsfw"),
}
_BATCH_ROWS = 32_768
_TAIL_BYTES, _BUFFER_BYTES = 4096, 4 << 20
_MIN_PIECE_BYTES, _MAX_PIECE_BYTES = 4 << 20, 1 << 30


@dataclass(frozen=True)
class ListFile:
    """One file of a list. Without a store, `key` is its path."""

    store: Store | None
    key: str
    size: int
    version: int  # Changes when its contents do.

    @property
    def location(self) -> str:
        return self.store.locate(self.key) if self.store else self.key

    @property
    def is_parquet(self) -> bool:
        return self.key.lower().endswith(".parquet")

    def open(self) -> IO[bytes]:
        if self.store:
            return io.BufferedReader(_ObjectReader(self.store, self.key, self.size), _BUFFER_BYTES)
        return Path(self.key).open("rb")


@dataclass(frozen=True)
class Piece:
    """Share number `part` of a file's `parts`. Only Parquet files are divided."""

    file: ListFile
    file_number: int
    part: int = 0
    parts: int = 1

    @property
    def size(self) -> int:
        return self.file.size // self.parts


def list_files(location: Location) -> list[ListFile]:
    """The file, or the lists in the folder, at a path or an `s3://` address."""
    is_remote = str(location).lower().startswith("s3://")
    files = _objects(str(location)) if is_remote else _local_files(Path(location).expanduser())
    if not files:
        raise InputError(f"{location} is neither a list of captions nor a folder of such lists.")
    return files


def divided(files: Sequence[ListFile], workers: int) -> list[list[Piece]]:
    """Consecutive pieces, in groups that each make one task."""
    share = math.ceil(sum(file.size for file in files) / workers)
    share = min(max(share, _MIN_PIECE_BYTES), _MAX_PIECE_BYTES)
    groups: list[list[Piece]] = []
    filled = share
    for number, file in enumerate(files):
        parts = max(math.ceil(file.size / share), 1) if file.is_parquet else 1
        for piece in (Piece(file, number, part, parts) for part in range(parts)):
            if filled + piece.size / 2 > share or not groups:
                groups.append([])
                filled = 0
            groups[-1].append(piece)
            filled += piece.size
    return groups


def read_piece(piece: Piece, columns: Mapping[str, str]) -> Iterator[tuple[int, pa.Table]]:
    """Each batch with the number of its first row in the file. `columns` are the user's choices."""
    location = piece.file.location
    try:
        if piece.file.is_parquet:
            yield from _parquet_batches(piece, columns)
        else:
            yield from _row_batches(piece.file, columns)
    except FileNotFoundError:
        raise InputError(
            f"A worker cannot find {location}. On a cluster, put the list on S3 or a shared disk."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {location}: {str(error).rstrip('.')}.") from None


def _parquet_batches(piece: Piece, columns: Mapping[str, str]) -> Iterator[tuple[int, pa.Table]]:
    source = piece.file.open() if piece.file.store else pa.OSFile(piece.file.key)
    with source, pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 18) as file:
        headings, mapping = tuple(file.schema_arrow.names), ColumnMap(URL_COLUMNS, columns)
        mapping.check_chosen(headings, piece.file.location)
        fields = {field: heading for heading, field in mapping.fields_of(headings).items()}
        if "source" not in fields:  # The general reader finds it by its values, or says why not.
            yield from _row_batches(piece.file, columns) if piece.part == 0 else ()
            return
        fields = {field: fields[field] for field in TEXT_COLUMNS if field in fields}
        fields |= _measures_among(headings)
        count = file.num_row_groups
        groups = range(count * piece.part // piece.parts, count * (piece.part + 1) // piece.parts)
        start = sum(file.metadata.row_group(group).num_rows for group in range(groups.start))
        for batch in file.iter_batches(
            _BATCH_ROWS, list(groups), [*fields.values()], use_threads=False
        ):
            yield start, pa.table({field: batch[heading] for field, heading in fields.items()})
            start += len(batch)


def _row_batches(file: ListFile, columns: Mapping[str, str]) -> Iterator[tuple[int, pa.Table]]:
    with _as_path(file) as path:
        rows, start = map(_flattened, read_url_list(path, columns)), 0
        while batch := list(islice(rows, _BATCH_ROWS)):
            present = set().union(*batch) & {*TEXT_COLUMNS, *_MEASURES}
            yield start, pa.table({key: [row.get(key) for row in batch] for key in present})
            start += len(batch)


def _flattened(row: Row) -> Row:
    extra = orjson.loads(row.get("extra", "{}"))
    return row | {key: str(extra[heading]) for key, heading in _measures_among([*extra]).items()}


def _measures_among(headings: Sequence[str]) -> dict[str, str]:
    present = {heading_key(heading): heading for heading in headings}
    return {
        field: present[key]
        for field, keys in _MEASURES.items()
        for key in reversed(keys)
        if key in present
    }


@contextmanager
def _as_path(file: ListFile) -> Iterator[Path]:
    if not file.store:
        Path(file.key).stat()
        yield Path(file.key)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, f"list{''.join(Path(file.key).suffixes[-2:])}")
        with file.open() as source, path.open("wb") as copy:
            copyfileobj(source, copy, _BUFFER_BYTES)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), file.location)) from None


def _is_list(path: Path) -> bool:
    return table_suffix(path) in LIST_SUFFIXES and not is_stray(path.name)


def _local_files(path: Path) -> list[ListFile]:
    paths = sorted(filter(_is_list, path.iterdir())) if path.is_dir() else [path]
    stats = {str(path.resolve()): path.stat() for path in paths if path.is_file()}
    return [ListFile(None, key, stat.st_size, stat.st_mtime_ns) for key, stat in stats.items()]


def _objects(location: str) -> list[ListFile]:
    store = open_store(location)
    listed = store.list()
    sizes = {key: listed[key] for key in listed if "/" not in key and _is_list(Path(key))}
    folder, _, name = store.location.rpartition("/")
    if not listed and folder != "s3:/":
        store = open_store(folder)
        sizes = {key: size for key, size in store.list().items() if key == name}

    def described(key: str) -> ListFile:
        # Parquet's footer and gzip's checksum are at the end, and both follow from the contents.
        length = min(sizes[key], _TAIL_BYTES)
        tail = store.read_range(key, sizes[key] - length, length)
        return ListFile(store, key, sizes[key], zlib.crc32(tail))

    with ThreadPoolExecutor(10) as threads:
        return list(threads.map(described, sizes))


class _ObjectReader(io.RawIOBase):
    """A stored object as a file that can be read from any place."""

    def __init__(self, store: Store, key: str, size: int) -> None:
        self._store, self._key, self._size, self._place = store, key, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        length = max(min(len(buffer), self._size - self._place), 0)
        data = self._store.read_range(self._key, self._place, length)
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)
