"""Read and write TIFF's image file directories (IFDs), which also hold EXIF.

Values are kept as their bytes, so that a directory can be copied without any change of meaning.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PIL.ExifTags import Base as Tag

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # The last two are BigTIFF's.
BYTE, ASCII, SHORT, LONG, UNDEFINED = 1, 2, 3, 4, 7

_INTEGER_CODES = {BYTE: "B", SHORT: "H", LONG: "I", 13: "I", 16: "Q", 18: "Q"}
_TYPE_SIZES = (
    dict.fromkeys((1, 2, 6, 7), 1)
    | dict.fromkeys((3, 8), 2)
    | dict.fromkeys((4, 9, 11, 13), 4)
    | dict.fromkeys((5, 10, 12, 16, 17, 18), 8)
)
_MAX_DIRECTORIES, _MAX_FIELDS = 10_000, 1000
_REDUCED_OR_MASK = 0b101  # Bits of NewSubfileType.


class Field(NamedTuple):
    type: int
    length: int  # In values of its type.
    data: bytes | memoryview


@dataclass(frozen=True)
class Directory:
    order: str  # "<" or ">"
    offset: int
    fields: dict[int, Field]
    next_offset: int

    def integers(self, tag: int) -> tuple[int, ...]:
        """The values of an unsigned field, or nothing if it is absent or of another type."""
        field = self.fields.get(tag)
        if field is None or field.type not in _INTEGER_CODES:
            return ()
        return struct.unpack(f"{self.order}{field.length}{_INTEGER_CODES[field.type]}", field.data)

    def integer(self, tag: int, default: int = 0) -> int:
        return (self.integers(tag) or (default,))[0]

    @property
    def is_page(self) -> bool:
        """False for a thumbnail, a level of a pyramid or a mask."""
        return not self.integer(Tag.NewSubfileType) & _REDUCED_OR_MASK


def read_directory(data: bytes, offset: int | None = None) -> Directory:
    """The directory at `offset`, or the first one. Raises `ValueError` if it is cut short."""
    order, view = "<" if data[:2] == b"II" else ">", memoryview(data)
    count_code, word_code = "QQ" if _is_big(data) else "HI"
    word = struct.Struct(order + word_code)
    entry = struct.Struct(f"{order}HH{word_code}{word.size}s")
    fields = {}
    try:
        offset = word.unpack_from(data, word.size)[0] if offset is None else offset
        [count] = struct.unpack_from(order + count_code, data, offset)
        start = offset + struct.calcsize(count_code)
        if count > _MAX_FIELDS:
            raise ValueError("a TIFF directory has too many fields")
        for number in range(count):
            tag, kind, length, inline = entry.unpack_from(data, start + number * entry.size)
            size = length * _TYPE_SIZES.get(kind, 0)
            value = inline[:size] if size <= word.size else view[word.unpack(inline)[0] :][:size]
            if len(value) == size > 0:
                fields[tag] = Field(kind, length, value)
    except (struct.error, OverflowError) as error:
        raise ValueError("a TIFF directory is cut short") from error
    end = start + count * entry.size
    link = data[end : end + word.size].ljust(word.size, b"\0")
    return Directory(order, offset, fields, word.unpack(link)[0])


def directories(data: bytes) -> Iterator[Directory]:
    """The file's chain of directories, up to any damage after the first."""
    directory, seen = read_directory(data), {0}
    while len(seen) <= _MAX_DIRECTORIES:
        yield directory
        seen.add(directory.offset)
        if directory.next_offset in seen:
            return
        try:
            directory = read_directory(data, directory.next_offset)
        except ValueError:
            return


def first_page(data: bytes) -> tuple[int, Directory]:
    """The first directory that is no thumbnail, and its place in the chain."""
    pages = ((number, page) for number, page in enumerate(directories(data)) if page.is_page)
    return next(pages, None) or (0, read_directory(data))


def integer_field(order: str, kind: int, values: Sequence[int]) -> Field:
    code = f"{order}{len(values)}{_INTEGER_CODES[kind]}"
    return Field(kind, len(values), struct.pack(code, *values))


def write_tiff(order: str, fields: Mapping[int, Field], body: bytes = b"") -> bytes:
    """A classic TIFF structure: the 8-byte header, then `body`, then one directory."""
    padding = bytes(len(body) % 2)
    offset = 8 + len(body) + len(padding)
    header = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", offset)
    return b"".join([header, body, padding, write_directory(order, fields, offset)])


def write_directory(order: str, fields: Mapping[int, Field], offset: int) -> bytes:
    """A directory and its longer values, to be placed at `offset`."""
    entries, values = [struct.pack(f"{order}H", len(fields))], []
    offset += 2 + 12 * len(fields) + 4
    for tag, field in sorted(fields.items()):
        inline = bytes(field.data)
        if len(inline) > 4:
            values.append(inline + bytes(len(inline) % 2))
            inline = struct.pack(f"{order}I", offset)
            offset += len(values[-1])
        entries.append(struct.pack(f"{order}HHI4s", tag, field.type, field.length, inline))
    return b"".join([*entries, bytes(4), *values])


def _is_big(data: bytes) -> bool:
    return data[:4] in SIGNATURES[2:]
