"""Banded LSH over 128-bit keypoint codes, which proposes the pairs that may be copies."""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.weights import load_weights

BANDS = 6
_BAND_BITS = 21  # Three bands fit in a 64-bit word.
_KEY_BITS = _BAND_BITS + BANDS.bit_length()


@dataclass(frozen=True)
class LshParameters:
    """Chosen on the tuning half of `benchmarks.copies`, for recall with few pairs to verify."""

    stop_cosine: float = 0.92  # A descriptor this near to a stop word is not hashed,
    min_codes: int = 20  # unless the picture would be left with fewer codes than this.
    max_hamming: int = 20  # Bits of 128 in which two codes may differ and still match.
    window: int = 12  # Codes that each is compared with in a crowded bucket, to keep work linear.


LSH = LshParameters()


def codes_of(descriptors: Floats) -> Integers:
    """Hash (n, terms) canonical descriptors by random hyperplanes to (m, 2) 64-bit words.

    Those near a stop word, such as a plain corner or ridge, are left out: most pictures have them.
    """
    weights = load_weights("copies")
    nearness = (descriptors @ weights["stop_words"].T).max(axis=1)
    is_telling = nearness < LSH.stop_cosine
    is_telling[np.argsort(nearness, kind="stable")[: LSH.min_codes]] = True
    bits = descriptors[is_telling] @ weights["planes"] > weights["offsets"]
    return np.packbits(bits, axis=1, bitorder="little").view("<u8")


def band_keys(codes: Integers, bands: Integers | int) -> Integers:
    """Each code's bucket: the bits of the given band, with the band's number above them."""
    bands = np.broadcast_to(bands, len(codes)).astype(np.uint64)
    words = np.where(bands < 3, codes[:, 0], codes[:, 1])
    return words >> bands % 3 * _BAND_BITS & (1 << _BAND_BITS) - 1 | bands << _BAND_BITS


def in_bands(images: Integers, codes: Integers) -> tuple[Integers, Integers, Integers]:
    """Repeat (n,) images and their (n, 2) codes for each band, and add the bands' numbers."""
    bands = np.tile(np.arange(BANDS, dtype=np.uint8), len(codes))
    return np.repeat(images, BANDS), np.repeat(codes, BANDS, axis=0), bands


def collisions(images: Integers, codes: Integers, bands: Integers) -> tuple[Integers, Integers]:
    """The (m, 2) pairs of images whose codes share a bucket, and the (m,) votes for each pair.

    A row is one band of one code. A match gives more votes the smaller its Hamming distance, and
    fewer in a crowded bucket, such as that of a backdrop that many pictures share.
    All the rows of a bucket must be given together.
    """
    keys = band_keys(codes, bands)
    order = _sorted_rows(keys, codes[:, 0] ^ codes[:, 1], images)
    keys, pairs, votes = keys[order], [np.empty((0, 2), images.dtype)], [np.empty(0, int)]
    crowds = np.diff(np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True]))
    rarity = np.repeat(np.minimum(LSH.window / crowds, 1), crowds)
    starts = np.arange(len(keys))
    for step in range(1, LSH.window + 1):
        starts = starts[starts + step < len(keys)]
        starts = starts[keys[starts] == keys[starts + step]]
        first, second = order[starts], order[starts + step]
        hamming = np.bitwise_count(codes[first] ^ codes[second]).sum(axis=1, dtype=int)
        is_match = (hamming <= LSH.max_hamming) & (images[first] != images[second])
        pairs.append(np.sort(np.stack([images[first], images[second]], axis=1)[is_match], axis=1))
        closeness = LSH.max_hamming + 1 - hamming[is_match]
        votes.append(np.ceil(closeness * rarity[starts[is_match]]).astype(int))
    return sum_votes(np.vstack(pairs), np.concatenate(votes))


def _sorted_rows(keys: Integers, hashes: Integers, images: Integers) -> Integers:
    """Order rows by key, hash and image. One sort of the leading 64 bits leaves few ties."""
    leading = keys << 64 - _KEY_BITS | hashes >> _KEY_BITS
    order = np.argsort(leading)
    is_tied = np.diff(leading[order]) == 0
    places = np.flatnonzero(np.r_[is_tied, False] | np.r_[False, is_tied])
    tied = np.sort(order[places])
    order[places] = tied[np.lexsort((images[tied], hashes[tied], keys[tied]))]
    return order


def sum_votes(pairs: Integers, votes: Integers) -> tuple[Integers, Integers]:
    """The distinct pairs, in order, and the total of each one's votes."""
    order = np.lexsort(pairs.T[::-1])
    pairs = pairs[order]
    starts = np.flatnonzero(np.r_[True, (pairs[1:] != pairs[:-1]).any(axis=1)])[: len(pairs)]
    return pairs[starts], np.add.reduceat(votes[order], starts)
