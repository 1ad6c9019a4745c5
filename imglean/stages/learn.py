"""Rank a name's unlabelled images again, from the user's labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imglean.dataset.columns import equals, numbers, updated, vectors
from imglean.pipeline.by_name import NameContext
from imglean.pipeline.stage import NameStage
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
    from processing.ranking.cut import as_probabilities
    from processing.ranking.feedback import FROM_APPEARANCE, FROM_MEANING, with_feedback

    scored = scored.take(firsts)
    earlier = numbers(scored["score"])
    scores = with_feedback(
        earlier if context.models.text else as_probabilities(earlier),
        vectors(context.measured(EMBEDDING, scored["id"])["embedding"]),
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
)
