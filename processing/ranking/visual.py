"""Re-rank a name's images with an SVM that tells the text ranking's best from other images.

Each training image gets its leave-one-out score, so that a wrong positive cannot vouch for itself.
Those scores then soften the labels of doubtful positives, and the SVM is solved again.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import unit
from processing.svm import RbfSvm


@dataclass(frozen=True)
class VisualParameters:
    """Chosen by average precision on the seen names of `pools`. The counts bound the time."""

    min_positives: int = 40
    max_positives: int = 1000
    text_tolerance: float = 1.0  # Text log odds that differ by less count as equal.
    ridge: float = 1.4  # Times a class's share of the examples, which balances the classes.
    relabellings: int = 2
    trusted_percentile: float = 75  # The positives above it keep a high label in any case.
    soft_label_middle: float = 0.4  # A soft label is within 1 - this of it.
    soft_label_slope: float = 2.0
    soft_label_offset: float = 0.5


VISUAL = VisualParameters()


@dataclass(frozen=True)
class VisualScores:
    """SVM scores: about 1 for images like the positives, and -1 for those like the negatives."""

    refined: Floats
    plain: Floats  # Before relabelling, which would split even a clean set in two.
    others: Floats  # The plain scores of the negatives: of the other names' images,
    generic: Floats  # and of the generic ones.


def best_by_text(text: Floats) -> Integers:
    """The rows of the better half, and of any about as good. With no text, that is every row."""
    count = min(len(text), max(VISUAL.min_positives, len(text) // 2))
    order = np.argsort(-text, kind="stable")
    least = min(text[order[count - 1]], text[order[count // 2]] - VISUAL.text_tolerance)
    return order[text[order] >= least][: VISUAL.max_positives]


def visual_scores(
    features: Floats, positives: Integers, others: Floats, generic: Floats
) -> VisualScores:
    """Score each row of `features`, of which those at `positives` are taken to be mostly right."""
    negatives = np.vstack([others, generic]) if len(others) else generic
    count, centre = len(positives), negatives.mean(axis=0)
    features = unit(features - centre)
    train = np.vstack([features[positives], unit(negatives - centre)])
    is_positive = np.arange(len(train)) < count
    shares = np.where(is_positive, count, len(negatives)) / len(train)
    svm = RbfSvm(train, VISUAL.ridge * shares)

    given = np.where(is_positive, 1.0, -1.0)
    labels, plain = given.copy(), svm.leave_one_out(given)
    refined = plain[:count]
    for _ in range(VISUAL.relabellings):
        labels[:count] = _soft_labels(refined)
        refined = svm.leave_one_out(labels)[:count]

    scores = np.empty((len(features), 2))
    scores[positives] = np.stack([plain[:count], refined], axis=1)
    rest = np.setdiff1d(np.arange(len(features)), positives)
    scores[rest] = svm.decisions(features[rest], np.stack([given, labels], axis=1))
    return VisualScores(scores[:, 1], scores[:, 0], *np.split(plain[count:], [len(others)]))


def _soft_labels(scores: Floats) -> Floats:
    boundary = min(0.0, float(np.percentile(scores, VISUAL.trusted_percentile)))
    side = np.tanh(VISUAL.soft_label_slope * (scores - boundary) + VISUAL.soft_label_offset)
    return VISUAL.soft_label_middle + (1 - VISUAL.soft_label_middle) * side
