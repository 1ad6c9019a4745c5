"""Find specimens that lie on a holder of their own, such as a sheet of paper, a dish or a lid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.specimens.backdrop import edges_of, find_backdrop
from processing.specimens.cutting import depth_of
from processing.specimens.foreground import Foreground, foreground_of
from processing.specimens.morphology import dilated, eroded, filled
from processing.specimens.props import is_disc, is_rectangle
from processing.specimens.regions import Region, regions_of


@dataclass(frozen=True)
class HolderParameters:
    """Chosen by eye on the tuning half of `specimens`, and on generated sheets."""

    min_share: float = 0.15  # Of the picture.
    min_lid_share: float = 0.02  # For a round, grey one under something colourful.
    roundness: float = 0.06
    leak: float = 0.6  # Of a round one's width. What is narrower has leaked through its edge.
    grey: float = 20  # Chroma, in CIELAB units.
    min_cover: float = 0.005  # Of the holder, by what lies on it.


PARAMETERS = HolderParameters()


def on_holders(
    lab: Floats, gradient: Floats, elsewhere: Pixels | None
) -> tuple[Foreground, Pixels] | None:
    """What lies on the picture's plain rectangles and discs, and a mask of those.

    `elsewhere` marks the backdrop around them, if the picture has one.
    """
    limits, size = PARAMETERS, gradient.size
    smooth = 1 - dilated(edges_of(gradient, float(np.percentile(gradient[::3, ::3], 40))), 3)
    if elsewhere is not None:
        smooth &= 1 - dilated(elsewhere, 9)
    holders, found = np.zeros_like(smooth), []
    for patch in _plain_patches(smooth):
        hull = cv2.convexHull(cv2.findNonZero(patch.mask)) + np.array(
            [patch.left, patch.top], np.int32
        )
        within: Pixels = cv2.fillConvexPoly(np.zeros_like(smooth), hull, (1,))
        holder = next(regions_of(within))
        is_large, is_round = (
            holder.area > limits.min_share * size,
            is_disc(holder, limits.roundness),
        )
        is_grey = _chroma(lab, patch) < limits.grey
        if not ((is_round and is_grey) or (is_large and is_rectangle(holder))):
            continue
        if (backdrop := find_backdrop(lab, gradient, within)) is None:
            continue
        contents = foreground_of(lab, gradient, backdrop, within)
        rim = within - eroded(within, 7)
        regions = [
            region
            for region in contents.regions
            if not (rim[region.window] & region.mask).any()
            and (is_large or _chroma(lab, region) > limits.grey)
        ]
        if sum(region.area for region in regions) > limits.min_cover * holder.area:
            holders |= within
            found.append(replace(contents, regions=regions, contrast=contents.contrast * within))
    if not found:
        return None
    coverage = np.max([part.coverage for part in found], axis=0)
    contrast = np.max([part.contrast for part in found], axis=0)
    regions = [region for part in found for region in part.regions]
    bare = np.max([part.bare for part in found], axis=0) | (1 - holders)
    return Foreground(regions, coverage, contrast, bare), holders


def _plain_patches(smooth: Pixels) -> Iterator[Region]:
    """The large smooth regions that enclose something, cut off where they leak through a gap."""
    least = PARAMETERS.min_lid_share * smooth.size
    for patch in regions_of(smooth, least / 2):
        whole = Region(filled(patch.mask), patch.left, patch.top)
        if whole.area - patch.area > PARAMETERS.min_cover * whole.area:
            if not is_rectangle(whole):
                depth = depth_of(whole)
                radius = PARAMETERS.leak * depth.max()
                to_core = cv2.distanceTransform((depth < radius).view(np.uint8), cv2.DIST_L2, 5)
                patch = replace(patch, mask=patch.mask & (to_core < radius))
            if patch.area > least / 2:
                yield patch


def _chroma(lab: Floats, region: Region) -> float:
    return float(np.hypot(*cv2.mean(lab[region.window], region.mask)[1:3]))
