"""Relevance feedback: score a name's images again, from some that the user accepted or rejected.

Users label what they please, such as every wrong image and no right one. So the share of labels
that are rejections says nothing of the other images, and it never moves the cut. Labels change the
order through a self-trained SVM, and an image is dropped only within a small budget of losses, or
where it plainly belongs to a rejected group.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from processing.arrays import Flags, Floats, Integers
from processing.numeric import logistic, logit, unit
from processing.ranking.cut import CUT, as_scores, cut_point
from processing.svm import RbfSvm


@dataclass(frozen=True)
class FeedbackParameters:
    """Chosen on the seen names of `pools`, with labels picked in several ways."""

    earlier_weight: float  # The new log odds are these multiples of the earlier ones
    svm_weight: float  # and of the SVM's score.
    loss_budget: float = 0.003  # The expected share of the right images that labels may drop.
    label_target: float = 1.3
    label_ridge: float = 0.05
    unlabelled_ridge: float = 0.8
    soft_label_slope: float = 0.75
    rounds: int = 2
    max_examples: int = 1000  # Of the labelled images, and of the others. It bounds the time.
    # Set by judgement: when labels split a name's images into two groups.
    min_group_labels: int = 4  # Of each kind.
    max_between_groups: float = 0.1  # As a share of the smaller group.


FROM_APPEARANCE = FeedbackParameters(earlier_weight=0.5, svm_weight=4)
# An image-text model knows more than the SVM does.
FROM_MEANING = FeedbackParameters(earlier_weight=1, svm_weight=2)


def with_feedback(
    probabilities: Floats,
    features: Floats,
    labels: Floats,
    *,
    is_kept: Flags,
    candidates: Integers,
    parameters: FeedbackParameters,
) -> Floats:
    """New scores, as `cut.as_scores` gives them. `labels` are 1, -1, or 0 for none.

    `is_kept` is the earlier cut's verdict, and `candidates` are the rows that passed the filters.
    """
    unlabelled = candidates[labels[candidates] == 0]
    if not len(unlabelled):
        return as_scores(probabilities, is_kept)
    learnt = _self_trained(probabilities, features, labels, candidates, parameters)
    # Labelled images use up the budget too, with their leave-one-out probabilities. Otherwise
    # rejecting the wrong images would push right ones into their place at the bottom.
    # Self-training can be too sure, so the earlier probability has an equal say.
    risks = (learnt + probabilities) / 2
    budget = parameters.loss_budget * risks[candidates].sum()
    point = cut_point(risks[candidates][is_kept[candidates]], budget, CUT.max_probability)
    stays = is_kept | (learnt >= 0.5)
    if (labels < 0).any():
        stays &= (risks >= point) | (learnt >= probabilities)
    is_alike = _in_rejected_group(probabilities, features, labels, unlabelled, parameters)
    learnt = np.where(is_alike, learnt * CUT.max_probability, learnt)
    return as_scores(learnt, stays & ~is_alike)


def _self_trained(
    probabilities: Floats,
    features: Floats,
    labels: Floats,
    candidates: Integers,
    parameters: FeedbackParameters,
) -> Floats:
    """Blend in an SVM on the labels, with the probabilities as soft labels for the other images.

    The candidates' probabilities keep their sum, which is the expected number of right images.
    """
    labelled, unlabelled = np.flatnonzero(labels), candidates[labels[candidates] == 0]
    train = np.concatenate([rows[: parameters.max_examples] for rows in (labelled, unlabelled)])
    directions = unit(features - features[candidates].mean(axis=0) / 2)
    ridges = np.where(labels[train], parameters.label_ridge, parameters.unlabelled_ridge)
    svm = RbfSvm(directions[train], ridges)
    log_odds = earlier = logit(probabilities)
    expected = logistic(earlier[candidates]).mean()
    for _ in range(parameters.rounds):
        soft_labels = np.tanh(parameters.soft_label_slope * log_odds)
        targets = np.where(labels, parameters.label_target * labels, soft_labels)[train]
        visual = svm.decisions(directions, targets)
        visual[train] = svm.leave_one_out(targets)
        log_odds = parameters.earlier_weight * earlier + parameters.svm_weight * visual
        log_odds += _shift_to_mean(log_odds[candidates], expected)
    return logistic(log_odds)


def _shift_to_mean(log_odds: Floats, mean: float) -> float:
    """What to add to the log odds, so that their probabilities have this mean."""
    reach = np.abs(log_odds).max() + abs(logit(mean)) + 1
    return float(brentq(lambda shift: logistic(log_odds + shift).mean() - mean, -reach, reach))


def _in_rejected_group(
    probabilities: Floats,
    features: Floats,
    labels: Floats,
    unlabelled: Integers,
    parameters: FeedbackParameters,
) -> Flags:
    """The images of a distinct group that the ranking trusted and the user rejects.

    An example is orange tigers under "white tiger". An SVM on the labels alone must tell every
    label from the others, and must leave a gap between the two groups of unlabelled images.
    """
    none = np.zeros(len(labels), bool)
    accepted, rejected = (
        np.flatnonzero(is_chosen)[: parameters.max_examples // 2]
        for is_chosen in (labels > 0, (labels < 0) & (probabilities >= 0.5))
    )
    if min(len(accepted), len(rejected)) < parameters.min_group_labels:
        return none
    train = np.concatenate([accepted, rejected])
    directions = unit(features - (features[accepted].mean(0) + features[rejected].mean(0)) / 2)
    svm = RbfSvm(directions[train], parameters.unlabelled_ridge)
    of_accepted, of_rejected = np.split(svm.leave_one_out(labels[train]), [len(accepted)])
    low, high = of_rejected.mean(), of_accepted.mean()
    if not of_rejected.max() < (low + high) / 2 < of_accepted.min():
        return none
    position = (svm.decisions(directions, labels[train]) - low) / (high - low)
    is_alike, is_unlike = position < 1 / 3, position > 2 / 3
    between = (~is_alike & ~is_unlike)[unlabelled].sum()
    smaller_group = min(is_alike[unlabelled].sum() + len(rejected), is_unlike.sum())
    return is_alike if between <= parameters.max_between_groups * smaller_group else none
