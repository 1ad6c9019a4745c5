"""Positions on the globe. As points in space they have no seam at the date line or the poles."""

from collections import defaultdict
from itertools import product

import numpy as np

from processing.arrays import Floats, Integers

GROUP_METRES = 500
_EARTH_METRES = 6_371_000


def in_space(degrees: Floats) -> Floats:
    """From rows of latitude and longitude to metres from the Earth's centre."""
    lat, lon = np.radians(degrees).T
    axes = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    return _EARTH_METRES * np.stack(axes, axis=-1)


def metres_between(first: Floats, second: Floats) -> Floats:
    chord = np.linalg.norm(in_space(first) - in_space(second), axis=-1)
    return 2 * _EARTH_METRES * np.arcsin(np.minimum(chord / (2 * _EARTH_METRES), 1))


def mean_position(degrees: Floats) -> Floats:
    x, y, z = in_space(degrees).mean(axis=0)
    return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def grouped(degrees: Floats, centres: Floats) -> tuple[Integers, Floats]:
    """Each position's group, and the centres with any new ones after them.

    A position joins the oldest centre within reach, so no new photo moves an old one.
    """
    known = np.vstack([centres.reshape(-1, 2), degrees])
    points, chosen, groups = in_space(known), list[int](), []
    cells: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for at, cell in enumerate(np.floor(points / GROUP_METRES).astype(int).tolist()):
        around = product(*((it - 1, it, it + 1) for it in cell))
        near = sorted(group for key in around for group in cells.get(key, ()))
        reached = (
            it for it in near if np.linalg.norm(points[chosen[it]] - points[at]) <= GROUP_METRES
        )
        group = next(reached, None) if at >= len(centres) else None
        if group is None:
            cells[tuple(cell)].append(group := len(chosen))
            chosen.append(at)
        groups.append(group)
    return np.array(groups[len(centres) :], int), known[chosen]
