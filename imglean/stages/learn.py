"""Rank a name's unlabelled images again, from the user's labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imglean.dataset.columns import equals, numbers, updated, vectors
from imglean.pipeline.by_name import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.background import BACKGROUND, negatives_for
from imglean.stages.embedding import EMBEDDING
from imglean.stages.rank import original_ids
from imglean.stages.user_input import KINDS, LABELS


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if not (labels := context.own(LABELS)) or context.own(KINDS):
        return table
    scored = table.filter(pc.and_(table["score"].is_valid(), table["duplicate_of"].is_null()))
    ids, firsts = np.unique(scored["id"].to_pylist(), return_index=True)
    if labels.keys().isdisjoint(ids):
        return table
    from processing.ranking.feedback import with_feedback

    scored, negatives = scored.take(firsts), negatives_for(context, set(ids))
    scores = with_feedback(
        numbers(scored["score"]),
        vectors(context.measured(EMBEDDING, scored["id"])["embedding"]),
        np.array([2 * labels.get(image, 0.5) - 1 for image in ids]),
        np.flatnonzero(equals(scored, "status", "kept")),
        np.vstack([negatives.generic, *negatives.others]),
        trust=0.7 if context.models.text else 0.2,  # The name's meaning says more than looks do.
    )
    learnt = pa.array(scores.round(6)).take(pc.index_in(original_ids(table), pa.array(ids)))
    return updated(table, learnt.is_valid(), score=learnt)


STAGE = NameStage(
    name="learn",
    version=2,
    step="rank",
    inputs=[EMBEDDING, BACKGROUND, KINDS, LABELS],
    apply=_apply,
)
