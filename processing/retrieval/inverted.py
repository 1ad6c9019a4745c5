"""An inverted file, and tf-idf scores from the few of its lists that a query touches."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.retrieval.vocabulary import Vocabulary

POSTING = np.dtype([("signature", "<u8"), ("image", "<u2")])

_PROBES = 5
_BITS = 20  # That may differ between the signatures of a match.
_WEIGHTS = np.exp(-((np.arange(_BITS + 1) / 13) ** 2)).astype(np.float32)


def inverted_file(
    images: Iterable[tuple[Integers, Integers]], size: int
) -> tuple[Integers, Integers]:
    """From each image's words and signatures: where each word's list starts, and the lists."""
    words, signatures = zip(*images, strict=True)
    owners = np.repeat(np.arange(len(words), dtype=np.uint16), [len(it) for it in words])
    flat = np.concatenate(words).ravel().astype(np.uint16)
    order = np.argsort(flat, kind="stable")
    postings = np.empty(len(order), POSTING)
    postings["signature"], postings["image"] = (
        np.concatenate(signatures).ravel()[order],
        owners[order],
    )
    return np.r_[0, np.cumsum(np.bincount(flat, minlength=size))].astype("<u4"), postings


@dataclass(frozen=True)
class Probes:
    words: Integers  # Each once, in rising order.
    places: Integers  # For each probe: its word's place in `words`,
    features: Integers  # the query's feature that it is for,
    signatures: Integers  # and that feature's signature there.

    @classmethod
    def of(cls, descriptors: Floats, vocabulary: Vocabulary) -> "Probes":
        words, signatures = vocabulary.words(descriptors, _PROBES)
        unique, places = np.unique(words.ravel(), return_inverse=True)
        return cls(
            unique, places, np.repeat(np.arange(len(words)), words.shape[1]), signatures.ravel()
        )

    def scores(
        self, postings: Integers, lengths: Integers, idf: Floats, counts: Integers
    ) -> Floats:
        """`postings` are the lists of `words`, with `lengths`. Images have `counts` features."""
        spans = lengths[self.places]
        probes = np.repeat(np.arange(len(spans), dtype=np.int32), spans)
        starts = (np.cumsum(lengths) - lengths)[self.places] - (np.cumsum(spans) - spans)
        at = np.arange(len(probes)) + np.repeat(starts, spans)
        bits = np.bitwise_count(postings["signature"][at] ^ np.repeat(self.signatures, spans))
        close = np.flatnonzero(bits <= _BITS)
        probes, images = probes[close], postings["image"][at[close]].astype(np.int64)
        votes = _WEIGHTS[bits[close]] * idf[self.places[probes]] ** 2
        # A repeated pattern would let one feature vote many times for one image.
        _, pairs, repeats = np.unique(
            self.features[probes] * len(counts) + images, return_inverse=True, return_counts=True
        )
        return np.bincount(images, votes / repeats[pairs], len(counts)) / np.sqrt(counts + 50)
