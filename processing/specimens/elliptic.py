"""The elliptic Fourier coefficients of Kuhl and Giardina (1982), from complex Fourier terms."""

import numpy as np

from processing.arrays import Floats


def elliptic_coefficients(terms: Floats) -> Floats:
    """Rows of a, b, c and d for each harmonic, from the terms of frequencies 1, -1, 2, -2, ...

    Harmonic n adds a cos nt + b sin nt to x, and c cos nt + d sin nt to y.
    """
    total, difference = terms[::2] + terms[1::2], terms[::2] - terms[1::2]
    return np.stack([total.real, -difference.imag, total.imag, difference.real], axis=1)


def normalised(coefficients: Floats) -> Floats:
    """Start at an end of the first ellipse's major axis, lay that along x, and make a1 equal 1.

    Of the two ends, that nearer to the outline's own start is taken.
    """
    a, b, c, d = coefficients[0]
    start = np.arctan2(2 * (a * b + c * d), a**2 - b**2 + c**2 - d**2) / 2
    shifted = coefficients.reshape(-1, 2, 2) @ _rotations(
        start * np.arange(1, len(coefficients) + 1)
    )
    turned = _rotations(-np.arctan2(shifted[:1, 1, 0], shifted[:1, 0, 0])) @ shifted
    return turned.reshape(-1, 4) / turned[0, 0, 0]


def _rotations(angles: Floats) -> Floats:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
