"""The `neural` extra. `make test-neural` installs it and runs these with the real networks."""

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from imglean import ImgleanError, Run, outline
from imglean.models import default_models
from processing.ranking.agreement import with_agreement
from processing.ranking.scoring import Scores
from processing.segmentation.masks import filled
from tests.support.pictures import write_pools
from training.graphics import graphic

needs_extra = pytest.mark.skipif(
    default_models() != "neural", reason="needs the neural extra: make test-neural"
)


def two_looks(count):
    random = np.random.default_rng(0)
    is_right = np.arange(count) % 5 < 2
    features = random.normal(size=(2, 32))[is_right.astype(int)] + random.normal(size=(count, 32))
    return is_right, features, Scores(random.uniform(0.1, 0.9, count), np.zeros(count))


def test_few_answers_carry_to_the_images_that_look_alike():
    is_right, features, useless = two_looks(200)
    asked = []

    def ask(rows):
        asked.extend(rows)
        return np.where(is_right[rows], -2.0, -14.0)

    scores = with_agreement(useless, features, np.arange(200), ask)
    assert ((scores.final >= 0.5) == is_right).mean() > 0.97
    assert len(set(asked)) == len(asked) <= 40


def test_a_name_that_the_model_does_not_know_changes_nothing():
    _, features, scores = two_looks(50)
    assert (
        with_agreement(scores, features, np.arange(50), lambda rows: np.full(len(rows), -15.0))
        is scores
    )


@pytest.mark.skipif(default_models() == "neural", reason="needs the base install")
def test_without_the_extra_the_error_says_how_to_get_it(tmp_path):
    Run(tmp_path / "run").add(write_pools(tmp_path / "photos", ["cup"], 1, 0))
    with pytest.raises(ImgleanError, match=r"\[neural\]"):
        Run(tmp_path / "run", {"models": "neural"}).process()


@needs_extra
def test_the_name_itself_decides_in_a_small_run_and_the_choice_is_kept(tmp_path):
    (folder := tmp_path / "photos/flower").mkdir(parents=True)
    pagoda, flower = map(Image.fromarray, load_sample_images().images)
    for angle in (0, 25, 50):
        flower.rotate(angle).crop((170, 70, 470, 370)).save(folder / f"a{angle}.jpg")
        pagoda.rotate(angle / 3).crop((60, 40, 380, 360)).save(folder / f"b{angle}.jpg")
    graphic(1001).save(folder / "c.jpg")
    run = Run(tmp_path / "run", workers=1)
    run.add(tmp_path / "photos")
    run.process(until="rank")
    assert {(row["file_name"][0], row["reason"]) for row in run.rows()} == {
        ("a", None),
        ("b", "low_score"),
        ("c", "drawing"),
    }
    assert '"models": "neural"' in (tmp_path / "run/manifest.json").read_text()


@needs_extra
def test_dinov2_outlines_a_cluttered_photo_and_is_a_voice_of_the_index(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    pagoda, flower = map(Image.fromarray, load_sample_images().images)
    flower.save(folder / "flower.jpg")
    pagoda.save(folder / "pagoda.jpg")
    [outlined] = outline(folder / "flower.jpg", tmp_path / "masks")
    is_petal = np.diff(np.array(flower, int)[..., 1::-1])[..., 0] > 25
    mask = np.array(Image.open(outlined.mask)) > 0
    assert (mask & is_petal).sum() / (mask | is_petal).sum() > 0.7

    run = Run(tmp_path / "run", workers=1)
    run.add(folder)
    run.index()
    pagoda.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((150, 100)).save(
        tmp_path / "small.jpg"
    )
    [found] = run.identify(tmp_path / "small.jpg")
    assert (found.matches[0].name, found.matches[0].voice) == ("pagoda", "dinov2")


@needs_extra
def test_a_prototype_is_found_by_its_look_and_only_there(tmp_path):
    (folder := tmp_path / "photos/flower").mkdir(parents=True)
    pagoda, flower = map(Image.fromarray, load_sample_images().images)
    is_petal = np.diff(np.array(flower, int)[..., 1::-1])[..., 0] > 25
    flower.putalpha(Image.fromarray(filled(is_petal.view(np.uint8)) * 255))
    flower = flower.crop((130, 50, 490, 410))
    for angle in range(0, 50, 10):
        flower.rotate(angle).save(folder / f"{angle}.png")
    pagoda.save(tmp_path / "empty.jpg")
    pasted = flower.rotate(140).resize((240, 200))
    pagoda.paste(pasted, (100, 170), pasted)
    pagoda.save(tmp_path / "scene.jpg")
    run = Run(tmp_path / "run", workers=1)
    run.add(tmp_path / "photos", curated=True)
    run.process()
    scene, empty = run.find_shapes([tmp_path / "scene.jpg", tmp_path / "empty.jpg"])
    [found] = scene.shapes
    assert found.name == "flower" and np.allclose([found.x, found.y], [220, 270], atol=25)
    assert not empty.shapes
    [by_shape] = Run(tmp_path / "run", {"models": "classic"}).find_shapes(scene.image, min_score=0)
    assert by_shape.shapes[0].score < found.score
