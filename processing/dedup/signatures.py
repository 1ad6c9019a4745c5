"""Recognise the copies of a picture that is not kept, from hashes of its keypoints.

A signature holds each keypoint's place and size, and a sign hash (SimHash) of its descriptor. It
has no pixel, colour or brightness. Two pictures are copies if, once they are aligned, most
keypoints of the part that both show are in both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from processing.arrays import Flags, Floats, Integers, Pixels
from processing.dedup.alignment import ALIGNMENT, consensus
from processing.dedup.keypoints import (
    ORIENTATIONS,
    at_side,
    detect_dog_keypoints,
    in_each_orientation,
)
from processing.dedup.lsh import BANDS, LSH, band_keys, in_bands

KEYPOINT = np.dtype([("place", "<f2", 3), ("bits", "<u8", 2)])


@dataclass(frozen=True)
class SignatureParameters:
    """Chosen on the tuning half of `benchmarks.audit`. Lengths are in pixels at 160."""

    candidates: int = 4  # The signatures that a picture is compared with.
    crowd: int = 200  # The most codes of one bucket that vote.
    keypoints: int = 128
    max_hamming: int = 22  # Of 128 bits, between the hashes of matching keypoints.
    position_error: float = 0.9
    error_per_sigma: float = 0.12  # A large blob's place is less exact.
    log_scale_error: float = 0.15
    refinements: tuple[float, ...] = (3.0, 1.5)  # The multiple of those errors in each refit.
    stretch: tuple[float, float] = (0.95, 1.05)  # By which a refit may change the scale.
    least_sigma: float = 2.1
    min_overlap: float = 0.2  # As a share of the larger picture.
    min_matches: int = 4
    min_agreement: float = 1.5


SIGNATURES = SignatureParameters()


def signature_of(rgb: Pixels) -> bytes:
    """About 2 kB: the picture's size at the alignment's scale, then its keypoints. Unframe it."""
    size, places, descriptors = _keypoints(rgb)
    keypoints = np.empty(len(places), KEYPOINT)
    keypoints["place"], keypoints["bits"] = places, _hashed(descriptors)
    return size.astype(np.uint8).tobytes() + keypoints.tobytes()


class Suspect:
    """An unframed RGB picture, prepared for comparison with signatures."""

    def __init__(self, rgb: Pixels) -> None:
        self._size, self._places, descriptors = _keypoints(rgb)
        self._bits = _hashed(in_each_orientation(descriptors))

    def is_copy_of(self, signature: bytes) -> bool:
        return self.agreement(signature) >= SIGNATURES.min_agreement

    def agreement(self, signature: bytes) -> float:
        """The number of matching keypoints times their share, in the best orientation."""
        size = np.frombuffer(signature[:2], np.uint8).astype(float)
        keypoints = np.frombuffer(signature[2:], KEYPOINT)
        original, best = _View(size, keypoints["place"].astype(np.float32)), 0.0
        for bits, (swap, x, y) in zip(self._bits, ORIENTATIONS, strict=True):
            words = np.bitwise_count(keypoints["bits"][:, None] ^ bits)
            places = self._places[:, [1, 0, 2] if swap else [0, 1, 2]] * np.array([x, y, 1], "f4")
            suspect = _View(self._size[::-1] if swap else self._size, places)
            best = max(best, _agreement(original, suspect, words[..., 0] + words[..., 1]))
        return best


@dataclass(frozen=True)
class _View:
    size: Floats  # Width and height.
    places: Floats  # (n, 3), as in `Keypoints`.

    def count_detectable(self, places: Floats) -> int:
        """How many of the (n, 3) places lie inside, and are large enough to be detected."""
        is_inside = (abs(places[:, :2]) + 2 * places[:, 2:] < self.size / 2).all(axis=1)
        return int((is_inside & (places[:, 2] > SIGNATURES.least_sigma)).sum())


def _agreement(ours: _View, theirs: _View, hamming: Integers) -> float:
    """Align two views by their (n, m) Hamming distances, and score the keypoints that coincide."""
    limits = SIGNATURES
    here, there = np.nonzero(hamming <= limits.max_hamming)
    if len(here) < limits.min_matches:
        return 0.0
    distances, points, targets = hamming[here, there], ours.places[here], theirs.places[there]
    closest = np.argsort(distances, kind="stable")[: 2 * ALIGNMENT.keypoints]
    fit = consensus(0, points[closest], targets[closest])
    scale, shift = np.full(3, fit.scale), np.array([*fit.shift, 0])

    def coinciding(slack: float) -> Flags:
        moved = points * scale + shift
        allowed = max(fit.scale, 1) * limits.position_error + limits.error_per_sigma * targets[:, 2]
        is_near = np.linalg.norm((moved - targets)[:, :2], axis=1) < slack * allowed
        return is_near & (abs(np.log(moved[:, 2] / targets[:, 2])) < limits.log_scale_error)

    for slack in limits.refinements:
        if (inliers := coinciding(slack)).sum() < limits.min_matches:
            return 0.0
        for axis in (0, 1):  # Least squares for each, since sizes are rounded to whole pixels.
            source, target = points[inliers, axis], targets[inliers, axis]
            centred = source - source.mean()
            ratio = centred @ target / (centred @ centred + 1e-6)
            scale[axis] = np.clip(ratio, *(fit.scale * np.array(limits.stretch)))
            shift[axis] = (target - scale[axis] * source).mean()
    inliers = coinciding(1)
    low = np.maximum(-theirs.size / 2, shift[:2] - ours.size * fit.scale / 2)
    high = np.minimum(theirs.size / 2, shift[:2] + ours.size * fit.scale / 2)
    larger = max(theirs.size.prod(), ours.size.prod() * fit.scale**2)
    count = len(np.unique(here[inliers]))
    if count < limits.min_matches or (high - low).clip(0).prod() < limits.min_overlap * larger:
        return 0.0
    possible = min(
        theirs.count_detectable(ours.places * scale + shift),
        ours.count_detectable((theirs.places - shift) / scale),
    )
    closeness = 1 - distances[inliers].mean() / (limits.max_hamming + 1)
    return float(closeness * count**2 / max(possible, count))


def _keypoints(rgb: Pixels) -> tuple[Floats, Floats, Floats]:
    grey = cv2.cvtColor(at_side(rgb, ALIGNMENT.side), cv2.COLOR_RGB2GRAY)
    keypoints = detect_dog_keypoints(grey, SIGNATURES.keypoints)
    return np.array(grey.shape[::-1], float), keypoints.places, keypoints.descriptors


def _hashed(descriptors: Floats) -> Integers:
    """(..., terms) to (..., 2) 64-bit words."""
    bits = descriptors @ _planes(descriptors.shape[-1]) > 0
    return np.ascontiguousarray(np.packbits(bits, axis=-1)).view("<u8")


@cache
def _planes(terms: int) -> Floats:
    return np.random.RandomState(0).normal(size=(terms, 128))  # NumPy never changes this stream.


class CodeIndex:
    """The LSH codes of many pictures, in which to look up the likely originals of another."""

    def __init__(self, codes: Sequence[Integers]) -> None:
        self._owners = np.repeat(np.arange(len(codes)), [len(own) for own in codes])
        self._codes = np.vstack([np.empty((0, 2), "<u8"), *codes])
        keys = _keys(self._codes)
        order = np.argsort(keys, kind="stable")
        self._keys, self._rows = keys[order], (order // BANDS).astype(np.int32)

    def candidates(self, codes: Integers) -> list[int]:
        """The numbers of a few pictures, the likeliest first."""
        keys = _keys(codes)
        starts, ends = (self._keys.searchsorted(keys, side) for side in ("left", "right"))
        crowds = ends - starts
        asking, steps = np.nonzero(np.arange(SIGNATURES.crowd) < crowds[:, None])
        rows = self._rows[starts[asking] + steps]
        hamming = np.bitwise_count(self._codes[rows] ^ codes[asking // BANDS]).sum(1, dtype=int)
        votes = (LSH.max_hamming + 1 - hamming).clip(0) * np.minimum(LSH.window / crowds[asking], 1)
        owners, places = np.unique(self._owners[rows], return_inverse=True)
        totals = np.bincount(places, votes)
        best = np.argsort(-totals, kind="stable")[: SIGNATURES.candidates]
        return list(owners[best[totals[best] > 0]].tolist())


def _keys(codes: Integers) -> Integers:
    _, repeated, bands = in_bands(np.arange(len(codes)), codes)
    return band_keys(repeated, bands).astype(np.uint32)
