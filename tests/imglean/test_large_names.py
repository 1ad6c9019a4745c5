"""A name that is cut into slices, with the limit lowered so that 150 pictures are large."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from cluster.store import open_store
from imglean import Run
from imglean.dataset.summaries import ResultIndex
from imglean.pipeline import census
from tests.support.pictures import KEEP_PAINTED, jpeg, write_pools

pytestmark = pytest.mark.slow
COPIES = 12


@pytest.fixture(scope="module", autouse=True)
def small_slices():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(census, "_ROWS_IN_BUCKET", 50)
        yield


@pytest.fixture(scope="module")
def processed(tmp_path_factory, small_slices):
    folder = tmp_path_factory.mktemp("large")
    photos = write_pools(folder / "photos", ["chair"], right=100, wrong=25)
    write_pools(photos, ["cup", "hammer"], first=200)
    for n in range(COPIES):
        shutil.copy(photos / f"chair/a{n}.jpg", photos / f"chair/exact{n}.jpg")
        Image.open(photos / f"chair/a{n}.jpg").resize((140, 140)).save(
            photos / f"chair/near{n}.jpg"
        )
    (photos / "chair/text.jpg").write_text("no picture")
    run = Run(folder / "run", KEEP_PAINTED)
    run.add(photos)
    run.process()
    return folder


@pytest.fixture
def location(processed, tmp_path):
    return shutil.copytree(processed / "run", tmp_path / "run")


def chairs(location):
    return {row["file_name"]: row for row in Run(location).rows(names="chair")}


def summary(location, name="chair"):
    return next(one for one in ResultIndex.read(open_store(location)).names if one.name == name)


def written(location):
    files = [*(location / "parts").rglob("*"), *(location / "report/names").glob("*")]
    return {path: path.stat().st_mtime_ns for path in files if path.is_file()}


def test_slices_read_as_one_name_best_first(location):
    assert len(summary(location).latest_parts) == 4 and not summary(location, "cup").more_parts
    rows = list(chairs(location).values())
    kept = [row for row in rows if row["status"] == "kept"]
    assert len(rows) == 150 and rows[: len(kept)] == kept
    assert [row["score"] for row in kept] == sorted((row["score"] for row in kept), reverse=True)
    assert all(row["file_name"][0] == "a" for row in rows[:60])
    [status] = [name for name in Run(location).status().names if name.name == "chair"]
    reasons = Counter(row["reason"] for row in rows if row["reason"])
    assert (status.found, status.kept, status.dropped | status.failed) == (150, len(kept), reasons)


def test_copies_meet_in_one_slice(location):
    rows = chairs(location)
    for n in range(COPIES):
        copies = [rows[f"{kind}{n}.jpg"] for kind in ("a", "exact", "near")]
        assert [row["reason"] for row in copies] == [None, "duplicate", "near_duplicate"]
        assert len(copies[0]["copies"]) == 2


def test_all_slices_share_the_prototypes(location):
    rows, prototypes = (
        chairs(location).values(),
        list(Run(location).rows("prototypes", names="chair")),
    )
    assert len(prototypes) == summary(location).prototypes == len(summary(location).drawings) > 0
    for prototype in prototypes:
        members = [row for row in rows if row["cluster"] == prototype["cluster"]]
        assert len(members) == prototype["size"]
        assert prototype["image_id"] in {row["id"] for row in members}
    clustered = [row["file_name"][0] for row in rows if row["cluster"] is not None]
    assert clustered.count("a") > 75 and clustered.count("b") <= 2
    page = (location / "report/names/chair.html").read_text()
    assert "random sample" in page and page.count('class="cluster card"') == len(prototypes)


def test_the_worker_count_changes_nothing(processed, tmp_path):
    run = Run(tmp_path, KEEP_PAINTED, workers=1)
    run.add(processed / "photos")
    run.process()
    assert list(run.rows()) == list(Run(processed / "run").rows())


def test_a_rerun_redoes_nothing_and_the_cut_moves_alone(location):
    before, rows = written(location), chairs(location)
    Run(location).process()
    assert written(location) == before
    Run(location).process(until="filter")
    assert chairs(location) == rows
    Run(location, {"rank.min_score": 0.9}).process()
    new = written(location).keys() - before.keys()
    assert {path.parent.name for path in new} == {"cut"}
    assert sum(row["reason"] == "low_score" for row in chairs(location).values()) > 20


def test_a_top_up_of_one_slice_leaves_no_slice_ranked_beyond_until(location, tmp_path):
    run = Run(location)
    run.add(write_pools(tmp_path / "more", ["chair"], 1, 0, first=900))
    status = run.process(until="filter")
    assert all(row["score"] is None for row in chairs(location).values())
    assert any("Not fully processed: 1 " in remark for remark in status.remarks)


def test_every_slice_learns_from_a_label(location):
    before = chairs(location)
    worst = [row for row in before.values() if row["status"] == "kept"][-1]
    Run(location).label("chair", worst["id"], False)
    Run(location).process()
    assert all(parts["learn"] != parts["rank"] for parts in summary(location).all_parts)
    assert chairs(location)[worst["file_name"]]["reason"] == "rejected"


def test_a_changed_file_keeps_one_row_though_its_slice_changes(tmp_path):
    photos, run = (
        write_pools(tmp_path / "photos", ["cup"], 100, 0),
        Run(tmp_path / "run", KEEP_PAINTED),
    )
    run.add(photos)
    run.process(until="filter")
    for n in range(10):
        (photos / f"cup/a{n}.jpg").write_bytes(jpeg(n, side=70))
        (photos / f"cup/a{n + 10}.jpg").unlink()
    run.add(photos, sync=True)
    run.process(until="filter")
    assert Counter(row["width"] for row in run.rows()) == {70: 10, 160: 80}
    assert summary(tmp_path / "run", "cup").more_parts and run.status().total.found == 90


def test_rows_without_a_name_are_sliced_too(processed, tmp_path):
    run = Run(tmp_path, KEEP_PAINTED)
    run.add(processed / "photos/chair")
    status = run.process()
    [name] = ResultIndex.read(open_store(tmp_path)).names
    assert name.name is None and len(name.latest_parts) == 4
    assert status.total.dropped["duplicate"] == status.total.dropped["near_duplicate"] == COPIES


def test_removing_renaming_and_compacting_reach_every_slice(location, tmp_path):
    run, rows = Run(location), chairs(location)
    gone = [rows[f"a{n}.jpg"]["id"] for n in range(20, 40)]
    run.remove(ids=gone)
    stored = b"".join(path.read_bytes() for path in location.rglob("*") if path.is_file())
    assert not any(image.encode() in stored for image in gone)
    assert len(chairs(location)) == 130
    run.compact(dropped=True)
    assert not run.verify().damage
    run.rename("chair", "seat")
    status = run.process()
    assert {name.name: name.found for name in status.names} == {
        "seat": 130,
        "cup": 20,
        "hammer": 20,
    }
    assert run.export(tmp_path / "out") == status.total.kept
    assert not Path(location / "report/names/chair.html").exists()
