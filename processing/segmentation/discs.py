"""Part round objects that touch, such as fruit, by covering their mask with inscribed discs."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats


@dataclass(frozen=True)
class DiscParameters:
    """Strict by design, so that pears, butterflies and capsules stay whole."""

    min_radius: float = 0.72  # Of the largest disc's.
    min_spacing: float = 1.3  # Between two centres, in radii.
    min_free_edge: float = 0.5  # The share of a disc's circumference that is the mask's edge.
    min_cover: float = 0.92  # Of the mask.


PARAMETERS = DiscParameters()


def part_discs(log_odds: Floats) -> list[Floats]:
    """Log odds for each round object, if the mask is a heap of them. Otherwise just the given."""
    mask = log_odds > 0
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    least = max(PARAMETERS.min_radius * float(depth.max()), 8)
    peaks = np.argwhere((depth >= cv2.dilate(depth, np.ones((9, 9)))) & (depth >= least))
    around = np.exp(2j * np.pi * np.arange(36) / 36).view(float).reshape(-1, 2)
    y, x = np.ogrid[: len(mask), : mask.shape[1]]
    centres: list[Floats] = []
    insides = []
    for centre in peaks[:: len(peaks) // 40 + 1]:
        radius = depth[tuple(centre)]
        ring = (centre + 1.15 * radius * around).astype(int).clip(0, np.subtract(mask.shape, 1))
        is_new = all(np.hypot(*(centre - other)) > radius / 2 for other in centres)
        if not is_new or (~mask[tuple(ring.T)]).mean() < PARAMETERS.min_free_edge:
            continue  # The middle of a heap is deep too, but has no round edge.
        if any(np.hypot(*(centre - other)) < PARAMETERS.min_spacing * radius for other in centres):
            return [log_odds]
        centres.append(centre)
        insides.append(1.06 * radius - np.hypot(y - centre[0], x - centre[1], dtype=np.float32))
    if len(centres) < 2 or (np.max(insides, axis=0) > 0)[mask].mean() < PARAMETERS.min_cover:
        return [log_odds]
    rivals = (np.delete(insides, own, axis=0).max(axis=0) for own in range(len(insides)))
    return [
        np.minimum(log_odds, (inside - rival) / 8)
        for inside, rival in zip(insides, rivals, strict=True)
    ]
