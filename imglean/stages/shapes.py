"""Cluster a name's outlines into prototypes."""

from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from cluster.run.rows import Row
from crawler.config import Section
from imglean.dataset.columns import flags, numbers, updated
from imglean.dataset.outlines import terms_of
from imglean.models.base import ShippedWeights
from imglean.pipeline.by_slice import Slices
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import NameStage
from imglean.stages.outline_sample import outlines_to_cluster, stratified_sample
from imglean.stages.user_input import KINDS, LABELS
from processing.arrays import Integers

_CLUSTER_COLUMNS = ("cluster", "cluster_place", "cluster_spread", "cluster_keyword")


class ShapeSettings(Section):
    min_cluster_size: int = Field(default=4, ge=2)
    max_spread: float = Field(default=0.75, gt=0)
    precise: bool = False  # Improve the masks with SAM 2.1.


def _pool(slices: Slices) -> list[Row]:
    """The prototypes of a large name, from a sample of all its slices."""
    if slices.context.own(KINDS) or (sample := stratified_sample(slices)) is None:
        return []
    return slices.run(partial(_prototypes, sample))


def _prototypes(sample: pa.Table, context: NameContext) -> list[Row]:
    return [prototype for prototype, _ in _clusters(sample, context)]


def _clusters(outlines: pa.Table, context: NameContext) -> list[tuple[Row, Integers]]:
    """Each cluster's prototype, and its members from the prototype outwards."""
    from processing.shapes.prototypes import find_prototypes

    settings, rows = context.settings("shapes", ShapeSettings), outlines.to_pylist()
    found = find_prototypes(
        terms_of(rows),
        numbers(outlines["score"]),
        outlines["query"].to_pylist(),
        flags(outlines["may_lead"]),
        min_size=settings.min_cluster_size,
        max_spread=settings.max_spread,
        seed=context.seed,
    )
    return [
        (rows[one.members[0]] | {"spread": one.spread, "keyword": one.keyword}, one.members)
        for one in found
    ]


def _joined(outlines: pa.Table, context: NameContext) -> list[tuple[Row, Integers]]:
    """The name's prototypes, each with the members that one slice gives it."""
    from processing.shapes.prototypes import members_of

    members = members_of(
        terms_of(context.pooled),
        terms_of(outlines.select(["terms"]).to_pylist()),
        numbers(outlines["score"]),
        context.settings("shapes", ShapeSettings).max_spread,
    )
    return list(zip(context.pooled, members, strict=True))


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if context.own(KINDS) or not len(outlines := outlines_to_cluster(table, context)):
        return table
    if context.pooled is None:
        clusters = _clusters(outlines, context)
    else:
        clusters = _joined(outlines, context) if context.pooled else []
    values, rows = np.full((len(table), len(_CLUSTER_COLUMNS)), None), outlines["row"].to_numpy()
    ids = outlines["id"].to_pylist()
    for number, (prototype, members) in enumerate(clusters):
        places = count(1)
        for member in members:
            place = 0 if ids[member] == prototype["id"] else next(places)
            values[rows[member]] = (
                number,
                place,
                round(prototype["spread"], 4),
                prototype["keyword"],
            )
    table = updated(table, None, **dict(zip(_CLUSTER_COLUMNS, values.T.tolist(), strict=True)))
    # Its shape vouches for a doubtful image.
    is_vouched = pc.and_(table["cluster"].is_valid(), pc.less(table["score"], 0.5))
    return updated(table, is_vouched, score=0.5)


STAGE = NameStage(
    name="shapes",
    version=9,
    step="shapes",
    inputs=[KINDS, LABELS],
    uses=lambda models: [ShippedWeights("general_shapes")],
    settings={"shapes": [ShapeSettings]},
    reads_seed=True,
    apply=_apply,
    pool=_pool,
)
