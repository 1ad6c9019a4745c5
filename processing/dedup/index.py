"""Candidate copies by hashing: landmarks meet only if a band of their bits is equal."""

import numpy as np

from processing.arrays import Floats, Integers
from processing.dedup.landmarks import LEAN, MIRRORING
from processing.weights import load_weights

Image = tuple[int, str]  # Its age, and its id.

BANDS = 6
_BAND_BITS = 21  # Three to a 64-bit word.
_MAX_DIFFERING_BITS = 20
_NEIGHBOURS = 12  # Compared within a crowded key, which keeps the work linear.
_PARTNERS = 3
_MIN_WEIGHT = 16


def codes_of(patches: Floats) -> Integers:
    """Two 64-bit words for each landmark, the same for its mirror image."""
    upright = np.where(patches[:, LEAN, None] < 0, patches * MIRRORING, patches)
    return np.packbits(
        upright @ load_weights("copies")["planes"] > 0, axis=1, bitorder="little"
    ).view("<u8")


def band_keys(codes: Integers, bands: Integers | int) -> Integers:
    """The band's bits, with its number above them."""
    bands = np.broadcast_to(bands, len(codes)).astype(np.uint64)
    words = np.where(bands < 3, codes[:, 0], codes[:, 1])
    return words >> bands % 3 * _BAND_BITS & (1 << _BAND_BITS) - 1 | bands << _BAND_BITS


def meetings(images: Integers, codes: Integers, bands: Integers) -> tuple[Integers, Integers]:
    """Pairs of images with a landmark in common, and the weight of each meeting.

    A row is one band of one landmark. All rows with the same key must be given together.
    """
    keys = band_keys(codes, bands)
    order = np.lexsort((images, codes[:, 0] ^ codes[:, 1], keys))
    keys, found, weights = keys[order], [np.empty((0, 2), images.dtype)], [np.empty(0, int)]
    starts = np.arange(len(keys))
    for step in range(1, _NEIGHBOURS + 1):
        starts = starts[starts + step < len(keys)]
        starts = starts[keys[starts] == keys[starts + step]]
        first, second = order[starts], order[starts + step]
        differing = np.bitwise_count(codes[first] ^ codes[second]).sum(axis=1, dtype=int)
        is_match = (differing <= _MAX_DIFFERING_BITS) & (images[first] != images[second])
        found.append(np.sort(np.stack([images[first], images[second]], axis=1)[is_match], axis=1))
        weights.append(_MAX_DIFFERING_BITS + 1 - differing[is_match])
    return summed(np.vstack(found), np.concatenate(weights))


def summed(pairs: Integers, weights: Integers) -> tuple[Integers, Integers]:
    order = np.lexsort(pairs.T[::-1])
    pairs = pairs[order]
    starts = np.flatnonzero(np.r_[True, (pairs[1:] != pairs[:-1]).any(axis=1)])[: len(pairs)]
    return pairs[starts], np.add.reduceat(weights[order], starts)


def best_candidates(pairs: Integers, weights: Integers) -> Integers:
    """Each image's few heaviest pairs. A large group of copies still ends up connected."""
    pairs, weights = summed(pairs, weights)
    pairs, weights = pairs[weights >= _MIN_WEIGHT], weights[weights >= _MIN_WEIGHT]
    ends = pairs.ravel()
    order = np.lexsort((-np.repeat(weights, 2), ends))
    place = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    return pairs[np.unique(order[place < _PARTNERS] // 2)]


def groups_of(pairs: list[tuple[Image, Image]]) -> dict[Image, Image]:
    """For each image in a confirmed pair, the least of all that it is connected to."""
    parents: dict[Image, Image] = {}

    def root(image: Image) -> Image:
        while (parent := parents.setdefault(image, image)) != image:
            parents[image], image = parents[parent], parent
        return image

    for pair in pairs:
        low, high = sorted(map(root, pair))
        parents[high] = low
    return {image: root(image) for image in list(parents)}
