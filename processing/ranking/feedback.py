"""Rank a name's images again, from a few that the user has accepted or rejected.

The SVM is solved again with the labels held fast, and with the earlier scores as soft labels for
the rest. So the name's own wrong images become its negatives.
"""

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import logistic, logit, unit
from processing.ranking.cut import calibrated
from processing.svm import RbfSvm

_MAX_UNLABELLED, _MAX_LABELLED = 1000, 1000
_LABEL_RIDGE, _GUESS_RIDGE, _NEGATIVE_RIDGE = 0.05, 0.8, 1.2
_ROUNDS = 2


def with_feedback(
    scores: Floats,
    features: Floats,
    labels: Floats,
    kept: Integers,
    negatives: Floats,
    trust: float,
) -> Floats:
    """`labels` are 1, -1, or 0 for none. `trust` is the share that the earlier scores keep."""
    earlier = logit(scores)
    labelled, unlabelled = np.flatnonzero(labels)[:_MAX_LABELLED], kept[labels[kept] == 0]
    if not len(unlabelled):
        return scores
    # Labels that mostly go one way move the cut too.
    shift = 0.0
    for _ in range(20):
        chances = logistic(2 * (earlier[labelled] + shift))
        slope = 2 * ((labels[labelled] > 0) - chances).sum() - 6 * shift
        shift += slope / (len(labelled) + 6)
    wrong = int((earlier[unlabelled] + shift < 0).sum())

    own = np.concatenate([labelled, unlabelled[:_MAX_UNLABELLED]])
    looks = unit(features - negatives.mean(axis=0))
    train = np.vstack([looks[own], unit(negatives - negatives.mean(axis=0))])
    ridges = np.where(labels[own], _LABEL_RIDGE, _GUESS_RIDGE)
    ridges = np.concatenate([ridges, np.full(len(negatives), _NEGATIVE_RIDGE)])
    svm = RbfSvm(train, ridges)
    log_odds = earlier + shift
    for _ in range(_ROUNDS):
        targets = np.where(labels[own], 1.3 * labels[own], np.tanh(1.5 * log_odds[own]))
        targets = np.concatenate([targets, -np.ones(len(negatives))])
        visual = svm.decisions(looks, targets)
        visual[own] = svm.leave_one_out(targets)[: len(own)]
        blend = (1 - trust) * 3 * visual + trust * earlier
        scores = calibrated(blend, blend[unlabelled], wrong)
        log_odds = logit(scores)
    return scores
