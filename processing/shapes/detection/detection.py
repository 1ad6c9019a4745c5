"""Detect known shapes in a picture by chamfer matching, a fit, a classifier and NMS."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class DetectionParameters:
    """Chosen by hand on pasted scenes of the training classes."""

    candidates: int = 10  # For each template.
    nms_overlap: float = 0.4  # Of the smaller outline's area.


PARAMETERS = DetectionParameters()


@dataclass(frozen=True)
class Detection:
    template: int
    points: Points
    scale: float  # Against the template as given,
    angle: float  # which is mirrored left to right if need be, then turned clockwise by radians.
    mirrored: bool
    score: float  # Over a half, it is probably there.


def find_shapes(rgb: Pixels, templates: Sequence[Points], min_score: float) -> list[Detection]:
    """Detect the templates by their edges alone, best first."""
    if min(rgb.shape[:2]) < _LEAST_SIDE or not templates:
        return []
    found = list(candidate_fits(rgb, templates))
    model = load_weights("fit_classifier")
    hidden = np.array([fit.evidence for _, fit in found]) @ model["first"] + model["first_bias"]
    scores = logistic(np.maximum(hidden, 0) @ model["second"] + model["second_bias"])
    detections = [
        Detection(number, _xy(fit), *_pose(_samples(templates[number]), fit.points), float(score))
        for (number, fit), score in zip(found, scores, strict=True)
        if score >= min_score
    ]
    winners = suppress_overlaps(detections, rgb.shape[:2])
    return [_by_vote(winner, detections, rgb.shape[:2]) for winner in winners]


def _by_vote(
    winner: Detection, detections: Sequence[Detection], shape: tuple[int, ...]
) -> Detection:
    """Of its template's fits to the winner's object, the one that agrees best with all fits.

    The best score often goes to a fit that has strayed onto a neighbour's edge.
    """
    own = _area(winner, shape)
    pairs = ((other, _area(other, shape)) for other in detections)
    voters = [
        (other, area) for other, area in pairs if (area & own).sum() > 0.5 * (area | own).sum()
    ]
    if not voters:
        return winner
    areas = np.array([area[::2, ::2].ravel() for _, area in voters], np.float32)
    shared, sizes = areas @ areas.T, areas.sum(axis=1)
    votes = shared / (sizes[:, None] + sizes - shared + 1) @ [other.score for other, _ in voters]
    votes *= [other.template == winner.template for other, _ in voters]
    return replace(voters[votes.argmax()][0], score=winner.score)


def _area(detection: Detection, shape: tuple[int, ...]) -> Pixels:
    polygon = np.rint(detection.points).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [polygon], (1,))


def suppress_overlaps(detections: Iterable[Detection], shape: tuple[int, ...]) -> list[Detection]:
    """Non-maximum suppression (NMS), in a picture with this many rows and columns. Best first."""
    kept, taken = [], np.zeros(shape, np.uint8)
    for detection in sorted(detections, key=lambda detection: -detection.score):
        area = _area(detection, shape)
        if (area & taken).sum() <= PARAMETERS.nms_overlap * min(area.sum(), taken.sum() or np.inf):
            taken |= area
            kept.append(detection)
    return kept


def best_posed(templates: Sequence[Points], outline: Points, score: float) -> Detection:
    """A detection of an outline, with the template and the pose that fit it best (Procrustes)."""
    points, spectrum, options = resample(outline, _POINTS), np.fft.fft(_samples(outline)), []
    for number, template in enumerate(templates):
        shape = _samples(template)
        for mirrored, path in ((False, shape), (True, -shape.conj()[::-1])):
            # The least-squares factor, which scales and turns, for each start point.
            factors = np.fft.ifft(spectrum * np.fft.fft(path).conj()) / np.vdot(path, path).real
            factor = factors[np.abs(factors).argmax()]
            pose = float(abs(factor)), float(np.angle(factor)), mirrored
            options.append((abs(factor) * np.std(path), Detection(number, points, *pose, score)))
    return max(options, key=lambda option: option[0])[1]


def candidate_fits(rgb: Pixels, templates: Sequence[Points]) -> Iterator[tuple[int, Fit]]:
    lab = to_lab(rgb)
    levels, maps = pyramid(lab), boundary_maps(lab)
    maps = np.array([cv2.dilate(edges, np.ones((2, 2), np.uint8)) for edges in maps])
    for number, template in enumerate(templates):
        shape = _samples(template)
        for placed in best_placements(shape / np.std(shape), levels, PARAMETERS.candidates):
            yield number, fitted(placed, maps, lab)


def _xy(fit: Fit) -> Points:
    return np.stack([fit.points.real, fit.points.imag], axis=1)


def _samples(template: Points) -> Floats:
    return centred(resample(template, _POINTS))[0]


def _pose(shape: Floats, points: Floats) -> tuple[float, float, bool]:
    mirrored = bool(np.vdot(points, np.roll(points, -1)).imag < 0)
    shape = -shape.conj() if mirrored else shape
    factor = np.vdot(shape, points) / np.vdot(shape, shape).real
    return float(abs(factor)), float(np.angle(factor)), mirrored
