"""The least-squares SVM (Suykens and Vandewalle, 1999), solved in the dual.

It is kernel ridge regression on the labels, so its leave-one-out scores have a closed form.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from processing.arrays import Floats

_CHUNK_ROWS = 4096


class LeastSquaresSvm:
    """Factored once for n examples, and then solved quickly for any targets.

    Targets have shape n, or n x k for k problems at once.
    """

    def __init__(self, kernel: Floats, ridges: Floats | float, bias_scale: float = 1.0) -> None:
        """`kernel` is n x n. The larger an example's ridge, the less its target binds.

        `bias_scale` is added to the kernel, which gives the model a regularised bias.
        """
        self._bias_scale = bias_scale
        system = np.add(kernel, bias_scale, dtype=float)
        system[np.diag_indices(len(system))] += ridges
        self._factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, targets: Floats) -> tuple[Floats, Floats]:
        """The dual weights and the bias. A new example scores `kernel_row @ duals + bias`."""
        duals = cho_solve((self._factor, True), targets, check_finite=False)
        return duals, self._bias_scale * duals.sum(axis=0)

    def leave_one_out(self, targets: Floats) -> Floats:
        """Each training example's score by the SVM that all the others give."""
        duals, _ = self.solve(targets)
        return targets - (duals.T / self._inverse_diagonal).T

    @cached_property
    def _inverse_diagonal(self) -> Floats:
        inverse_factor, _ = lapack.dtrtri(self._factor, lower=True)
        return np.einsum("ij,ij->j", inverse_factor, inverse_factor)


class RbfSvm(LeastSquaresSvm):
    """A least-squares SVM with a Gaussian kernel, for rows of unit length."""

    def __init__(self, train: Floats, ridges: Floats | float, gamma: float = 2.0) -> None:
        self._train, self._gamma = train, gamma
        super().__init__(self._kernel(train), ridges)

    def decisions(self, features: Floats, targets: Floats) -> Floats:
        """The score of each row of `features`."""
        duals, bias = self.solve(targets)
        chunks = np.split(features, range(_CHUNK_ROWS, len(features), _CHUNK_ROWS))
        return np.concatenate([self._kernel(chunk) @ duals for chunk in chunks]) + bias

    def _kernel(self, features: Floats) -> Floats:
        return np.exp(self._gamma * (features @ self._train.T - 1))
