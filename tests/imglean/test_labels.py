import shutil

import numpy as np
import pytest

from cluster.run.manifest import writing
from cluster.store import open_store
from imglean import InputError, Run
from processing.ranking.feedback import with_feedback
from tests.support.pictures import KEEP_PAINTED, write_pools


@pytest.fixture(scope="module")
def processed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    photos = write_pools(folder / "photos", ["chair", "hammer", "cup"], 14, 10)
    shutil.copy(photos / "chair/b20.jpg", photos / "chair/copy.jpg")
    run = Run(folder / "run", KEEP_PAINTED | {"rank.min_score": 0.7}, workers=1)
    run.add(photos)
    run.process()
    return folder / "run"


@pytest.fixture
def run(processed, tmp_path):
    return Run(shutil.copytree(processed, tmp_path / "run"), workers=1)


def chairs(run):
    return {row["file_name"]: row for row in run.rows() if row["name"] == "chair"}


def test_labels_outrank_the_models_at_once_and_survive_reprocessing_and_top_ups(run, tmp_path):
    before, kept = chairs(run), run.status().names[0].kept
    assert (before["a0.jpg"]["status"], before["b20.jpg"]["reason"]) == ("kept", "low_score")
    run.label("chair", [before["a0.jpg"]["id"], before["a1.jpg"]["id"]], False)
    run.label("chair", before["b20.jpg"]["id"], True)
    assert (
        run.status().names[0].kept
        == kept - 1
        == run.export(tmp_path / "out") - sum(it.kept for it in run.status().names[1:])
    )
    more = write_pools(tmp_path / "more", ["chair"], 2, 0, first=500)
    for step in (run.status, run.process, lambda: run.add(more), lambda: run.process(refit=True)):
        assert step().names[0].dropped["rejected"] == 2
        rows = chairs(run)
        assert [
            (rows[it]["label"], rows[it]["reason"]) for it in ("a0.jpg", "b20.jpg", "copy.jpg")
        ] == [
            ("rejected", "rejected"),
            ("accepted", None),
            ("accepted", "duplicate"),
        ]
    assert rows["a0.jpg"]["cluster"] is None and next(iter(rows)) == "b20.jpg"


def test_taking_a_label_back_restores_everything(run):
    before = list(run.rows())
    run.label("chair", before[0]["id"], False)
    run.process()
    run.label("chair", before[0]["id"], None)
    run.process(until="rank")
    run.process()
    assert list(run.rows()) == before


def test_ranking_again_redoes_only_the_labelled_name_from_its_scores_on(run, tmp_path):
    def parts():
        return {
            it.relative_to(tmp_path / "run/parts")
            for it in (tmp_path / "run/parts").rglob("*.parquet")
        }

    before = parts()
    run.label("chair", chairs(run)["a0.jpg"]["id"], True)
    run.process()
    assert sorted(it.parts[0] for it in parts() - before) == ["cut", "learn", "shapes"]


def test_labels_need_no_lease_and_only_fit_known_images(run, tmp_path):
    image = chairs(run)["a0.jpg"]["id"]
    with writing(open_store(tmp_path / "run"), {}):
        run.label("chair", image, False)
    assert chairs(run)["a0.jpg"]["label"] == "rejected"
    with pytest.raises(InputError, match="no image"):
        run.label("cup", image, True)


def test_a_few_labels_part_two_looks_that_the_ranking_took_for_one():
    random = np.random.default_rng(0)
    looks = random.normal(size=(2, 50))
    features = np.repeat(looks, 40, axis=0) + random.normal(size=(80, 50))
    labels = np.zeros(80)
    labels[:5], labels[-5:] = 1, -1
    earlier = random.uniform(0.4, 0.6, 80)
    scores = with_feedback(
        earlier, features, labels, np.arange(80), random.normal(size=(200, 50)), 0.2
    )
    assert np.percentile(scores[5:40], 10) > np.percentile(scores[40:-5], 90)
