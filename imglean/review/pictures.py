"""Serve a run's pictures by id, at the sizes that the review page asks for."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

from cluster.errors import InputError, StoreError
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store
from imglean.report.thumbnails import stored_thumbnails, visible_pixels, visible_thumbnail
from imglean.review.recent import Recent
from processing.images.decoding import encode_jpeg
from processing.images.thumbnails import THUMBNAIL_SIDE

MAX_SIDE = 8000
_REMEMBERED = 50_000
_CACHED_SHARDS = 32
_WORTH_A_PART = 8  # Pictures of one shard on a screen. Fewer are quicker to decode one by one.


class PictureSource:
    def __init__(self, store: Store) -> None:
        self._store, self._rows = store, Recent[Row](_REMEMBERED)
        self._thumbnails = lru_cache(_CACHED_SHARDS)(partial(stored_thumbnails, store))
        self._reading = threading.Lock()

    def register(self, rows: Sequence[Row]) -> None:
        """Remember where the pictures of one screen are stored."""
        counts = Counter(row["shard"] for row in rows)
        for row in rows:
            if row["id"]:
                place = {key: row[key] for key in ("id", "shard", "offset", "length", "format")}
                place["is_dense"] = counts[row["shard"]] >= _WORTH_A_PART
                self._rows.put(row["id"], place)

    def original(self, image: str) -> bytes:
        return read_image(self._store, self._row(image))

    def jpeg(self, image: str, side: int) -> bytes:
        """Encode a picture with at most `side` pixels a side. Raises `Refusal`."""
        row = self._row(image)
        if side == THUMBNAIL_SIDE and row["is_dense"]:
            with suppress(StoreError):  # The shard may not be processed yet.
                with self._reading:  # So that a screenful of requests reads the part once.
                    stored = self._thumbnails(row["shard"]).get(image)
                if stored:
                    return visible_thumbnail(self._store, row, stored)
        return encode_jpeg(visible_pixels(self.original(image), min(side, MAX_SIDE)), 85)

    def _row(self, image: str) -> Row:
        if (row := self._rows.get(image)) is None:
            raise InputError("This picture is not in an open view. Reload the page.")
        return row
