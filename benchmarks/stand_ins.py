"""Cheap stand-ins for the networks, and a store that counts its requests.

`python -m benchmarks.stand_ins ARGUMENTS` is the imglean command with both. Everything else that it
does is real: decoding, hashing, copies, the shuffle, the classic ranking, clusters and the report.
"""

import os
import zlib
from functools import cache
from pathlib import Path

from cluster.store import Store
from cluster.store.folder import FolderStore
from imglean.models.base import Models, PictureEmbedder, Segmenter, StyleJudge, TextEmbedder

REQUEST_LOG = "IMGLEAN_REQUEST_LOG"  # The variable that names a file, which gets a byte for each.
_WIDTH = 768  # As the default model's.


class Pixels(PictureEmbedder):
    """The picture itself, at 16 x 16."""

    side, fingerprint = 224, "pixels"

    def embed(self, pictures):
        import cv2
        import numpy as np

        small = [cv2.resize(rgb, (16, 16), interpolation=cv2.INTER_AREA) for rgb in pictures]
        return np.reshape(small, (-1, _WIDTH)) / np.float32(255) - 0.5

    def general_embeddings(self):
        return _noise()


@cache
def _noise():
    import numpy as np

    return np.random.default_rng(0).normal(0, 0.2, (400, _WIDTH)).astype(np.float32)


class AllPhotos(StyleJudge):
    reads_embeddings, fingerprint = True, "all photos"

    def drawing_probability(self, evidence):
        return 0.0


class Threshold(Segmenter):
    """Takes what has little blue for the object."""

    seconds_each, fingerprint = 0.001, "threshold"

    def trace(self, data):
        from processing.images.decoding import decode
        from processing.segmentation.masks import Segmentation
        from processing.shapes.outlines import outlines_of
        from processing.shapes.tracing import Tracing

        picture = decode(data)
        mask = (picture.rgb[..., 2] < 125).view("u1")
        return Tracing(outlines_of(Segmentation(mask, 0)), picture)


class RandomText(TextEmbedder):
    """With it, the default ranking runs in place of the classic one."""

    fingerprint = "random text"

    def embed(self, texts):
        import numpy as np

        seeds = (zlib.crc32(text.encode()) for text in texts)
        vectors = [np.random.default_rng(seed).normal(size=_WIDTH) for seed in seeds]
        return np.array(vectors, np.float32) / _WIDTH**0.5


def build():
    return Models("stand-ins", Pixels(), AllPhotos(), Threshold())


class CountingStore(FolderStore):
    """Counts each call as the requests that it would be on S3, in whichever process it is made."""

    def _count(self, kind, requests=1):
        with Path(os.environ[REQUEST_LOG]).open("ab") as log:
            log.write(kind * requests)

    def read_range(self, *arguments):
        self._count(b"r")
        return super().read_range(*arguments)

    read_ranges = Store.read_ranges  # As on S3.

    def list(self, folder=""):
        keys = super().list(folder)
        self._count(b"l", 1 + len(keys) // 1000)
        return keys

    def delete(self, keys):
        if keys := [*keys]:
            super().delete(keys)

    def _changing(self):
        self._count(b"w")
        return super()._changing()


if __name__ == "__main__":
    import imglean.api.base
    from benchmarks import stand_ins  # By this name, the workers can import it.
    from imglean.cli import main
    from imglean.models import MODELS

    MODELS["stand-ins"], os.environ["IMGLEAN_MODELS"] = stand_ins.__name__, "stand-ins"
    imglean.api.base.open_store = stand_ins.CountingStore
    main()
