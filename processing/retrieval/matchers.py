"""The matchers, which each measure how strongly two pictures agree.

A strength is 0 where unrelated pictures lie, and about 1 to 2 for a good match. `confidence` turns
strengths into probabilities.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Floats
from processing.numeric import unit
from processing.retrieval.boundaries import BOUNDARY
from processing.retrieval.features import Features, LocalFeatures
from processing.retrieval.verification import UNVERIFIED, verify_boundaries, verify_keypoints

MATCHERS = ("words", "boundaries", "dinov2")


@dataclass(frozen=True)
class MatcherParameters:
    """They shape the strengths, and were chosen on the halves that `training/instances.py` marks.

    After changing one, fit the confidence again with `training/identification.py`.
    """

    chance_inliers: float = 5  # What one in ten look-alikes reaches,
    usual_keypoints: int = 130  # when the barer of them has this many keypoints.
    least_keypoints: int = 80
    solidities: tuple[float, float] = (0.7, 0.96)
    even_agreements: tuple[float, float] = (0.72, 0.98)  # That shapes of those solidities need.
    shape_slope: float = 20
    coloured_agreement: tuple[float, float] = (25, 0.79)  # A slope, and where it crosses zero.
    colour_overlap: tuple[float, float] = (40, 0.975)
    smooth_keypoints: int = 25  # An object with more than these has a texture.
    texture_penalty: float = 4
    boundary_offset: float = 4
    boundary_scale: float = 3
    cosines: tuple[float, float] = (0.5, 0.98)  # Of unrelated pictures, and of copies.


_MATCH = MatcherParameters()


@dataclass(frozen=True)
class Evidence:
    strength: float
    points: Floats  # Rows of x and y in the query, then in the match. A longer side is 1.


NO_EVIDENCE = Evidence(0, UNVERIFIED.points)


def match_keypoints(query: LocalFeatures, other: LocalFeatures) -> Evidence:
    """The strength is the log of the RANSAC inliers, against those that chance gives."""
    verified = verify_keypoints(query, other)
    keypoints = max(min(len(query), len(other)), _MATCH.least_keypoints)
    by_chance = _MATCH.chance_inliers * (keypoints / _MATCH.usual_keypoints) ** 0.25
    return Evidence(math.log(max(verified.strength / by_chance, 1)), verified.points)


def match_simulated_tilts(views: Mapping[float, LocalFeatures], other: LocalFeatures) -> Evidence:
    """The best match of the query's keypoints at each tilt, as in ASIFT."""
    matches = {tilt: match_keypoints(view, other) for tilt, view in views.items()}
    tilt, best = max(matches.items(), key=lambda item: item[1].strength)
    return replace(best, points=best.points * [max(1 / tilt, 1), max(tilt, 1), 1, 1])


class BoundaryMatcher:
    """Matches one query's main object by its shape.

    Many things are round or square, so such a shape counts only in the same colours. Two coins or
    two canvases share even those, so an object with a texture must be known by its keypoints.
    """

    def __init__(self, query: Features) -> None:
        self._query, self._convexity, self._texture_penalty = query, 0.0, 0.0
        if len(query.boundaries):
            outline = query.boundaries.frames[: BOUNDARY.outer_points, :2].copy()
            solidity = cv2.contourArea(outline) / (cv2.contourArea(cv2.convexHull(outline)) + 1e-9)
            self._convexity = float(np.interp(solidity, _MATCH.solidities, [0, 1]))
            texture = _keypoints_inside(query.words, outline) / _MATCH.smooth_keypoints
            self._texture_penalty = _MATCH.texture_penalty * math.log(max(texture, 1))

    def match(self, other: Features) -> Evidence:
        verified = verify_boundaries(self._query.boundaries, other.boundaries)
        if not (agreement := verified.strength):
            return NO_EVIDENCE
        even = float(np.interp(self._convexity, [0, 1], _MATCH.even_agreements))
        by_shape = _linear(agreement, _MATCH.shape_slope, even)
        by_shape -= self._convexity * self._texture_penalty
        by_colour = (
            _linear(agreement, *_MATCH.coloured_agreement)
            + _linear(float(self._query.colours @ other.colours), *_MATCH.colour_overlap)
            - self._texture_penalty
        )
        softplus = np.logaddexp(0, max(by_shape, by_colour) + _MATCH.boundary_offset)
        return Evidence(float(softplus) / _MATCH.boundary_scale, verified.points)


def match_embeddings(query: Floats, other: Floats) -> Evidence:
    """The strength is the log of how many times nearer they are than unrelated pictures."""
    cosine = np.clip(unit(query) @ unit(other), *_MATCH.cosines)
    return Evidence(math.log((1 - _MATCH.cosines[0]) / (1 - cosine)), UNVERIFIED.points)


def _linear(value: float, slope: float, zero: float) -> float:
    return slope * (value - zero)


def _keypoints_inside(keypoints: LocalFeatures, outline: Floats) -> int:
    """The number of keypoints well inside the outline that are not tiny beside it."""
    size = math.sqrt(cv2.contourArea(outline))
    coarse = keypoints.frames[keypoints.frames[:, 2] > 0.022 * size, :2].tolist()
    return sum(cv2.pointPolygonTest(outline, point, True) > 0.05 * size for point in coarse)
