"""Positions on the globe. As Cartesian points they have no seam at the date line or the poles."""

from collections import defaultdict
from itertools import product

import numpy as np

from processing.arrays import Floats, Integers

GROUP_METRES = 500
_EARTH_METRES = 6_371_000


def to_cartesian(degrees: Floats) -> Floats:
    """Convert n x 2 latitudes and longitudes to n x 3 Cartesian coordinates, in metres."""
    lat, lon = np.radians(degrees).T
    axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    return _EARTH_METRES * np.stack(axes, axis=-1)


def metres_between(first: Floats, second: Floats) -> Floats:
    """The great-circle distance between positions in degrees."""
    chord = np.linalg.norm(to_cartesian(first) - to_cartesian(second), axis=-1)
    return 2 * _EARTH_METRES * np.arcsin(np.minimum(chord / (2 * _EARTH_METRES), 1))


def mean_position(degrees: Floats) -> Floats:
    x, y, z = to_cartesian(degrees).mean(axis=0)
    return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def group_positions(degrees: Floats, centres: Floats) -> tuple[Integers, Floats]:
    """Leader clustering: each position's group, and the centres with any new ones after them.

    A position joins the oldest centre within reach, so no new photo moves an old one.
    """
    known = np.vstack([centres.reshape(-1, 2), degrees])
    points, chosen, groups = to_cartesian(known), list[int](), []
    cells: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for at, cell in enumerate(np.floor(points / GROUP_METRES).astype(int).tolist()):
        around = product(*((step - 1, step, step + 1) for step in cell))
        near = sorted(group for key in around for group in cells.get(key, ()))
        reached = (
            group
            for group in near
            if np.linalg.norm(points[chosen[group]] - points[at]) <= GROUP_METRES
        )
        group = next(reached, None) if at >= len(centres) else None
        if group is None:
            cells[tuple(cell)].append(group := len(chosen))
            chosen.append(at)
        groups.append(group)
    return np.array(groups[len(centres) :], int), known[chosen]
