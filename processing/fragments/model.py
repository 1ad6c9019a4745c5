"""The shape classifier: fragment vectors and a linear least-squares SVM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from processing.arrays import Flags, Floats, Integers, Points
from processing.fragments.coding import Codebook, Codes
from processing.fragments.contexts import fragments_of
from processing.fragments.forms import forms_of
from processing.fragments.pooling import FIXED_CELLS, nearness, shape_vector, turning_part
from processing.threads import thread_map

ShapeCodes = list[Codes]  # One for each of its forms.

WORDS, RIDGE = 2000, 0.02
_BIAS = 0.1
_TURNS = 12
_TURN_COST = 0.3  # So that the pose as given wins unless another is clearly better.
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
            return cls.solved(embedding, vectors, vectors @ vectors.T, labels, labels >= 0, ridge)
        from scipy import sparse
        from sklearn.linear_model import Ridge

        rows = sparse.vstack([sparse.csr_array(embedding.vector(it)[None]) for it in codes])
        fit = Ridge(ridge, tol=1e-3).fit(rows, np.eye(labels.max() + 1, dtype="f4")[labels])
        return cls(embedding, np.ascontiguousarray(fit.coef_.T, np.float32), fit.intercept_)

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
        kernel = products[np.ix_(is_used, is_used)] + np.float32(_BIAS)
        kernel[np.diag_indices(len(kernel))] += ridge
        duals = np.zeros((len(labels), labels.max() + 1), np.float32)
        duals[is_used] = np.linalg.solve(
            kernel, np.eye(duals.shape[1], dtype="f4")[labels[is_used]]
        )
        return cls(embedding, vectors.T @ duals, _BIAS * duals.sum(axis=0))

    def outline_scores(self, outline: Points) -> Floats:
        return self.scores(self.embedding.code(outline))

    def scores(self, codes: ShapeCodes) -> Floats:
        """About 1 for the right class and 0 for the others, each at its best turn of the shape."""
        vector = self.embedding.unscaled(codes)
        fixed, length = FIXED_CELLS * len(self.embedding.usual), np.linalg.norm(vector)

        def product(part: Floats, start: int) -> Floats:
            used = np.flatnonzero(part != 0)
            return part[used] @ self.weights[start + used] / length

        base, best = product(vector[:fixed], 0) + self.bias, product(vector[fixed:], fixed)
        if (base + best).max() < 1 - _TURN_COST:
            for turn in np.arange(1, _TURNS) * 2 * np.pi / _TURNS:
                turned = np.sum([turning_part(it, turn) for it in codes], axis=0)
                best = np.maximum(best, product(turned, fixed) - _TURN_COST)
        return base + best

    def arrays(self) -> dict[str, Floats]:
        book = self.embedding.codebook
        return {
            "mean": book.mean,
            "axes": book.axes,
            "words": book.words,
            "usual": self.embedding.usual,
            "weights": self.weights,
            "bias": self.bias,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "ShapeModel":
        book = Codebook(arrays["mean"], arrays["axes"], arrays["words"])
        return cls(Embedding(book, arrays["usual"]), arrays["weights"], arrays["bias"])
