"""A kernel classifier of curvature descriptors, in a metric learnt from the classes.

The metric is within-class covariance normalisation (WCCN): a value counts for as much as it is
steady within the classes. Pooled over many classes, that can be learnt from a few examples of each.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers
from processing.shapes.contour_fragments.parameters import TRAINING
from processing.svm import LeastSquaresSvm

_FOLDS = 5


@dataclass(frozen=True)
class MetricSvm:
    centre: Floats
    projection: Floats  # From a descriptor to a space in which the kernel has unit width.
    examples: Floats  # The training shapes, in that space.
    duals: Floats  # A row for each of them, and a column for each class.
    offsets: Floats

    @classmethod
    def train(cls, descriptors: Floats, labels: Integers, classes: int) -> "MetricSvm":
        from sklearn.covariance import ledoit_wolf_shrinkage

        targets, centre = np.eye(classes)[labels], descriptors.mean(axis=0, dtype=float)
        rows = descriptors - centre
        residuals = rows - (targets.T @ rows / np.maximum(targets.sum(axis=0), 1)[:, None])[labels]
        spread = np.sqrt(residuals.var(axis=0) + TRAINING.variance_floor * rows.var(axis=0)) + 1e-4
        residuals /= spread
        shrinkage = max(TRAINING.shrinkage, ledoit_wolf_shrinkage(residuals, assume_centered=True))
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(rows))
        projection = axes / np.sqrt((1 - shrinkage) * variances + shrinkage) / spread[:, None]
        mean_square_distance = 2 * (rows @ projection).var(axis=0).sum() + 1e-9
        projection *= np.sqrt(TRAINING.gamma / mean_square_distance)
        examples = rows @ projection
        svm = LeastSquaresSvm(_kernel(examples, examples), TRAINING.ridge, TRAINING.bias)
        return cls(centre, projection, examples, *svm.solve(targets))

    def scores(self, descriptors: Floats) -> Floats:
        """Shapes x classes: about 1 for the right class, and 0 for the others."""
        points = (descriptors - self.centre) @ self.projection
        return _kernel(points, self.examples) @ self.duals + self.offsets


def cross_validated_scores(descriptors: Floats, labels: Integers) -> Floats:
    """Each shape's scores by a classifier, and a metric, that were learnt without it."""
    classes, folds = labels.max() + 1, np.empty(len(labels), int)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % _FOLDS
    scores = np.empty((len(labels), classes))
    for fold in range(_FOLDS):
        model = MetricSvm.train(descriptors[folds != fold], labels[folds != fold], classes)
        scores[folds == fold] = model.scores(descriptors[folds == fold])
    return scores


def _kernel(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.exp(-squares.clip(0))
