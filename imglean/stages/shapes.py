"""Add each image's outlines to its row, and cluster a name's outlines into prototypes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from crawler.config import Section
from imglean.dataset.columns import equals, flags, numbers, updated
from imglean.dataset.outlines import terms_of
from imglean.dataset.verdict import with_labels
from imglean.models.base import Models, ShippedWeights
from imglean.pipeline.by_name import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.embedding import EMBEDDING
from imglean.stages.named_objects import with_named_objects
from imglean.stages.outline import OUTLINE
from imglean.stages.phrases import NAMES
from imglean.stages.user_input import KINDS, LABELS
from processing.reasons import Reason

_CLUSTER_COLUMNS = ("cluster", "cluster_place", "cluster_spread", "cluster_keyword")


class ShapeSettings(Section):
    min_cluster_size: int = Field(default=4, ge=2)
    max_spread: float = Field(default=0.75, gt=0)
    precise: bool = False  # Improve the masks with SAM 2.1.


def with_chosen_segmenter(models: Models, settings: Mapping[str, Any]) -> Models:
    """The models, with the segmenter that a run's settings ask for."""
    is_precise = settings["shapes"]["precise"]
    return replace(models, segmenter=models.segmenter.precise()) if is_precise else models


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    table = with_named_objects(table, context)
    return table if context.own(KINDS) else clustered(table, context)


def clustered(table: pa.Table, context: NameContext) -> pa.Table:
    from processing.ranking.cut import as_probabilities
    from processing.shapes.prototypes import find_prototypes

    judged = table.append_column("row", pa.array(np.arange(len(table))))
    judged = updated(judged, flags(judged["curated"]), score=1.0)
    judged = with_labels(judged, context.own(LABELS, {})).sort_by("row")
    # A drawing has the right shape, so it may join a cluster, but it cannot be the prototype.
    is_wanted = equals(judged, "status", "kept") | equals(table, "reason", Reason.DRAWING.value)
    shaped = judged.filter(flags(judged["has_outline"]) & is_wanted)
    if not len(shaped):
        return table
    shaped = updated(shaped, score=shaped["score"].fill_null(0)).sort_by([("score", "descending")])
    settings = context.settings("shapes", ShapeSettings)
    scores = numbers(shaped["score"])  # The classic cut keeps doubtful images, which must not lead.
    clusters = find_prototypes(
        terms_of(shaped.select(["terms"]).to_pylist()),
        scores if context.models.text else as_probabilities(scores),
        shaped["query"].to_pylist(),
        equals(shaped, "status", "kept"),
        min_size=settings.min_cluster_size,
        max_spread=settings.max_spread,
        seed=context.seed,
    )
    values, rows = np.full((len(table), len(_CLUSTER_COLUMNS)), None), shaped["row"].to_numpy()
    for number, cluster in enumerate(clusters):
        for place, member in enumerate(cluster.members):
            values[rows[member]] = number, place, round(cluster.spread, 4), cluster.keyword
    table = updated(table, None, **dict(zip(_CLUSTER_COLUMNS, values.T.tolist(), strict=True)))
    # Its shape vouches for a doubtful image.
    is_vouched = pc.and_(table["cluster"].is_valid(), pc.less(table["score"], 0.5))
    return updated(table, is_vouched, score=0.5)


STAGE = NameStage(
    name="shapes",
    version=8,
    step="shapes",
    inputs=lambda models: (OUTLINE, KINDS, LABELS, *((EMBEDDING, NAMES) if models.text else ())),
    uses=lambda models: [ShippedWeights("general_shapes")],
    settings={"shapes": [ShapeSettings]},
    reads_seed=True,
    apply=_apply,
)
