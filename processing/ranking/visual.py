"""Re-rank a name's images with an SVM that tells the text ranking's best from other images.

It is a least-squares SVM, whose leave-one-out scores have a closed form. So no image is scored by
a model that was told it is right, which would only return the wrong positives to the top. Those
scores then soften the labels of doubtful positives, and the SVM is solved again.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers

_MAX_POSITIVES = 1000
_MIN_POSITIVES = 40
_NOISE = 1.0  # Text odds that differ by less than this tell images apart too weakly.
_GAMMA = 2.0
_RIDGE = 0.7
_RELABELLINGS = 2
_CHUNK = 4096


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
    system = kernel(train, train)
    system[np.diag_indices(len(train))] += 2 * _RIDGE * shares
    inverse = np.linalg.inv(system)

    labels = np.where(is_positive, 1.0, -1.0)
    weights, left_out = [], []
    for _ in range(_RELABELLINGS + 1):
        weights.append(inverse @ labels)
        left_out.append(labels - weights[-1] / np.diag(inverse))
        middle = min(0.0, float(np.percentile(left_out[-1][:count], 75)))
        labels[:count] = 0.4 + 0.6 * np.tanh(2 * (left_out[-1][:count] - middle) + 0.5)

    scores = np.empty((len(features), 2))
    scores[positives] = np.stack([left_out[0][:count], left_out[-1][:count]], axis=1)
    others = np.setdiff1d(np.arange(len(features)), positives)
    scores[others] = decisions(features[others], train, np.stack([weights[0], weights[-1]], axis=1))
    return VisualScores(scores[:, 1], scores[:, 0], left_out[0][count:])


def decisions(features: Floats, train: Floats, weights: Floats) -> Floats:
    chunks = np.split(features, range(_CHUNK, len(features), _CHUNK))
    return np.concatenate([kernel(it, train) @ weights for it in chunks])


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(_GAMMA * (first @ second.T - 1)) + 1  # The 1 stands for the bias.
