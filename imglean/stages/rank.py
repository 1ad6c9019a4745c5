"""Score how likely each image is to show its name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imglean.dataset.columns import equals, updated, vectors
from imglean.models.base import ShippedWeights
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.background import BACKGROUND, negatives_for
from imglean.stages.embedding import EMBEDDING
from imglean.stages.phrases import NAMES, run_names
from imglean.stages.user_input import KINDS
from processing.arrays import Floats
from processing.numeric import logistic
from processing.ranking.relevance import judge_pictures


def original_ids(table: pa.Table) -> pa.ChunkedArray:
    """The id of each row's image, or of the copy that was kept in its place."""
    return pc.coalesce(table["duplicate_of"], table["id"])


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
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
    embeddings = vectors(context.measured(EMBEDDING, pa.array(ids))["embedding"])
    kept = np.unique(places[equals(sound, "status", "kept")])
    candidates = kept if len(kept) else np.arange(len(ids))
    if not context.models.text:
        from processing.ranking.scoring import score_images

        negatives = negatives_for(context, set(sound["id"].to_pylist()))
        scores = score_images(embeddings, text, candidates, negatives)
        return updated(table, visual_score=by_row(scores.visual, 4), score=by_row(scores.final, 6))

    names = run_names(context.store, context.models, context.shared(NAMES))
    examples = [names.terms.embeddings[key] for key in names.meanings[name].examples]
    judged = judge_pictures(
        names.concepts[name],
        embeddings,
        text,
        candidates,
        names.terms,
        np.array(examples) if examples else None,
    )
    suggested = np.full(len(table), None)
    suggested[is_sound] = np.array(judged.margins.suggestions, object)[places]
    scores_by_row = by_row(judged.probability, 6)
    table = updated(table, visual_score=by_row(judged.agreement, 4), score=scores_by_row)
    margins = by_row(judged.margins.suggestion_margins, 2)
    has_suggestion = (scores_by_row < 0.5) & (margins > 0) & suggested.astype(bool)
    return updated(
        table, has_suggestion, suggested_name=suggested.tolist(), suggestion_margin=margins
    )


STAGE = NameStage(
    name="rank",
    version=6,
    step="rank",
    inputs=lambda models: [EMBEDDING, KINDS, NAMES if models.text else BACKGROUND],
    uses=lambda models: [ShippedWeights("relevance" if models.text else "cut")],
    apply=_apply,
)
