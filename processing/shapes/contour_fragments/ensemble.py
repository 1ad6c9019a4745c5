"""The shape classifier: contour fragments, joined by curvature where the classes call for it.

Fragments tell kinds of things apart in any pose, even when partly hidden. Look-alike species differ
in their teeth and proportions instead. Cross-validation on the training shapes sets the balance.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np

from processing.arrays import Floats, Integers, Points
from processing.shapes.contour_fragments.curvature import curvature_descriptor
from processing.shapes.contour_fragments.metric import MetricSvm, cross_validated_scores
from processing.shapes.contour_fragments.model import (
    MAX_SOLVED_DIRECTLY,
    RIDGE,
    WORDS,
    Embedding,
    ShapeModel,
)
from processing.shapes.contour_fragments.parameters import TRAINING
from processing.shapes.contour_fragments.pooling import FIXED_CELLS
from processing.svm import LeastSquaresSvm
from processing.threads import thread_map

_MIN_SHAPES = 10  # With fewer, or under two for each class, cross-validation tells nothing.


@dataclass(frozen=True)
class ShapeEnsemble:
    fragments: ShapeModel
    curvature: MetricSvm | None = None
    curvature_weight: float = 0

    @classmethod
    def train(
        cls,
        outlines: Sequence[Points],
        labels: Integers,
        *,
        words: int = WORDS,
        ridge: float = RIDGE,
        seed: int = 0,
        workers: int | None = None,
    ) -> "ShapeEnsemble":
        """`labels` count from 0."""
        embedding, codes = Embedding.learn(outlines, words, seed, workers)
        classes = int(labels.max()) + 1
        if not max(_MIN_SHAPES, 2 * classes) <= len(labels) <= MAX_SOLVED_DIRECTLY:
            return cls(ShapeModel.train(embedding, codes, labels, ridge))

        vectors = np.array([embedding.vector(shape) for shape in codes])
        fixed = FIXED_CELLS * len(embedding.mean_assignment)
        gains, products, held_out = _weighed_pose(vectors, fixed, labels, ridge)
        # The weights are linear in the vectors, so they can carry the gains.
        vectors[:, :fixed] *= gains[0]
        vectors[:, fixed:] *= gains[1]
        fragments = ShapeModel.solved(embedding, vectors, products, labels, labels >= 0, ridge)
        fragments = fragments.with_turn_cost(codes, labels)

        descriptors = np.array(thread_map(curvature_descriptor, outlines, workers))
        other, weights = cross_validated_scores(descriptors, labels), TRAINING.curvature_weights
        weight = weights[_first_good([(1 - w) * held_out + w * other for w in weights], labels)]
        curvature = MetricSvm.train(descriptors, labels, classes) if weight else None
        return cls(fragments, curvature, weight)

    def scores(self, outline: Points) -> Floats:
        """Each class's score: about 1 for the right one, and 0 for the others."""
        scores = self.fragments.outline_scores(outline)
        if self.curvature is None:
            return scores
        other = self.curvature.scores(curvature_descriptor(outline)[None])[0]
        return (1 - self.curvature_weight) * scores + self.curvature_weight * other

    def arrays(self) -> dict[str, Floats]:
        more = asdict(self.curvature) if self.curvature else {}
        more |= {"weight": np.array(self.curvature_weight)}
        return self.fragments.arrays() | {f"curvature_{key}": more[key] for key in more}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "ShapeEnsemble":
        fragments = ShapeModel.from_arrays(arrays)
        if not (weight := float(arrays.get("curvature_weight", 0))):
            return cls(fragments)
        curvature = MetricSvm(*(arrays[f"curvature_{field.name}"] for field in fields(MetricSvm)))
        return cls(fragments, curvature, weight)


def _weighed_pose(
    vectors: Floats, fixed: int, labels: Integers, ridge: float
) -> tuple[tuple[float, float], Floats, Floats]:
    """Choose how much the columns from `fixed` on count, which tell how a shape is rotated.

    Gives the gains of both parts, the kernel with them, and its leave-one-out scores.
    """
    parts = [part @ part.T for part in (vectors[:, :fixed], vectors[:, fixed:])]
    gains = [(2 - gain, gain) for gain in TRAINING.pose_gains]
    kernels = [first * parts[0] + second * parts[1] for first, second in gains]
    targets = np.eye(labels.max() + 1)[labels]
    scores = [LeastSquaresSvm(k, ridge, TRAINING.bias).leave_one_out(targets) for k in kernels]
    best = _first_good(scores, labels, TRAINING.pose_standard_errors)
    return gains[best], kernels[best], scores[best]


def _first_good(candidates: Sequence[Floats], labels: Integers, standard_errors: float = 0) -> int:
    """The first of several tables of held-out scores that is not clearly worse than the best."""
    losses = []
    for scores in candidates:
        own = scores[np.arange(len(labels)), labels]
        rival = np.where(np.arange(scores.shape[1]) == labels[:, None], -np.inf, scores).max(axis=1)
        # The error rate, smoothed so that near misses count too.
        losses.append((1 - np.tanh((own - rival) / TRAINING.margin)) / 2)
    excess = np.array(losses) - min(losses, key=np.sum)
    noise = standard_errors * excess.std(axis=1) / np.sqrt(len(labels))
    return int(np.argmax(excess.mean(axis=1) <= np.maximum(noise, TRAINING.min_improvement)))
