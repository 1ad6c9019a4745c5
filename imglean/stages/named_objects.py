"""Give each row the outlines of the objects that its name means."""

import numpy as np
import pyarrow as pa

from cluster.run.rows import Row
from imglean.dataset.columns import equals, flags, updated, vectors
from imglean.dataset.schema import INSTANCE
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.embedding import EMBEDDING
from imglean.stages.outline import OUTLINE
from imglean.stages.phrases import NAMES, run_names
from imglean.stages.user_input import KINDS
from processing.arrays import Floats

_COLUMNS = (
    *("has_outline", "outline", "terms", "outline_flaw", "outline_confidence"),
    *("objects", "instances", "all_instances"),
)
_HARMLESS = ("small", "cut off", "overlapped", "ragged")


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    found, is_curated = context.measured(OUTLINE, table["id"]), flags(table["curated"])
    margins = _view_margins(table, found["views"], context)
    rows = [
        _columns(candidates or [], None if curated else own, bool(curated))
        for candidates, own, curated in zip(
            found["candidates"].to_pylist(), margins, is_curated, strict=True
        )
    ]
    columns = {column: [row.get(column) for row in rows] for column in _COLUMNS}
    # The stage `specimens` has outlined some rows already.
    is_open = ~equals(table, "status", "failed") & ~flags(table["has_outline"])
    return updated(table, is_open, **columns)


def _view_margins(
    table: pa.Table, views: pa.ChunkedArray, context: NameContext
) -> list[Floats | None]:
    """For each row, how far the name leads its rivals in each view. None if it cannot be judged."""
    from processing.ranking.rivals import margins_of

    counts = [len(row or ()) for row in views.to_pylist()]
    if context.name is None or context.own(KINDS) or not any(counts):
        return [None] * len(table)
    names = run_names(context.store, context.models, context.shared(NAMES))
    kept = table["id"].filter(equals(table, "status", "kept"))
    sample = vectors(context.measured(EMBEDDING, kept)["embedding"]) if len(kept) else None
    embeddings = vectors(views.combine_chunks().flatten())
    margins = margins_of(names.concepts[context.name], embeddings, names.terms, sample)
    by_row = np.split(margins.over_all, np.cumsum(counts)[:-1])
    return [own if len(own) and margins.is_known else None for own in by_row]


def _columns(candidates: list[Row], margins: Floats | None, is_curated: bool) -> Row:
    from processing.shapes.naming import is_surely_named, named_objects

    is_named = np.array([row["is_prominent"] for row in candidates], bool)
    is_plausible = is_sure = True
    if margins is not None:
        margins = margins[[row["view"] for row in candidates]]
        is_named, is_plausible = named_objects(margins, is_named)
        is_sure = is_surely_named(margins[is_named])
    named = [row for row, chosen in zip(candidates, is_named, strict=True) if chosen]
    if not named:
        return {"has_outline": False, "outline_flaw": "no object found", "objects": 0}
    flaw = named[0]["flaw"] if is_plausible else "other object"
    return {
        # A researcher's specimen may well be small, square or ragged.
        "has_outline": flaw is None or (is_curated and flaw != "blob"),
        "outline": named[0]["outline"],
        "terms": named[0]["terms"],
        "outline_flaw": flaw,
        "outline_confidence": named[0]["confidence"],
        "objects": len(named),
        "instances": [{field.name: row[field.name] for field in INSTANCE} for row in named],
        "all_instances": is_sure and all(_is_sound(row, is_curated) for row in named),
    }


def _is_sound(candidate: Row, is_curated: bool) -> bool:
    """Whether an outline can annotate an object, even if it is no shape to cluster."""
    if is_curated:
        return bool(candidate["flaw"] not in ("blob", "merged"))
    # Without a confidence, nothing tells a small or cut off object from a speck or a margin.
    has_confidence = candidate["confidence"] is not None
    return not candidate["flaw"] or (has_confidence and candidate["flaw"] in _HARMLESS)


STAGE = NameStage(
    name="objects",
    version=1,
    step="shapes",
    inputs=lambda models: (OUTLINE, KINDS, *((EMBEDDING, NAMES) if models.text else ())),
    apply=_apply,
)
