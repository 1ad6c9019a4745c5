"""A least-squares SVM, whose leave-one-out scores have a closed form."""

import numpy as np
from scipy.linalg import cholesky, lapack

from processing.arrays import Floats

_GAMMA = 2.0
_CHUNK = 4096


class LeastSquaresSvm:
    """Factored once for its images, and then solved quickly for any labels of them."""

    def __init__(self, train: Floats, ridges: Floats) -> None:
        """Rows have unit length. The larger an image's ridge, the less its label binds."""
        self._train = train
        system = _kernel(train, train).astype(float)
        system[np.diag_indices(len(train))] += ridges
        factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        self._root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)  # Of the inverse.
        self._diagonal = np.einsum("ij,ij->j", self._root, self._root)

    def left_out(self, labels: Floats) -> Floats:
        """Each training image's score by the SVM that all the others give."""
        return labels - self._weights(labels) / self._diagonal

    def decisions(self, features: Floats, labels: Floats) -> Floats:
        """`labels` may have a column for each of several labellings."""
        weights = self._weights(labels)
        chunks = np.split(features, range(_CHUNK, len(features), _CHUNK))
        return np.concatenate([_kernel(it, self._train) @ weights for it in chunks])

    def _weights(self, labels: Floats) -> Floats:
        return self._root.T @ (self._root @ labels)


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(_GAMMA * (first @ second.T - 1)) + 1  # The 1 stands for the bias.
