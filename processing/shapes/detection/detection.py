"""Detect known shapes in a picture by chamfer matching, a fit, a classifier and NMS."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.numeric import logistic
from processing.shapes.detection.chamfer import best_placements, pyramid
from processing.shapes.detection.edges import boundary_maps, to_lab
from processing.shapes.detection.fitting import Fit, fitted
from processing.shapes.polygons import centred, resample
from processing.weights import load_weights

SIDE = 320
_LEAST_SIDE = 48
_POINTS = 96
_SIMILARITY_GRID = 64


@dataclass(frozen=True)
class DetectionParameters:
    """Chosen by hand on pasted scenes of the training classes."""

    candidates: int = 10  # For each template.
    nms_overlap: float = 0.4  # Of the smaller outline's area.
    # Appearance adds `weight` x peak similarity x IoU with the similar region + `bias`.
    similar_share: float = 0.55  # Of the peak, at which that region ends.
    max_similarity: float = 0.3
    weight: float = 96
    bias: float = -3.5


PARAMETERS = DetectionParameters()


@dataclass(frozen=True)
class Detection:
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
    similarities: Sequence[Floats | None] = (),
) -> list[Detection]:
    """Detect the templates, best first, with non-maximum suppression (NMS).

    `similarities` may give, for each template, a coarse map of the picture's similarity to it.
    """
    if min(rgb.shape[:2]) < _LEAST_SIDE:
        return []
    found = list(candidate_fits(rgb, templates))
    model = load_weights("fit_classifier")
    hidden = np.array([fit.evidence for _, fit in found]) @ model["first"] + model["first_bias"]
    log_odds = np.maximum(hidden, 0) @ model["second"] + model["second_bias"]
    for at, (number, fit) in enumerate(found if similarities else ()):
        if (similarity := similarities[number]) is not None:
            log_odds[at] += _support(_area(fit, rgb), similarity)
    scores = logistic(log_odds)
    detections, taken = [], np.zeros(rgb.shape[:2], np.uint8)
    for at in np.argsort(-log_odds, kind="stable")[: (scores >= min_score).sum()]:
        number, fit = found[at]
        area = _area(fit, rgb)
        if (area & taken).sum() <= PARAMETERS.nms_overlap * min(area.sum(), taken.sum() or np.inf):
            taken |= area
            pose = _pose(_samples(templates[number]), fit.points)
            detections.append(Detection(number, _xy(fit), *pose, float(scores[at])))
    return detections


def candidate_fits(rgb: Pixels, templates: Sequence[Points]) -> Iterator[tuple[int, Fit]]:
    lab = to_lab(rgb)
    levels, maps = pyramid(lab), boundary_maps(lab)
    maps = np.array([cv2.dilate(edges, np.ones((2, 2), np.uint8)) for edges in maps])
    for number, template in enumerate(templates):
        shape = _samples(template)
        for placed in best_placements(shape / np.std(shape), levels, PARAMETERS.candidates):
            yield number, fitted(placed, maps, lab)


def _support(area: Pixels, similarity: Floats) -> float:
    """Log odds from the peak similarity inside the area, and how well its extent agrees.

    They are multiplied, since any lone object has a faint similarity that ends at its outline.
    """
    similarity = cv2.resize(similarity, (_SIMILARITY_GRID, _SIMILARITY_GRID))
    inside = cv2.resize(area, similarity.shape, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    peak = float(np.percentile(similarity[inside], 90)) if inside.any() else 0
    _, patches = cv2.connectedComponents(
        (similarity > PARAMETERS.similar_share * peak).view(np.uint8)
    )
    alike = (patches > 0) & np.isin(patches, patches[inside])
    overlap = (inside & alike).sum() / max((inside | alike).sum(), 1)
    return float(
        PARAMETERS.weight * min(peak, PARAMETERS.max_similarity) * overlap + PARAMETERS.bias
    )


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
