"""A multiscale curvature descriptor, for the teeth and proportions that fragments pass over.

It follows the histograms of curvature over scale of Kumar et al. (2012), and the multiscale arch
heights of Wang et al. (2015). No value depends on position, size, rotation, start or mirroring.
"""

import cv2
import numpy as np

from processing.arrays import Floats, Points
from processing.shapes.polygons import centred, resample, signed_area

_POINTS = 1024
_SCALES = 2 ** np.arange(1, 9)  # Points between the ends of a chord.
_QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_HARMONICS = 6
_BANDS = np.unique(np.geomspace(1, _POINTS // 3, 22).astype(int))
_SLICES = 12


def curvature_descriptor(outline: Points) -> Floats:
    """167 values, in no common unit. Raises `DegenerateOutline`."""
    path = centred(outline)[0]
    path = np.roll(path, -int(np.abs(path).argmax()))
    points = resample(np.stack([path.real, path.imag], axis=1), _POINTS)
    points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())
    path, parts = points @ [1, 1j], []
    for scale in _SCALES.tolist():
        chords = np.roll(path, -scale) - path
        bends = np.angle(chords * np.roll(chords, scale).conj())
        parts.append(np.arcsinh(np.quantile(bends, _QUANTILES) * np.sqrt(_POINTS / scale)))
        if scale >= 16:
            parts += [_amplitudes(bends), np.quantile(np.abs(chords), _QUANTILES[1::3])]
    spectrum = np.abs(np.fft.fft(np.roll(path, -1) - path)) ** 2
    power = spectrum[1 : _POINTS // 2] + spectrum[: _POINTS // 2 : -1]
    bands = np.add.reduceat(power[: _BANDS[-1] - 1], _BANDS[:-1] - 1) / power.sum()
    parts += [
        np.log(bands + 1e-5),
        np.quantile(np.abs(path), _QUANTILES),
        _amplitudes(np.abs(path)),
    ]
    return np.concatenate([*parts, _proportions(points)]).astype(np.float32)


def _amplitudes(values: Floats) -> Floats:
    return np.sqrt(np.abs(np.fft.rfft(values)[1 : _HARMONICS + 1]) / len(values))


def _proportions(points: Points) -> Floats:
    """Log ratios of the main measures, and the widths along the main axis from its heavier end."""
    hull = cv2.convexHull(points.astype(np.float32))[:, 0]
    area, hull_area = abs(signed_area(points)), abs(signed_area(hull))
    lengths = [cv2.arcLength(loop.astype(np.float32), True) for loop in (points, hull)]
    turned = points @ np.linalg.eigh(np.cov(points.T))[1][:, ::-1]
    extent = np.ptp(turned, axis=0) + 1e-6
    corners = np.rint((turned - turned.min(axis=0)) / extent * (16 * _SLICES - 1)).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((16 * _SLICES,) * 2, np.uint8), [corners], (1,))
    widths = mask.mean(axis=0).reshape(_SLICES, -1).mean(axis=1)
    if widths @ np.linspace(-1, 1, _SLICES) > 0:
        widths = widths[::-1]
    ratios = (
        extent[0] / extent[1],
        hull_area / area,
        lengths[0] / lengths[1],
        lengths[1] ** 2 / area,
    )
    return np.concatenate([np.log(ratios), widths])
