"""The inverted file of a bag of words, scored by tf-idf with Hamming embedding."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.retrieval.vocabulary import Vocabulary

POSTING = np.dtype([("signature", "<u8"), ("image", "<u2")])


@dataclass(frozen=True)
class HammingParameters:
    """Near the values of Jegou, Douze and Schmid, and checked on the training half of `covers`."""

    words_per_descriptor: int = 5  # Multiple assignment, for the query only.
    max_distance: int = 20  # Bits of 64 that may differ between the signatures of a match.
    sigma: float = 13  # Bits. A match's vote falls as a Gaussian of its distance.
    extra_features: int = 50  # Added to each image's count, so that bare images do not win.
    max_postings: int = 600_000  # That a query reads. Longer lists are those of stop words.


_HAMMING = HammingParameters()
_VOTES = np.exp(-((np.arange(_HAMMING.max_distance + 1) / _HAMMING.sigma) ** 2)).astype(np.float32)


def inverted_file(
    images: Iterable[tuple[Integers, Integers]], size: int
) -> tuple[Integers, Integers]:
    """Build posting lists for `size` words, from each image's words and signatures.

    Returns where each word's list starts (size + 1 offsets), and all the lists in one array.
    """
    words, signatures = zip(*images, strict=True)
    owners = np.repeat(np.arange(len(words), dtype=np.uint16), list(map(len, words)))
    flat = np.concatenate(words).ravel().astype(np.uint16)
    order = np.argsort(flat, kind="stable")
    postings = np.empty(len(order), POSTING)
    postings["signature"] = np.concatenate(signatures).ravel()[order]
    postings["image"] = owners[order]
    return np.r_[0, np.cumsum(np.bincount(flat, minlength=size))].astype("<u4"), postings


@dataclass(frozen=True)
class Probes:
    """A query's look-ups. Each probe is one descriptor in one of its nearest words."""

    words: Integers  # For each probe: its word, in rising order,
    features: Integers  # its descriptor's index in the query,
    signatures: Integers  # and that descriptor's signature in the word.

    @classmethod
    def of(cls, descriptors: Floats, vocabulary: Vocabulary) -> "Probes":
        words, signatures = vocabulary.quantise(descriptors, _HAMMING.words_per_descriptor)
        order = np.argsort(words.ravel(), kind="stable")
        return cls(words.ravel()[order], order // words.shape[1], signatures.ravel()[order])

    def without_stop_words(self, lengths: Integers) -> tuple["Probes", Integers]:
        """The probes with the shortest lists, as many as a query may read, and their lengths."""
        order = np.argsort(lengths, kind="stable")
        affordable = np.cumsum(lengths[order]) <= _HAMMING.max_postings
        # In a huge index all lists are long, and the rarest words must still be read.
        affordable[: len(order) // 4] = True
        kept = np.sort(order[affordable])
        return Probes(self.words[kept], self.features[kept], self.signatures[kept]), lengths[kept]

    @staticmethod
    def idf(lengths: Integers, images: int) -> Floats:
        """The inverse document frequency of words whose lists have these lengths."""
        return np.log1p(images / (lengths + 1)).astype(np.float32)

    def scores(
        self, postings: Integers, lengths: Integers, idf: Floats, counts: Integers
    ) -> Floats:
        """The tf-idf score of each image.

        `postings` joins the lists of `words`, whose `lengths` and `idf` are given. `counts` is each
        image's number of features.
        """
        differing = np.repeat(self.signatures, lengths)
        differing ^= postings["signature"]
        distances = np.bitwise_count(differing)
        close = np.flatnonzero(distances <= _HAMMING.max_distance)
        probes = np.searchsorted(np.cumsum(lengths), close, side="right")
        images = postings["image"][close].astype(np.int64)
        votes = _VOTES[distances[close]] * idf[probes] ** 2
        # Burstiness: a repeated pattern would let one feature vote many times for one image.
        _, pairs, repeats = np.unique(
            self.features[probes] * len(counts) + images, return_inverse=True, return_counts=True
        )
        totals = np.bincount(images, votes / repeats[pairs], len(counts))
        return totals / np.sqrt(counts + _HAMMING.extra_features)
