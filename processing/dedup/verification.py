"""The second test: lay one picture on the other, and see whether the fine detail is the same.

Two views of an object, or two look-alike products, agree in outline but not in detail.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.dedup.landmarks import MIRRORING, SIDE, Landmarks, at_side, find_landmarks

COMPARED_SIDE = 160
_BLOCK = 8
_MARGIN = 3
_MIN_OVERLAP = 0.4  # Of each picture.
_TEXTURED = 4.0  # The mean square of a block's detail.


@dataclass(frozen=True)
class Agreement:
    blocks: int  # With the same detail in both.
    same: float  # Shares of the blocks with detail: it is the same in both,
    added: float  # one picture has more, as under a watermark,
    likeness: float  # and the median correlation where it is the same.
    hue_gap: float  # Near its worst, which tells one product from its twin in another colour.

    @property
    def is_copy(self) -> bool:
        # A plain outline is easily matched by another object's, so it must match more closely.
        needed = np.interp(self.blocks, [70, 170], [0.983, 0.91])
        differing = 1 - self.same - self.added
        return bool(
            self.same >= 0.5
            and differing <= 0.15
            and self.likeness >= needed
            and self.hue_gap <= 16
        )


def are_copies(first: Pixels, second: Pixels) -> bool:
    return any(it.is_copy for it in agreements(first, second))


def agreements(first: Pixels, second: Pixels) -> Iterator[Agreement]:
    """One for each way, plain or mirrored, in which the two RGB pictures line up."""
    # A small copy has lost fine detail, so the other must lose it too.
    side = min(COMPARED_SIDE, *(max(it.shape[:2]) for it in (first, second)))
    first, second = (at_side(at_side(it, side), COMPARED_SIDE) for it in (first, second))
    ours, theirs = (find_landmarks(cv2.cvtColor(it, cv2.COLOR_RGB2GRAY)) for it in (first, second))
    width = second.shape[1] * SIDE / COMPARED_SIDE
    mirrored = Landmarks(theirs.places * [-1, 1, 1] + [width - 1, 0, 0], theirs.patches * MIRRORING)
    options = [(*_placement(ours, theirs), second), (*_placement(ours, mirrored), second[:, ::-1])]
    for support, scale, shift, other in sorted(options, key=lambda option: -option[0]):
        if support < 2:
            return
        # The picture that shows its content smaller is the template, so that none is enlarged.
        pair = (
            (first, other, scale, shift)
            if scale >= 1
            else (other, first, 1 / scale, -shift / scale)
        )
        if agreement := _compared(*pair):
            yield agreement


def _placement(first: Landmarks, second: Landmarks) -> tuple[int, float, Floats]:
    """How many landmarks agree on a scale and shift from the first picture to the second."""
    ours, theirs = np.nonzero(first.patches @ second.patches.T > 0.85)
    if not len(ours):
        return 0, 1.0, np.zeros(2)
    here, there = first.places[ours], second.places[theirs]
    scales = there[:, 2] / here[:, 2]
    offsets = here[None, :, :2] - here[:, None, :2]
    errors = np.linalg.norm(
        there[:, None, :2] + scales[:, None, None] * offsets - there[:, :2], axis=2
    )
    agree = (errors < 2 + 0.12 * np.linalg.norm(offsets, axis=2)) & (
        abs(np.log(scales / scales[:, None])) < 0.2
    )
    chosen = agree[agree.sum(axis=1).argmax()]
    here, there = here[chosen], there[chosen]
    spread, other = here[:, :2] - here[:, :2].mean(axis=0), there[:, :2] - there[:, :2].mean(axis=0)
    # The blobs' sizes decide the scale only where they lie too close together to.
    scale = ((spread * other).sum() + 30 * np.median(scales[chosen])) / ((spread**2).sum() + 30)
    shift = np.median(there[:, :2] - scale * here[:, :2], axis=0) * COMPARED_SIDE / SIDE
    return len(here) if scale > 0.3 else 0, float(scale), shift


def _compared(template: Pixels, other: Pixels, scale: float, shift: Floats) -> Agreement | None:
    size, other_size = np.array(template.shape[1::-1]), np.array(other.shape[1::-1])
    low = np.ceil(np.maximum(0, -shift / scale)).astype(int) + _MARGIN
    high = np.minimum(size, (other_size - shift) / scale).astype(int) - _MARGIN
    overlap = np.maximum(high - low + 2 * _MARGIN, 0).prod()
    if (high - low).min() < 2 * _BLOCK or overlap < _MIN_OVERLAP * max(
        size.prod(), other_size.prod() / scale**2
    ):
        return None
    template = cv2.GaussianBlur(template, (0, 0), 0.8)[low[1] : high[1], low[0] : high[0]]
    other = cv2.GaussianBlur(np.ascontiguousarray(other), (0, 0), 0.8 * scale)
    x, y = shift + scale * low
    warp: Floats = np.array([[scale, 0, x], [0, scale, y]], np.float32)
    greys = [cv2.cvtColor(it, cv2.COLOR_RGB2GRAY) for it in (template, other)]
    try:
        # Detail alone drives the fit, which a watermark or a change of tone then cannot pull.
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3
        no_mask: Any = None
        warp = cv2.findTransformECC(
            _detail(greys[0], 4),
            _detail(greys[1], 4 * scale),
            warp,
            cv2.MOTION_AFFINE,
            stop,
            no_mask,
            1,
        )[1]
    except cv2.error:
        return None
    if max(abs(warp[0, 1]), abs(warp[1, 0])) > 0.025 * scale:
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    other = cv2.warpAffine(
        other, warp, (high - low).tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )

    ours, theirs = _detail(greys[0], 2), _detail(cv2.cvtColor(other, cv2.COLOR_RGB2GRAY), 2)
    energy, other_energy, shared = _blocks(ours**2), _blocks(theirs**2), _blocks(ours * theirs)
    is_textured = np.maximum(energy, other_energy) > _TEXTURED
    likeness = (2 * shared + 0.5) / (energy + other_energy + 0.5)
    is_same = is_textured & (likeness > 0.8)
    if is_same.sum() < 8:
        return None
    # An overlay adds detail to one picture, and leaves the other's showing through.
    is_richer = np.stack([energy > 2 * other_energy, other_energy > 2 * energy])
    added = (is_richer & is_textured & ~is_same).sum(axis=(1, 2)).max()
    gaps = _blocks(template.astype(np.float32) - other)[is_same]
    return Agreement(
        is_same.sum(),
        is_same.sum() / is_textured.sum(),
        added / is_textured.sum(),
        float(np.median(likeness[is_same])),
        float(np.percentile(np.ptp(gaps, axis=1), 95)),
    )


def _detail(grey: Pixels, sigma: float) -> Floats:
    values = grey.astype(np.float32)
    return values - cv2.GaussianBlur(values, (0, 0), sigma)


def _blocks(values: Floats) -> Floats:
    rows, columns = len(values) // _BLOCK, values.shape[1] // _BLOCK
    return cv2.resize(
        values[: rows * _BLOCK, : columns * _BLOCK], (columns, rows), interpolation=cv2.INTER_AREA
    )
