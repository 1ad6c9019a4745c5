"""Image bytes in plain tar files, named `<id>.<extension>` inside, and checked as they are read.

An id is the digest of the bytes received, which a resized image no longer has. So each member also
carries the CRC-32 of its stored bytes in the header's link field, which tar programs ignore for a
regular file. Format 1 has no such checksum, and its members are checked against their ids.
"""

import hashlib
import tarfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

from zlib_ng import zlib_ng

from cluster.errors import DamageError
from cluster.store import Store
from processing.images.intake import Arrival
from processing.reasons import Reason, Refusal

WEB_SHARDS, FILE_SHARDS = "shards/web", "shards/files"

# A shard is also the unit of per-image work, so it stays small enough to share out.
_MAX_BYTES = 32 << 20
_MAX_IMAGES = 1000
_BLOCK = tarfile.BLOCKSIZE
TAR_END = bytes(2 * _BLOCK)
_FILLER = "lost"  # The member that takes up the room of lost images, so that offsets stay true.


class StoredImage(NamedTuple):
    id: str
    offset: int  # Of its first byte in the shard.
    data: bytes
    extension: str


class Shard:
    """A shard being filled in memory. Nothing may refer to it until it is written."""

    def __init__(self, folder: str) -> None:
        self.key = f"{folder}/{uuid.uuid4().hex}.tar"
        self.size = 0
        self._blocks: list[bytes] = []
        self._places: dict[str, tuple[int, int]] = {}

    @property
    def is_full(self) -> bool:
        return self.size >= _MAX_BYTES or len(self._places) >= _MAX_IMAGES

    def add(self, image: Arrival) -> dict[str, Any]:
        """Add an image, and return the outcome columns of its row. Each id is stored once."""
        if image.id not in self._places:
            blocks = _member_blocks(f"{image.id}.{image.extension}", image.data)
            self._blocks += blocks
            self._places[image.id] = self.size + _BLOCK, len(image.data)
            self.size += sum(map(len, blocks))
        offset, length = self._places[image.id]
        return {
            "id": image.id,
            "format": image.extension,
            "width": image.width,
            "height": image.height,
            "shard": self.key,
            "offset": offset,
            "length": length,
            "position": image.position,
            "detail": image.detail,
        }

    def write(self, store: Store) -> None:
        store.write(self.key, [*self._blocks, TAR_END])


def rewrite_shard(store: Store, key: str, images: Iterable[StoredImage]) -> None:
    """Write a shard again with each image at its given offset, so that its rows stay true."""
    blocks: list[bytes] = []
    size = 0
    for image in sorted(images, key=lambda image: image.offset):
        if gap := image.offset - _BLOCK - size:
            blocks += _member_blocks(_FILLER, bytes(gap - _BLOCK))
        blocks += _member_blocks(f"{image.id}.{image.extension}", image.data)
        size = image.offset + _padded(len(image.data))
    store.write(key, [*blocks, TAR_END])


def pack_shard(store: Store, key: str, images: Iterable[StoredImage]) -> list[StoredImage]:
    """Write a shard again without holes, and return its images with their new offsets."""
    packed, size = [], 0
    for image in images:
        packed.append(image._replace(offset=size + _BLOCK))
        size += _BLOCK + _padded(len(image.data))
    rewrite_shard(store, key, packed)
    return packed


def is_packed(places: Iterable[tuple[int, int]], size: int) -> bool:
    """Tell whether images at these offsets and lengths fill a shard of `size` bytes."""
    end = 0
    for offset, length in sorted(places):
        if offset != end + _BLOCK:
            return False
        end = offset + _padded(length)
    return size == end + len(TAR_END)


def read_image(store: Store, row: Mapping[str, Any]) -> bytes:
    """Read the image that a row's `id`, `shard`, `offset` and `length` name.

    Raises `DamageError` unless the bytes are those that were stored, and `Refusal` if they were
    given up. An offset from before a compaction is only slower.
    """
    key, image_id = row["shard"], row["id"]
    if row["offset"] is None:
        raise Refusal(Reason.LOST, "`compact --dropped` has given up its bytes")
    try:
        data = intact_image(store, row, partial(store.read_range, key))
    except KeyError:
        raise DamageError(store.location, key, "is missing") from None
    if data is None:
        with suppress(DamageError):
            data = next(
                (image.data for image in read_shard(store, key) if image.id == image_id), None
            )
    if data is None:
        raise _wrong_bytes(store, key, image_id)
    return data


def read_shard(store: Store, key: str) -> Iterator[StoredImage]:
    """Yield each image of a shard. Raises `DamageError` on reaching a damaged part."""
    try:
        content = store.read(key)
    except KeyError:
        raise DamageError(store.location, key, "is missing") from None
    try:
        for member, image in _members(lambda start, length: content[start : start + length]):
            if not _is_intact(store, key, image.id, member, image.data):
                raise _wrong_bytes(store, key, image.id)
            yield image
    except tarfile.TarError as error:
        raise DamageError(store.location, key, f"is cut short or damaged ({error})") from None


def intact_image(
    store: Store, row: Mapping[str, Any], read: Callable[[int, int], bytes]
) -> bytes | None:
    """Return a row's image, or None if it is damaged. `read` takes an offset and a length."""
    block = read(row["offset"] - _BLOCK, _BLOCK + row["length"])
    data, member = block[_BLOCK:], None
    with suppress(tarfile.TarError):
        member = _parse_header(block[:_BLOCK])
    is_whole = len(data) == row["length"]
    return data if is_whole and _is_intact(store, row["shard"], row["id"], member, data) else None


def _is_intact(
    store: Store, key: str, image_id: str, member: tarfile.TarInfo | None, data: bytes
) -> bool:
    is_its_header = member is not None and member.name.startswith(f"{image_id}.")
    if member and is_its_header and member.linkname:
        return member.linkname == _checksum(data)
    if hashlib.sha256(data).hexdigest() == image_id:
        return True
    return is_its_header and _is_whole_jpeg(data) and _is_resized_format_1(store, key)


@lru_cache(maxsize=1 << 14)
def _is_resized_format_1(store: Store, key: str) -> bool:
    """Tell whether a shard without checksums holds resized images, which nothing recorded.

    One crawl wrote the whole shard, so either all of its images differ from their ids or none do.
    A tiny shard could also be damaged throughout, and there the run's setting decides.
    """
    from cluster.run.manifest import read_settings  # It loads Arrow, which no crawl worker needs.

    if not key.startswith(WEB_SHARDS):
        return False
    sample: list[StoredImage] = []
    with suppress(tarfile.TarError):
        for _, image in islice(_members(partial(store.read_range, key)), 4):
            sample.append(image)
    if any(hashlib.sha256(image.data).hexdigest() == image.id for image in sample):
        return False
    return len(sample) > 2 or bool(read_settings(store)["crawl"].get("resize"))


def _members(read: Callable[[int, int], bytes]) -> Iterator[tuple[tarfile.TarInfo, StoredImage]]:
    """Walk a tar file strictly. `tarfile` would take a cut or a zeroed header for its end."""
    start = 0
    while (header := read(start, _BLOCK)) != TAR_END[:_BLOCK]:
        member = _parse_header(header)
        offset = start + _BLOCK
        if member.name != _FILLER:
            if len(data := read(offset, member.size)) < member.size:
                raise tarfile.ReadError("it ends within an image")
            image_id, _, extension = member.name.partition(".")
            yield member, StoredImage(image_id, offset, data, extension)
        start = offset + _padded(member.size)
    if read(start, len(TAR_END) + 1) != TAR_END:
        raise tarfile.ReadError("it does not end as it should")


def _parse_header(block: bytes) -> tarfile.TarInfo:
    return tarfile.TarInfo.frombuf(block, "utf-8", "replace")


def _member_blocks(name: str, data: bytes) -> list[bytes]:
    return tar_member(name, data, _checksum(data))


def tar_member(name: str, data: bytes, linkname: str = "") -> list[bytes]:
    """The header, the bytes and the padding of one file in a tar archive."""
    member = tarfile.TarInfo(name)
    member.size, member.linkname = len(data), linkname
    return [member.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % _BLOCK)]


def _checksum(data: bytes) -> str:
    return f"crc32-{zlib_ng.crc32(data):08x}"


def _padded(size: int) -> int:
    return size + -size % _BLOCK


def _is_whole_jpeg(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8\xff") and data.endswith(b"\xff\xd9")


def _wrong_bytes(store: Store, key: str, image_id: str) -> DamageError:
    return DamageError(store.location, key, f"holds damaged bytes for the image {image_id[:16]}")
