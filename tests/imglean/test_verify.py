"""Every kind of damage is named, and has a way out."""

import csv
import json
import shutil

import pytest

from cluster.errors import DamageError
from imglean import InputError, Run
from tests.released.test_released_formats import exported_splits, unpack
from tests.support.commands import imglean
from tests.support.pictures import KEEP_PAINTED, jpeg, write_pools
from tests.support.runs import flipped
from tests.support.sites import Answer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    run = Run(folder / "run", KEEP_PAINTED | {"seed": 7}, workers=1)
    run.add(write_pools(folder / "photos", ["cup", "key"], 5, 0))
    run.add(write_pools(folder / "more", ["chair"], 3, 0, first=50), kind="creator")
    run.process(until="rank")
    first, second, *_ = (row["id"] for row in run.rows() if row["name"] == "cup")
    run.label("cup", [first, second], False)
    run.process(until="rank")
    return folder


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound / "run", tmp_path / "run")


def rows_of(location):
    return list(Run(location).rows())


def splits(run, destination):
    run.export(destination, split="40/30/30")
    with (destination / "attribution.csv").open() as file:
        return {row["id"]: row["split"] for row in csv.DictReader(file)}


def largest(folder, pattern):
    return max(folder.glob(pattern), key=lambda path: path.stat().st_size)


def spoil(path, how):
    data = path.read_bytes()
    if how == "missing":
        path.unlink()
    else:
        spoilt = {"empty": b"", "cut": data[: len(data) * 2 // 3], "other": b"[1]"}
        path.write_bytes(flipped(data, 1500) if how == "flipped" else spoilt[how])


def test_a_sound_run_passes_and_a_repair_leaves_it_as_it_is(folder):
    for place in ("", "rows", "labels", "shards/files", "parts", "models"):
        (folder / place / "desktop.ini").write_text("x")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    found = Run(folder).verify(repair=True)
    assert (found.ok, found.images, found.repaired, found.remarks) == (True, 13, [], [])
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_run_of_format_1_is_sound_and_its_index_can_be_given_up(tmp_path):
    unpack("classic", tmp_path)
    run = Run(tmp_path / "run")
    assert run.verify().damage == []
    spoil(largest(tmp_path, "run/index/features/*"), "cut")
    assert not run.verify().ok and "imglean index" in run.verify(repair=True).remarks[0]
    assert run.verify().ok


@pytest.mark.parametrize("how", ["flipped", "cut", "empty", "missing"])
def test_a_damaged_shard_comes_back_from_its_files(sound, folder, tmp_path, how):
    shard = largest(folder, "shards/*/*")
    whole, run = shard.read_bytes(), Run(folder)
    spoil(shard, how)
    [damage] = run.verify().damage
    assert damage.key.endswith(shard.name) and damage.images
    found = run.verify(repair=True)
    assert found.ok and found.recovered == len(damage.images) and not found.lost
    assert shard.read_bytes() == whole and rows_of(folder) == rows_of(sound / "run")
    assert len(list(folder.glob("damaged/*/shards/*/*"))) == (how != "missing")


@pytest.mark.parametrize("is_processed", [False, True])
def test_what_cannot_be_taken_again_fails_until_it_can(tmp_path, is_processed):
    photos = write_pools(tmp_path / "photos", ["cup"], 6, 0)
    (run := Run(tmp_path / "run", KEEP_PAINTED, workers=1)).add(photos, curated=True)
    run.add(write_pools(tmp_path / "more", ["key"], 1, 0, first=9))
    if is_processed:
        run.process(until="filter")
    run.label("cup", [row["id"] for row in run.rows() if row["name"] == "cup"], True)
    before = splits(run, tmp_path / "before") if is_processed else None
    for shard in tmp_path.glob("run/shards/*/*"):
        shard.unlink()
    with pytest.raises(DamageError, match="--repair"):
        run.export(tmp_path / "failed")
    away = (photos / "cup/a1.jpg").rename(tmp_path / "away")
    (photos / "cup/a2.jpg").write_bytes(jpeg())
    shutil.rmtree(tmp_path / "more")

    found = run.verify(repair=True)
    assert (found.ok, found.recovered, found.lost) == (True, 4, 3)
    lost = {row["file_name"]: row["detail"] for row in run.rows() if row["reason"] == "lost"}
    assert "No such file" in lost["a1.jpg"] and "changed picture" in lost["a2.jpg"]
    assert run.export(tmp_path / "unprocessed") == 4
    run.process(until="filter")
    after = splits(run, tmp_path / "after")
    assert len(after) == 4 and (before is None or after.items() <= before.items())

    away.rename(photos / "cup/a1.jpg")
    assert run.verify(repair=True).recovered == 1
    run.add(photos, curated=True)
    assert [row["label"] for row in run.rows() if row["id"]].count("accepted") == 5
    assert run.process(until="filter").names[0].kept == 6 and run.verify().ok


@pytest.mark.parametrize("resize", [None, 48])
def test_urls_are_fetched_again_politely(crawls, site, resize):
    urls = site.images(5)
    before = crawls.fetch(urls, resize=resize)
    crawls.store.delete(crawls.store.list("shards"))
    site.routes = {
        "/robots.txt": b"User-agent: *\nDisallow: /0.jpg",
        "/1.jpg": Answer(status=404),
        "/2.jpg": jpeg(99),
    }
    settings = {"crawl.allow_network": "127.0.0.0/8", "crawl.resize": resize and 40}
    found = Run(crawls.store.location, settings, workers=1).verify(repair=True)
    assert (found.ok, found.recovered, found.lost) == (True, 2, 3)
    after = {row["source"]: row for row in crawls.run.rows()}
    assert [after[url]["reason"] for url in urls] == ["lost"] * 3 + [None] * 2
    assert after[urls[4]]["id"] == before[urls[4]]["id"] and len(site.asked("/0.jpg")) == 1


@pytest.mark.parametrize("how", ["empty", "cut", "missing", "other"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_row_file_is_rebuilt_from_the_results(sound, folder, tmp_path, number, how):
    run = Run(folder, workers=1)
    spoil(folder / (key := f"rows/{number:08}.parquet"), how)
    assert [damage.key for damage in run.verify().damage] == [key]
    if how in ("cut", "missing") and number == 1:
        with pytest.raises(DamageError, match=key):
            run.process()
    found = run.verify(repair=True)
    assert found.ok and found.images == 13 and not found.unreferenced
    if how == "cut":
        run.process(until="rank")
        assert splits(run, tmp_path / "a") == splits(Run(sound / "run"), tmp_path / "b")


def test_unprocessed_rows_come_back_by_adding_again(tmp_path):
    (run := Run(tmp_path / "run")).add(photos := write_pools(tmp_path / "photos", ["cup"], 2, 0))
    spoil(tmp_path / "run/rows/00000001.parquet", "empty")
    with pytest.raises(DamageError, match="--repair"):
        run.add(photos)
    found = run.verify(repair=True)
    assert found.ok and len(found.unreferenced) == 1 and "`add`" in found.remarks[0]
    assert run.add(photos).obtained == 2


@pytest.mark.parametrize("how", ["empty", "cut", "other"])
@pytest.mark.parametrize("pattern", ["manifest.json", "results.json", "kinds.json", "labels/*"])
def test_a_damaged_record_is_named_and_set_aside(folder, pattern, how):
    spoil(path := largest(folder, pattern), how)
    spoilt, key, run = path.read_bytes(), path.relative_to(folder).as_posix(), Run(folder)
    with pytest.raises(DamageError, match=f"{key}.*--repair"):
        run.status()
        run.export(folder.parent / "out", min_score=0.1)
    assert [damage.key for damage in run.verify().damage] == [key]
    assert run.verify(repair=True).ok and len(rows_of(folder)) == 13
    assert largest(folder, f"damaged/*/{key}").read_bytes() == spoilt


def test_what_can_be_read_of_a_cut_file_is_saved(folder):
    spoil(largest(folder, "labels/*"), "cut")
    text = (folder / "manifest.json").read_text()
    (folder / "manifest.json").write_text(text[:-8])
    (folder / "kinds.json").write_text('{"chair":"creator","key":"pl')
    assert Run(folder).verify(repair=True).ok
    assert [row["label"] for row in rows_of(folder)].count("rejected") == 1
    assert json.loads((folder / "manifest.json").read_text())["settings"]["seed"] == 7
    assert json.loads((folder / "kinds.json").read_text()) == {"chair": "creator"}


def test_recorded_splits_are_saved_as_far_as_they_can_be_read(folder, tmp_path):
    before = splits(run := Run(folder), tmp_path / "before")
    path = largest(folder, "splits/*/*")
    recorded = json.loads(path.read_text())
    path.write_bytes(path.read_bytes()[:-2])
    assert not run.verify().ok and run.verify(repair=True).ok
    assert json.loads(path.read_text()) == recorded and splits(run, tmp_path / "after") == before


@pytest.mark.parametrize("number", [1, 2])
def test_rebuilt_rows_of_format_1_keep_their_splits(tmp_path, number):
    expected, run = unpack("classic", tmp_path), Run(tmp_path / "run")
    spoil(tmp_path / f"run/rows/{number:08}.parquet", "cut")
    found = run.verify(repair=True)
    assert found.ok and not found.unreferenced
    assert exported_splits(run, tmp_path / "export") == expected["splits"]


def test_everything_derived_can_be_damaged_at_once(sound, folder, tmp_path):
    for path in [*folder.glob("parts/**/*"), *folder.glob("models/*/*")]:
        if path.is_file():
            spoil(path, "cut")
    run = Run(folder, workers=1)
    assert run.verify(repair=True).ok
    run.process(until="rank")
    assert splits(run, tmp_path / "a") == splits(Run(sound / "run"), tmp_path / "b")


def test_another_programs_folder_is_not_repaired(tmp_path):
    (tmp_path / "manifest.json").write_text("{ not json")
    with pytest.raises(InputError, match="not an imglean run"):
        Run(tmp_path).verify(repair=True)
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]


def test_the_command_exits_1_on_damage(folder):
    spoil(shard := largest(folder, "shards/*/*"), "flipped")
    (folder / "manifest.json").unlink()
    done = imglean("verify", folder, code=1)
    assert shard.name in done.stdout and "manifest.json is missing" in done.stdout
    result = json.loads(imglean("verify", folder, "--repair", "--json").stdout)
    assert result["ok"] and result["recovered"] == 1
