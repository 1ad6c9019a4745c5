"""Copy groups in whole runs."""

from pathlib import Path
from random import Random

import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from imglean import Run
from tests.support import edits

PAGODA, FLOWER = (Image.fromarray(rgb).reduce(2) for rgb in load_sample_images().images)
pytestmark = pytest.mark.slow


def processed(folder, images, run="run", workers=1):
    """Add the images, which are by file stem, and give the run's rows by stem."""
    (folder / "in/thing").mkdir(parents=True, exist_ok=True)
    for stem, image in images.items():
        image.save(folder / f"in/thing/{stem}.jpg", quality=90)
    run = Run(folder / run, {"models": "classic"}, workers=workers)
    run.add(folder / "in")
    run.process(until="filter")
    return {Path(row["source"]).stem: row for row in run.rows()}


def crowd(stem, photo, count):
    """Recompressions of a photo, and as many of its crop."""
    versions = photo, photo.crop((30, 20, 290, 190))
    return {f"{stem}-{n}": edits.varied(versions[n % 2], n) for n in range(count)}


def groups(rows):
    return {(stem.partition("-")[0], row["copy_group"]) for stem, row in rows.items()}


def test_copies_of_a_photo_and_of_its_crop_form_one_group_with_any_number_of_workers(tmp_path):
    rows = processed(tmp_path, crowd("pagoda", PAGODA, 8) | crowd("flower", FLOWER, 50))
    assert len(groups(rows)) == len({group for _, group in groups(rows)}) == 2
    assert [row["status"] for row in rows.values()].count("kept") == 2
    assert groups(processed(tmp_path, {}, "other run", workers=2)) == groups(rows)


def test_a_group_keeps_the_id_of_its_first_member_as_copies_arrive(tmp_path):
    first = processed(tmp_path, {"pagoda-grey": edits.grey(PAGODA, Random(0))})["pagoda-grey"]
    turned = {f"pagoda-turned{turn}": PAGODA.transpose(turn) for turn in Image.Transpose}
    for images in (turned, crowd("pagoda", PAGODA, 20)):
        rows = processed(tmp_path, images)
        assert groups(rows) == {("pagoda", first["id"])}
    assert min(row["id"] for row in rows.values()) != first["id"]
    assert not list((tmp_path / "run/parts/copies/thumbnails").glob("*"))


def test_each_frame_of_a_fixed_camera_stays_and_only_its_own_copy_goes(tmp_path):
    mask = Image.new("L", (60, 60), 255)
    subjects = [FLOWER.crop((110 + 9 * n, 50 + 9 * n, 170 + 9 * n, 110 + 9 * n)) for n in range(6)]
    frames = {
        f"frame{n}": edits.with_subject(PAGODA, subject, mask, 0.08, Random(n))
        for n, subject in enumerate(subjects)
    }
    rows = processed(tmp_path, frames | {"small": frames["frame3"].reduce(2)})
    assert {stem for stem, row in rows.items() if row["status"] == "kept"} == frames.keys()
    assert rows["small"]["duplicate_of"] == rows["frame3"]["id"]
