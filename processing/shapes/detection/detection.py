"""Where in a picture some known shapes are: a coarse search, a fit, and a trained judgement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.numeric import logistic
from processing.shapes.detection.edges import boundary_maps, to_lab
from processing.shapes.detection.fitting import Fit, fitted
from processing.shapes.detection.search import best_placements, pyramid
from processing.shapes.polygons import centred, resample
from processing.weights import load_weights

SIDE = 320
_LEAST_SIDE = 48
_POINTS = 96
_LOOK_GRID = 64
_CANDIDATES = 10  # For each template.
_SAME_OBJECT = 0.4  # Of the smaller outline's area.


@dataclass(frozen=True)
class Sighting:
    template: int
    points: Points
    scale: float  # Against the template as given,
    angle: float  # which is mirrored left to right if need be, then turned clockwise by radians.
    mirrored: bool
    score: float  # Over a half, it is probably there.


def find_shapes(
    rgb: Pixels,
    templates: Sequence[Points],
    min_score: float,
    likenesses: Sequence[Floats | None] = (),
) -> list[Sighting]:
    """Best first. Of overlapping sightings only the best is kept.

    `likenesses` may give, for each template, a coarse map of where the picture has its look.
    """
    if min(rgb.shape[:2]) < _LEAST_SIDE:
        return []
    found = list(candidate_fits(rgb, templates))
    model = load_weights("sightings")
    hidden = np.array([fit.evidence for _, fit in found]) @ model["first"] + model["first_bias"]
    log_odds = np.maximum(hidden, 0) @ model["second"] + model["second_bias"]
    for at, (number, fit) in enumerate(found if likenesses else ()):
        if (likeness := likenesses[number]) is not None:
            log_odds[at] += _support(_area(fit, rgb), likeness)
    scores = logistic(log_odds)
    sightings, taken = [], np.zeros(rgb.shape[:2], np.uint8)
    for at in np.argsort(-log_odds, kind="stable")[: (scores >= min_score).sum()]:
        number, fit = found[at]
        area = _area(fit, rgb)
        if (area & taken).sum() <= _SAME_OBJECT * min(area.sum(), taken.sum() or np.inf):
            taken |= area
            pose = _pose(_samples(templates[number]), fit.points)
            sightings.append(Sighting(number, _xy(fit), *pose, float(scores[at])))
    return sightings


def candidate_fits(rgb: Pixels, templates: Sequence[Points]) -> Iterator[tuple[int, Fit]]:
    lab = to_lab(rgb)
    levels, maps = pyramid(lab), boundary_maps(lab)
    maps = np.array([cv2.dilate(it, np.ones((2, 2), np.uint8)) for it in maps])
    for number, template in enumerate(templates):
        shape = _samples(template)
        for placed in best_placements(shape / np.std(shape), levels, _CANDIDATES):
            yield number, fitted(placed, maps, lab)


def _support(area: Pixels, likeness: Floats) -> float:
    """Log odds from how strong the look is inside the area, and how well its extent agrees.

    They are multiplied, since any lone object has a faint look that ends at its outline.
    """
    likeness = cv2.resize(likeness, (_LOOK_GRID, _LOOK_GRID))
    inside = cv2.resize(area, likeness.shape, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    peak = float(np.percentile(likeness[inside], 90)) if inside.any() else 0
    _, patches = cv2.connectedComponents((likeness > 0.55 * peak).view(np.uint8))
    alike = (patches > 0) & np.isin(patches, patches[inside])
    overlap = (inside & alike).sum() / max((inside | alike).sum(), 1)
    return float(96 * min(peak, 0.3) * overlap - 3.5)


def _area(fit: Fit, rgb: Pixels) -> Pixels:
    polygon = np.rint(_xy(fit)).astype(np.int32)
    return cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [polygon], (1,))


def _xy(fit: Fit) -> Points:
    return np.stack([fit.points.real, fit.points.imag], axis=1)


def _samples(template: Points) -> Floats:
    return centred(resample(template, _POINTS))[0]


def _pose(shape: Floats, points: Floats) -> tuple[float, float, bool]:
    mirrored = bool(np.vdot(points, np.roll(points, -1)).imag < 0)
    shape = -shape.conj() if mirrored else shape
    factor = np.vdot(shape, points) / np.vdot(shape, shape).real
    return float(abs(factor)), float(np.angle(factor)), mirrored
