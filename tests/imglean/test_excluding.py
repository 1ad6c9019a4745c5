"""Keeping the copies of a test set out of a run."""

import shutil
from random import Random

import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from cluster.store import open_store
from imglean import InputError, Run
from imglean.dataset import exclusions
from imglean.dataset.labels import append_labels
from tests.support import edits
from tests.support.commands import imglean
from tests.support.exports import Notes
from tests.support.pictures import encoded, write_pools

PAGODA, FLOWER = (Image.fromarray(rgb).reduce(2) for rgb in load_sample_images().images)
pytestmark = pytest.mark.slow


@pytest.fixture
def held_out(tmp_path):
    (folder := tmp_path / "held-out").mkdir()
    PAGODA.save(folder / "pagoda.jpg")
    return folder


@pytest.fixture
def run(tmp_path):
    folder = write_pools(tmp_path / "photos", ["cup"], right=2, wrong=0)
    FLOWER.save(folder / "cup/flower.jpg")
    edits.cropped(edits.turned(PAGODA, Random(0)), Random(0)).save(folder / "cup/copy.jpg")
    (run := Run(tmp_path / "run", workers=1)).add(folder, curated=True)
    return run


def excluded(run):
    return sorted(row["file_name"] for row in run.rows() if row["reason"] == "excluded")


def test_the_run_remembers_what_it_excludes_until_that_is_taken_back(run, held_out, tmp_path):
    imglean("process", tmp_path / "run", "--exclude", held_out, "--until", "filter", "--workers", 1)
    assert excluded(run) == ["copy.jpg"]
    [file] = (tmp_path / "run/exclusions").iterdir()
    assert file.stat().st_size < 6000
    assert b"JFIF" not in file.read_bytes()

    (later := tmp_path / "later/tower").mkdir(parents=True)
    shutil.move(held_out / "pagoda.jpg", later / "exact.jpg")
    held_out.rmdir()
    edits.grey(PAGODA, Random(0)).save(later / "grey.jpg")
    run.add(later.parent)
    with pytest.raises(InputError, match="have not been compared"):
        run.export(tmp_path / "early")
    run.process(until="filter")
    verdicts = [(row["name"], row["id"], True) for row in run.rows()]
    append_labels(open_store(tmp_path / "run"), verdicts)
    assert excluded(run) == ["copy.jpg", "exact.jpg", "grey.jpg"]
    assert not run.verify().damage
    run.compact()
    assert run.export(tmp_path / "out") == 3

    with pytest.raises(InputError, match=f"It excludes {held_out}"):
        run.process(stop_excluding=tmp_path / "other")
    run.process(until="filter", stop_excluding=held_out)
    assert excluded(run) == []
    assert not open_store(tmp_path / "run").list("exclusions")


def test_a_path_that_is_given_again_adds_its_new_pictures(run, held_out, tmp_path, monkeypatch):
    run.process(until="filter", exclude=held_out)
    (held_out / "pagoda.jpg").write_bytes(b"no longer a picture")
    FLOWER.resize((200, 133)).save(held_out / "flower.png")
    Run(tmp_path / "run", workers=1, progress=(notes := Notes())).process(
        until="filter", exclude=[held_out]
    )
    assert excluded(run) == ["copy.jpg", "flower.jpg"]
    assert any(note.startswith("Not excluded: 1 file") for note in notes)
    monkeypatch.setattr(exclusions, "_HASHING_VERSION", 0)
    with pytest.raises(InputError, match="--exclude again"):
        run.process(until="filter")
    run.process(until="filter", exclude=held_out)
    assert excluded(run) == ["flower.jpg"]


def test_another_run_can_be_excluded(run, held_out, tmp_path):
    Run(tmp_path / "other").add(held_out)
    run.process(until="filter", exclude=tmp_path / "other")
    assert excluded(run) == ["copy.jpg"]


def test_fetch_drops_the_copies_and_filters_nothing_else(site, held_out, tmp_path):
    pictures = {"/copy.jpg": edits.mirrored(PAGODA, None), "/tiny.jpg": FLOWER.resize((40, 30))}
    site.routes |= {path: encoded(image) for path, image in pictures.items()}
    (urls := tmp_path / "urls.txt").write_text("\n".join(site.url + path for path in pictures))
    run = Run(tmp_path / "run", {"crawl.allow_network": "127.0.0.0/8"}, workers=1)
    (tmp_path / "empty").mkdir()
    for wrong in ("absent", "empty"):
        with pytest.raises(InputError, match=wrong):
            run.fetch(urls, exclude=tmp_path / wrong)
    assert not (tmp_path / "run").exists()

    def reasons():
        return {row["source"].removeprefix(site.url): row["reason"] for row in run.rows()}

    run.fetch(urls, exclude=held_out)
    assert reasons() == {"/copy.jpg": "excluded", "/tiny.jpg": None}
    assert run.export(tmp_path / "out") == 1
    run.process(until="filter")
    assert reasons() == {"/copy.jpg": "excluded", "/tiny.jpg": "too_small"}
    assert not open_store(tmp_path / "run").list("parts/exclusion")


def test_harvest_drops_the_copies_that_it_finds(site, held_out, tmp_path):
    site.routes |= {"/a.jpg": encoded(edits.framed(PAGODA, Random(0))), "/b.jpg": encoded(FLOWER)}
    site.routes["/"] = '<html><body><img src="/a.jpg" alt="cup"><img src="/b.jpg" alt="cup">'
    arguments = "--seed-url", site.url, "--allow-network", "127.0.0.0/8", "--until", "filter"
    imglean("harvest", "cup", "-o", tmp_path / "run", "--exclude", held_out, *arguments)
    rows = Run(tmp_path / "run").rows()
    assert {row["source"][-5:]: row["reason"] for row in rows} == {
        "a.jpg": "excluded",
        "b.jpg": None,
    }
