"""Lay one thumbnail on another: match keypoints, fit by exhaustive RANSAC, and refine by ECC.

A copy differs by a scale, a shift, and one of eight orientations. One match fixes all of those,
so every match is tried as a hypothesis, and the result is not random.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.dedup.keypoints import (
    ORIENTATIONS,
    at_side,
    detect_dog_keypoints,
    in_each_orientation,
)


@dataclass(frozen=True)
class AlignmentParameters:
    """Chosen on the tuning half of `benchmarks.copies`. Lengths are in pixels at `side`."""

    side: int = 160
    keypoints: int = 48
    min_cosine: float = 0.85  # Between matching descriptors.
    position_error: float = 3.0  # That an inlier may have,
    position_drift: float = 0.12  # with this much more for each pixel from the hypothesis,
    log_scale_error: float = 0.2  # and in its scale.
    size_weight: float = 20  # Keypoint sizes tell the scale as well as two places this far apart.
    min_inliers: int = 4
    likely_inliers: int = 10  # With fewer, a quick test comes before the full fit.
    orientations: int = 3  # The most that are tried, since a symmetric object fits in several.
    min_overlap: float = 0.33  # As a share of each picture's area.
    margin: int = 3  # Left off the overlap, whose edges may be soft.
    min_side: int = 12
    blur: float = 0.8  # Hides the differences between ways of resampling.
    edge_sigma: float = 3
    edge_contrast: float = 12  # Grey levels beyond which an edge counts for no more.
    ecc_steps: int = 8
    ecc_gain: float = 1e-3  # The least rise in correlation that is worth another step.
    min_fit: float = 0.4  # Values of the ECC.
    promising_fit: float = 0.6
    good_fit: float = 0.9
    max_shear: float = 0.025  # More than this is another view.


ALIGNMENT = AlignmentParameters()
_HALVING = np.array([1, 1, 0.5], np.float32)  # Scales a warp's shift to pictures of half the size.


@dataclass(frozen=True)
class Placement:
    """Orient the second picture, and a point x from the first's centre is at scale * x + shift."""

    inliers: int
    orientation: int
    scale: float
    shift: Floats


def overlaps(first: Pixels, second: Pixels) -> Iterator[tuple[Pixels, Pixels]]:
    """For each way in which two RGB pictures line up, the part that both show, pixel for pixel."""
    # A small copy has lost fine detail, so the other picture must lose it too.
    side = min(ALIGNMENT.side, max(first.shape[:2]), max(second.shape[:2]))
    first, second = (at_side(at_side(rgb, side), ALIGNMENT.side) for rgb in (first, second))
    for placement in _placements(first, second):
        swap, x, y = ORIENTATIONS[placement.orientation]
        other = np.ascontiguousarray((second.swapaxes(0, 1) if swap else second)[::y, ::x])
        scale, shift = placement.scale, placement.shift
        is_likely = placement.inliers >= ALIGNMENT.likely_inliers
        # The picture that shows the content smaller is the template, so that none is enlarged.
        if scale >= 1:
            overlap = _refined_overlap(first, other, scale, shift, is_likely)
        else:
            overlap = _refined_overlap(other, first, 1 / scale, -shift / scale, is_likely)
        if overlap:
            yield overlap


def _placements(first: Pixels, second: Pixels) -> list[Placement]:
    """The best placement in each of the likeliest orientations, those with most inliers first."""
    ours, theirs = (
        detect_dog_keypoints(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), ALIGNMENT.keypoints)
        for rgb in (first, second)
    )
    cosines = ours.descriptors @ in_each_orientation(theirs.descriptors).swapaxes(1, 2)
    found = []
    for orientation, (swap, x, y) in enumerate(ORIENTATIONS):
        here, there = np.nonzero(cosines[orientation] > ALIGNMENT.min_cosine)
        if len(here) >= ALIGNMENT.min_inliers:
            # A repeated pattern matches everywhere, and the fit takes quadratic time.
            best = np.argsort(-cosines[orientation, here, there])[: 2 * ALIGNMENT.keypoints]
            places = theirs.places[:, [1, 0, 2] if swap else [0, 1, 2]] * np.array([x, y, 1], "f4")
            found.append(consensus(orientation, ours.places[here[best]], places[there[best]]))
    found.sort(key=lambda placement: -placement.inliers)
    least = max([ALIGNMENT.min_inliers, *(best.inliers / 2 for best in found[:1])])
    return [fit for fit in found[: ALIGNMENT.orientations] if fit.inliers >= least]


def consensus(orientation: int, here: Floats, there: Floats) -> Placement:
    """Fit a scale and shift to the largest consistent set of (n, 3) matched places."""
    scales = there[:, 2] / here[:, 2]
    points, targets = (places[:, 0] + 1j * places[:, 1] for places in (here, there))
    offsets = points - points[:, None]
    errors = abs(targets[:, None] + scales[:, None] * offsets - targets)
    agree = errors < ALIGNMENT.position_error + ALIGNMENT.position_drift * abs(offsets)
    agree &= abs(np.log(scales / scales[:, None])) < ALIGNMENT.log_scale_error
    inliers = np.flatnonzero(agree[agree.sum(axis=1).argmax()])
    points, targets = points[inliers], targets[inliers]
    # A weighted median over pairs of matches, which a few loose inliers cannot pull. The
    # keypoints' own sizes decide only where they lie too close together.
    spans = abs(points - points[:, None]).ravel() + 1e-6
    ratios = np.append(abs(targets - targets[:, None]).ravel() / spans, scales[inliers].mean())
    order = ratios.argsort()
    weights = np.append(spans, ALIGNMENT.size_weight)[order].cumsum()
    scale = max(float(ratios[order[weights.searchsorted(weights[-1] / 2)]]), 1e-3)
    shift = np.median(there[inliers, :2] - scale * here[inliers, :2], axis=0)
    return Placement(len(inliers), orientation, scale, shift)


def _refined_overlap(
    template: Pixels, other: Pixels, scale: float, shift: Floats, is_likely: bool
) -> tuple[Pixels, Pixels] | None:
    """Refine a placement by ECC, and warp `other` onto `template`. None if they do not fit."""
    size, other_size = np.array(template.shape[1::-1]), np.array(other.shape[1::-1])
    shift = shift + (other_size - 1) / 2 - scale * (size - 1) / 2  # From the corners.
    low = np.ceil(np.maximum(0, -shift / scale)).astype(int) + ALIGNMENT.margin
    high = np.minimum(size, (other_size - shift) / scale).astype(int) - ALIGNMENT.margin
    share = (high - low + 2 * ALIGNMENT.margin).prod() / max(
        size.prod(), other_size.prod() / scale**2
    )
    if (high - low).min() < ALIGNMENT.min_side or share < ALIGNMENT.min_overlap:
        return None
    template = cv2.GaussianBlur(template, (0, 0), ALIGNMENT.blur)
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    other = cv2.GaussianBlur(other, (0, 0), ALIGNMENT.blur * scale)
    x, y = shift + scale * low
    start = np.array([[scale, 0, x], [0, scale, y]], np.float32)
    ours, theirs = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (template, other))
    halves = _halved(ours[window], 1), _halved(theirs, scale)
    # Most candidates are unrelated, and two steps at half the size show that cheaply.
    if not is_likely and _ecc(*halves, start * _HALVING, steps=2)[0] < ALIGNMENT.promising_fit:
        return None
    edges = _edges(ours, 1)[window], _edges(theirs, scale)
    fit, warp = _ecc(*edges, start)
    if fit < ALIGNMENT.good_fit:
        # A fine, repeated pattern can trap the fit, so it is begun again at half the size.
        rough_fit, rough = _ecc(*halves, start * _HALVING)
        if rough_fit >= ALIGNMENT.good_fit:
            fit, warp = max((fit, warp), _ecc(*edges, rough / _HALVING), key=itemgetter(0))
    if fit < ALIGNMENT.min_fit:
        return None
    if max(abs(warp[0, 1]), abs(warp[1, 0])) > ALIGNMENT.max_shear * scale:
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return template[window], cv2.warpAffine(
        other, warp, (high - low).tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def _ecc(
    template: Floats, other: Floats, warp: Floats, steps: int = ALIGNMENT.ecc_steps
) -> tuple[float, Floats]:
    """Refine a (2, 3) affine warp, and give its enhanced correlation coefficient (ECC) first."""
    kinds = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS
    stop = kinds, steps, ALIGNMENT.ecc_gain
    no_mask: Any = None
    try:
        return cv2.findTransformECC(
            template, other, warp.copy(), cv2.MOTION_AFFINE, stop, no_mask, 1
        )
    except cv2.error:  # It did not converge.
        return 0.0, warp


def _halved(grey: Pixels, scale: float) -> Floats:
    smaller = cv2.GaussianBlur(cv2.pyrDown(grey), (3, 3), 0)
    return high_pass(smaller, 2 * ALIGNMENT.edge_sigma * scale)


def _edges(grey: Pixels, scale: float) -> Floats:
    """High-passed and compressed, so that neither a change of tone nor bold text pulls the fit."""
    return np.tanh(high_pass(grey, ALIGNMENT.edge_sigma * scale) / ALIGNMENT.edge_contrast)


def high_pass(grey: Pixels | Floats, sigma: float) -> Floats:
    """A (rows, columns) picture less its Gaussian blur."""
    values = grey.astype(np.float32)
    return values - cv2.GaussianBlur(values, (0, 0), sigma)
