"""The bag of contour fragments: shape vectors and a linear least-squares SVM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from processing.arrays import Flags, Floats, Integers, Points
from processing.shapes.contour_fragments.coding import Codebook, Codes
from processing.shapes.contour_fragments.contexts import fragments_of
from processing.shapes.contour_fragments.forms import forms_of
from processing.shapes.contour_fragments.parameters import PARAMETERS, TRAINING
from processing.shapes.contour_fragments.pooling import (
    FIXED_CELLS,
    oriented_part,
    shape_vector,
    soft_assignment,
)
from processing.svm import LeastSquaresSvm
from processing.threads import thread_map

ShapeCodes = list[Codes]  # One for each of its forms.

WORDS, RIDGE = TRAINING.words, TRAINING.ridge
_ROTATION_TRIALS = 32  # Training shapes.
MAX_SOLVED_DIRECTLY = 4000  # Shapes. Beyond this, iteration keeps time and memory linear.


@dataclass(frozen=True)
class Embedding:
    """Turns an outline into its bag of contour fragments."""

    codebook: Codebook
    mean_assignment: Floats  # The training shapes' mean `soft_assignment`.

    @classmethod
    def learn(
        cls, outlines: Sequence[Points], words: int, seed: int, workers: int | None = None
    ) -> tuple["Embedding", list[ShapeCodes]]:
        """Learn a codebook from the outlines. Gives their codes too."""
        forms = thread_map(forms_of, outlines, workers)
        codebook = Codebook.learn([form for found in forms for form in found], words, seed)
        codes = thread_map(
            lambda found: [codebook.code(fragments_of(form)) for form in found], forms, workers
        )
        return cls(codebook, np.mean([soft_assignment(shape[0]) for shape in codes], axis=0)), codes

    def code(self, outline: Points) -> ShapeCodes:
        return [self.codebook.code(fragments_of(form)) for form in forms_of(outline)]

    def vector(self, codes: ShapeCodes) -> Floats:
        """The sum of the pooled codes of the shape's forms, scaled to unit length."""
        total = self.unscaled(codes)
        return total / np.linalg.norm(total)

    def unscaled(self, codes: ShapeCodes) -> Floats:
        return np.sum([shape_vector(form, self.mean_assignment) for form in codes], axis=0)


@dataclass(frozen=True)
class ShapeModel:
    embedding: Embedding
    weights: Floats  # A row for each value of a shape vector, and a column for each class.
    bias: Floats
    rotation_penalty: float = 0  # By which another pose must beat the given one.

    @classmethod
    def train(
        cls,
        embedding: Embedding,
        codes: Sequence[ShapeCodes],
        labels: Integers,
        ridge: float = RIDGE,
    ) -> "ShapeModel":
        """Fit a one-against-all least-squares SVM. `labels` count from 0."""
        if len(codes) <= MAX_SOLVED_DIRECTLY:
            vectors = np.array([embedding.vector(shape) for shape in codes])
            model = cls.solved(embedding, vectors, vectors @ vectors.T, labels, labels >= 0, ridge)
            return model.with_turn_cost(codes, labels)
        from scipy import sparse
        from sklearn.linear_model import Ridge

        rows = sparse.vstack([sparse.csr_array(embedding.vector(shape)[None]) for shape in codes])
        fit = Ridge(ridge, tol=1e-3).fit(rows, np.eye(labels.max() + 1, dtype="f4")[labels])
        model = cls(embedding, np.ascontiguousarray(fit.coef_.T, np.float32), fit.intercept_)
        return model.with_turn_cost(codes, labels)

    @classmethod
    def solved(
        cls,
        embedding: Embedding,
        vectors: Floats,
        products: Floats,
        labels: Integers,
        is_used: Flags,
        ridge: float = RIDGE,
    ) -> "ShapeModel":
        """Solve in the dual, from the vectors' `products`, which several folds can share."""
        svm = LeastSquaresSvm(products[np.ix_(is_used, is_used)], ridge, TRAINING.bias)
        duals = np.zeros((len(labels), labels.max() + 1), np.float32)
        duals[is_used], bias = svm.solve(np.eye(duals.shape[1])[labels[is_used]])
        return cls(embedding, vectors.T @ duals, bias.astype(np.float32))

    def outline_scores(self, outline: Points) -> Floats:
        return self.scores(self.embedding.code(outline))

    def with_turn_cost(self, codes: Sequence[ShapeCodes], labels: Integers) -> "ShapeModel":
        """Set the rotation penalty from a sample of the training shapes.

        Where rotating a shape makes it pass for another class, as an apple does for a tomato, the
        pose is evidence, and other poses must fit much better to count.
        """
        step = -(-len(codes) // _ROTATION_TRIALS)
        pairs = zip(codes[::step], labels[::step], strict=True)
        wrong = [
            np.delete(self._by_rotation(shape, PARAMETERS.rotations), label, axis=1).max()
            for shape, label in pairs
        ]
        penalty = np.interp(
            np.percentile(wrong, 75), TRAINING.confusions, TRAINING.rotation_penalties
        )
        return replace(self, rotation_penalty=float(penalty))

    def scores(self, codes: ShapeCodes) -> Floats:
        """Each class's score at its best rotation: about 1 for the right one and 0 for others."""
        if (upright := self._by_rotation(codes, 1)[0]).max() >= min(
            PARAMETERS.sure_score, 1 - self.rotation_penalty
        ):
            return upright
        return np.maximum(
            upright,
            self._by_rotation(codes, PARAMETERS.rotations).max(axis=0) - self.rotation_penalty,
        )

    def _by_rotation(self, codes: ShapeCodes, turns: int) -> Floats:
        vector = self.embedding.unscaled(codes)
        fixed, length = FIXED_CELLS * len(self.embedding.mean_assignment), np.linalg.norm(vector)

        def product(part: Floats, start: int) -> Floats:
            used = np.flatnonzero(part != 0)
            return part[used] @ self.weights[start + used] / length

        angles = np.arange(1, turns) * 2 * np.pi / turns
        turned = (
            np.sum([oriented_part(form, angle) for form in codes], axis=0) for angle in angles
        )
        parts = np.array([product(part, fixed) for part in (vector[fixed:], *turned)])
        return parts + product(vector[:fixed], 0) + self.bias

    def arrays(self) -> dict[str, Floats]:
        book = self.embedding.codebook
        return {
            "mean": book.mean,
            "axes": book.axes,
            "words": book.words,
            "usual": self.embedding.mean_assignment,
            "weights": self.weights,
            "bias": self.bias,
            "turn_cost": np.array(self.rotation_penalty),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "ShapeModel":
        book = Codebook(arrays["mean"], arrays["axes"], arrays["words"])
        embedding = Embedding(book, arrays["usual"])
        return cls(embedding, arrays["weights"], arrays["bias"], float(arrays["turn_cost"]))
