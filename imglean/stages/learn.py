"""Rank a name's unlabelled images again, from the user's labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imglean.dataset.columns import equals, is_among, numbers, updated, vectors
from imglean.pipeline.by_slice import Slices
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.embedding import EMBEDDING
from imglean.stages.rank import original_ids
from imglean.stages.user_input import KINDS, LABELS

_MAX_POOLED = 2000  # Labelled images. The SVM takes no more.


def _scored(table: pa.Table, context: NameContext) -> pa.Table:
    """The id, score, status and embedding of each scored image."""
    scored = table.filter(pc.and_(table["score"].is_valid(), table["duplicate_of"].is_null()))
    embeddings = context.measured(EMBEDDING, scored["id"])["embedding"]
    return scored.select(["id", "score", "status"]).append_column("embedding", embeddings)


def _labelled(table: pa.Table, context: NameContext) -> pa.Table | None:
    is_labelled = is_among(table["id"], context.own(LABELS))
    return _scored(table.filter(is_labelled), context) if is_labelled.any() else None


def _pool(slices: Slices) -> pa.Table | None:
    """The labelled images of a large name, from which each of its slices learns."""
    if not slices.context.own(LABELS) or slices.context.own(KINDS):
        return None
    tables = [table for table in slices.map(_labelled) if table is not None]
    return pa.concat_tables(tables).sort_by("id").slice(0, _MAX_POOLED) if tables else None


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if not (labels := context.own(LABELS)) or context.own(KINDS):
        return table
    scored = _scored(table, context)
    if len(scored) and context.pooled is not None:
        scored = pa.concat_tables([scored, context.pooled])
    ids, firsts = np.unique(scored["id"].to_pylist(), return_index=True)
    if labels.keys().isdisjoint(ids):
        return table
    from processing.ranking.cut import as_probabilities
    from processing.ranking.feedback import FROM_APPEARANCE, FROM_MEANING, with_feedback

    scored = scored.take(firsts)
    earlier = numbers(scored["score"])
    scores = with_feedback(
        earlier if context.models.text else as_probabilities(earlier),
        vectors(scored["embedding"]),
        np.array([2 * labels.get(image, 0.5) - 1 for image in ids]),
        is_kept=earlier >= 0.5,
        candidates=np.flatnonzero(equals(scored, "status", "kept")),
        parameters=FROM_MEANING if context.models.text else FROM_APPEARANCE,
    )
    learnt = pa.array(scores.round(6)).take(pc.index_in(original_ids(table), pa.array(ids)))
    return updated(table, learnt.is_valid(), score=learnt)


STAGE = NameStage(
    name="learn",
    version=3,
    step="rank",
    inputs=[EMBEDDING, KINDS, LABELS],
    apply=_apply,
    pool=_pool,
)
