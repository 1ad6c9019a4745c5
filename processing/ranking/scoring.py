"""One name's final scores, from text and appearance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.ranking.cut import calibrated, wrong_count
from processing.ranking.visual import VisualScores, best_by_text, visual_scores

_TEXT_WEIGHT, _VISUAL_WEIGHT = 0.7, 3.0
_CLOSE = 0.25
_LEAST_GENERIC = 60


@dataclass(frozen=True)
class Negatives:
    generic: Floats  # Pictures of all sorts, so that a run with one name has some.
    others: Floats  # A sample of the other names' images,
    other_names: Sequence[str]  # and the name of each.


@dataclass(frozen=True)
class Scores:
    final: Floats  # Under a half, an image is probably wrong.
    visual: Floats


def score_images(
    features: Floats, text: Floats, candidates: Integers, negatives: Negatives
) -> Scores:
    """All rows are scored. Only `candidates`, those that passed the filter, shape the model."""
    positives = candidates[best_by_text(text[candidates])]
    visual = _against_unlike_names(features, positives, negatives)
    prior = _TEXT_WEIGHT * (text - np.median(text[candidates]))
    wrong = wrong_count(visual.plain[candidates], visual.negatives, prior[candidates])
    log_odds = prior + _VISUAL_WEIGHT * visual.refined
    return Scores(calibrated(log_odds, log_odds[candidates], wrong), visual.refined)


def _against_unlike_names(
    features: Floats, positives: Integers, negatives: Negatives
) -> VisualScores:
    """Mugs must not count against cups. A name is close if the SVM takes it for this one."""
    if not len(negatives.others):
        return visual_scores(features, positives, negatives.generic)
    scores = visual_scores(features, positives, _filled_up(negatives.others, negatives.generic))
    _, names = np.unique(negatives.other_names, return_inverse=True)
    others = scores.negatives[: len(names)]
    # A name that makes up much of the negatives holds its own scores down to about zero.
    bar = _CLOSE - np.bincount(names) / len(scores.negatives) * 2
    is_close = np.array(
        [np.percentile(others[names == it], 70) for it in range(len(bar))]
    ) > np.maximum(bar, -0.2)
    if not is_close.any():
        return scores
    return visual_scores(
        features, positives, _filled_up(negatives.others[~is_close[names]], negatives.generic)
    )


def _filled_up(others: Floats, generic: Floats) -> Floats:
    """The run's own images are the better negatives, since they share its kind of clutter."""
    count = max(len(generic) - len(others) // 2, _LEAST_GENERIC)
    return np.vstack([others, generic[np.linspace(0, len(generic) - 1, count).astype(int)]])
