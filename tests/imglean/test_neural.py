"""The default models, with the real networks, on scikit-learn's two sample photos."""

import json
import shutil

import numpy as np
import pytest
from lxml import html
from PIL import Image
from sklearn.datasets import load_sample_images

from imglean import InputError, Name, Run, outline
from processing.segmentation.masks import filled
from tests.support.commands import imglean, json_lines
from tests.support.neural import needs_networks
from tests.support.pictures import encoded
from training.graphics import graphic

pytestmark = [needs_networks, pytest.mark.slow, pytest.mark.xdist_group("neural")]
PAGODA, FLOWER = map(Image.fromarray, load_sample_images().images)
FLOWERS = [FLOWER.rotate(angle).crop((170, 70, 470, 370)) for angle in (0, 25, 50, 110)]
PAGODAS = [PAGODA.rotate(angle).crop((60, 40, 380, 360)) for angle in (0, 8, 16, -9)]


@pytest.fixture(autouse=True)
def with_the_real_default(monkeypatch):
    monkeypatch.delenv("IMGLEAN_MODELS")


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    """A file's name starts with f for a flower, p for a pagoda and d for a drawing."""
    folder = tmp_path_factory.mktemp("ranked")
    names = {
        "flower": {"f0": FLOWERS[0], "f1": FLOWERS[1], "p0": PAGODAS[0], "d": graphic(1001)},
        "pagoda": {"p1": PAGODAS[1], "p2": PAGODAS[2]},
        "class 7": {"f2": FLOWERS[2], "p3": PAGODAS[3]},
        "Blume": {"f3": FLOWERS[3], "p0": PAGODAS[0]},
        "blue_flower": {"f0": FLOWERS[0]},
    }
    for name, pictures in names.items():
        (folder / "photos" / name).mkdir(parents=True)
        for stem, picture in pictures.items():
            picture.save(folder / "photos" / name / f"{stem}.jpg")
    run = Run(folder / "run", {"models": "neural"}, workers=1)
    run.add(folder / "photos")
    run.process(until="rank")
    return folder


@pytest.fixture
def copy(ranked, tmp_path):
    return shutil.copytree(ranked / "run", tmp_path / "run")


def reasons(location, name):
    return {r["file_name"][:-4]: r["reason"] for r in Run(location).rows() if r["name"] == name}


def embedding_parts(run):
    return {path: path.stat().st_mtime_ns for path in (run / "parts/embedding").iterdir()}


def test_the_meaning_of_a_name_decides_and_the_true_name_is_suggested(ranked):
    assert reasons(ranked / "run", "flower") == {
        "f0": None,
        "f1": None,
        "p0": "low_score",
        "d": "drawing",
    }
    rows = {(row["name"], row["file_name"]): row for row in Run(ranked / "run").rows()}
    assert rows["flower", "p0.jpg"]["suggested_name"] == "pagoda"
    assert rows["flower", "p0.jpg"]["score"] < 0.2 < 0.9 < rows["flower", "f0.jpg"]["score"]
    assert rows["flower", "f0.jpg"]["suggested_name"] is None


def test_other_languages_and_colours_count_and_an_unknown_name_loses_nothing(ranked):
    assert reasons(ranked / "run", "Blume") == {"f3": None, "p0": "low_score"}
    assert reasons(ranked / "run", "blue_flower") == {"f0": "low_score"}
    assert reasons(ranked / "run", "class 7") == {"f2": None, "p3": None}


def test_a_names_file_ranks_again_without_embedding_again(copy, tmp_path):
    before = embedding_parts(copy)
    FLOWERS[0].save(tmp_path / "example.jpg")
    (tmp_path / "names.csv").write_text(
        "name,description,not,examples\nClass 7,,,example.jpg\nflower,,orange dahlia,\n"
        "blue flower,any flower in bloom,,\n"
    )
    imglean("process", copy, "--until", "rank", "--names", tmp_path / "names.csv", "--workers", 1)
    assert reasons(copy, "class 7") == {"f2": None, "p3": "low_score"}
    assert reasons(copy, "flower")["f0"] == "low_score"
    assert embedding_parts(copy) == before
    names = [Name("flower"), Name("Class 7"), Name("class 7", description="a Chinese pagoda")]
    Run(copy, workers=1).process(until="rank", names=names)
    assert reasons(copy, "class 7") == {"f2": "low_score", "p3": None}
    assert reasons(copy, "flower")["f0"] is None and not list((copy / "examples").iterdir())


def test_a_pinned_sense_decides(tmp_path, wordnet):
    (folder := tmp_path / "photos/plant").mkdir(parents=True)
    FLOWERS[0].save(folder / "f.jpg")
    run = Run(tmp_path / "run", workers=1)
    run.add(tmp_path / "photos", names=[Name("plant", "plant.n.01")])  # A factory.
    run.process(until="rank")
    assert reasons(tmp_path / "run", "plant") == {"f": "low_score"}
    run.process(until="rank", names=[Name("plant", "organism")])
    assert reasons(tmp_path / "run", "plant") == {"f": None}
    assert (
        json.loads((tmp_path / "run/manifest.json").read_text())["settings"]["models"] == "neural"
    )


def test_without_drops_what_it_names_with_that_text_as_the_detail(copy):
    before = embedding_parts(copy)
    imglean(
        "process",
        copy,
        "--until",
        "rank",
        "--without",
        "a pagoda",
        "--without",
        "people",
        "--workers",
        1,
    )
    dropped = {
        (r["file_name"][0], r["detail"]) for r in Run(copy).rows() if r["reason"] == "without"
    }
    assert dropped == {("p", "a pagoda")} and set(reasons(copy, "pagoda").values()) == {"without"}
    assert embedding_parts(copy) == before
    with pytest.raises(InputError, match="--without needs a model that reads text"):
        Run(copy, {"models": "classic"}, workers=1).process(until="filter")


def test_downloads_that_fit_the_explicit_prompts_are_dropped_and_not_shown(site, crawls, tmp_path):
    site.routes = {"/0.jpg": encoded(FLOWERS[0]), "/1.jpg": encoded(PAGODAS[0])}
    crawls.fetch(site.images(2))
    (tmp_path / "own").mkdir()
    FLOWERS[1].save(tmp_path / "own/mine.jpg")
    crawls.run.add(tmp_path / "own")

    def verdicts(**settings):
        Run(crawls.store.location, {"filter": settings}, workers=1).process(until="filter")
        return {row["source"].rpartition("/")[2]: row["reason"] for row in crawls.run.rows()}

    assert verdicts() == {"0.jpg": None, "1.jpg": None, "mine.jpg": None}
    stand_in = verdicts(explicit_prompts=["a photo of an orange dahlia"])
    assert stand_in == {"0.jpg": "explicit", "1.jpg": None, "mine.jpg": None}
    report = html.fromstring(crawls.store.read("report/names/_unnamed.html"))
    assert len(report.xpath("//img | //image")) == 2 and "explicit" in report.text_content()
    assert set(verdicts(keep_explicit=True).values()) == {None}


def test_search_gives_the_best_matches_first(ranked, copy):
    found = json_lines("search", copy, "an old Chinese tower", "--json", "-n", 4)
    assert [match["source"][-6] for match in found] == list("pppf")
    assert (
        set(found[0]) == {"source", "name", "id", "score"} and found[0]["score"] > found[3]["score"]
    )
    run, query = Run(copy), ranked / "photos/flower/f1.jpg"
    [itself, other] = run.search(image=query, count=2)
    assert itself.source == str(query) and itself.score > 0.99 and other.source[-6] == "f"
    assert [image.source[-6] for image in run.similar(query, 3).images] == list("fff")
    run.label("flower", itself.id, False)
    assert (
        run.search(image=query)[0] == other and run.search(image=query, dropped=True)[0] == itself
    )
    assert run.search("flower")._repr_html_().count("<img") == 6
    with pytest.raises(InputError, match="not by both"):
        run.search()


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
