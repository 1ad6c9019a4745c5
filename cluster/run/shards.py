"""Image bytes in plain tar files, named `<id>.<extension>` inside."""

import io
import tarfile
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cluster.errors import StoreError
from cluster.store import Store
from processing.images.intake import Arrival

WEB_SHARDS, FILE_SHARDS = "shards/web", "shards/files"

# A shard is also the unit of per-image work, so it stays small enough to share out.
_MAX_BYTES = 32 << 20
_MAX_IMAGES = 1000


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
        """The outcome columns of the image's row. Bytes are stored once for each id."""
        if image.id not in self._places:
            member = tarfile.TarInfo(f"{image.id}.{image.extension}")
            member.size = size = len(image.data)
            padding = bytes(-size % tarfile.BLOCKSIZE)
            self._blocks += member.tobuf(tarfile.USTAR_FORMAT), image.data, padding
            self._places[image.id] = self.size + tarfile.BLOCKSIZE, size
            self.size += tarfile.BLOCKSIZE + size + len(padding)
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
        }

    def write(self, store: Store) -> None:
        store.write(self.key, [*self._blocks, bytes(2 * tarfile.BLOCKSIZE)])


def read_image(store: Store, row: Mapping[str, Any]) -> bytes:
    """From the place that `Shard.add` gave its row."""
    return store.read_range(row["shard"], row["offset"], row["length"])


class StoredImage(NamedTuple):
    id: str
    offset: int
    data: bytes


def read_shard(store: Store, key: str) -> Iterator[StoredImage]:
    try:
        data = store.read(key)
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            members = archive.getmembers()
    except KeyError:
        raise StoreError(f"{store.locate(key)} is missing.") from None
    except tarfile.TarError as error:
        raise StoreError(f"{store.locate(key)} is damaged: {error}") from error
    for member in members:
        start = member.offset_data
        yield StoredImage(member.name.partition(".")[0], start, data[start : start + member.size])
