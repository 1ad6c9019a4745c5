"""Outlines as SVG paths: over their photos, alone, and averaged."""

from collections.abc import Sequence

import numpy as np

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops, terms_of
from processing.arrays import Floats, Points

_MAX_AVERAGED, _MAX_OVERLAID = 500, 30


def overlay(row: Row, tolerance: float = 0.5) -> str:
    """Draw a row's outline in a box of its picture's proportions, whose longer side is 1000."""
    scale = 1000 / max(row["width"], row["height"])
    return "".join(svg_path(loop * scale, tolerance) for loop in outline_loops(row))


def silhouette(row: Row) -> str:
    """Draw a row's outline, centred in a square of 200."""
    loops = outline_loops(row)
    low, high = loops[0].min(axis=0), loops[0].max(axis=0)
    return "".join(
        svg_path((loop - (low + high) / 2) * 190 / (high - low).max() + 100) for loop in loops
    )


def svg_path(points: Points, tolerance: float = 0.5) -> str:
    """Write a closed polygon in whole units, simplified by Douglas-Peucker within `tolerance`."""
    import cv2

    corners = cv2.approxPolyDP(points.astype(np.float32), tolerance, closed=True)[:, 0]
    whole = np.rint(corners).astype(int)
    steps = " ".join(map(str, np.diff(whole, axis=0).ravel().tolist())).replace(" -", "-")
    return f"M{whole[0, 0]} {whole[0, 1]}l{steps or '0 0'}z"


def mean_and_members(members: Sequence[Row]) -> list[str]:
    """Draw a cluster's mean shape, and then some members aligned to it, in a square of 400."""
    from processing.shapes.fourier import aligned, describe
    from processing.shapes.morphospace import mean_shape

    terms = terms_of(members[:_MAX_AVERAGED])
    mean = mean_shape(terms, describe(outline_loops(members[0])[0]))
    return in_square([mean, *aligned(terms[:: -(-len(terms) // _MAX_OVERLAID)], mean)])


def typical_first(rows: Sequence[Row]) -> list[Row]:
    """Select the rows with a fit outline, and put the main prototype first."""
    outlined = [row for row in rows if row["has_outline"]]
    return sorted(outlined, key=lambda row: (row["cluster"], row["cluster_place"]) != (0, 0))


def in_square(shapes: Sequence[Floats]) -> list[str]:
    """Draw shapes from their Fourier terms, at one common scale, in a square of 400."""
    from processing.shapes.fourier import drawn

    loops = np.array([drawn(shape, 96) for shape in shapes])
    low, high = loops.min(axis=(0, 1)), loops.max(axis=(0, 1))
    scale = 380 / (high - low).max()
    return [svg_path((loop - (low + high) / 2) * scale + 200, 1) for loop in loops]
