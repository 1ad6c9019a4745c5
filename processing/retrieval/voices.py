"""Each way of matching gives the log odds that two pictures show one thing, so they compare.

The constants put even odds just above what different objects of one kind reach.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Floats
from processing.retrieval.boundaries import OUTER_POINTS
from processing.retrieval.features import Features, Local
from processing.retrieval.verification import NOTHING, verify_boundaries, verify_words

DECISIVE = 6.0  # No further voice is needed.
_USUAL_POINTS, _SMOOTH = 130, 25  # Keypoints.
# Any two pictures share a few points, which must count for less than a fair outline.
_WORD_SCALE = np.log([0.01, 2, 4, 5, 6.5, 1000]), [-20, -16, -8, -3, 0, 30]


@dataclass(frozen=True)
class Evidence:
    log_odds: float
    voice: str
    points: Floats  # Rows of x and y in the query, then in the match. A longer side is 1.


def by_words(query: Local, other: Local) -> Evidence:
    verified = verify_words(query, other)
    # The more points there are, the more agree by chance. Upright ones are steadier.
    points = (
        min(len(query.places), len(other.places)) if query.places[:, 3].any() else _USUAL_POINTS
    )
    strength = verified.strength / (max(points, 80) / _USUAL_POINTS) ** 0.25
    log_odds = np.interp(math.log(strength + 0.01), *_WORD_SCALE)
    return Evidence(float(log_odds), "words", verified.points)


def by_squeezed_words(views: Mapping[float, Local], other: Local) -> Evidence:
    """The best of the query's views, each under the squeeze that it was made with."""
    squeeze, best = max(
        ((it, by_words(views[it], other)) for it in views), key=lambda it: it[1].log_odds
    )
    return replace(best, points=best.points * [max(1 / squeeze, 1), max(squeeze, 1), 1, 1])


def by_boundaries(query: Features, other: Features) -> Evidence:
    verified = verify_boundaries(query.boundaries, other.boundaries)
    if not verified.strength:
        return Evidence(-20, "boundaries", verified.points)
    # Many things are round or square. Such a shape is enough only in the same colours.
    outline = query.boundaries.places[:OUTER_POINTS, :2].copy()
    solidity = cv2.contourArea(outline) / (cv2.contourArea(cv2.convexHull(outline)) + 1e-9)
    alone = 20 * (verified.strength - np.interp(solidity, [0.7, 0.96], [0.72, 0.98]))
    coloured = 25 * (verified.strength - 0.79) + 40 * (query.colours @ other.colours - 0.975)
    # Two coins or two canvases share shape and tone. What has a texture must be known by it.
    coloured -= 4 * math.log(max(_texture(query.words, outline) / _SMOOTH, 1))
    return Evidence(float(max(alone, coloured)), "boundaries", verified.points)


def by_embedding(query: Floats, other: Floats) -> Evidence:
    cosine = query @ other / (np.linalg.norm(query) * np.linalg.norm(other) + 1e-9)
    return Evidence(14 * (float(cosine) - 0.95), "dinov2", NOTHING.points)


def _texture(words: Local, outline: Floats) -> int:
    """The number of keypoints well inside the outline, that are not tiny beside it."""
    size = math.sqrt(cv2.contourArea(outline))
    coarse = words.places[words.places[:, 2] > 0.022 * size, :2].tolist()
    return sum(cv2.pointPolygonTest(outline, it, True) > 0.05 * size for it in coarse)
