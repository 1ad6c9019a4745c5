"""Each format is read by its consumer's own loader, with the code that its card gives."""

import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from imglean import ImgleanError, InputError, Run
from imglean.exports import parquet, webdataset
from tests.support import silhouettes
from tests.support.commands import imglean
from tests.support.pictures import encoded, jpeg

NAMES = ["train", "test tube", "=Café <b>"]  # Hugging Face would take the first two for splits.
SPLIT = "50/25/25"
COUNT = 8 * len(NAMES)


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path_factory.getbasetemp() / "hub"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("exported"), []
    for number in range(COUNT):
        family, member = divmod(number, 8)
        image = Image.fromarray(silhouettes.mask(family, member, side=100 + 10 * member))
        (folder / str(number)).write_bytes(encoded(image, ["PNG", "JPEG", "GIF"][member % 3]))
        credit = {"author": "=Demo account", "licence": "CC BY 4.0"} if member == 0 else {}
        lines.append({"path": str(number), "name": NAMES[family], "weight": member, **credit})
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run = Run(folder / "run", {"models": "classic"}, workers=1)
    run.add(folder / "list.jsonl", curated=True)
    run.process()
    return run


def loaded(run, folder, format, **options):
    assert run.export(folder, format, **options) == COUNT
    scope = {"path": str(folder)}
    exec(re.search("```python(.*?)```", (folder / "README.md").read_text(), re.S)[1], scope)
    return scope["data"]


def attribution(folder):
    with (folder / "attribution.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("split", [None, SPLIT])
@pytest.mark.parametrize("format", ["imagefolder", "parquet"])
def test_hugging_face_loads_every_image_in_its_split(run, tmp_path, format, split, monkeypatch):
    monkeypatch.setattr(parquet, "SHARD_BYTES", 1)
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 5)
    data = loaded(run, tmp_path, format, split=split)
    found = {it["id"]: name for name, rows in data.items() for it in rows}
    assert found == {it["id"]: it["split"] or "train" for it in attribution(tmp_path)}
    assert len(data) == (3 if split else 1) and sum(map(len, data.values())) == COUNT
    for it in data["train"]:
        assert it["image"].size == (it["width"], it["height"]) and it["name"] in NAMES


def test_webdataset_loads_shuffled_shards(run, tmp_path, monkeypatch):
    monkeypatch.setattr(webdataset, "_SHARD_IMAGES", 10)
    samples = list(loaded(run, tmp_path, "webdataset", resize=64))
    assert len(list(tmp_path.glob("*.tar"))) == 3 and {it.size for it, _ in samples} == {(64, 64)}
    assert np.bincount([label for _, label in samples]).tolist() == [8, 8, 8]
    assert len({label for _, label in samples[:4]}) > 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("resize", [None, 90])
def test_pycocotools_gives_masks_that_lie_on_the_images(run, tmp_path, resize):
    [coco] = loaded(run, tmp_path, "coco", resize=resize)
    assert {it["name"] for it in coco.cats.values()} == set(NAMES) and len(coco.anns) == COUNT
    for it in coco.anns.values():
        image = Image.open(tmp_path / coco.imgs[it["image_id"]]["file_name"])
        mask, truth = coco.annToMask(it) > 0, np.array(image.convert("L")) > 127
        assert (mask & truth).sum() / (mask | truth).sum() > 0.88
        assert it["area"] == pytest.approx(mask.sum(), rel=0.05)


def test_ktch_reads_outlines_whose_points_correspond(run, tmp_path):
    [frame] = loaded(run, tmp_path, "tps")
    paths = frame.to_numpy().reshape(COUNT, 120, 2) @ [1, 1j]
    radii = abs(paths - paths.mean(axis=1, keepdims=True))
    assert np.median(np.corrcoef(radii[:8])) > 0.9


def test_svg_files_are_well_formed(run, tmp_path):
    files = loaded(run, tmp_path, "svg")
    assert len(files) == COUNT + 3
    assert {ElementTree.parse(it).getroot()[0].text for it in files} == set(NAMES)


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
    assert {it["author"] for it in attribution(tmp_path / "c")} == {"'=Demo account"}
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
            {(Path(it["source"]).name, it["split"]) for it in attribution(tmp_path / name)}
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


@pytest.mark.parametrize("format", ["imagefolder", "webdataset", "coco", "svg", "tps", "csv"])
def test_no_export_names_the_home_folder(run, tmp_path, format, monkeypatch):
    home = Path(next(run.rows())["source"]).parent
    monkeypatch.setenv("HOME", str(home))
    run.export(tmp_path, format)
    assert "~/0" in (tmp_path / "attribution.csv").read_text()
    assert not [it for it in tmp_path.rglob("*.*") if bytes(home) in it.read_bytes()]
