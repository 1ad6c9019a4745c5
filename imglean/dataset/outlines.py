"""Decode the outline columns of result rows."""

from collections.abc import Iterable

import numpy as np

from cluster.run.rows import Row
from processing.arrays import Floats, Points


def terms_of(rows: Iterable[Row]) -> Floats:
    """The complex Fourier terms of each row's outline, as rows x 48."""
    return np.array([np.frombuffer(row["terms"], "<c8") for row in rows])


def outline_loops(row: Row) -> list[Points]:
    """A row's outline and then its holes, in the pixels of the upright original."""
    size = np.array([row["width"], row["height"]], float)
    return [np.frombuffer(loop, "<f4").reshape(-1, 2) * size for loop in row["outline"]]
