"""Measure what an audit needs by the stages of `process`, without judging any row."""

from collections.abc import Mapping
from typing import Any

from cluster.engine import Engine
from cluster.progress import Progress
from cluster.run.rows import check_row_log
from cluster.store import Store
from imglean.dataset.summaries import ResultIndex
from imglean.models.base import Models
from imglean.pipeline.by_shard import run_image_stages
from imglean.pipeline.census import take_census
from imglean.pipeline.context import RunContext
from imglean.stages.copies import COPY_GROUPS, GROUPS_FOLDER
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.embedding import EMBEDDING
from imglean.stages.filters.junk import JUNK
from imglean.stages.phrases import NAMES
from imglean.stages.thumbnail import THUMBNAIL

IMAGE_STAGES = (THUMBNAIL, COPY_HASHES, JUNK, EMBEDDING)


def measure(
    engine: Engine, store: Store, models: Models, settings: Mapping[str, Any], progress: Progress
) -> None:
    """The caller holds the lease. A later `process` reuses all of this."""
    check_row_log(store)
    census, timeout = take_census(engine, store), settings["image_timeout"]
    run_image_stages(engine, store, models, IMAGE_STAGES, census.shards, timeout, progress)
    context = RunContext(engine, store, models, settings, census, False, progress)
    for stage in (COPY_GROUPS, NAMES):
        stage.compute(context)


def is_measured(store: Store, models: Models) -> bool:
    """Whether `process` has ranked every row with these models, which leaves nothing to measure."""
    index, parts = ResultIndex.read(store), store.list("parts")
    if index.new_row_files(store) or not all("rank" in name.parts for name in index.names):
        return False
    needed = (
        stage.part_key(models, shard) for shard in store.list("shards") for stage in IMAGE_STAGES
    )
    return bool(store.list(GROUPS_FOLDER)) and all(key in parts for key in needed)
