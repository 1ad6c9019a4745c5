"""Prepare stored pictures for an export: upright, in a format that loaders read, and clean."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cluster.errors import ImgleanError
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.exports.options import Options
from processing.images.decoding import decode
from processing.images.headers import read_header
from processing.images.limits import PIXEL_CEILING
from processing.images.reencoding import reencode
from processing.images.stripping import without_private_metadata
from processing.reasons import Refusal

# Training loaders pass over other formats without a word, so those are converted.
WIDELY_READ = ("jpg", "png", "bmp", "webp", "tif")
_BATCH_ROWS, _BATCH_PIXELS = 256, 100_000_000


class File(NamedTuple):
    data: bytes
    extension: str
    width: int  # In pixels, of this file and not of its original.
    height: int


def prepare(run: Store, row: Row, formats: Collection[str], options: Options) -> File:
    """A row's picture in one of `formats`. Its pixels are encoded again only if they must be."""
    original, extension = read_image(run, row), row["format"]
    with naming_failures(row):
        header = read_header(original, PIXEL_CEILING)
        picture = decode(original, options.resize) if header.bits > 8 else None
        can_be_copied = (
            extension in formats
            and header.orientation == 1  # Some loaders ignore EXIF's orientation.
            and max(header.width, header.height) <= (options.resize or PIXEL_CEILING)
            # Loaders show a partly filled range as black, and clip 16-bit grey to white.
            and (picture is None or picture.is_full_range_colour)
        )
        if can_be_copied:
            keeps_all = options.keep_metadata
            if data := original if keeps_all else without_private_metadata(original, extension):
                return File(data, extension, header.width, header.height)
        picture = picture or decode(original, options.resize)
        extension = "jpg" if extension in ("jpg", "heic") or "png" not in formats else "png"
        data = reencode(picture, extension, original, keep_private=options.keep_metadata)
    return File(data, extension, *picture.rgb.shape[1::-1])


def refusal_of(run: Store, row: Row) -> Refusal | None:
    """Why a row's picture cannot be decoded, or None if it can."""
    data = read_image(run, row)
    with naming_failures(row):
        try:
            decode(data, 1)
        except Refusal as refusal:
            return refusal
    return None


@contextmanager
def naming_failures(row: Row) -> Iterator[None]:
    """Turn a failure to decode a row's picture into an error that names it."""
    try:
        yield
    except Refusal as refusal:
        raise ImgleanError(
            f"{row['source']} cannot be decoded: {refusal}. Reject it in review, and export again."
        ) from refusal
    except MemoryError:
        raise ImgleanError(
            f"There is not enough memory to export {row['source']}. "
            "Free some and run the same command to resume, or export with --resize."
        ) from None


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Runs of rows whose pictures can be held in memory together."""
    batch: list[Row] = []
    pixels = 0
    for row in rows:
        size = row["width"] * row["height"]
        if batch and (len(batch) >= _BATCH_ROWS or pixels + size > _BATCH_PIXELS):
            yield batch
            batch, pixels = [], 0
        batch.append(row)
        pixels += size
    if batch:
        yield batch
