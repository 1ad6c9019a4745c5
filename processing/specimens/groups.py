"""Whether groups of specimens differ in shape: a permutation test, and cross-validation."""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers

PERMUTATIONS = 999
MIN_GROUP = 3  # Specimens.
_FOLDS = 10


@dataclass(frozen=True)
class Comparison:
    explained: float  # The share of the shapes' variance that lies between the groups: R squared.
    f_ratio: float
    p_value: float
    confusion: Integers  # A row for each true group, and a column for each predicted one.

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def baseline(self) -> float:
        """The accuracy of always naming the largest group."""
        return float(self.confusion.sum(axis=1).max() / self.confusion.sum())


def compare_groups(features: Floats, groups: Integers, seed: int) -> Comparison:
    """Compare two or more groups, numbered from 0, of at least `MIN_GROUP` rows each."""
    return Comparison(*_permanova(features, groups, seed), _confusion(features, groups, seed))


def _permanova(features: Floats, groups: Integers, seed: int) -> tuple[float, float, float]:
    """R squared, Goodall's F and its p-value, from shuffles of the groups (Anderson, 2001)."""
    centred, sizes = features - features.mean(axis=0), np.bincount(groups)
    starts, random = np.cumsum(sizes) - sizes, np.random.default_rng(seed)

    def between(order: Integers) -> float:
        return float((np.add.reduceat(centred[order], starts) ** 2).sum(axis=1) @ (1 / sizes))

    total, observed = float((centred**2).sum()) + 1e-15, between(np.argsort(groups))
    shuffled = np.array([between(random.permutation(len(groups))) for _ in range(PERMUTATIONS)])
    p_value = (1 + (shuffled >= observed - 1e-12).sum()) / (1 + PERMUTATIONS)
    within = max(total - observed, 1e-15) / (len(groups) - len(sizes))
    return observed / total, observed / (len(sizes) - 1) / within, float(p_value)


def _confusion(features: Floats, groups: Integers, seed: int) -> Integers:
    """By linear discriminant analysis with Ledoit-Wolf shrinkage, in stratified folds."""
    from sklearn.covariance import LedoitWolf
    from sklearn.model_selection import StratifiedKFold

    sizes = np.bincount(groups)
    folds = StratifiedKFold(min(_FOLDS, int(sizes.min())), shuffle=True, random_state=seed % 2**32)
    confusion = np.zeros((len(sizes),) * 2, int)
    for train, test in folds.split(features, groups):
        rows, known = features[train], groups[train]
        means = np.array([rows[known == group].mean(axis=0) for group in range(len(sizes))])
        # Halfway to standard scores, so that fine harmonics count and their noise does not rule.
        spread = np.sqrt((rows - means[known]).std(axis=0) + 1e-9)
        pooled = LedoitWolf(assume_centered=True).fit((rows - means[known]) / spread)
        centres = means / spread
        weights = centres @ pooled.precision_
        scores = features[test] / spread @ weights.T - (weights * centres).sum(axis=1) / 2
        np.add.at(confusion, (groups[test], scores.argmax(axis=1)), 1)
    return confusion
