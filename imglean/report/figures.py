"""Outlines as SVG paths: over their photos, alone, averaged, and on a map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cluster.run.rows import Row
from imglean.dataset.outlines import outline_loops, terms_of
from processing.arrays import Floats, Points

_MAP_SIZE = np.array([2000, 1200])
_MAX_MAPPED, _MAX_OVERLAID = 400, 30


def overlay(row: Row) -> str:
    """The outline, where the longer side of the image is 1000."""
    return "".join(
        svg_path(loop * 1000 / max(row["width"], row["height"])) for loop in outline_loops(row)
    )


def silhouette(row: Row) -> str:
    """The outline, centred in a square of 200."""
    loops = outline_loops(row)
    low, high = loops[0].min(axis=0), loops[0].max(axis=0)
    return "".join(
        svg_path((loop - (low + high) / 2) * 190 / (high - low).max() + 100) for loop in loops
    )


def svg_path(points: Points) -> str:
    whole = np.rint(points).astype(int)
    steps = " ".join(map(str, np.diff(whole, axis=0).ravel().tolist())).replace(" -", "-")
    return f"M{whole[0, 0]} {whole[0, 1]}l{steps}z"


def mean_and_members(members: Sequence[Row]) -> list[str]:
    """A cluster's mean shape, and then its members laid on it, in a square of 400."""
    from processing.shapes.fourier import aligned, describe
    from processing.shapes.morphospace import mean_shape

    terms = terms_of(members[:500])
    mean = mean_shape(terms, describe(outline_loops(members[0])[0]))
    return _in_square([mean, *aligned(terms[:: -(-len(terms) // _MAX_OVERLAID)], mean)])


@dataclass(frozen=True)
class Mark:
    path: str
    group: int | None
    title: str


@dataclass(frozen=True)
class ShapeMap:
    marks: list[Mark]
    origin: list[int]
    shares: list[float]  # Of the variance, for each axis that is shown.
    axes: list[list[str]]  # The shapes from -2 to +2 standard deviations along each.


def typical_first(rows: Sequence[Row]) -> list[Row]:
    """Those with a fit outline, the main prototype first."""
    outlined = [row for row in rows if row["has_outline"]]
    return sorted(outlined, key=lambda row: (row["cluster"], row["cluster_place"]) != (0, 0))


def shape_map(rows: Sequence[Row], groups: Sequence[int | None]) -> ShapeMap | None:
    """Each outline at its first two principal components. The first row sets the pose."""
    if len(rows) < 3:
        return None
    from processing.shapes.fourier import aligned, describe, drawn
    from processing.shapes.morphospace import Morphospace

    terms, shown = terms_of(rows), slice(None, None, -(-len(rows) // _MAX_MAPPED))
    space = Morphospace.of(terms, describe(outline_loops(rows[0])[0]))
    scores = space.scores(terms[shown])[:, :2] * [1, -1]
    size = np.clip(260 / np.sqrt(len(scores)), 18, 48)
    scale = (_MAP_SIZE - 5 * size) / np.maximum(np.ptp(scores, axis=0), 1e-6)
    origin = 2.5 * size - scores.min(axis=0) * scale
    marks = [
        Mark(svg_path(drawn(shape, 72) * size + origin + place * scale), group, _title(row))
        for row, group, place, shape in zip(
            rows[shown], groups[shown], scores, aligned(terms[shown], space.mean), strict=True
        )
    ]
    axes = [
        _in_square([space.along(axis, deviations) for deviations in range(-2, 3)])
        for axis in range(3)
    ]
    return ShapeMap(marks, origin.astype(int).tolist(), space.shares[:3].tolist(), axes)


def _title(row: Row) -> str:
    return str(row["title"] or row["file_name"] or row["source"])


def _in_square(shapes: Sequence[Floats]) -> list[str]:
    from processing.shapes.fourier import drawn

    loops = np.array([drawn(shape, 96) for shape in shapes])
    low, high = loops.min(axis=(0, 1)), loops.max(axis=(0, 1))
    return [svg_path((loop - (low + high) / 2) * 380 / (high - low).max() + 200) for loop in loops]
