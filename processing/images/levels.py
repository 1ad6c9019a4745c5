"""Find the black and white levels of samples that have more than 8 bits, and scale them to 8."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from processing.arrays import Pixels

Samples = NDArray[Any]

_CAMERA_DEPTHS = (8, 10, 12, 14, 16)
_NO_DATA = 1e30  # Rasters mark missing samples with NaN, or with the largest float.
_SAMPLE_STEP = 7


class Levels:
    """The range of a picture's samples, gathered from its rows from top to bottom.

    A 16-bit file rarely says how many of its bits the camera filled, and a float file never says
    which value is white. So both are told from the samples, at full resolution, which makes the
    result the same for every size of decode.
    """

    def __init__(self) -> None:
        self._rows = 0
        self._highest = 0.0
        self._is_widened = True  # 8-bit samples are widened to 16 bits by a factor of 257.
        self._subsample: list[Samples] = []

    def observe(self, rows: Samples) -> None:
        if rows.dtype != np.uint8:
            self._highest = max(self._highest, float(finite(rows).max()))
        if rows.dtype == np.uint16:
            self._is_widened = self._is_widened and not (rows % 257).any()
        elif rows.dtype != np.uint8:
            grid = rows[-self._rows % _SAMPLE_STEP :: _SAMPLE_STEP, ::_SAMPLE_STEP].astype(float)
            self._subsample.append(grid[abs(grid) < _NO_DATA].astype(np.float32))
        self._rows += len(rows)

    def black_and_white(self) -> tuple[float, float]:
        """The sample values that become 0 and 255."""
        if not self._subsample:
            if self._is_widened and self._highest:
                return 0, 65535
            return 0, next(2**bits - 1 for bits in _CAMERA_DEPTHS if self._highest < 2**bits)
        values = np.concatenate(self._subsample)
        # Percentiles keep a few hot pixels or highlights from darkening all the rest.
        low, high = np.percentile(values, [0.1, 99.9]).tolist() if len(values) else (0, 0)
        high = high if high > low else max(self._highest, low)
        black = low if low < -0.1 * abs(high) else 0
        for usual in (1, 255):
            if not black and 0.25 * usual <= high <= 1.25 * usual:
                return 0, usual
        return black, high if high > black else black + 1

    def to_8_bits(self, samples: Samples) -> Pixels:
        if samples.dtype == np.uint8:
            return samples
        black, white = self.black_and_white()
        gain = 255 / (white - black)
        if samples.dtype.kind == "f":
            samples = samples.clip(black, white)  # OpenCV wraps values that overflow an integer.
        scaled: Samples = cv2.addWeighted(samples, gain, samples, 0, -black * gain, dtype=cv2.CV_8U)
        return scaled.reshape(samples.shape)


def finite(samples: Samples) -> Samples:
    """Samples in a type that OpenCV takes, with zero in place of missing values."""
    if samples.dtype in (np.uint8, np.uint16):
        return samples
    is_known = abs(samples) < np.float64(_NO_DATA)
    return np.where(is_known, samples, 0).astype(np.float32)
