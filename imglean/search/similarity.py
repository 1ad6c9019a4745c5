"""The kept images of a run that look most like a picture, and those of the most similar shape."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.outlines import outline_loops, terms_of
from imglean.dataset.results import name_tables
from imglean.models.base import Models
from imglean.search.index import COLUMNS, open_index
from processing.arrays import Floats, Points
from processing.shapes.contour_fragments.model import Embedding
from processing.shapes.contour_fragments.retrieval import diffused
from processing.shapes.fourier import describe, distances
from processing.shapes.polygons import smoothed

_SHORTLIST, _WORDS = 60, 300


@dataclass(frozen=True)
class Neighbour:
    id: str
    name: str | None
    source: str
    likeness: float  # At most 1.


@dataclass(frozen=True)
class Similar:
    images: list[Neighbour]
    shapes: list[Neighbour]

    @classmethod
    def of(cls, images: list[Row], shapes: list[Row]) -> "Similar":
        def neighbours(rows: list[Row]) -> list[Neighbour]:
            return [Neighbour(r["id"], r["name"], r["source"], r["likeness"]) for r in rows]

        return cls(neighbours(images), neighbours(shapes))


def similar_rows(
    store: Store, data: bytes, models: Models, count: int
) -> tuple[list[Row], list[Row]]:
    """The nearest rows by embedding and by shape, each with its `likeness`. Raises `Refusal`."""
    index = open_index(store, models)
    found = index.nearest(index.embed_picture(data, Progress()), count) if len(index.rows) else []
    images = [row | {"likeness": row["score"]} for row in found]
    models.segmenter.fetch(Progress())
    if not (outlines := models.segmenter.trace(data).outlines):
        return images, []
    outline, shapes = smoothed(outlines[0].points), list[Row]()
    for table in name_tables(store, [*COLUMNS, "has_outline", "outline", "terms"]):
        table = table.filter(pc.and_(pc.equal(table["status"], "kept"), table["has_outline"]))
        shapes = _nearest_shapes(outline, shapes, table)
    return images, _by_fragments(outline, shapes)[:count] if shapes else []


def _nearest_shapes(outline: Points, best: list[Row], table: pa.Table) -> list[Row]:
    if not len(table):
        return best
    terms = terms_of(table.select(["terms"]).to_pylist())
    return _merged(best, table, -distances(describe(outline).terms[None], terms)[0], _SHORTLIST)


def _by_fragments(outline: Points, rows: list[Row]) -> list[Row]:
    """Re-rank by contour fragments with diffusion, which beats the quicker Fourier terms."""
    outlines = [outline, *(outline_loops(row)[0] for row in rows)]
    embedding, codes = Embedding.learn(outlines, _WORDS, 0)
    vectors = np.array([embedding.vector(code) for code in codes])
    plain = vectors @ vectors.T
    return _ranked(rows, ((diffused(plain) + plain)[0, 1:] / 2).tolist())


def _merged(best: list[Row], table: pa.Table, likeness: Floats, count: int) -> list[Row]:
    top = np.argsort(-likeness, kind="stable")[:count]
    rows = {
        row["id"]: row
        for row in (*_ranked(table.take(top).to_pylist(), likeness[top].tolist()), *best)
    }
    return sorted(rows.values(), key=lambda row: -row["likeness"])[:count]


def _ranked(rows: list[Row], likeness: list[float]) -> list[Row]:
    scored = (
        row | {"likeness": round(value, 4)} for row, value in zip(rows, likeness, strict=True)
    )
    return sorted(scored, key=lambda row: -row["likeness"])
