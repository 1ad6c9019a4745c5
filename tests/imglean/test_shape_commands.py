import pickle

import cv2
import numpy as np
import pytest
from lxml import html
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import imglean as api
from cluster.store import open_store
from imglean.dataset.outlines import stored_instances
from imglean.dataset.results import name_tables
from imglean.demo.drawing import draw
from tests.support import silhouettes
from tests.support.commands import imglean, json_lines
from tests.support.neural import needs_networks
from tests.support.pictures import encoded
from tests.support.scenes import balls, iou

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def specimens(tmp_path_factory):
    return silhouettes.write_specimens(tmp_path_factory.mktemp("specimens"))


@pytest.fixture(scope="module")
def studied(specimens, tmp_path_factory):
    run = api.Run(folder := tmp_path_factory.mktemp("studied"), {"models": "classic"}, workers=1)
    run.add(specimens, curated=True)
    run.process()
    return folder


def test_outline_writes_an_upright_mask_of_full_size_and_goes_on_past_a_bad_file(tmp_path):
    truth = np.pad(silhouettes.mask(1, side=600), [(0, 0), (0, 300)]) > 0
    photo = Image.fromarray(np.where(truth[..., None], [170, 60, 40], 250).astype(np.uint8))
    (exif := Image.Exif())[0x0112] = 6
    photo.rotate(90, expand=True).save(tmp_path / "a.JPG", exif=exif)
    (tmp_path / "bad.jpg").write_text("no picture")
    good, bad = json_lines(
        "outline", tmp_path / "a.JPG", tmp_path / "bad.jpg", "-o", tmp_path / "out", "--json"
    )
    mask = np.array(Image.open(tmp_path / "out/a.png"))
    assert mask.shape == truth.shape and set(np.unique(mask)) == {0, 255}
    assert ((mask > 0) & truth).sum() / ((mask > 0) | truth).sum() > 0.95
    assert good["objects"][0]["flaw"] is None and "not in an image format" in bad["error"]


def test_outline_never_overwrites_an_input_or_its_own_output(specimens, tmp_path):
    first, second = specimens / "family 0/0.png", specimens / "family 1/0.png"
    assert "is one of the images" in imglean("outline", first, "-o", first.parent, code=2).stderr
    assert "both be written" in imglean("outline", first, second, "-o", tmp_path, code=2).stderr
    assert len(api.outline(specimens, tmp_path)) == len(list(tmp_path.glob("*/*.png"))) == 18


def test_a_trained_model_names_silhouettes_of_either_polarity_and_photos(specimens, tmp_path):
    model, shape = tmp_path / "model", silhouettes.mask(2, 99)
    imglean("shapes", "train", specimens, "-o", model)
    photo = np.where(shape[..., None], draw(None, 1, is_plain=False, side=200)[:1, :1] // 2, 240)
    for name, pixels in {"light": shape, "dark": 255 - shape, "photo": photo}.items():
        (tmp_path / f"{name}.jpg").write_bytes(encoded(pixels.astype(np.uint8)))
    lines = json_lines("shapes", "classify", model, *tmp_path.glob("*.jpg"), "--json")
    assert [(line["label"], line["score"] > 0.5) for line in lines] == [("family 2", True)] * 3
    assert api.ShapeClassifier.load(model).predict([shape]).tolist() == ["family 2"]


def test_a_wrong_model_file_is_named_and_neither_unpickled_nor_replaced(specimens, tmp_path):
    (notes := tmp_path / "notes").write_bytes(pickle.dumps({"a": 1}))
    assert "not a model" in imglean("shapes", "classify", notes, specimens, code=2).stderr
    assert "not a model" in imglean("shapes", "train", specimens, "-o", notes, code=2).stderr
    with pytest.raises(api.InputError, match="two or more subfolders"):
        api.train_shapes(specimens / "family 0", tmp_path / "model")


def test_the_estimator_works_in_a_pipeline_and_in_cross_validation():
    labels = np.repeat([7, 8], 6)
    masks = np.array([silhouettes.mask(label, n) for n, label in enumerate(labels)])
    pipeline = make_pipeline(FunctionTransformer(np.logical_not), api.ShapeClassifier(words=100))
    assert cross_val_score(pipeline, masks, labels, cv=3, scoring="roc_auc").tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="Sample 1"):
        api.ShapeClassifier().fit([masks[0], masks[0] * 0], [0, 1])


@needs_networks
def test_specimens_added_without_curated_get_a_hint(specimens, tmp_path):
    run = api.Run(tmp_path, {"models": "neural"}, workers=1)
    run.add(specimens)
    assert "--curated" in " ".join(run.process(until="filter").remarks)


def test_specimens_are_all_kept_clustered_and_mapped(studied):
    rows = api.Run(studied).table().to_pylist()
    assert {(row["status"], row["has_outline"], row["cluster"]) for row in rows} == {
        ("kept", True, 0)
    }
    overview = html.parse(studied / "report/index.html")
    assert len(overview.xpath("//svg[@aria-label='shape map']/path[title]")) == 18
    page = html.fromstring((studied / "report/names/family 0.html").read_text())
    assert len(page.xpath("//*[@class='along']/svg")) == 15 and page.xpath("//svg[@class='mean']")


def test_a_prototype_is_found_in_clutter_with_its_pose_though_partly_hidden(studied, tmp_path):
    clutter = cv2.resize(draw(None, 5, is_plain=False), (640, 480))
    shape = np.pad(silhouettes.mask(1, 50, side=320, angle=1), [(60, 100), (260, 60)]) > 0
    scene = np.where(shape[..., None], [230, 200, 20], clutter).astype(np.uint8)
    scene[:170, 400:] = clutter[:170, 400:]
    (tmp_path / "scene.png").write_bytes(encoded(scene, "PNG"))
    (tmp_path / "empty.png").write_bytes(encoded(clutter, "PNG"))
    files = tmp_path / "scene.png", tmp_path / "empty.png"
    with_it, without = json_lines(
        "shapes", "find", studied, *files, "-o", tmp_path / "out", "--json"
    )
    best = with_it["shapes"][0]
    assert best["name"] == "family 1" and without["shapes"] == []
    [prototype] = (row for row in api.Run(studied).rows("prototypes") if row["name"] == "family 1")
    path = np.array(prototype["points"]) @ [-1 if best["mirrored"] else 1, 1j]
    path = (path - path.mean()) * best["scale"] * np.exp(1j * np.radians(best["angle"]))
    posed = np.c_[path.real + best["x"], path.imag + best["y"]].astype(np.int32)
    drawn = cv2.fillPoly(np.zeros(shape.shape, np.uint8), [posed], 1) > 0
    assert (drawn & shape).sum() / (drawn | shape).sum() > 0.75
    assert Image.open(with_it["drawing"]).size == (640, 480)


def test_each_separate_object_is_stored_and_exported(tmp_path):
    rgb, masks = balls([(110, 200), (370, 200)])
    (tmp_path / "in").mkdir()
    (tmp_path / "in/pair.png").write_bytes(encoded(rgb, "PNG"))
    run = api.Run(tmp_path / "run", {"models": "classic", "filter.keep_drawings": True}, workers=1)
    run.add(tmp_path / "in")
    run.process()
    [row] = run.rows()
    assert (row["objects"], row["all_instances"]) == (2, True)
    assert run.export(tmp_path / "out", "masks") == 1
    drawn = np.array(Image.open(next((tmp_path / "out/masks").rglob("*.png"))))
    assert all(max(iou(drawn == level, mask) for level in (255, 254)) > 0.95 for mask in masks)


def test_precise_outlines_are_refused_for_the_classic_models(specimens, tmp_path):
    with pytest.raises(api.InputError, match="need the neural models"):
        api.outline(specimens, tmp_path, precise=True, models="classic")


@needs_networks
def test_each_name_gets_its_own_object_in_a_picture_of_two(tmp_path):
    ball, flower = balls([(160, 200)], size=(427, 330))[0], load_sample_image("flower.jpg")
    is_petal = np.diff(flower[..., 1::-1].astype(int)) > 25
    picture = np.hstack([np.where(is_petal, flower, 255)[:, 130:520], ball[..., ::-1]])
    for name in ("flower", "ball"):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "both.jpg").write_bytes(encoded(picture.astype(np.uint8)))
    run = api.Run(tmp_path / "run", {"models": "neural"}, workers=1)
    run.add(tmp_path / "in")
    run.process()
    tables = name_tables(open_store(tmp_path / "run"), ["width", "height", "instances"])
    found = {row["name"]: stored_instances(row) for table in tables for row in table.to_pylist()}
    assert [one.outline[:, 0].mean() > 390 for one in found["ball"]] == [True]
    assert [one.outline[:, 0].mean() > 390 for one in found["flower"]] == [False]
