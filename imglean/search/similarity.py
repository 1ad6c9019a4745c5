"""The kept images of a run that look most like a picture, and those of the most similar shape."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.dataset.columns import rows_for, vectors
from imglean.dataset.outlines import outline_loops, terms_of
from imglean.dataset.results import name_tables
from imglean.models.base import Models
from imglean.stages.embedding import EMBEDDING
from processing.arrays import Floats, Points
from processing.images.decoding import decode
from processing.numeric import unit
from processing.shapes.contour_fragments.model import Embedding
from processing.shapes.contour_fragments.retrieval import diffused
from processing.shapes.fourier import describe, distances
from processing.shapes.polygons import smoothed

_COLUMNS = ["id", "name", "title", "source", "shard", "offset", "length", "width", "height"]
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
            return [Neighbour(it["id"], it["name"], it["source"], it["likeness"]) for it in rows]

        return cls(neighbours(images), neighbours(shapes))


def similar_rows(
    store: Store, data: bytes, models: Models, count: int
) -> tuple[list[Row], list[Row]]:
    """By look and by shape, best first, each with its `likeness`. Raises `Refusal`."""
    for model in (models.segmenter, models.pictures):
        model.fetch(Progress())
    outlines = models.segmenter.trace(data).outlines
    outline = smoothed(outlines[0].points) if outlines else None
    kept: list[pa.Table] = []
    shapes: list[Row] = []
    for table in name_tables(store, [*_COLUMNS, "has_outline", "outline", "terms"]):
        table = table.filter(pc.equal(table["status"], "kept"))
        kept.append(table.select(_COLUMNS))
        if outline is not None:
            shapes = _nearest_shapes(outline, shapes, table.filter(table["has_outline"]))
    images = _by_look(store, data, models, pa.concat_tables(kept), count) if kept else []
    return images, _by_fragments(outline, shapes)[:count] if outline is not None and shapes else []


def _by_look(store: Store, data: bytes, models: Models, kept: pa.Table, count: int) -> list[Row]:
    [query] = models.pictures.embed([decode(data, models.pictures.side).rgb])
    parts, centre = (
        store.list(f"parts/{EMBEDDING.name}"),
        models.pictures.general_embeddings().mean(axis=0) / 2,
    )
    best: list[Row] = []
    for shard in sorted(kept["shard"].unique().to_pylist()):
        if (key := EMBEDDING.part_key(models, shard)) in parts:
            rows = kept.filter(pc.equal(kept["shard"], shard))
            found = rows_for(read_table(store, key), rows["id"])["embedding"]
            if rows := rows.filter(found.is_valid()):
                likeness = unit(vectors(found.drop_null()) - centre) @ unit(query - centre)
                best = _merged(best, rows, likeness, count)
    return best


def _nearest_shapes(outline: Points, best: list[Row], table: pa.Table) -> list[Row]:
    if not len(table):
        return best
    terms = terms_of(table.select(["terms"]).to_pylist())
    return _merged(best, table, -distances(describe(outline).terms[None], terms)[0], _SHORTLIST)


def _by_fragments(outline: Points, rows: list[Row]) -> list[Row]:
    """Fourier terms are quick to compare. Contour fragments, with diffusion, rank better."""
    embedding, codes = Embedding.learn([outline, *(outline_loops(it)[0] for it in rows)], _WORDS, 0)
    vectors = np.array([embedding.vector(it) for it in codes])
    plain = vectors @ vectors.T
    likeness = ((diffused(plain) + plain)[0, 1:] / 2).tolist()
    ranked = (row | {"likeness": round(it, 4)} for row, it in zip(rows, likeness, strict=True))
    return sorted(ranked, key=lambda row: -row["likeness"])


def _merged(best: list[Row], table: pa.Table, likeness: Floats, count: int) -> list[Row]:
    top = np.argsort(-likeness, kind="stable")[:count]
    if len(best) == count:
        top = top[likeness[top] > best[-1]["likeness"]]
    found = zip(table.take(top).to_pylist(), likeness[top].tolist(), strict=True)
    rows = {row["id"]: row | {"likeness": round(it, 4)} for row, it in found}
    return sorted((rows | {it["id"]: it for it in best}).values(), key=lambda it: -it["likeness"])[
        :count
    ]
