"""One export: its rows, their pictures, and where they go."""

import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.exports.selection import SPLITS, Selection
from imglean.paths import safe_key

TEXTS = ("id", "name", "source", "page_url", "provider", "title", "caption", "creator")
CREDITS = (*TEXTS, "author", "licence", "licence_url", "copy_group")
RECORD_FIELDS = (*CREDITS, "class", "score", "width", "height", "lat", "lon", "copies", "extra")
COLUMNS = [
    *(*CREDITS, "score", "width", "height", "lat", "lon", "copies", "extra", "label"),
    *("curated", "shard", "offset", "length", "format"),
]
SHAPE_COLUMNS = ["outline", "outline_flaw", "terms", "cluster", "cluster_place", "file_name"]
SHARD_BYTES = 200 << 20

# Training loaders pass over other formats without a word, so those are converted.
_WIDELY_READ = ("jpg", "png", "bmp", "webp", "tif")
# Hugging Face takes a folder with one of these words in its name for a split.
_SPLIT_WORDS = re.compile(
    r"(?<![a-z])(train(ing)?|valid(ation)?|dev|val|test(ing)?|eval(uation)?)(?![a-z])"
)
_IN_FLIGHT = 64


class Format(NamedTuple):
    write: Callable[["Job"], None]
    loading: str  # For the card: Python that reads the export from the folder `path`.
    needs_outlines: bool = False


@dataclass(frozen=True)
class Picture:
    row: Row
    data: bytes
    extension: str


@dataclass
class Job:
    run: Store
    destination: Store
    selection: Selection
    table: pa.Table
    progress: Progress
    done: int = 0

    def splits(self) -> Iterator[tuple[str | None, pa.Table]]:
        if self.selection.split is None:
            yield None, self.table
        for split in SPLITS:
            if len(table := self.table.filter(pc.equal(self.table["split"], split))):
                yield split, table

    def rows(self, table: pa.Table) -> Iterator[Row]:
        for batch in table.to_batches(1000):
            for row in batch.to_pylist():
                yield row
                self.done += 1
                self.progress.update("exporting", self.done, len(self.table))

    def pictures(
        self,
        table: pa.Table,
        formats: Collection[str] = _WIDELY_READ,
        store: Callable[[Picture], None] | None = None,
    ) -> Iterator[Picture]:
        """Upright, in one of `formats`. `store` is called with each, on the thread that read it."""

        def fetch(row: Row) -> Picture:
            data = read_image(self.run, row)
            picture = _converted(row, data, formats, self.selection.resize)
            if store:
                store(picture)
            return picture

        rows = self.rows(table)
        with ThreadPoolExecutor(8) as threads:
            while batch := [row for _, row in zip(range(_IN_FLIGHT), rows, strict=False)]:
                yield from threads.map(fetch, batch)


def file_stem(row: Row) -> str:
    """A folder for the name, and the start of the id."""
    folder = _SPLIT_WORDS.sub(lambda word: word[0].title(), safe_key(row["name"]))
    return f"{folder}/{row['id'][:20]}"


def within(split: str | None, key: str) -> str:
    return f"{split}/{key}" if split else key


def _converted(row: Row, data: bytes, formats: Collection[str], max_side: int | None) -> Picture:
    """`width` and `height` become those of the exported file."""
    from processing.images.headers import read_header
    from processing.images.limits import PIXEL_CEILING

    image, extension = read_header(data, PIXEL_CEILING), row["format"]
    width, height = image.width, image.height
    # Some loaders ignore EXIF's orientation, and would show the picture on its side.
    if (
        extension not in formats
        or image.orientation != 1
        or max(width, height) > (max_side or 2**31)
    ):
        from processing.images.decoding import decode, encode_jpeg, encode_png

        picture = decode(data, max_side)
        is_jpeg = extension in ("jpg", "heic") or "png" not in formats
        data = encode_jpeg(picture.rgb, 95) if is_jpeg else encode_png(picture)
        extension, (height, width) = "jpg" if is_jpeg else "png", picture.rgb.shape[:2]
    return Picture(row | {"width": width, "height": height}, data, extension)
