"""The shape space of an export's outlines, which its formats for morphometrics share."""

from typing import TYPE_CHECKING

import pyarrow as pa

from imglean.dataset.outlines import outline_loops, terms_of
from imglean.report.figures import typical_first

if TYPE_CHECKING:
    from processing.shapes.morphospace import Morphospace


def morphospace_of(table: pa.Table) -> "Morphospace":
    """PCA of the Fourier terms of all the rows, so that scores can be compared across names."""
    from processing.shapes.fourier import describe
    from processing.shapes.morphospace import Morphospace

    rows = [row | {"has_outline": True} for row in table.slice(0, 200).to_pylist()]
    first = typical_first(rows)[0]  # Its pose is the one that all others are aligned to.
    terms = terms_of(table.select(["terms"]).to_pylist())
    return Morphospace.of(terms, describe(outline_loops(first)[0]))
