"""Pictures inside archives and Parquet files: list them first, and then read one at a time."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from cluster.errors import InputError
from cluster.store.strays import is_stray
from imglean.inputs.archives import archive_members, check_unpacked_size, is_archive, is_tar
from imglean.inputs.columns import heading_key
from imglean.inputs.folders import NOT_PICTURES, as_text, read_file
from imglean.inputs.tables import Record, parquet_records
from processing.reasons import Reason, Refusal

METADATA_FILES = ("attribution.csv", "metadata.jsonl", "metadata.csv", "metadata.parquet")

_BINARY_HEADINGS = ("image", "img", "jpg", "jpeg", "png", "webp", "bytes", "imagebytes", "content")
_MAX_SIDECAR_BYTES = 1 << 20
_PARQUET_BATCH = 8  # Rows.


class Packed(NamedTuple):
    """A picture in a container."""

    container: Path
    number: int  # Its place among the container's members or rows.
    column: str | None  # In Parquet.
    stamp: str  # Its size and version, in the manner of a file's.


class Listed(NamedTuple):
    packed: Packed
    source: str  # The container's path, and then the picture's within it.
    parts: tuple[str, ...]
    record: Record  # What its sidecars, or the rest of its row, say.


@dataclass
class Listing:
    pictures: list[Listed] = field(default_factory=list)
    tables: dict[tuple[str, ...], bytes] = field(default_factory=dict)  # `METADATA_FILES`, by path.
    passed_over: list[str] = field(default_factory=list)  # Containers within the container.


def is_container(path: Path, image_heading: str | None = None) -> bool:
    if path.suffix.lower() == ".parquet":
        return _image_column(path, image_heading) is not None
    return is_archive(path.name)


def list_container(path: Path, image_heading: str | None = None) -> Listing:
    """Check a whole container and list its pictures, without reading their bytes."""
    if is_archive(path.name):
        return _list_archive(path)
    try:
        return _list_parquet(path, str(_image_column(path, image_heading)))
    except (pa.ArrowException, OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot read {path}: {error}.") from None


class PictureReader:
    """Reads loose and packed pictures, with one container open. It is quick in the listed order."""

    def __init__(self) -> None:
        self._walk: Generator[Callable[[], bytes], None, None] | None = None
        self._container: Path | None = None
        self._position = 0
        self._listed: Path | None = None
        self._sources: dict[str, Packed] = {}

    def read(self, packed: Path | Packed) -> bytes:
        """Raises `Refusal`."""
        if isinstance(packed, Path):
            return read_file(packed)
        is_behind = packed.container != self._container or packed.number < self._position
        if self._walk is None or is_behind:
            self.close()
            self._walk, self._container, self._position = _readers(packed), packed.container, 0
        skipped, self._position = packed.number - self._position, packed.number + 1
        try:
            read = next(islice(self._walk, skipped, None), None)
        except (InputError, pa.ArrowException, OSError) as error:
            raise Refusal(Reason.UNREADABLE, str(error)) from None
        if read is None:
            raise Refusal(Reason.UNREADABLE, f"{packed.container.name} is damaged or has changed")
        return read()

    def read_source(self, source: str) -> bytes:
        """Read the picture that a row's `source` names. Raises `Refusal`."""
        if (container := container_of(Path(source))) is None:
            return read_file(Path(source))
        if container != self._listed:
            self._listed, self._sources = container, {}
            with suppress(InputError):
                pictures = list_container(container).pictures
                self._sources = {picture.source: picture.packed for picture in pictures}
        if source not in self._sources:
            raise Refusal(Reason.UNREADABLE, f"{container.name} no longer holds it")
        return self.read(self._sources[source])

    def close(self) -> None:
        if self._walk:
            self._walk.close()
        self._walk = None


def _readers(packed: Packed) -> Generator[Callable[[], bytes], None, None]:
    if packed.column is None:
        yield from (member.read for member in archive_members(packed.container))
        return
    with pq.ParquetFile(packed.container, pre_buffer=False, buffer_size=1 << 20) as file:
        for batch in file.iter_batches(_PARQUET_BATCH, columns=[packed.column], use_threads=False):
            yield from (partial(_cell_bytes, cell) for cell in batch.column(0))


def _cell_bytes(cell: pa.Scalar) -> bytes:
    value = cell.as_py()
    if not isinstance(data := value["bytes"] if isinstance(value, dict) else value, bytes):
        raise Refusal(Reason.UNREADABLE, "its row holds no image bytes")
    return data


def _list_archive(path: Path) -> Listing:
    listing, uses = Listing(), Counter[str]()
    samples: dict[tuple[str, ...], Record] = defaultdict(dict)
    for number, (parts, size, version, read) in enumerate(archive_members(path)):
        name, suffix = parts[-1], Path(parts[-1]).suffix.lower()
        if any(map(is_stray, parts)):
            continue
        # In WebDataset, the files of one sample share their path up to its first dot.
        sample = samples[(*parts[:-1], name.partition(".")[0])] if is_tar(path.name) else {}
        if name.lower() in METADATA_FILES:
            try:
                listing.tables[parts] = read()
            except Refusal as refusal:
                raise InputError(f"Cannot read {name} in {path}: {refusal}.") from None
        elif is_archive(name) or suffix == ".parquet":
            listing.passed_over.append(as_text(name))
        elif suffix in (".json", ".txt", ".cls") and size <= _MAX_SIDECAR_BYTES:
            with suppress(Refusal, ValueError, RecursionError):
                _add_sidecar(sample, suffix, read() if is_tar(path.name) else b"")
        elif suffix not in NOT_PICTURES:
            uses[inner := "/".join(parts)] += 1  # A tar may hold one path twice.
            source = f"{path}/{inner}" + f" ({uses[inner]})" * (uses[inner] > 1)
            packed = Packed(path, number, None, f"{size} {version} 0")
            listing.pictures.append(Listed(packed, as_text(source), parts, sample))
    return listing


def _add_sidecar(sample: Record, suffix: str, data: bytes) -> None:
    """The JSON outranks the plain sidecars, in whichever order they come."""
    if suffix != ".json":
        if "copy_group" not in sample:  # An export's `.txt` and `.cls` only repeat its JSON.
            sample.setdefault("caption" if suffix == ".txt" else "class", data.decode().strip())
    elif isinstance(values := json.loads(data), dict):
        sample.update(values)


def _list_parquet(path: Path, column: str) -> Listing:
    status, metadata, schema = path.stat(), pq.read_metadata(path), pq.read_schema(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    unpacked = sum(group.total_byte_size for group in groups)
    # A million rows that repeat one value take next to no room, but each gets a row of the run.
    check_unpacked_size(path, max(unpacked, 512 * metadata.num_rows), status.st_size)
    others = [field.name for field in schema if "binary" not in str(field.type)]
    has_path = "path" in _subfields(schema.field(column).type)
    listing = Listing()
    records = parquet_records(path, [*others, *[f"{column}.path"] * has_path])
    for number, (_, record) in enumerate(records):
        name = (record.pop(column, None) or {}).get("path") or str(number + 1)
        packed = Packed(path, number, column, f"0 {status.st_mtime_ns} 0")
        source = as_text(f"{path}/{number + 1}")
        listing.pictures.append(Listed(packed, source, (name.rpartition("/")[2],), record))
    return listing


def _image_column(path: Path, heading: str | None) -> str | None:
    """Find the column of image bytes: one in Hugging Face's form, or else one with a usual name."""
    try:
        fields = [field for field in pq.read_schema(path) if _holds_bytes(field.type)]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    by_key = {heading_key(field.name): str(field.name) for field in fields}
    if heading:
        return by_key.get(heading_key(heading))
    usual = [by_key[key] for key in _BINARY_HEADINGS if key in by_key]
    structs = [str(field.name) for field in fields if pa.types.is_struct(field.type)]
    return next(iter([*usual, *structs]), None)


def _holds_bytes(kind: pa.DataType) -> bool:
    kind = _subfields(kind).get("bytes", kind)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _subfields(kind: pa.DataType) -> dict[str, Any]:
    return {field.name: field.type for field in kind} if pa.types.is_struct(kind) else {}


def container_of(source: Path) -> Path | None:
    """Return the file that a packed picture's source lies in, if it is still there."""
    for parent in source.parents:
        is_named_so = is_archive(parent.name) or parent.suffix.lower() == ".parquet"
        if is_named_so and os.path.isfile(parent):  # noqa: PTH113 (never raises)
            return parent
    return None
