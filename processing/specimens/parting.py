"""Decide which regions are several touching objects, and part them.

A lobed leaf or a butterfly has necks and notches too. So a region is cut only if its parts are
convex, or look like the objects that lie alone on the same sheet.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.specimens.cutting import cut_at_necks, cut_between_notches
from processing.specimens.props import is_rectangle
from processing.specimens.regions import Region


@dataclass(frozen=True)
class PartingParameters:
    """Chosen on the tuning half of `specimens`, and on generated sheets of seeds and leaves."""

    # A neck's width, as a share of the narrower body's, below which they may be two objects.
    neck: float = 0.88  # If the parts resemble the sheet's single objects, and are convex.
    unequal_neck: float = 0.75  # If they are convex, and not the two halves of one animal.
    narrow_neck: float = 0.5  # If they are convex.
    contact: float = 0.2  # If they only resemble those in size.
    convex: float = 0.93  # Solidity.
    halves: float = 1.1  # The ratio of areas within which two parts may be a left and a right.
    size_ratio: float = 1.8  # Between areas that resemble each other.
    min_clump: float = 1.3  # Times the area of a single object.
    min_prop: float = 0.2  # Of a region, for a rectangular part to be a ruler that touches it.


PARAMETERS = PartingParameters()


def parted(regions: Sequence[Region]) -> list[Region]:
    """Each region, or the objects that it is a clump of."""
    finest = [_finest_parts(region) for region in regions]
    singles = [parts[0].area for parts in finest if len(parts) == 1]
    usual = float(np.median(singles)) if singles else None
    return [
        part
        for region, parts in zip(regions, finest, strict=True)
        for part in (parts if len(parts) == 1 else _objects_in(region, parts, usual))
    ]


def without_props(region: Region) -> list[Region]:
    """A region, or its parts if a ruler or a card touches the rest."""
    parts = cut_between_notches(region) if region.solidity < PARAMETERS.convex else []
    least = PARAMETERS.min_prop * region.area
    props = [part for part in parts if part.area > least and is_rectangle(part)]
    if len(parts) < 2 or not props:
        return [region]
    rest = region.mask.copy()
    for prop in props:
        rest[Region(prop.mask, prop.left - region.left, prop.top - region.top).window] &= ~prop.mask
    return [*props, *region.parts(rest)]


def _finest_parts(region: Region) -> list[Region]:
    pieces = cut_between_notches(region)
    return [part for piece in pieces for part in cut_at_necks(piece, PARAMETERS.neck)]


def _objects_in(region: Region, finest: list[Region], usual: float | None) -> list[Region]:
    limits = PARAMETERS

    def are_usual(parts: list[Region]) -> bool:
        if usual is None or region.area < limits.min_clump * usual:
            return False
        ratios = np.array([part.area for part in parts]) / usual
        return bool(np.median(np.maximum(ratios, 1 / ratios)) < limits.size_ratio)

    def convex_share(parts: list[Region]) -> float:
        # The stairs of the pixel grid lower a small part's solidity.
        return float(np.mean([p.solidity + 0.7 * p.area**-0.5 > limits.convex for p in parts]))

    if are_usual(finest) and convex_share(finest) >= 0.5:
        return finest
    areas = sorted(part.area for part in finest)
    are_halves = areas[-1] < limits.halves * areas[-2]
    bodies = cut_at_necks(region, limits.narrow_neck if are_halves else limits.unequal_neck)
    hub = max(bodies, key=lambda body: body.area)  # That of a rosette or a lobed leaf is ragged.
    if len(bodies) > 1 and convex_share(bodies) >= 0.8 and convex_share([hub]):
        # A straight cut is the truer one, and a heap with no single objects needs every cut.
        return finest if convex_share(finest) >= 0.8 and len(finest) < 1.5 * len(bodies) else bodies
    bodies = cut_at_necks(region, limits.contact)
    return bodies if are_usual(bodies) else [region]
