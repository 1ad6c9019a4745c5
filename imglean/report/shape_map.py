"""Lay outlines out by their first two principal components, as a morphospace plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imglean.report.figures import in_square, svg_path
from processing.arrays import Floats, Integers, Points

MIN_SPECIMENS = 5  # Fewer give no meaningful components.
MAX_MARKS = 1500
_CANVAS = np.array([2000, 1400])


@dataclass(frozen=True)
class Mark:
    specimen: int  # Its place among the specimens that were given.
    group: int | None
    path: str
    x: int
    y: int


@dataclass(frozen=True)
class ShapeMap:
    marks: list[Mark]
    total: int  # Of specimens, drawn or not.
    group_sizes: dict[int | None, int]  # For the groups that have a mark.
    size: tuple[int, int]  # Of the drawing, which has one scale on both axes.
    mark_size: int
    origin: tuple[int, int]
    shares: list[float]  # Of the variance, for the first three components.
    axes: list[list[str]]  # The shapes from -2 to +2 standard deviations along each of them.


def shape_map(
    terms: Floats, ids: Sequence[str], groups: Sequence[int | None], upright: Points
) -> ShapeMap:
    """Map specimens from their Fourier terms. `upright` is an outline that sets the pose."""
    from processing.shapes.fourier import aligned, describe, drawn
    from processing.shapes.morphospace import Morphospace

    space = Morphospace.of(terms, describe(upright))
    shapes = aligned(terms, space.mean)
    scores = space.scores(terms)[:, :2] * [1, -1]
    shown = _chosen(scores, np.linalg.norm(shapes - space.mean, axis=1), ids, groups)
    mark_size = float(np.clip(260 / np.sqrt(len(shown)), 13, 48))
    margin, extent = 2.5 * mark_size + 20, np.maximum(np.ptp(scores, axis=0), 1e-6)
    scale = ((_CANVAS - 2 * margin) / extent).min()
    size = np.array([_CANVAS[0], max(extent[1] * scale + 2 * margin, 400)])
    origin = (size - extent * scale) / 2 - scores.min(axis=0) * scale
    marks = []
    for specimen in shown.tolist():
        centre = origin + scores[specimen] * scale
        path = svg_path(drawn(shapes[specimen], 72) * mark_size + centre)
        marks.append(Mark(specimen, groups[specimen], path, *centre.round().astype(int).tolist()))
    sizes = Counter(groups)
    return ShapeMap(
        marks,
        len(terms),
        {mark.group: sizes[mark.group] for mark in marks},
        (round(size[0]), round(size[1])),
        round(mark_size),
        (round(origin[0]), round(origin[1])),
        space.shares[:3].tolist(),
        [in_square([space.along(axis, step) for step in range(-2, 3)]) for axis in range(3)],
    )


def _chosen(
    scores: Floats, distances: Floats, ids: Sequence[str], groups: Sequence[int | None]
) -> Integers:
    """Choose at most `MAX_MARKS` specimens: the extremes, one of each group, then a random sample.

    Extremes are those at each end of both axes, and those farthest from the mean shape.
    """
    if len(scores) <= MAX_MARKS:
        return np.arange(len(scores))
    measures = (distances, *scores.T, *-scores.T)
    extremes = [np.argsort(-measure)[: MAX_MARKS // 20] for measure in measures]
    firsts = np.unique([-1 if group is None else group for group in groups], return_index=True)[1]
    # Ids are digests, so the lowest are a fair sample, and one that a top-up hardly changes.
    sample = np.argsort(ids, kind="stable")[:MAX_MARKS]
    wanted = dict.fromkeys(np.concatenate([*extremes, firsts, sample]).tolist())
    return np.sort(list(wanted)[:MAX_MARKS])
