"""Re-rank a name's images with an SVM that tells the text ranking's best from other images.

No image is scored by a model that was told it is right, which would only return the wrong positives
to the top. These leave-one-out scores then soften the labels of doubtful positives, and the SVM is
solved again.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import unit
from processing.svm import RbfSvm

_MAX_POSITIVES = 1000
_MIN_POSITIVES = 40
_NOISE = 1.0  # Text odds that differ by less than this tell images apart too weakly.
_RIDGE = 0.7
_RELABELLINGS = 2


@dataclass(frozen=True)
class VisualScores:
    """About 1 for the positives' look, and -1 for the negatives'."""

    refined: Floats
    # Before relabelling, which would split even a clean set in two: the images', the negatives'.
    plain: Floats
    negatives: Floats


def best_by_text(text: Floats) -> Integers:
    """The better half, and any that are about as good. With no text, that is every image."""
    count = min(len(text), max(_MIN_POSITIVES, len(text) // 2))
    order = np.argsort(-text, kind="stable")
    least = min(text[order[count - 1]], text[order[count // 2]] - _NOISE)
    return order[text[order] >= least][:_MAX_POSITIVES]


def visual_scores(features: Floats, positives: Integers, negatives: Floats) -> VisualScores:
    """Scores each row of `features`, of which those at `positives` are taken to be mostly right."""
    count = len(positives)
    centre = negatives.mean(axis=0)
    train, features = (
        unit(np.vstack([features[positives], negatives]) - centre),
        unit(features - centre),
    )
    is_positive = np.arange(len(train)) < count
    shares = np.where(is_positive, count, len(negatives)) / len(train)
    svm = RbfSvm(train, 2 * _RIDGE * shares)

    given = np.where(is_positive, 1.0, -1.0)
    labels, plain = given.copy(), svm.leave_one_out(given)
    refined = plain[:count]
    for _ in range(_RELABELLINGS):
        middle = min(0.0, float(np.percentile(refined, 75)))
        labels[:count] = 0.4 + 0.6 * np.tanh(2 * (refined - middle) + 0.5)
        refined = svm.leave_one_out(labels)[:count]

    scores = np.empty((len(features), 2))
    scores[positives] = np.stack([plain[:count], refined], axis=1)
    others = np.setdiff1d(np.arange(len(features)), positives)
    scores[others] = svm.decisions(features[others], np.stack([given, labels], axis=1))
    return VisualScores(scores[:, 1], scores[:, 0], plain[count:])
