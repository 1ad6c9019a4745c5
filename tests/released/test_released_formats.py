"""Runs and models that were written by a release open whole, and every command works on them."""

import csv
import json
import tarfile
from pathlib import Path

import pytest

from imglean import Run, ShapeClassifier, classify_shapes
from tests.support.neural import needs_networks

pytestmark = pytest.mark.slow

NEURAL = pytest.param("neural", marks=needs_networks)


def unpack(models, folder):
    with tarfile.open(Path(__file__).parent / f"format1/{models}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


def exported_splits(run, folder):
    run.export(folder, split="50/25/25")
    with (folder / "attribution.csv").open() as file:
        return {row["id"]: row["split"] for row in csv.DictReader(file)}


def with_columns_of(rows, recorded):
    """Later versions may add columns."""
    return [{key: row[key] for key in old} for row, old in zip(rows, recorded, strict=True)]


@pytest.mark.parametrize("models", ["classic", "neural"])
def test_a_run_has_the_same_rows_labels_and_splits(tmp_path, models):
    expected, run = unpack(models, tmp_path), Run(tmp_path / "run")
    for table in ("images", "prototypes"):
        assert with_columns_of(run.rows(table), expected[table]) == expected[table]
    assert {row["label"] for row in expected["images"]} == {None, "accepted", "rejected"}
    assert exported_splits(run, tmp_path / "export") == expected["splits"]


@pytest.mark.parametrize("models", ["classic", NEURAL])
def test_a_run_can_be_identified_against_processed_and_indexed_again(tmp_path, models):
    expected, run = unpack(models, tmp_path), Run(tmp_path / "run", workers=1)
    assert run.identify(tmp_path / "visitor.jpg")[0].name == expected["identified"] == "rain"
    run.process()

    def identities(rows):
        return {(row["name"], row["source"], row["id"], row["label"]) for row in rows}

    assert identities(run.rows()) == identities(expected["images"])
    splits = exported_splits(run, tmp_path / "export")
    assert len(shared := splits.keys() & expected["splits"].keys()) >= 10
    assert all(splits[image] == expected["splits"][image] for image in shared)
    assert not list((tmp_path / "run/parts/screen").iterdir())
    run.index()
    assert run.identify(tmp_path / "visitor.jpg")[0].name == "rain"


def test_a_shape_model_gives_the_same_answers(tmp_path):
    expected = unpack("classic", tmp_path)["classified"]
    results = classify_shapes(tmp_path / "shapes.npz", tmp_path / "silhouettes", models="classic")
    assert [result.label for result in results] == [old["label"] for old in expected]
    assert [result.score for result in results] == pytest.approx(
        [old["score"] for old in expected], abs=0.02
    )
    files = [result.image for result in results]
    assert ShapeClassifier.load(tmp_path / "shapes.npz").predict(files).tolist() == [
        old["label"] for old in expected
    ]
