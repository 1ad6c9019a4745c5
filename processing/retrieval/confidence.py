"""From the matchers' strengths to probabilities, by two models that `training/` fits.

One is a logistic regression for a pair of pictures. The other is a conditional logit over the
subjects in a short list, with "none of them" as a further choice. It weighs each subject's best
match, its further matches, and its rivals, much as the ratio test weighs a keypoint's.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.retrieval.matchers import MATCHERS
from processing.weights import load_weights


@dataclass(frozen=True)
class ConfidenceParameters:
    """Set beforehand, and checked by cross-validation within the half that is fitted on."""

    knots: tuple[float, ...] = (1.3, 0.7, 1.0)  # Where each matcher's strength changes slope.
    supporters: int = 2  # Further pictures of a subject that count.
    pool_sizes: tuple[int, int] = (3, 12)  # Between these, raw pictures come to count as a pool.
    lone_rival_discount: float = 0.7  # Of a rival's lead over the rest of its own pictures.


_CONFIDENCE = ConfidenceParameters()


def pair_terms(strengths: Floats) -> Floats:
    """From n x matchers to n x matchers x 2: each strength below and above its knot."""
    knots = _CONFIDENCE.knots
    return np.stack([np.minimum(strengths, knots), np.maximum(strengths - knots, 0)], axis=-1)


def subject_terms(strengths: Floats, subjects: Integers, pool_sizes: Integers) -> Floats:
    """A row of terms for each subject. Every term but the last, a constant, speaks for it.

    `strengths` is pictures x matchers, and `subjects` numbers each picture's subject from 0.
    `pool_sizes` is the number of raw pictures that the index has of each picture's subject.
    """
    count = subjects.max() + 1
    top = np.zeros((count, 1 + _CONFIDENCE.supporters, strengths.shape[1]))
    for subject in range(count):
        own = -np.sort(-strengths[subjects == subject], axis=0)[: top.shape[1]]
        top[subject, : len(own)] = own
    sizes = np.ones(count)
    np.maximum.at(sizes, subjects, pool_sizes)
    best, support = top[:, 0], top[:, 1:].mean(axis=1)
    is_pool = np.interp(np.log(sizes), np.log(_CONFIDENCE.pool_sizes), [0, 1])[:, None]
    # A picture that matches alone, among many of its subject, may have been filed there wrongly.
    claims = best - _CONFIDENCE.lone_rival_discount * is_pool * (best - support)
    ranked: Floats = -np.sort(-np.pad(claims, ((0, 2), (0, 0))), axis=0)
    first, second, third = ranked[:3]
    rival: Floats = np.where(claims >= first, second, first)
    next_rival = np.where(claims >= second, third, second)
    own, opposed = pair_terms(best), pair_terms(rival)
    # Look-alikes share keypoints and overall likeness. A thing seen small has the keypoints alone.
    keypoint_lead = (own - opposed)[:, MATCHERS.index("words"), 0].clip(0)
    unlikeness = 1 - own[:, MATCHERS.index("dinov2"), 0]
    terms = own, support, keypoint_lead * unlikeness, -opposed, -next_rival
    return np.hstack([*(term.reshape(count, -1) for term in terms), np.ones((count, 1))])


@dataclass(frozen=True)
class Calibration:
    pair_weights: Floats  # For `pair_terms`, and then a bias.
    subject_weights: Floats  # For `subject_terms`.

    @classmethod
    def shipped(cls, *, has_embeddings: bool) -> "Calibration":
        weights, variant = load_weights("identification"), "all" if has_embeddings else "local"
        return cls(weights[f"{variant}_pairs"], weights[f"{variant}_subjects"])

    def pair_log_odds(self, strengths: Floats) -> tuple[Floats, Integers]:
        """The log odds that each picture shows the query's subject, and who adds most to them."""
        shares = (pair_terms(strengths) * self.pair_weights[:-1].reshape(-1, 2)).sum(axis=-1)
        return shares.sum(axis=-1) + self.pair_weights[-1], shares.argmax(axis=-1)

    def probabilities(self, terms: Floats, priors: Floats | float = 0) -> Floats:
        """That each subject is the query's. `priors` are added to the log odds."""
        log_odds = terms @ self.subject_weights + priors
        return np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
