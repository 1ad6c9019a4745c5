"""Score how likely each image is to show its name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.run.shards import read_image
from imglean.dataset.columns import equals, updated, vectors
from imglean.pipeline.by_name import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.background import BACKGROUND, negatives_for
from imglean.stages.embedding import EMBEDDING
from imglean.stages.user_input import KINDS
from processing.arrays import Floats, Integers
from processing.numeric import logistic


def original_ids(table: pa.Table) -> pa.ChunkedArray:
    """The id of each row's image, or of the copy that was kept in its place."""
    return pc.coalesce(table["duplicate_of"], table["id"])


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    from processing.ranking.agreement import with_agreement
    from processing.ranking.scoring import score_images
    from processing.ranking.text import Mentions, text_log_odds

    is_sound = ~equals(table, "status", "failed")
    if (name := context.name) is None or not is_sound.any():
        return table
    sound = table.filter(is_sound)
    rows = sound.to_pylist()
    mentions = Mentions(name, {row["query"] for row in rows if row["query"]})
    # Copies are one image, with the best of their texts.
    ids, places = np.unique(original_ids(sound).to_pylist(), return_inverse=True)
    text = np.full(len(ids), -np.inf)
    np.maximum.at(text, places, [text_log_odds(row, mentions) for row in rows])

    def by_row(values: Floats, digits: int) -> Floats:
        column = np.full(len(table), np.nan)
        column[is_sound] = [round(value, digits) for value in values[places].tolist()]
        return column

    table = updated(table, text_score=by_row(text, 4))
    if context.own(KINDS):  # A creator's works, or a place's views, do not look alike.
        return updated(table, score=by_row((1 + logistic(text)) / 2, 6))
    features = vectors(context.measured(EMBEDDING, pa.array(ids))["embedding"])
    kept = np.unique(places[equals(sound, "status", "kept")])
    candidates = kept if len(kept) else np.arange(len(ids))
    negatives = negatives_for(context, set(sound["id"].to_pylist()))
    scores = score_images(features, text, candidates, negatives)
    if scorer := context.models.text:
        by_id = {row["id"]: row for row in rows}

        def ask(asked: Integers) -> Floats:
            from processing.images.decoding import decode

            bodies = (read_image(context.store, by_id[image]) for image in ids[asked])
            return scorer.log_odds([decode(body, 320).rgb for body in bodies], name)

        scores = with_agreement(scores, features, candidates, ask)
    return updated(table, visual_score=by_row(scores.visual, 4), score=by_row(scores.final, 6))


STAGE = NameStage(
    name="rank",
    version=4,
    step="rank",
    inputs=[EMBEDDING, BACKGROUND, KINDS],
    uses=lambda models: [models.text],
    apply=_apply,
)
