"""What the runner derives from the stages' declarations."""

import os
import resource
import shutil
from dataclasses import replace

import pyarrow as pa
import pytest

from cluster.progress import Progress
from cluster.store import open_store
from imglean import Run
from imglean.dataset.columns import updated
from imglean.dataset.summaries import ResultIndex
from imglean.models import load_models
from imglean.models.classic import HistogramEmbedder
from imglean.pipeline.runner import run_stages
from imglean.pipeline.stage import ImageStage, NameStage, dependencies
from imglean.report.name_page import NAME_PAGES
from imglean.settings import resolve
from imglean.stages import NAME_STAGES
from tests.support.pictures import KEEP_PAINTED, write_pools

pytestmark = pytest.mark.slow
CLASSIC = load_models("classic")


@pytest.fixture(scope="module")
def processed(tmp_path_factory, warm_engine):
    folder = tmp_path_factory.mktemp("stages")
    write_pools(folder / "photos", ["key"], 4, 1)
    Run(folder / "run", KEEP_PAINTED).add(write_pools(folder / "photos", ["cup"], 15, 2))
    process(warm_engine, folder / "run")
    return folder


@pytest.fixture
def run(processed, tmp_path):
    return shutil.copytree(processed / "run", tmp_path / "run")


def process(engine, run, models=CLASSIC, stages=NAME_STAGES, **settings):
    """Gives the stages that wrote a part."""

    def parts():
        return {path: path.stat().st_mtime_ns for path in (run / "parts").glob("*/*.parquet")}

    before, values = parts(), resolve(KEEP_PAINTED, settings).model_dump(mode="json")
    run_stages(
        engine, open_store(run), models, values, stages, NAME_PAGES, "shapes", False, Progress()
    )
    return {path.parent.name for path, time in parts().items() if before.get(path) != time}


def with_image_stage(measure):
    """The usual stages, and one that publishes a measurement of each image."""
    measured = ImageStage(
        name="bytes", label="counting", version=1, columns={"bytes": pa.int64()}, measure=measure
    )

    def publish(table, context):
        return updated(table, bytes=context.measured(measured, table["id"])["bytes"])

    stage = NameStage(
        name="publish",
        version=1,
        step="filter",
        inputs=[measured],
        columns=measured.columns,
        apply=publish,
    )
    return [stage, *NAME_STAGES]


def test_a_changed_model_redoes_its_own_image_stage_alone(run, warm_engine):
    class Retrained(HistogramEmbedder):
        fingerprint = "retrained"

    image_stages = {s.name for s in dependencies(NAME_STAGES, CLASSIC) if isinstance(s, ImageStage)}
    redone = process(warm_engine, run, replace(CLASSIC, pictures=Retrained()))
    assert redone & image_stages == {"embedding"} and "rank" in redone and "filter" not in redone


def test_a_name_of_few_rows_stores_few_tables_and_keeps_them_beyond_until(run):
    def stored(name):
        [summary] = [one for one in ResultIndex.read(open_store(run)).names if one.name == name]
        return {key.split("/")[1] for key in summary.part_keys if (run / key).exists()}

    assert {"filter", "rank"} <= stored("cup") and not {"filter", "rank"} & stored("key")
    before = list(Run(run).rows(names="key"))
    Run(run, KEEP_PAINTED | {"rank.min_score": 1}).process(until="filter")
    after = list(Run(run).rows(names="key"))
    assert any(row["reason"] == "low_score" for row in after)
    assert {(r["id"], r["score"], r["has_outline"]) for r in after} == {
        (r["id"], r["score"], r["has_outline"]) for r in before
    }


def test_a_new_stage_publishes_its_column_and_measures_nothing_else_again(run, warm_engine):
    stages = with_image_stage(lambda image, models: {"bytes": len(image.data)})
    assert not process(warm_engine, run, stages=stages) & {"thumbnail", "embedding", "outline"}
    assert all(row["bytes"] == os.path.getsize(row["source"]) for row in Run(run).rows())  # noqa: PTH202
    assert "bytes" in Run(run).table().column_names


@pytest.mark.parametrize("reason", ["out_of_memory", "crashed"])
def test_an_image_that_fails_for_now_is_a_row_and_is_tried_again(
    processed, run, warm_engine, reason
):
    heavy, mended = (processed / "photos/cup/a1.jpg").read_bytes(), run.parent / "mended"

    def measure(image, models):
        if image.data == heavy and not mended.exists():
            if reason == "crashed":
                os._exit(11)
            limits = resource.getrlimit(resource.RLIMIT_AS)
            resource.setrlimit(resource.RLIMIT_AS, (1 << 36, limits[1]))
            try:
                bytearray(1 << 37)
            finally:
                resource.setrlimit(resource.RLIMIT_AS, limits)
        return {"bytes": len(image.data)}

    def failed():
        process(warm_engine, run, stages=with_image_stage(measure))
        return [
            (row["file_name"], row["reason"])
            for row in Run(run).rows()
            if row["status"] == "failed"
        ]

    assert failed() == [("a1.jpg", reason)]
    mended.touch()
    assert failed() == [] and not process(warm_engine, run, stages=with_image_stage(measure))
