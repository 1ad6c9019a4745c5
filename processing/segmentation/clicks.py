"""Interactive segmentation: correct an object's mask from clicks inside and outside it.

A click seeds a region by geodesic distance. GrabCut then settles the boundary, and only the change
that touches the click is kept, so a click never spoils another part of the outline.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from processing.arrays import Flags, Floats, Pixels

_SAMPLES = 1500


class Click(NamedTuple):
    x: float  # As a share of the picture's width,
    y: float  # and of its height.
    is_inside: bool


@dataclass(frozen=True)
class ClickParameters:
    """Chosen by IoU after simulated clicks, on half of `saliency` (benchmarks/review.py)."""

    side: int = 256  # The longer side at which the cut is solved.
    step_cost: float = 3  # Of one pixel's travel, beside the Lab difference across it.
    sure_reach: float = 30  # The geodesic distance within which pixels must follow the click,
    likely_reach: float = 100  # and within which they probably do.
    far_reach: float = 400  # Beyond this, nothing changes.
    sliver: float = 2  # Half the width, in pixels, of a remnant that goes with the clicked part.


def corrected_mask(
    rgb: Pixels,
    mask: Flags,
    clicks: Sequence[Click],
    parameters: ClickParameters = ClickParameters(),
) -> Flags:
    """Give `mask` (rows x columns, like `rgb`) after the last click. Earlier clicks still hold.

    The result is one connected object. It may be empty, if the click removes all of it.
    """
    scale = min(1, parameters.side / max(mask.shape))
    size = [max(round(side * scale), 2) for side in mask.shape[::-1]]
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    small_mask = _resized(mask, size)
    flipped = _flipped_region(small, small_mask, clicks, parameters)
    # A pixel of overlap with the side that it joins leaves no seam at full size.
    is_inside = clicks[-1].is_inside
    flipped |= _dilated(flipped, 2) & (small_mask == is_inside)
    flipped = _resized(flipped, mask.shape[::-1])
    # The blended pixels along an edge match neither side, and would be left as a sliver.
    rest, reach = (mask != is_inside) & ~flipped, round(parameters.sliver / scale)
    is_thick = _dilated(~_dilated(~rest, reach), reach)
    flipped |= rest & ~is_thick & _dilated(flipped, 2 * reach)
    return _one_object(mask | flipped if is_inside else mask & ~flipped, clicks)


def pixel_of(click: Click, shape: Sequence[int]) -> tuple[int, int]:
    """Give a click's row and column in an array of this shape."""
    return min(int(click.y * shape[0]), shape[0] - 1), min(int(click.x * shape[1]), shape[1] - 1)


def _flipped_region(
    rgb: Pixels, mask: Flags, clicks: Sequence[Click], parameters: ClickParameters
) -> Flags:
    """Find the pixels that change sides because of the last click."""
    *earlier, click = clicks
    place, joined = pixel_of(click, mask.shape), mask == click.is_inside
    opposed = [pixel_of(c, mask.shape) for c in earlier if c.is_inside != click.is_inside]
    graph = _pixel_graph(rgb, parameters.step_cost)
    distance = _geodesic_distance(graph, [place], mask.shape)
    rival = _geodesic_distance(graph, opposed, mask.shape) if opposed else np.inf
    is_nearer = distance < rival
    is_sure = is_nearer & (distance <= parameters.sure_reach)
    is_held = ~is_nearer & (rival <= parameters.sure_reach) | (distance > parameters.far_reach)
    # "Foreground" is the side that the click joins, which is the backdrop for an outside click.
    is_likely = is_nearer & (distance <= parameters.likely_reach)
    states = np.full(mask.shape, cv2.GC_PR_BGD, np.uint8)
    states[is_held] = cv2.GC_BGD
    states[joined | is_sure] = cv2.GC_FGD
    if (is_rest := ~joined & ~is_likely).any():
        # The clicked colours weigh as much as the whole side that they join, however few they are.
        models = _colour_models([rgb[is_likely | is_sure], rgb[joined]], rgb[is_rest])
        cv2.grabCut(rgb, states, (0, 0, 0, 0), *models, 1, cv2.GC_EVAL_FREEZE_MODEL)
    else:
        states[is_likely] = cv2.GC_FGD
    pieces = cv2.connectedComponents(((states % 2 == 1) & ~joined | is_sure).view(np.uint8))[1]
    return np.asarray((pieces == pieces[place]) & (pieces > 0))


def _colour_models(foreground: Sequence[Pixels], background: Pixels) -> tuple[Floats, Floats]:
    """Fit GrabCut's two Gaussian mixtures, to an equal sample of each N x 3 set of colours."""
    random = np.random.default_rng(0)
    samples = [random.choice(part, _SAMPLES) for part in (background, *foreground) if len(part)]
    colours, models = np.concatenate(samples)[None], np.zeros((2, 1, 65))
    states = (np.arange(colours.shape[1]) >= _SAMPLES).astype(np.uint8)[None]
    cv2.setRNGSeed(0)
    cv2.grabCut(colours, states, (0, 0, 0, 0), models[0], models[1], 1, cv2.GC_INIT_WITH_MASK)
    return models[0], models[1]


def _pixel_graph(rgb: Pixels, step_cost: float) -> coo_array:
    """Link each pixel to its four neighbours, at a cost that grows with their colour difference."""
    lab = cv2.cvtColor(
        cv2.bilateralFilter(rgb, 5, 40, 3).astype(np.float32) / 255, cv2.COLOR_RGB2Lab
    )
    nodes = np.arange(lab[..., 0].size, dtype=np.int32).reshape(lab.shape[:2])
    costs = [np.linalg.norm(np.diff(lab, axis=axis), axis=2).ravel() for axis in (0, 1)]
    starts = np.concatenate([nodes[:-1].ravel(), nodes[:, :-1].ravel()])
    ends = np.concatenate([nodes[1:].ravel(), nodes[:, 1:].ravel()])
    return coo_array((np.concatenate(costs) + step_cost, (starts, ends)), (nodes.size,) * 2)


def _geodesic_distance(
    graph: coo_array, places: Sequence[tuple[int, int]], shape: Sequence[int]
) -> Floats:
    sources = [row * shape[1] + column for row, column in places]
    distances = dijkstra(graph.tocsr(), directed=False, indices=sources, min_only=True)
    return np.asarray(distances).reshape(shape)


def _one_object(mask: Flags, clicks: Sequence[Click]) -> Flags:
    """Keep the pieces that hold an inside click, and the largest, joined by thin bridges."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count <= 2:
        return mask
    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    clicked = {int(pieces[pixel_of(click, mask.shape)]) for click in clicks if click.is_inside}
    joined = (pieces == largest).astype(np.uint8)
    for piece in sorted(clicked - {0, largest}):
        gaps = cv2.distanceTransform(1 - joined, cv2.DIST_L2, 3)
        points, others = np.argwhere(pieces == piece), np.argwhere(joined)
        start = points[gaps[tuple(points.T)].argmin()]
        end = others[np.square(others - start).sum(axis=1).argmin()]
        joined[pieces == piece] = 1
        cv2.line(joined, start[::-1].tolist(), end[::-1].tolist(), (1,), 3)
    return joined > 0


def _resized(mask: Flags, size: Sequence[int]) -> Flags:
    return np.asarray(cv2.resize(mask.astype(np.float32), tuple(size)) > 0.5)


def _dilated(mask: Flags, pixels: int) -> Flags:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0)
