"""Pictures as pages show them: visible whatever their transparency, and in few bytes."""

import io
from base64 import b64encode
from collections.abc import Sequence

import numpy as np
import simplejpeg
from PIL import Image

from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.models import load_models
from imglean.stages.thumbnail import THUMBNAIL
from processing.arrays import Pixels
from processing.images.decoding import decode
from processing.images.thumbnails import THUMBNAIL_SIDE, encode_thumbnail

STRIP_PICTURES = 6
_PALE = 225  # A grey level that is hard to tell from white.
_DARK_BACKDROP = 90
_STRIP_SIDE, _SMALL_SIDE = 128, 112


def visible_pixels(data: bytes, side: int) -> Pixels:
    """Decode a picture to at most `side` pixels. A pale shape on transparency is laid on grey."""
    picture = decode(data, side)
    if picture.alpha is None or not _is_pale(picture.rgb[picture.alpha > 127], 0.5):
        return picture.rgb
    shade = (255 - picture.alpha[..., None]) * ((255 - _DARK_BACKDROP) / 255)
    return np.asarray((picture.rgb - shade).clip(0, 255), np.uint8)


def stored_thumbnails(store: Store, shard: str) -> dict[str, bytes]:
    """Read a shard's thumbnails by id. Raises `StoreError` if it has not been processed."""
    key = THUMBNAIL.part_key(load_models("classic"), shard)  # The same with any models.
    columns = read_table(store, key, ["id", "thumbnail"]).to_pydict()
    return dict(zip(columns["id"], columns["thumbnail"], strict=True))


def visible_thumbnail(store: Store, row: Row, stored: bytes) -> bytes:
    """Give the stored thumbnail, or a new one if laying it on white may have made it blank."""
    if (
        row["format"] == "jpg"
        or row["offset"] is None
        or not _is_pale(np.asarray(_opened(stored)).reshape(-1, 3), 0.8)
    ):
        return stored
    return encode_thumbnail(visible_pixels(read_image(store, row), THUMBNAIL_SIDE))


def strip(thumbnails: Sequence[bytes]) -> bytes:
    """Join thumbnails into one WebP row of squares, which are transparent around each picture."""
    images = [_opened(data) for data in thumbnails]
    side = min(_STRIP_SIDE, max((max(image.size) for image in images), default=1))
    joined = Image.new("RGBA", (max(len(images), 1) * side, side))
    for place, image in enumerate(images):
        width, height = (max(length * side // max(image.size), 1) for length in image.size)
        tile = image.resize((width, height))
        joined.paste(tile, (place * side + (side - width) // 2, (side - height) // 2))
    return _webp(joined)


def data_url(data: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"


def small_data_url(thumbnail: bytes) -> str:
    """Shrink a thumbnail to about a quarter of its bytes, for a page that holds very many."""
    (image := _opened(thumbnail)).thumbnail((_SMALL_SIDE, _SMALL_SIDE))
    return data_url(_webp(image), "webp")


def _is_pale(pixels: Pixels, share: float) -> bool:
    return bool(len(pixels) and (pixels.min(axis=1) > _PALE).mean() > share)


def _opened(thumbnail: bytes) -> Image.Image:
    return Image.fromarray(simplejpeg.decode_jpeg(thumbnail))


def _webp(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "WEBP", quality=50, method=2)
    return file.getvalue()
