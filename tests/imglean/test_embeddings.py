"""Embeddings as an array and as an export, and the choice of varied pictures."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from imglean import InputError, Run
from imglean.models import load_models
from processing.auditing.diversity import diverse_order
from processing.images.decoding import decode
from tests.support.exports import attribution
from tests.support.pictures import write_pools


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Under the name `thing`, there are eight chairs, two cups and two hammers."""
    folder = tmp_path_factory.mktemp("embeddings")
    write_pools(folder / "in/thing", ["chair"], right=8, wrong=0)
    write_pools(folder / "in/thing", ["cup", "hammer"], right=2, wrong=0, first=20)
    write_pools(folder / "in", ["cup"], right=2, wrong=0, first=40)
    (folder / "in/cup/empty.jpg").touch()
    (run := Run(folder / "run", workers=1)).add(folder / "in", curated=True)
    with pytest.raises(InputError, match="not embedded yet"):
        run.embeddings()
    run.process(until="rank")
    return run


@pytest.mark.slow
def test_the_array_and_the_export_hold_each_row_s_own_vector(run, tmp_path):
    rows, vectors, model = (
        list(run.rows(status="kept")),
        run.embeddings(),
        load_models(None).pictures,
    )
    for row, vector in zip(rows, vectors, strict=True):
        with open(row["source"], "rb") as file:  # noqa: PTH123
            [expected] = model.embed([decode(file.read(), model.side).rgb])
        assert vector == pytest.approx(expected, abs=0.01)
    assert np.isnan(run.embeddings(names="cup", status=None)[:, 0]).tolist() == [False, False, True]
    assert run.export(tmp_path, "embeddings", split="50/50") == len(rows) == 14
    exported = [
        row for file in tmp_path.glob("*/*.parquet") for row in pq.read_table(file).to_pylist()
    ]
    assert {row["id"]: row["embedding"] for row in exported} == {
        row["id"]: vector.tolist() for row, vector in zip(rows, vectors, strict=True)
    }
    assert {row["split"] for row in exported} == {"train", "validation"}


@pytest.mark.slow
def test_a_diverse_export_has_at_most_so_many_of_each_name(run, tmp_path):
    assert run.export(tmp_path / "out", diverse=5) == 7
    things = [row["source"] for row in attribution(tmp_path / "out") if row["name"] == "thing"]
    assert {source.split("/")[-2] for source in things} == {"chair", "cup", "hammer"}
    with pytest.raises(InputError, match="not both"):
        run.export(tmp_path / "other", best=2, diverse=2)


def test_every_look_is_covered_however_rare():
    random, looks = np.random.default_rng(0), np.repeat(np.arange(4), [80, 10, 5, 3])
    embeddings = random.normal(size=(4, 32))[looks] + random.normal(0, 0.2, (len(looks), 32))
    order = diverse_order(embeddings, 4)
    assert looks[order[:4]].tolist() == [0, 1, 2, 3]
    assert sorted(order) == list(range(len(looks)))
    assert diverse_order(embeddings[[0, 0, 0, 90]], 3).tolist() == [0, 3, 1, 2]
