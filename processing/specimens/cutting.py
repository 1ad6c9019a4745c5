"""Two ways to cut a clump of objects: between concave points, and by a distance watershed."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from processing.arrays import Floats, Integers
from processing.specimens.regions import Region


@dataclass(frozen=True)
class CuttingParameters:
    """Chosen on generated sheets of seeds and leaves."""

    arm: float = 0.4  # Along which a notch is measured, as a share of the inscribed radius.
    min_bend: float = 0.95  # Radians, by which an outline turns at a notch.
    min_facing: float = 0.6  # The cosine between a cut and the way that each of its notches points.
    max_cut: float = 3  # Inscribed radii.
    min_part: float = 0.03  # Of the largest part. A smaller one is a stalk or a leg.


PARAMETERS = CuttingParameters()
_MARKER_LEVELS, _FLOOD_LEVELS = 20, 10


def depth_of(region: Region) -> Floats:
    """Each pixel's distance from the region's edge. The greatest is its inscribed radius."""
    padded = np.pad(region.mask, 1)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def cut_between_notches(region: Region, max_length: float = PARAMETERS.max_cut) -> list[Region]:
    """Cut straight across wherever two sharp notches face each other, as they do at a contact.

    `max_length` is in units of the region's inscribed radius.
    """
    radius = float(depth_of(region).max())
    places, directions = _notches(region, max(3, round(PARAMETERS.arm * radius)))
    points = np.stack([places.real, places.imag], axis=1)
    first, second = KDTree(points).query_pairs(max_length * radius, output_type="ndarray").T
    chords = places[second] - places[first]
    along = chords / (abs(chords) + 1e-9)
    facing = np.minimum((along / directions[first]).real, (-along / directions[second]).real)
    facing[abs(chords) <= 3] = 1  # So short a chord has no direction to speak of.
    mask, used = region.mask.copy(), set[int]()
    for pair in np.argsort(abs(chords) / np.maximum(facing, 0.01) ** 2):
        ends = {int(first[pair]), int(second[pair])}
        if facing[pair] < PARAMETERS.min_facing or ends & used:
            continue
        start, end = points[sorted(ends)]
        x, y = np.rint(np.linspace(start, end, 12)).astype(int).T
        if region.mask[y, x].mean() > 0.8:
            cv2.line(mask, start.astype(int).tolist(), end.astype(int).tolist(), (0,), 2)
            used |= ends
    if not used:
        return [region]
    labels = cv2.connectedComponents(mask, connectivity=4)[1]
    return _parts(region, _nearest(_without_small(labels)) * region.mask)


def cut_at_necks(region: Region, neck: float) -> list[Region]:
    """Cut wherever the region narrows to less than `neck` times its width on both sides."""
    depth = depth_of(region)
    if (markers := _markers(depth, neck)).max() < 2:
        return [region]
    return _parts(region, _flooded(_without_small(_flooded(markers, depth)), depth))


def _notches(region: Region, arm: int) -> tuple[Floats, Floats]:
    """The sharp concave points of the outline and its holes, and where they point, as x + iy."""
    places, directions = [np.zeros(0, complex)], [np.zeros(0, complex)]
    for contour in cv2.findContours(region.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        path = contour[:, 0] @ [1, 1j]
        step = min(arm, max(len(path) // 6, 1))
        before, after = path - np.roll(path, step), np.roll(path, -step) - path
        bends = np.angle(after * before.conj())  # OpenCV keeps the region on one side.
        is_peak = bends >= ndimage.maximum_filter1d(bends, 2 * step + 1, mode="wrap")
        found = np.flatnonzero(is_peak & (bends > PARAMETERS.min_bend))
        found = found[np.diff(found, prepend=-step - 1) > step]
        pointing = np.exp(1j * np.angle(before[found])) - np.exp(1j * np.angle(after[found]))
        places.append(path[found])
        directions.append(np.exp(1j * np.angle(pointing)))
    return np.concatenate(places), np.concatenate(directions)


def _markers(depth: Floats, neck: float) -> Integers:
    """Label the peaks of a distance map that a saddle below `neck` times their height isolates."""
    labels, highest = np.zeros(depth.shape, np.int32), neck * float(depth.max())
    for level in np.geomspace(max(highest, 1), max(0.15 * highest, 1), _MARKER_LEVELS):
        count, islands = cv2.connectedComponents((depth >= level).view(np.uint8))
        is_new = np.zeros(count, bool)
        # The pixel grid alone makes ripples of up to a pixel.
        is_new[islands[depth >= max(level / neck, level + 1) - 1e-3]] = True
        is_new[islands[labels > 0]] = False
        if is_new.any():
            labels += ((np.cumsum(is_new, dtype=np.int32) + labels.max()) * is_new)[islands]
    return labels


def _flooded(labels: Integers, depth: Floats) -> Integers:
    """Grow the labels downhill, a level at a time, until they fill the region."""
    for level in np.linspace(depth.max(), 0, _FLOOD_LEVELS)[1:]:
        count, islands = cv2.connectedComponents((depth > level).view(np.uint8))
        is_reached = np.zeros(count, bool)
        is_reached[islands[labels > 0]] = True
        if (is_new := (depth > level) & is_reached[islands] & (labels == 0)).any():
            labels = np.where(is_new, _nearest(labels), labels)
    return labels


def _nearest(labels: Integers) -> Integers:
    """Each pixel's nearest label other than 0."""
    where = ndimage.distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
    return labels[tuple(where)]


def _without_small(labels: Integers) -> Integers:
    sizes = np.bincount(labels.ravel())
    return labels * (sizes >= PARAMETERS.min_part * sizes[1:].max(initial=0))[labels]


def _parts(region: Region, labels: Integers) -> list[Region]:
    parts = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            top, left = (max(side.start - 2, 0) for side in box)
            mask = labels[top : box[0].stop + 2, left : box[1].stop + 2] == label
            parts.append(Region(mask.view(np.uint8), region.left + left, region.top + top))
    return parts or [region]
