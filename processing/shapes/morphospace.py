"""The principal components of a set of outlines, laid on one another."""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats
from processing.shapes.fourier import FourierShape, aligned

COMPONENTS = 10
_MAX_FITTED = 3000


@dataclass(frozen=True)
class Morphospace:
    mean: Floats  # Fourier terms.
    axes: Floats  # A row of terms for each component, of unit length.
    spreads: Floats  # The standard deviation along each,
    shares: Floats  # and its share of all the variance.

    @classmethod
    def of(cls, terms: Floats, upright: FourierShape) -> "Morphospace":
        """PCA of rows of terms. The mean takes the pose of `upright`, a typical shape."""
        terms = terms[:: -(-len(terms) // _MAX_FITTED)]
        mean = mean_shape(terms, upright)
        return cls.of_aligned(aligned(terms, mean), mean)

    @classmethod
    def of_aligned(cls, terms: Floats, mean: Floats | None = None) -> "Morphospace":
        """PCA of rows of terms that lie on one another already."""
        mean = terms.mean(axis=0) if mean is None else mean
        offsets = (terms - mean).view(float)
        variances, axes = np.linalg.eigh(offsets.T @ offsets / max(len(terms) - 1, 1))
        total = max(variances.sum(), 1e-12)
        variances, axes = variances[::-1][:COMPONENTS].clip(0), axes.T[::-1][:COMPONENTS]
        # An axis has no direction of its own, so its largest value is made positive.
        axes = axes * np.sign(axes[np.arange(COMPONENTS), np.abs(axes).argmax(axis=1)])[:, None]
        return cls(mean, axes.copy().view(complex), np.sqrt(variances), variances / total)

    def scores(self, terms: Floats) -> Floats:
        """Each row's place along the axes, once it is laid on the mean."""
        return self.projected(aligned(terms, self.mean))

    def projected(self, terms: Floats) -> Floats:
        """Likewise, for rows that lie on the mean already."""
        return ((terms - self.mean) @ self.axes.conj().T).real

    def along(self, axis: int, deviations: float) -> Floats:
        return self.mean + deviations * self.spreads[axis] * self.axes[axis]


def mean_shape(terms: Floats, upright: FourierShape) -> Floats:
    """The mean of rows of terms, by generalised Procrustes alignment, posed like `upright`."""
    mean = (upright.terms.conj() if upright.mirrored else upright.terms) * np.exp(
        1j * upright.angle
    )
    for _ in range(3):
        mean = aligned(terms, mean).mean(axis=0)
    return mean
