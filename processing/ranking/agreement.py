"""Ask a costly name-to-image model about few images, and infer its answer for the rest.

A Gaussian process over appearance carries each answer to the images that look alike. The next
images asked about are those whose side of the cut is least certain.
"""

from collections.abc import Callable

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import logistic, logit, unit
from processing.ranking.scoring import Scores

Ask = Callable[[Integers], Floats]  # SigLIP's log odds for the images at these rows.

_SHARE, _LEAST, _MOST = 0.2, 12, 400  # Of a name's images, to ask about.
_BATCH = 4
_EVEN_ODDS, _SOFTNESS = -8.0, 2.5  # Where SigLIP's log odds part right from wrong, and how sharply.
_NOISE = 0.05
_SURE = 2.5  # Standard deviations from the cut.


def with_agreement(scores: Scores, features: Floats, candidates: Integers, ask: Ask) -> Scores:
    """Gives `scores` back if the model agrees with no image, as for a code or a foreign name."""
    looks = unit(features - features[candidates].mean(axis=0) / 2)
    ranks = logit(scores.final)
    ranks = np.tanh((ranks - ranks[candidates].mean()) / (ranks[candidates].std() + 0.5))

    def kernel(rows: Integers) -> Floats:
        return (
            0.6 * np.exp(2 * (looks @ looks[rows].T - 1)) + 0.5 * np.outer(ranks, ranks[rows]) + 0.3
        )

    budget = min(len(candidates), int(np.clip(_SHARE * len(candidates), _LEAST, _MOST)))
    by_rank = candidates[np.argsort(-ranks[candidates], kind="stable")]
    batch = by_rank[
        np.unique((np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9]) * len(by_rank)).astype(int))
    ]
    asked, answers, columns = batch[:0], np.empty(0), np.empty((len(looks), 0))
    while len(batch):
        asked, answers = np.r_[asked, batch], np.r_[answers, (ask(batch) - _EVEN_ODDS) / _SOFTNESS]
        columns = np.hstack([columns, kernel(batch)])
        weights = np.linalg.solve(columns[asked] + _NOISE * np.eye(len(asked)), columns.T)
        means = np.tanh(answers) @ weights
        variances = 0.9 + 0.5 * ranks**2 - np.einsum("ij,ji->i", columns, weights)
        unasked = np.setdiff1d(candidates, asked)
        certainty = np.abs(means[unasked]) / np.sqrt(np.maximum(variances[unasked], 1e-6))
        least_certain = np.argsort(certainty, kind="stable")[: min(_BATCH, budget - len(asked))]
        batch = unasked[least_certain[certainty[least_certain] < _SURE]]
    if answers.max() < 0:
        return scores
    means[asked] = 0.8 * np.tanh(answers) + 0.2 * means[asked] + 0.05 * answers
    return Scores(logistic(4 * means), scores.visual)
