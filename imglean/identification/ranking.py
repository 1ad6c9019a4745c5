"""Weigh a query's candidates: a score for each picture, and a probability for each subject."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cluster.run.rows import Row
from imglean.identification.subjects import number_subjects
from processing.arrays import Floats
from processing.retrieval.confidence import Calibration, subject_terms
from processing.retrieval.features import LocalFeatures
from processing.retrieval.matchers import MATCHERS, Evidence
from processing.retrieval.places.distances import GROUP_METRES, metres_between

Position = tuple[float, float]

# Log odds for lying near the query's position. It is a prior, and was not fitted.
_NEARBY = 1.5


@dataclass(frozen=True)
class Candidate:
    rows: list[Row]  # The entries of one image.
    keypoints: LocalFeatures
    evidence: tuple[Evidence, ...]  # From each of `MATCHERS`.


@dataclass(frozen=True)
class Scored:
    row: Row  # The image's entry under the best guess, if it has one.
    log_odds: float
    matcher: str  # The one that adds most to the log odds.
    points: Floats
    supports_guess: bool


@dataclass(frozen=True)
class Ranking:
    confidence: float = 0.0  # That the best guess is right.
    pictures: list[Scored] = field(default_factory=list)  # Best first.


def rank(
    candidates: Sequence[Candidate], position: Position | None, calibration: Calibration
) -> Ranking:
    """Find the likeliest subject. One with a picture near `position` is favoured."""
    if not candidates:
        return Ranking()
    strengths = np.array([[part.strength for part in each.evidence] for each in candidates])
    priors = _NEARBY * np.array([_is_near(each.rows[0], position) for each in candidates])
    listed = [(image, row) for image, each in enumerate(candidates) for row in each.rows]
    numbers = number_subjects([row for _, row in listed]).tolist()
    # An image votes once for each subject that it is filed under, by its first entry there.
    votes: dict[tuple[int, int], Row] = {}
    for (image, row), subject in zip(listed, numbers, strict=True):
        votes.setdefault((image, subject), row)
    images, subjects = np.array(list(votes)).T
    pool_sizes = np.array([row.get("pool_size", 1) for row in votes.values()])
    terms = subject_terms(strengths[images], subjects, pool_sizes)
    subject_priors = np.zeros(len(terms))
    np.maximum.at(subject_priors, subjects, priors[images])
    probabilities = calibration.probabilities(terms, subject_priors)
    guess = int(probabilities.argmax())

    log_odds, leaders = calibration.pair_log_odds(strengths)
    pictures = []
    for image, candidate in enumerate(candidates):
        # Embeddings have no points to show, so those of the keypoints stand in.
        leading = candidate.evidence[leaders[image]].points
        pictures.append(
            Scored(
                votes.get((image, guess), candidate.rows[0]),
                float(log_odds[image] + priors[image]),
                MATCHERS[leaders[image]],
                leading if len(leading) else candidate.evidence[0].points,
                (image, guess) in votes,
            )
        )
    return Ranking(float(probabilities[guess]), sorted(pictures, key=lambda each: -each.log_odds))


def _is_near(row: Row, position: Position | None) -> bool:
    if position is None or None in (row["lat"], row["lon"]):
        return False
    metres = metres_between(np.array(position), np.array([row["lat"], row["lon"]]))
    return bool(metres <= GROUP_METRES)
