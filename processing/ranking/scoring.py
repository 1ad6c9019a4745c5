"""Score one name's images by their text and by what they share, as Schroff and others do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import logistic
from processing.ranking.cut import as_scores, default_cut, is_mixed, visual_log_odds
from processing.ranking.visual import VisualScores, best_by_text, visual_scores


@dataclass(frozen=True)
class ScoringParameters:
    """Chosen on the seen names of `pools` and `products`, except for the weight of the text."""

    text_weight: float = 0.7  # Set by judgement, since no pages with labels were at hand.
    min_generic_negatives: int = 60
    # Another name is confusable if this percentile of its SVM scores passes the threshold.
    confusable_percentile: float = 70
    confusable_threshold: float = 0.25
    min_confusable_threshold: float = -0.2


SCORING = ScoringParameters()


@dataclass(frozen=True)
class Negatives:
    generic: Floats  # Stand-ins for pictures of all sorts, so that a run with one name has some.
    others: Floats  # A sample of the other names' images,
    other_names: Sequence[str]  # and the name of each.


@dataclass(frozen=True)
class Scores:
    final: Floats  # See `cut.as_scores`. An image under a half is dropped.
    visual: Floats


def score_images(
    features: Floats, text: Floats, candidates: Integers, negatives: Negatives
) -> Scores:
    """Score every row. Only the `candidates`, which passed the filters, shape the model.

    `text` holds the log odds that each image's text gives.
    """
    positives = candidates[best_by_text(text[candidates])]
    visual = against_other_names(features, positives, negatives)
    prior = text_prior(text, candidates)
    probabilities = logistic(visual_log_odds(visual, candidates, positives) + prior)
    is_kept = default_cut(probabilities, candidates) | (not is_mixed(visual, candidates))
    return Scores(as_scores(probabilities, is_kept), visual.refined)


def text_prior(text: Floats, candidates: Integers) -> Floats:
    """The log odds that each image's text adds, beside the name's usual text."""
    return SCORING.text_weight * (text - np.median(text[candidates]))


def against_other_names(
    features: Floats, positives: Integers, negatives: Negatives
) -> VisualScores:
    """SVM scores, without the negatives of names that are like this one, as mug is like cup."""

    def against(others: Floats) -> VisualScores:
        # The run's own images are the better negatives, since they share its kind of clutter.
        count = max(len(negatives.generic) - len(others) // 2, SCORING.min_generic_negatives)
        return visual_scores(features, positives, others, negatives.generic[:count])

    scores = against(negatives.others)
    if not len(negatives.others):
        return scores
    _, owners, counts = np.unique(negatives.other_names, return_inverse=True, return_counts=True)
    levels = _percentile_by_group(scores.others, owners, SCORING.confusable_percentile)
    # A name that makes up much of the negatives holds its own scores down to about zero.
    thresholds = SCORING.confusable_threshold - 2 * counts / (len(owners) + len(scores.generic))
    is_confusable = levels > np.maximum(thresholds, SCORING.min_confusable_threshold)
    return against(negatives.others[~is_confusable[owners]]) if is_confusable.any() else scores


def _percentile_by_group(values: Floats, groups: Integers, percentile: float) -> Floats:
    """`np.percentile` of each group, in one sort. Groups are numbered from 0, without gaps."""
    counts = np.bincount(groups)
    places = np.cumsum(counts) - counts + (counts - 1) * percentile / 100
    return np.interp(places, np.arange(len(values)), values[np.lexsort((values, groups))])
