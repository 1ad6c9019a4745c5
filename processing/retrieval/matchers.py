"""The matchers. Each gives the log odds that two pictures show one thing, so that they compare."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Floats
from processing.retrieval.boundaries import BOUNDARY
from processing.retrieval.features import Features, LocalFeatures
from processing.retrieval.verification import UNVERIFIED, verify_boundaries, verify_keypoints


@dataclass(frozen=True)
class MatcherParameters:
    """Set by eye, with even odds just above what different objects of one kind reach."""

    inliers: tuple[float, ...] = (0.01, 2, 4, 5, 6.5, 1000)
    inlier_log_odds: tuple[float, ...] = (-20, -16, -8, -3, 0, 30)
    usual_keypoints: int = 130
    least_keypoints: int = 80
    solidities: tuple[float, float] = (0.7, 0.96)
    even_strengths: tuple[float, float] = (0.72, 0.98)  # Of boundaries with those solidities.
    shape_slope: float = 20
    coloured_strength: tuple[float, float] = (25, 0.79)  # A slope, and where the odds are even.
    colour_overlap: tuple[float, float] = (40, 0.975)
    smooth_keypoints: int = 25
    texture_penalty: float = 4
    cosine: tuple[float, float] = (14, 0.95)


_MATCH = MatcherParameters()


@dataclass(frozen=True)
class Evidence:
    log_odds: float
    matcher: str
    points: Floats  # Rows of x and y in the query, then in the match. A longer side is 1.


def match_keypoints(query: LocalFeatures, other: LocalFeatures) -> Evidence:
    verified = verify_keypoints(query, other)
    # The more points there are, the more agree by accident. Upright ones are steadier.
    usual = _MATCH.usual_keypoints
    points = min(len(query), len(other)) if query.frames[:, 3].any() else usual
    strength = verified.strength / (max(points, _MATCH.least_keypoints) / usual) ** 0.25
    log_odds = np.interp(math.log(strength + 0.01), np.log(_MATCH.inliers), _MATCH.inlier_log_odds)
    return Evidence(float(log_odds), "words", verified.points)


def match_simulated_tilts(views: Mapping[float, LocalFeatures], other: LocalFeatures) -> Evidence:
    """The best match of the query's keypoints at each tilt, as in ASIFT."""
    matches = {tilt: match_keypoints(view, other) for tilt, view in views.items()}
    tilt, best = max(matches.items(), key=lambda item: item[1].log_odds)
    return replace(best, points=best.points * [max(1 / tilt, 1), max(tilt, 1), 1, 1])


def match_boundaries(query: Features, other: Features) -> Evidence:
    verified = verify_boundaries(query.boundaries, other.boundaries)
    if not (strength := verified.strength):
        return Evidence(_MATCH.inlier_log_odds[0], "boundaries", verified.points)
    # Many things are round or square. Such a shape is enough only in the same colours.
    outline = query.boundaries.frames[: BOUNDARY.outer_points, :2].copy()
    solidity = cv2.contourArea(outline) / (cv2.contourArea(cv2.convexHull(outline)) + 1e-9)
    even = np.interp(solidity, _MATCH.solidities, _MATCH.even_strengths)
    alone = _MATCH.shape_slope * (strength - even)
    coloured = _linear(strength, *_MATCH.coloured_strength)
    coloured += _linear(float(query.colours @ other.colours), *_MATCH.colour_overlap)
    # Two coins or two canvases share shape and tone. What has a texture must be known by it.
    texture = _keypoints_inside(query.words, outline) / _MATCH.smooth_keypoints
    coloured -= _MATCH.texture_penalty * math.log(max(texture, 1))
    return Evidence(float(max(alone, coloured)), "boundaries", verified.points)


def match_embeddings(query: Floats, other: Floats) -> Evidence:
    cosine = query @ other / (np.linalg.norm(query) * np.linalg.norm(other) + 1e-9)
    return Evidence(_linear(float(cosine), *_MATCH.cosine), "dinov2", UNVERIFIED.points)


def _linear(value: float, slope: float, zero: float) -> float:
    return slope * (value - zero)


def _keypoints_inside(keypoints: LocalFeatures, outline: Floats) -> int:
    """The number of keypoints well inside the outline that are not tiny beside it."""
    size = math.sqrt(cv2.contourArea(outline))
    coarse = keypoints.frames[keypoints.frames[:, 2] > 0.022 * size, :2].tolist()
    return sum(cv2.pointPolygonTest(outline, point, True) > 0.05 * size for point in coarse)
