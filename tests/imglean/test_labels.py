import shutil

import numpy as np
import pytest

from benchmarks.labels import STRATEGIES
from cluster.run.manifest import writing
from cluster.store import open_store
from imglean import InputError, Run
from processing.numeric import logistic
from processing.ranking.cut import as_scores, default_cut
from processing.ranking.feedback import FROM_APPEARANCE, FROM_MEANING, with_feedback
from tests.support.pictures import KEEP_PAINTED, write_pools

pytestmark = pytest.mark.slow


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
        == run.export(tmp_path / "out") - sum(name.kept for name in run.status().names[1:])
    )
    more = write_pools(tmp_path / "more", ["chair"], 2, 0, first=500)
    for step in (run.status, run.process, lambda: run.add(more), lambda: run.process(refit=True)):
        assert step().names[0].dropped["rejected"] == 2
        rows = chairs(run)
        assert [
            (rows[key]["label"], rows[key]["reason"]) for key in ("a0.jpg", "b20.jpg", "copy.jpg")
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
            path.relative_to(tmp_path / "run/parts")
            for path in (tmp_path / "run/parts").rglob("*.parquet")
        }

    before = parts()
    run.label("chair", chairs(run)["a0.jpg"]["id"], True)
    run.process()
    redone = sorted(path.parts[0] for path in parts() - before)
    assert redone == ["cut", "learn", "objects", "shapes"]


def test_labels_need_no_lease_and_only_fit_known_images(run, tmp_path):
    image = chairs(run)["a0.jpg"]["id"]
    with writing(open_store(tmp_path / "run"), {}):
        run.label("chair", image, False)
    assert chairs(run)["a0.jpg"]["label"] == "rejected"
    with pytest.raises(InputError, match="no image"):
        run.label("cup", image, True)


def test_rejecting_every_wrong_image_keeps_the_right_ones_and_the_prototypes(run):
    def right_and_prototypes():
        kept = {row["id"] for row in run.rows() if row["status"] == "kept"}
        right = {row["id"] for row in run.rows() if row["file_name"][0] == "a"}
        return kept & right, {row["name"] for row in run.rows("prototypes")}

    right, with_prototypes = right_and_prototypes()
    for name in ("chair", "hammer", "cup"):
        rows = [row for row in run.rows() if row["name"] == name]
        run.label(name, [row["id"] for row in rows if row["file_name"][0] != "a"], False)
    run.process()
    assert len(with_prototypes) == 3 and right_and_prototypes() == (right, with_prototypes)


def relearnt(probabilities, features, labels, parameters, is_kept=None):
    is_kept = probabilities >= 0.5 if is_kept is None else is_kept
    rows = np.arange(len(labels))
    return with_feedback(
        probabilities, features, labels, is_kept=is_kept, candidates=rows, parameters=parameters
    )


def generated_pool(rng, separation):
    """Right and wrong images in a few overlapping clusters, with calibrated probabilities."""
    purity = rng.choice([0.3, 0.5, 0.8, 0.95])
    is_right = rng.random(400) < purity
    clusters = rng.integers(rng.integers(1, 5), size=400) + 4 * is_right
    features = rng.uniform(0.1, 0.9) * rng.normal(size=(8, 40))[clusters]
    evidence = rng.normal(separation * (is_right - 0.5))
    log_odds = separation * evidence + np.log(purity / (1 - purity))
    return is_right, features + rng.normal(size=(400, 40)), logistic(log_odds)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("parameters", [FROM_APPEARANCE, FROM_MEANING], ids=["classic", "neural"])
def test_no_choice_of_correct_labels_costs_more_than_a_point_of_recall(parameters, seed):
    rng, is_classic = np.random.default_rng(seed), parameters is FROM_APPEARANCE
    is_right, features, probabilities = generated_pool(rng, 2 if is_classic else 4)
    is_kept = default_cut(probabilities, np.arange(400)) if is_classic else probabilities >= 0.5
    for title, choose in STRATEGIES.items():
        chosen, labels = choose(as_scores(probabilities, is_kept), is_right, rng), np.zeros(400)
        labels[chosen] = 2 * is_right[chosen] - 1
        scores = relearnt(probabilities, features, labels, parameters, is_kept)
        stays = np.where(labels, is_right, scores >= 0.5)
        assert stays[is_right].mean() >= is_kept[is_right].mean() - 0.01, title
        if (labels >= 0).all():
            assert stays[is_kept].all(), title


def test_twenty_labels_halve_the_error():
    before = after = 0
    for seed in range(8):
        is_right, features, probabilities = generated_pool(np.random.default_rng(seed), 4)
        chosen, labels = np.argsort(abs(probabilities - 0.5))[:20], np.zeros(400)
        labels[chosen] = 2 * is_right[chosen] - 1
        scores = relearnt(probabilities, features, labels, FROM_MEANING)
        before += ((probabilities >= 0.5) != is_right).sum()
        after += ((scores >= 0.5) != is_right)[labels == 0].sum()
    assert before > 30 and after <= before / 2


@pytest.mark.parametrize("right_count", [15, 50, 85])
@pytest.mark.parametrize("parameters", [FROM_APPEARANCE, FROM_MEANING], ids=["classic", "neural"])
def test_a_few_labels_part_two_groups_that_the_ranking_took_for_one(parameters, right_count):
    rng, is_right = np.random.default_rng(0), np.arange(100) < right_count
    features = rng.normal(size=(2, 50))[is_right.astype(int)] + rng.normal(0, 0.8, (100, 50))
    labels = np.zeros(100)
    labels[:5], labels[-5:] = 1, -1
    scores = relearnt(rng.uniform(0.8, 0.99, 100), features, labels, parameters)
    assert (scores[is_right] >= 0.5).all() and (scores[~is_right] < 0.5).mean() >= 0.9
