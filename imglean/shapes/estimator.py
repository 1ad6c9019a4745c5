"""The shape classifier as a scikit-learn estimator."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from cluster.errors import InputError
from imglean.inputs.folders import read_file
from imglean.models.segmenters import UNetSegmenter
from imglean.paths import Location
from imglean.shapes.classifying import (
    FORMAT_VERSION,
    StoredModel,
    load_model,
    main_outline,
    save_model,
)
from processing.arrays import Floats, Points
from processing.images.decoding import Picture, encode_png
from processing.reasons import Refusal
from processing.shapes.contour_fragments.ensemble import ShapeEnsemble
from processing.shapes.contour_fragments.model import RIDGE, WORDS
from processing.shapes.polygons import DegenerateOutline, centred
from processing.threads import thread_map


class ShapeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A bag of contour fragments with a linear SVM, joined by curvature for look-alike classes.

    A sample is a file's path, a mask of either polarity, a grey, RGB or RGBA picture, or an
    outline of (x, y) rows. `words` is the codebook's size, and `alpha` the SVM's regularisation.
    """

    def __init__(
        self,
        words: int = WORDS,
        alpha: float = RIDGE,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.words = words
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[Any], y: Any) -> Self:
        self._format = FORMAT_VERSION
        outlines, y = self._outlines(X), column_or_1d(y)
        check_consistent_length(outlines, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2 or self.words < 8:
            raise InputError("Training needs two or more classes, and eight or more words.")
        self.model_ = ShapeEnsemble.train(
            outlines,
            labels,
            words=self.words,
            ridge=self.alpha,
            seed=self.random_state,
            workers=self._threads,
        )
        return self

    def predict(self, X: Iterable[Any]) -> Any:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: Iterable[Any]) -> Floats:
        scores = self._scores(X)
        return np.diff(scores)[:, 0] if len(self.classes_) == 2 else scores

    def save(self, path: Location) -> None:
        """In the format of `imglean shapes train`."""
        check_is_fitted(self)
        save_model(StoredModel(self.model_, self.classes_.tolist(), self._format), path)

    @classmethod
    def load(cls, path: Location) -> Self:
        model, classes, format = load_model(path)
        loaded = cls(words=len(model.fragments.embedding.codebook.words))
        loaded.model_, loaded.classes_, loaded._format = model, np.array(classes), format
        return loaded

    @property
    def _threads(self) -> int | None:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else None

    def _scores(self, X: Iterable[Any]) -> Floats:
        check_is_fitted(self)
        return np.array(thread_map(self.model_.scores, self._outlines(X), self._threads))

    def _outlines(self, X: Iterable[Any]) -> list[Points]:
        def checked(numbered: tuple[int, Any]) -> Points:
            try:
                centred(outline := _outline_of(numbered[1], self._format))
            except (Refusal, DegenerateOutline) as error:
                raise InputError(f"Sample {numbered[0]}: {error}.") from None
            return outline

        return thread_map(checked, enumerate(X), self._threads)


def _outline_of(sample: Any, format: int) -> Points:
    if isinstance(sample, str | PathLike):
        return main_outline(read_file(Path(sample)), UNetSegmenter(), format)
    values = np.atleast_3d(sample)
    if np.ndim(sample) == 2 and values.shape[1] == 2:
        return values[..., 0].astype(float)
    if np.ndim(sample) not in (2, 3) or values.shape[2] not in (1, 3, 4) or not values.size:
        raise DegenerateOutline(f"an array of shape {np.shape(sample)} is no picture or outline")
    pixels = (values * (255 / max(float(values.max()), 1e-9))).clip(0, 255).astype(np.uint8)
    rgb = np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))
    alpha = pixels[..., 3] if pixels.shape[2] == 4 else None
    # By way of bytes, so that an array and its file give the same outline.
    return main_outline(encode_png(Picture(rgb, alpha, *rgb.shape[1::-1])), UNetSegmenter(), format)
