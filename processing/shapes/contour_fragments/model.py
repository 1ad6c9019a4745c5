"""The shape classifier: fragment vectors and a linear least-squares SVM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from processing.arrays import Flags, Floats, Integers, Points
from processing.shapes.contour_fragments.coding import Codebook, Codes
from processing.shapes.contour_fragments.contexts import fragments_of
from processing.shapes.contour_fragments.forms import forms_of
from processing.shapes.contour_fragments.pooling import (
    FIXED_CELLS,
    nearness,
    shape_vector,
    turning_part,
)
from processing.svm import LeastSquaresSvm
from processing.threads import thread_map

ShapeCodes = list[Codes]  # One for each of its forms.

WORDS, RIDGE = 2000, 0.02
_BIAS = 0.1
_TURNS, _TURN_TRIALS = 12, 32
_TURN_COSTS = (0.3, 0.45), (0.05, 0.35)  # From the scores that turning gives wrong classes.
_SURE = 0.62
_SOLVED_DIRECTLY = 4000  # Shapes. Beyond this, iteration keeps time and memory linear.


@dataclass(frozen=True)
class Embedding:
    codebook: Codebook
    usual: Floats

    @classmethod
    def learn(
        cls, outlines: Sequence[Points], words: int, seed: int, workers: int | None = None
    ) -> tuple["Embedding", list[ShapeCodes]]:
        """Gives the codes of the outlines too."""
        forms = thread_map(forms_of, outlines, workers)
        codebook = Codebook.learn([it for found in forms for it in found], words, seed)
        codes = thread_map(
            lambda found: [codebook.code(fragments_of(it)) for it in found], forms, workers
        )
        return cls(codebook, np.mean([nearness(it[0]) for it in codes], axis=0)), codes

    def code(self, outline: Points) -> ShapeCodes:
        return [self.codebook.code(fragments_of(it)) for it in forms_of(outline)]

    def vector(self, codes: ShapeCodes) -> Floats:
        """Of unit length."""
        total = self.unscaled(codes)
        return total / np.linalg.norm(total)

    def unscaled(self, codes: ShapeCodes) -> Floats:
        return np.sum([shape_vector(it, self.usual) for it in codes], axis=0)


@dataclass(frozen=True)
class ShapeModel:
    embedding: Embedding
    weights: Floats  # A row for each value of a shape vector, and a column for each class.
    bias: Floats
    turn_cost: float = 0  # By which another pose must beat the given one.

    @classmethod
    def train(
        cls,
        embedding: Embedding,
        codes: Sequence[ShapeCodes],
        labels: Integers,
        ridge: float = RIDGE,
    ) -> "ShapeModel":
        """`labels` count from 0."""
        if len(codes) <= _SOLVED_DIRECTLY:
            vectors = np.array([embedding.vector(it) for it in codes])
            model = cls.solved(embedding, vectors, vectors @ vectors.T, labels, labels >= 0, ridge)
            return model.with_turn_cost(codes, labels)
        from scipy import sparse
        from sklearn.linear_model import Ridge

        rows = sparse.vstack([sparse.csr_array(embedding.vector(it)[None]) for it in codes])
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
        """In the dual, from the vectors' `products`, which several folds can share."""
        svm = LeastSquaresSvm(products[np.ix_(is_used, is_used)], ridge, _BIAS)
        duals = np.zeros((len(labels), labels.max() + 1), np.float32)
        duals[is_used], bias = svm.solve(np.eye(duals.shape[1])[labels[is_used]])
        return cls(embedding, vectors.T @ duals, bias.astype(np.float32))

    def outline_scores(self, outline: Points) -> Floats:
        return self.scores(self.embedding.code(outline))

    def with_turn_cost(self, codes: Sequence[ShapeCodes], labels: Integers) -> "ShapeModel":
        """Where turning a training shape makes it pass for another class, as an apple does for a
        tomato, the pose is evidence, and other poses must fit much better to count."""
        step = -(-len(codes) // _TURN_TRIALS)
        pairs = zip(codes[::step], labels[::step], strict=True)
        lures = [np.delete(self._by_turn(it, _TURNS), label, axis=1).max() for it, label in pairs]
        return replace(self, turn_cost=float(np.interp(np.percentile(lures, 75), *_TURN_COSTS)))

    def scores(self, codes: ShapeCodes) -> Floats:
        """About 1 for the right class and 0 for the others, each at its best turn of the shape."""
        if (upright := self._by_turn(codes, 1)[0]).max() >= min(_SURE, 1 - self.turn_cost):
            return upright
        return np.maximum(upright, self._by_turn(codes, _TURNS).max(axis=0) - self.turn_cost)

    def _by_turn(self, codes: ShapeCodes, turns: int) -> Floats:
        vector = self.embedding.unscaled(codes)
        fixed, length = FIXED_CELLS * len(self.embedding.usual), np.linalg.norm(vector)

        def product(part: Floats, start: int) -> Floats:
            used = np.flatnonzero(part != 0)
            return part[used] @ self.weights[start + used] / length

        angles = np.arange(1, turns) * 2 * np.pi / turns
        turned = (np.sum([turning_part(it, angle) for it in codes], axis=0) for angle in angles)
        parts = np.array([product(it, fixed) for it in (vector[fixed:], *turned)])
        return parts + product(vector[:fixed], 0) + self.bias

    def arrays(self) -> dict[str, Floats]:
        book = self.embedding.codebook
        return {
            "mean": book.mean,
            "axes": book.axes,
            "words": book.words,
            "usual": self.embedding.usual,
            "weights": self.weights,
            "bias": self.bias,
            "turn_cost": np.array(self.turn_cost),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "ShapeModel":
        book = Codebook(arrays["mean"], arrays["axes"], arrays["words"])
        embedding, turn_cost = Embedding(book, arrays["usual"]), float(arrays["turn_cost"])
        return cls(embedding, arrays["weights"], arrays["bias"], turn_cost)
