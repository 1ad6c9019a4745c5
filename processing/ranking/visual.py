"""Re-rank a name's images with an SVM that tells the text ranking's best from other names' images.

It is a least-squares SVM, whose leave-one-out scores have a closed form. So no image is scored by
a model that was told it is right, which would only return the wrong positives to the top.
"""

import numpy as np

from processing.arrays import Floats, Integers

_MAX_POSITIVES = 1000
_MIN_POSITIVES = 40
_MIN_NEGATIVES = 20
_NOISE = 1.0  # Text odds that differ by less than this tell images apart too weakly.
_GAMMA = 2.0
_RIDGE = 1.0
_CHUNK = 4096


def best_by_text(text: Floats) -> Integers:
    """The better half, and any that are about as good. With no text, that is every image."""
    count = min(len(text), max(_MIN_POSITIVES, len(text) // 2))
    order = np.argsort(-text, kind="stable")
    return order[text[order] >= min(text[order[count - 1]], text[order[count // 2]] - _NOISE)][
        :_MAX_POSITIVES
    ]


def visual_scores(features: Floats, positives: Integers, negatives: Floats) -> Floats:
    """A score for each row of `features`: about 1 for the positives' look and -1 for the others'.

    With too few negatives, it is how typical the image is of the positives.
    """
    if len(positives) < 3:
        return np.zeros(len(features))
    has_negatives = len(negatives) >= _MIN_NEGATIVES
    train = np.vstack([features[positives], negatives]) if has_negatives else features[positives]
    # The positives' own mean would remove just what they share.
    centre = train.mean(axis=0) if has_negatives else train.mean()
    train, features = _unit(train - centre), _unit(features - centre)
    kernel = _kernel(train, train)

    if has_negatives:
        labels = np.where(np.arange(len(train)) < len(positives), 1.0, -1.0)
        shares = np.where(labels > 0, len(positives), len(negatives)) / len(train)
        inverse = np.linalg.inv(kernel + 1 + np.diag(2 * _RIDGE * shares))  # The 1 is the bias.
        weights = inverse @ labels
        bias, left_out = weights.sum(), labels - weights / np.diag(inverse)
    else:
        weights = np.full(len(train), 1 / len(train))
        bias, left_out = 0.0, (kernel.sum(axis=1) - np.diag(kernel)) / (len(train) - 1)

    chunks = np.split(features, range(_CHUNK, len(features), _CHUNK))
    scores = np.concatenate([_kernel(chunk, train) @ weights + bias for chunk in chunks])
    scores[positives] = left_out[: len(positives)]
    return scores if has_negatives else (scores - scores.mean()) / (2 * scores.std() + 1e-9)


def combined_scores(text: Floats, visual: Floats) -> Floats:
    """From 0 to 1, higher is better."""
    return np.asarray(1 / (1 + np.exp(-(0.7 * (text - np.median(text)) + 3 * visual))))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(_GAMMA * (first @ second.T - 1), dtype=np.float64)
