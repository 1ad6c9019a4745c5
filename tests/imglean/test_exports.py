"""Each format is read by its consumer's own loader, with the code that its card gives."""

import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from imglean import ImgleanError, InputError, Run
from imglean.exports import FORMATS, pictures
from imglean.exports.formats import parquet, webdataset
from imglean.exports.id_lists import read_ids
from imglean.paths import folder_names
from tests.support.commands import imglean
from tests.support.exports import Notes, attribution, contents, interrupted, specimen_run
from tests.support.pictures import encoded, jpeg

NAMES = ["train", "test tube", "=Café <b>"]  # Hugging Face would take the first two for splits.
SPLIT = "50/25/25"
COUNT = 8 * len(NAMES)

pytestmark = pytest.mark.slow  # The run is processed, and the loaders are slow to import.


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path_factory.getbasetemp() / "hub"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return specimen_run(tmp_path_factory.mktemp("exported"), NAMES)


def loaded(run, folder, format, **options):
    assert run.export(folder, format, **options) == COUNT
    scope = {"path": str(folder)}
    exec(re.search("```python(.*?)```", (folder / "README.md").read_text(), re.S)[1], scope)
    return scope["data"]


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def silhouette(file):
    return np.array(Image.open(file).convert("L")) > 127


@pytest.mark.parametrize("split", [None, SPLIT])
@pytest.mark.parametrize("format", ["imagefolder", "parquet"])
def test_hugging_face_loads_every_image_in_its_split(run, tmp_path, format, split, monkeypatch):
    monkeypatch.setattr(parquet, "SHARD_BYTES", 1)
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 5)
    data = loaded(run, tmp_path, format, split=split)
    found = {row["id"]: name for name, rows in data.items() for row in rows}
    assert found == {row["id"]: row["split"] or "train" for row in attribution(tmp_path)}
    assert len(data) == (3 if split else 1) and sum(map(len, data.values())) == COUNT
    for row in data["train"]:
        assert row["image"].size == (row["width"], row["height"]) and row["name"] in NAMES


def test_webdataset_loads_shuffled_shards(run, tmp_path, monkeypatch):
    monkeypatch.setattr(webdataset, "_SHARD_IMAGES", 10)
    samples = list(loaded(run, tmp_path, "webdataset", resize=64))
    assert len(list(tmp_path.glob("*.tar"))) == 3 and {image.size for image, _ in samples} == {
        (64, 64)
    }
    assert np.bincount([label for _, label in samples]).tolist() == [8, 8, 8]
    assert len({label for _, label in samples[:4]}) > 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("resize", [None, 90])
def test_pycocotools_gives_masks_that_lie_on_the_images(run, tmp_path, resize):
    [coco] = loaded(run, tmp_path, "coco", resize=resize)
    assert {row["name"] for row in coco.cats.values()} == set(NAMES) and len(coco.anns) == COUNT
    for row in coco.anns.values():
        image = Image.open(tmp_path / coco.imgs[row["image_id"]]["file_name"])
        mask, truth = coco.annToMask(row) > 0, np.array(image.convert("L")) > 127
        assert (mask & truth).sum() / (mask | truth).sum() > 0.88
        assert row["area"] == pytest.approx(mask.sum(), rel=0.05)


def test_ktch_reads_outlines_whose_points_correspond(run, tmp_path):
    [frame] = loaded(run, tmp_path, "tps")
    paths = frame.to_numpy().reshape(COUNT, 120, 2) @ [1, 1j]
    radii = abs(paths - paths.mean(axis=1, keepdims=True))
    assert np.median(np.corrcoef(radii[:8])) > 0.9


def test_svg_files_are_well_formed(run, tmp_path):
    files = loaded(run, tmp_path, "svg")
    assert len(files) == COUNT + 3
    assert {ElementTree.parse(file).getroot()[0].text for file in files} == set(NAMES)


def test_the_coefficients_give_the_outline_back_and_the_scores_part_the_names(run, tmp_path):
    frame = loaded(run, tmp_path, "csv")
    assert sorted(set(frame["weight"])) == list(range(8)) and "'=Café <b>" in set(frame["name"])
    assert frame.groupby("name")["pc1"].std().max() < frame["pc1"].std() / 2
    row, t = frame.iloc[0], np.linspace(0, 2 * np.pi, 50)
    path = 0
    for n in [*range(-24, 0), *range(1, 25)]:
        key = f"{'p' if n > 0 else 'n'}{abs(n)}"
        path += complex(row[f"re_{key}"], row[f"im_{key}"] * (-1) ** row["mirrored"]) * np.exp(
            1j * n * t
        )
    path = (
        complex(row["x"], row["y"])
        + 0.9 * row["size"] * np.exp(1j * np.radians(row["angle"])) * path
    )
    pixels = np.array(Image.open(row["source"]).convert("L"))
    assert (pixels[path.imag.astype(int), path.real.astype(int)] > 127).mean() > 0.9


def test_options_choose_the_images_and_credits_are_no_formulas(run, tmp_path):
    assert run.export(tmp_path / "a", best=2) == 6
    assert run.export(tmp_path / "b", min_side=160) == 6
    assert run.export(tmp_path / "c", licence="commercial") == 3
    assert {row["author"] for row in attribution(tmp_path / "c")} == {"'=Demo account"}
    card = (tmp_path / "c/README.md").read_text()
    assert "<b>" not in card and "3 were added as curated" in card
    with pytest.raises(ImgleanError, match="meet the options"):
        run.export(tmp_path / "d", licence="public-domain")
    for options in (["--split", "most"], ["--best", "0"], ["--licence", "free"]):
        done = imglean("export", run.status().run, tmp_path / "d", *options, code=2)
        assert options[0][2:] in done.stderr


def test_splits_stay_as_the_run_grows_and_never_part_copies(tmp_path):
    photos, splits = tmp_path / "photos", []
    run = Run(tmp_path / "run", {"models": "classic", "filter.keep_drawings": True}, workers=1)
    for name, quality in (("first", 95), ("second", 85)):
        (photos / name).mkdir(parents=True)
        for seed in range(12):
            picture = np.random.default_rng(seed).integers(0, 255, (24, 24, 3), np.uint8)
            picture = Image.fromarray(picture).resize((200, 200), Image.Resampling.BICUBIC)
            (photos / name / f"{seed}.jpg").write_bytes(encoded(picture, quality=quality))
        run.add(photos, curated=True)
        with pytest.raises(InputError, match="process"):
            run.export(tmp_path / name, split=SPLIT)
        run.process(until="filter")
        run.export(tmp_path / name, split=SPLIT)
        splits.append(
            {(Path(row["source"]).name, row["split"]) for row in attribution(tmp_path / name)}
        )
    assert splits[0] == splits[1] and len(splits[1]) == 12


def test_a_photo_is_exported_upright(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_bytes(encoded(Image.new("RGB", (90, 70)), exif=exif))
    (tmp_path / "photos/b.jpg").write_bytes(jpeg())
    run = Run(tmp_path / "run")
    run.add(tmp_path / "photos")
    run.export(tmp_path / "out")
    first, second = map(json.loads, (tmp_path / "out/metadata.jsonl").read_text().splitlines())
    assert "not cleaned or ranked" in (tmp_path / "out/README.md").read_text()
    assert Image.open(tmp_path / "out" / first["file_name"]).size == (70, 90)
    assert (tmp_path / "out" / second["file_name"]).read_bytes() == jpeg()


@pytest.mark.parametrize("format", FORMATS)
def test_no_export_names_the_home_folder(run, tmp_path, format, monkeypatch):
    home = Path(next(run.rows())["source"]).parent
    monkeypatch.setenv("HOME", str(home))
    run.export(tmp_path, format)
    assert "~/0" in (tmp_path / "attribution.csv").read_text()
    assert not [file for file in tmp_path.rglob("*.*") if bytes(home) in file.read_bytes()]


def test_svg_paths_lie_on_their_pictures(run, tmp_path):
    run.export(tmp_path, "svg")
    for row in attribution(tmp_path):
        root = ElementTree.parse(tmp_path / f"{row['file']}.svg").getroot()
        assert overlap(drawn(root), silhouette(Path(row["source"]).expanduser())) > 0.9


def drawn(svg):
    """The pixels whose centres lie inside the path, by the even-odd rule."""
    width, height = int(svg.get("width")), int(svg.get("height"))
    assert svg.get("viewBox") == f"0 0 {width} {height}" and svg[2].get("fill-rule") == "evenodd"
    y, x = np.mgrid[:height, :width] + 0.501
    inside = np.zeros((height, width), bool)
    for loop in re.findall("M(.*?)Z", svg[2].get("d")):
        points = [tuple(map(float, pair.split(","))) for pair in loop.split()]
        for (x0, y0), (x1, y1) in zip(points, [*points[1:], points[0]], strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside


def test_geometry_is_upright_has_holes_and_leaves_out_crowds(tmp_path):
    ring, pair = np.zeros((2, 200, 320), np.uint8)
    cv2.ellipse(ring, (110, 90), (90, 60), 20, 0, 360, 255, -1)
    cv2.circle(ring, (130, 95), 25, 0, -1)
    cv2.ellipse(pair, (70, 100), (50, 70), 0, 0, 360, 255, -1)
    cv2.ellipse(pair, (250, 100), (30, 50), 0, 0, 360, 255, -1)
    (exif := Image.Exif())[0x0112] = 6
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ring.png").write_bytes(encoded(np.rot90(ring).copy(), "PNG", exif=exif))
    (tmp_path / "in/pair.png").write_bytes(encoded(pair, "PNG"))
    run = Run(tmp_path / "run", {"models": "classic"}, workers=1, progress=(notes := Notes()))
    run.add(tmp_path / "in", curated=True)
    run.process()
    assert run.export(tmp_path / "svg", "svg") == 2
    for format in ("coco", "yolo", "masks", "cutouts"):
        notes.clear()
        assert run.export(tmp_path / format, format) == 1
        assert "Left out 1 image whose objects cannot all be told apart." in notes
    [stem] = [row["file"] for row in attribution(tmp_path / "coco")]
    assert (
        overlap(drawn(ElementTree.parse(tmp_path / f"svg/{stem}.svg").getroot()), ring > 0) > 0.95
    )
    assert overlap(silhouette(tmp_path / f"masks/masks/{stem}.png"), ring > 0) > 0.98
    [annotation] = json.loads((tmp_path / "coco/annotations.json").read_text())["annotations"]
    assert annotation["bbox"] == pytest.approx(cv2.boundingRect(ring), abs=1.5)
    assert annotation["area"] == pytest.approx((ring > 0).sum(), rel=0.04)
    assert Image.open(tmp_path / f"cutouts/{stem}.png").size == pytest.approx(
        cv2.boundingRect(ring)[2:], abs=1
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("resize", [None, 90])
def test_supervision_reads_yolo_polygons_and_boxes(run, tmp_path, resize):
    polygons = loaded(run, tmp_path, "yolo", resize=resize)
    boxes = type(polygons).from_yolo(
        *(str(tmp_path / part) for part in ("train/images", "train/boxes", "data.yaml"))
    )
    names = {row["file"]: row["name"].lstrip("'") for row in attribution(tmp_path)}
    description = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert len(polygons) + len(list((tmp_path / description["val"]).iterdir())) == COUNT
    for (file, _, shapes), (_, _, rectangles) in zip(polygons, boxes, strict=True):
        truth = silhouette(file)
        left, top, width, height = cv2.boundingRect(truth.astype(np.uint8))
        assert overlap(shapes.mask[0], truth) > 0.85
        assert rectangles.xyxy[0] == pytest.approx([left, top, left + width, top + height], abs=4)
        assert polygons.classes[shapes.class_id[0]] == names[f"train/images/{Path(file).stem}"]


@pytest.mark.parametrize("resize", [None, 90])
def test_hugging_face_loads_masks_that_lie_on_the_images(run, tmp_path, resize):
    data = loaded(run, tmp_path, "masks", split=SPLIT, resize=resize)
    assert len(data) == 3 and sum(map(len, data.values())) == COUNT
    for row in data["train"]:
        assert set(np.unique(row["mask"])) == {0, 255}
        assert overlap(np.array(row["mask"]) > 0, np.array(row["image"].convert("L")) > 127) > 0.88


@pytest.mark.parametrize("resize", [None, 48])
def test_hugging_face_loads_cutouts_that_hold_the_object_alone(run, tmp_path, resize):
    rows = loaded(run, tmp_path, "cutouts", resize=resize)["train"]
    assert len(rows) == COUNT
    for row in rows:
        image, pixels = row["image"], np.array(row["image"])
        assert image.mode == "RGBA" and image.getchannel("A").getbbox() == (0, 0, *image.size)
        assert max(image.size) == resize or not resize
        assert (
            pixels[pixels[..., 3] == 255].mean() > 240
            and 0.15 < (pixels[..., 3] > 127).mean() < 0.8
        )


def test_names_and_ids_choose_the_images(run, tmp_path):
    location = run.status().run
    assert run.export(tmp_path / "a", names="train") == 8
    with pytest.raises(InputError, match="Did you mean 'test tube'"):
        run.export(tmp_path / "b", names=["train", "test tub"])
    listed = imglean("table", location, "images", "--name", "train", "--format", "csv").stdout
    (tmp_path / "ids.csv").write_text("".join(listed.splitlines(True)[:4]) + "0" * 64, "utf-16")
    done = imglean("export", location, tmp_path / "b", "--ids", tmp_path / "ids.csv")
    assert "Not exported: 1 of the ids" in done.stderr
    assert [row["id"] for row in attribution(tmp_path / "b")] == [
        row["id"] for row in run.rows(names="train")
    ][:3]
    with pytest.raises(InputError, match="not an id"):
        run.export(tmp_path / "c", ids=["cat.jpg"])
    with pytest.raises(ImgleanError, match="meet the options"):
        run.export(tmp_path / "c", ids=[])


@pytest.mark.parametrize(
    "text",
    [
        "a1\r\n\r\n b2 \r\n",
        "\ufeffname;ID\nx;a1\ny;\nz;b2",
        '{"id": "a1"}\n{"id": null}\n{"id": "b2"}\n',
    ],
)
def test_lists_of_ids_as_people_save_them(tmp_path, text):
    (tmp_path / "ids").write_bytes(text.encode())
    assert read_ids(str(tmp_path / "ids")) == ["a1", "b2"]


def test_a_table_gives_the_chosen_rows_and_columns(run):
    choice = {"names": [NAMES[2]], "status": "kept", "columns": ["weight", "name", "author"]}
    rows = list(run.rows(**choice))
    assert rows == run.table(**choice).to_pylist() and len(rows) == 8
    assert list(rows[0]) == choice["columns"] and not list(run.rows(status="failed"))
    run.write_csv(file := io.BytesIO(), **choice)
    assert "0,'=Café <b>,'=Demo account" in file.getvalue().decode().splitlines()
    run.write_csv(file := io.BytesIO(), "prototypes", names="train")
    [prototype] = csv.DictReader(io.StringIO(file.getvalue().decode()))
    assert json.loads(prototype["points"]) == next(run.rows("prototypes", names="train"))["points"]
    for wrong in (
        {"status": "gone"},
        {"columns": ["colour"]},
        {"names": "cat"},
        {"table": "pages", "status": "kept"},
    ):
        with pytest.raises(InputError):
            run.rows(**wrong)


def test_folders_are_readable_unless_names_collide():
    folders = folder_names(
        [
            "Panthera leo",
            "St. Bernard",
            "椅子",
            "cat",
            "Cat",
            "a/b",
            "a:b",
            "README.md",
            "train",
            None,
        ]
    )
    assert list(folders.values())[:4] == ["Panthera leo", "St. Bernard", "椅子", "cat"]
    assert all(re.fullmatch(r"(Cat|a-b)--\w{12}", folders[name]) for name in ("Cat", "a/b", "a:b"))
    assert list(folders.values())[-3:] == ["README-md", "Train", "_unnamed"]


@given(
    st.lists(st.text(min_size=1) | st.text("aAé.-_ /conCON", min_size=1, max_size=4), unique=True)
)
def test_folders_are_safe_and_distinct(names):
    folders = folder_names(names).values()
    assert len({folder.casefold() for folder in folders}) == len(names)
    for folder in folders:
        assert not set(folder) & set('/\\:*?"<>|\0') and len(folder.encode()) < 200
        assert folder == folder.strip(" .") and folder.lower().partition(".")[0] != "con"


@pytest.mark.parametrize("format", FORMATS)
def test_an_interrupted_export_resumes_to_the_same_files(run, tmp_path, format, monkeypatch):
    monkeypatch.setattr(parquet, "SHARD_BYTES", 4000)
    monkeypatch.setattr(webdataset, "_SHARD_IMAGES", 5)
    monkeypatch.setattr(pictures, "_BATCH_ROWS", 5)
    run.export(tmp_path / "whole", format, split=SPLIT)
    whole = contents(tmp_path / "whole")
    files = sum(data is not None for data in whole.values())
    for writes in {1, files // 2, files + 2}:
        with interrupted(tmp_path / str(writes), writes):
            run.export(tmp_path / str(writes), format, split=SPLIT)
        assert run.export(tmp_path / str(writes), format, split=SPLIT) == COUNT
        assert contents(tmp_path / str(writes)) == whole


@pytest.mark.parametrize("format", ["imagefolder", "webdataset", "parquet", "masks"])
def test_an_update_reads_no_picture_that_is_there_already(run, tmp_path, format, monkeypatch):
    monkeypatch.setattr(webdataset, "_SHARD_IMAGES", 5)
    run.export(tmp_path, format)
    before = contents(tmp_path)
    monkeypatch.setattr(pictures, "read_image", None)
    assert run.export(tmp_path, format, update=True) == COUNT and contents(tmp_path) == before


@pytest.mark.parametrize("format", FORMATS)
def test_an_update_gives_what_a_new_export_would_and_spares_other_files(run, tmp_path, format):
    run.export(tmp_path / "old", format, best=5)
    (tmp_path / "old/notes.txt").write_text("mine")
    choice = {"names": NAMES[:2], "resize": 120}
    with interrupted(tmp_path / "old", 4):
        run.export(tmp_path / "old", "coco", update=True, resize=50)
    run.export(tmp_path / "old", format, update=True, **choice)
    run.export(tmp_path / "new", format, **choice)
    assert contents(tmp_path / "old") == contents(tmp_path / "new") | {"notes.txt": b"mine"}


def test_an_export_touches_nothing_that_is_not_its_own(run, tmp_path):
    def refused(run, folder, message, **options):
        before = contents(tmp_path / folder)
        with pytest.raises(InputError, match=message):
            run.export(tmp_path / folder, **options)
        assert contents(tmp_path / folder) == before

    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_bytes(jpeg())
    (other := Run(tmp_path / "run")).add(tmp_path / "photos")
    refused(run, "photos", "not empty", update=True)
    refused(other, "run", "not empty", update=True)
    with interrupted(tmp_path / "out", 5):
        run.export(tmp_path / "out")
    refused(run, "out", "other options", resize=50)
    refused(other, "out", "another run", update=True)
    run.export(tmp_path / "out")
    refused(run, "out", "finished export")
    (tmp_path / "out/annotations.json").write_text("mine")
    with pytest.raises(InputError, match="not written by this export"):
        run.export(tmp_path / "out", "coco", update=True)
    assert (tmp_path / "out/annotations.json").read_text() == "mine"
    (tmp_path / "out/metadata.jsonl").write_text("corrected")
    refused(run, "out", "was changed", update=True)
