"""Outline the pictures that were added as curated, as specimens beside rulers and labels."""

import pyarrow as pa

from cluster.run.manifest import read_settings
from cluster.run.rows import SCHEMA, Row
from cluster.store import Store
from cluster.store.tables import read_table
from crawler.config import Section
from imglean.dataset.columns import equals, flags, rows_for, updated
from imglean.dataset.schema import JUDGEMENT
from imglean.models.base import Models
from imglean.models.specimens import VERSION, main_specimen
from imglean.pipeline.by_shard import StageImage, delete_stale_parts, run_image_stages
from imglean.pipeline.census import Batch
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.stage import ImageStage, NameStage, RunResult, RunStage

_OUTLINE_POINTS, _HOLE_POINTS = 720, 48  # A toothed margin needs many.


class SpecimenSettings(Section):
    keep_sides: bool = False  # Never mirror a specimen, so that left and right stay apart.


def keeps_sides(store: Store) -> bool:
    """The run's stored value of `specimens.keep_sides`."""
    return SpecimenSettings(**read_settings(store).get("specimens", {})).keep_sides


def _measure(image: StageImage, models: Models) -> Row:
    from processing.shapes.fourier import describe
    from processing.shapes.polygons import resample

    if not (found := main_specimen(image.data, models.segmenter)):
        return {}
    outline, *holes = found.loops
    # A small specimen has no detail for so many points.
    count = int(
        min(max(2 * (outline - outline.min(axis=0)).max(), _OUTLINE_POINTS / 3), _OUTLINE_POINTS)
    )
    loops = [resample(outline, count), *(resample(hole, _HOLE_POINTS) for hole in holes)]
    return {
        "outline": [(loop / found.picture_size).astype("<f4").tobytes() for loop in loops],
        "terms": describe(loops[0]).terms.astype("<c8").tobytes(),
        "objects": found.count,
    }


_OUTLINE = ImageStage(
    name="specimen_outline",
    label="outlining specimens",
    version=VERSION,
    uses=lambda models: [models.segmenter],
    columns={column: JUDGEMENT.field(column).type for column in ("outline", "terms", "objects")},
    measure=_measure,
)


def _curated_shards(task: tuple[Store, Batch]) -> set[str]:
    store, batch = task
    tables = (read_table(store, key, ["shard", "curated"], SCHEMA) for key in batch)
    return {shard for table in tables for shard in _shards_of(table)}


def _shards_of(table: pa.Table) -> list[str]:
    return list(table["shard"].filter(flags(table["curated"])).drop_null().unique().to_pylist())


def _outline_curated(context: RunContext) -> RunResult:
    """Run the image stage over the shards that hold curated pictures, and over no others."""
    store, models = context.store, context.models
    found = context.engine.map(_curated_shards, [(store, b) for b in context.census.batches])
    shards = {shard: context.census.shards[shard] for shard in sorted(set().union(*found))}
    timeout = context.settings["image_timeout"]
    run_image_stages(context.engine, store, models, [_OUTLINE], shards, timeout, context.progress)
    delete_stale_parts(store, _OUTLINE.name, {_OUTLINE.part_key(models, s) for s in shards})
    return RunResult()


_CURATED_OUTLINES = RunStage(
    name="curated_outlines", version=VERSION, uses=_OUTLINE.uses, compute=_outline_curated
)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if not (shards := _shards_of(table)):
        return table
    parts = [read_table(context.store, _OUTLINE.part_key(context.models, s)) for s in shards]
    found = rows_for(pa.concat_tables(parts), table["id"])
    is_found = flags(table["curated"]) & flags(found["outline"].is_valid())
    columns = {column: found[column] for column in _OUTLINE.columns}
    is_found &= ~equals(table, "status", "failed")
    return updated(table, is_found, has_outline=True, **columns)


STAGE = NameStage(
    name="specimens",
    version=1,
    step="shapes",
    inputs=[_CURATED_OUTLINES],
    settings={"specimens": [SpecimenSettings]},
    apply=_apply,
)
