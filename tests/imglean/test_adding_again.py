"""Adding a folder or table that has changed."""

import os
import shutil

import pytest

from cluster.run.rows import Log
from imglean import Run
from tests.support.commands import imglean
from tests.support.pictures import KEEP_PAINTED, jpeg
from tests.support.runs import contents


@pytest.fixture
def photos(tmp_path):
    for seed, file in enumerate(["cat/a.jpg", "cat/b.jpg", "cat/deep/c.jpg", "dog/d.jpg"]):
        (path := tmp_path / "photos" / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(seed))
    return tmp_path / "photos"


@pytest.fixture
def run(tmp_path, photos):
    (run := Run(tmp_path / "run", KEEP_PAINTED, workers=1)).add(photos)
    return run


def listing(run, column="file_name"):
    return sorted(f"{row['name']}/{row[column]}" for row in run.rows())


def label(run, file, accepted):
    [row] = (row for row in run.rows() if row["file_name"] == file)
    run.label(row["name"], row["id"], accepted)


def shards(tmp_path):
    return {path: path.read_bytes() for path in tmp_path.glob("run/shards/*/*")}


def test_moves_and_renames_are_followed_without_storing_anything(run, photos, tmp_path):
    stored = shards(tmp_path)
    label(run, "a.jpg", False)
    label(run, "b.jpg", False)
    label(run, "c.jpg", True)
    (photos / "cat/a.jpg").rename(photos / "dog/a.jpg")
    (photos / "cat/b.jpg").rename(photos / "cat/renamed.jpg")
    (photos / "cat/deep/c.jpg").rename(photos / "dog/e.jpg")
    assert "add: 3 moved or renamed, 1 unchanged." in run.add(photos).remarks[0]
    assert listing(run) == ["cat/renamed.jpg", "dog/a.jpg", "dog/d.jpg", "dog/e.jpg"]
    assert listing(run, "label") == ["cat/rejected", "dog/None", "dog/None", "dog/accepted"]
    assert shards(tmp_path) == stored and run.verify().ok

    (photos / "dog/a.jpg").rename(photos / "cat/a.jpg")
    run.add(photos)
    assert listing(run, "label").count("cat/rejected") == 2


@pytest.mark.slow
def test_a_renamed_name_keeps_its_labels_and_leaves_no_trace(run, photos, tmp_path):
    run.process(until="filter")
    label(run, "a.jpg", False)
    (photos / "cat").rename(photos / "cats")
    for status in (run.add(photos), run.process(until="filter")):
        assert [(name.name, name.kept) for name in status.names] == [("cats", 2), ("dog", 1)]
        assert listing(run) == ["cats/a.jpg", "cats/b.jpg", "cats/c.jpg", "dog/d.jpg"]
    assert run.export(tmp_path / "out") == 3 and not list(tmp_path.glob("out/**/cat"))


def test_a_whole_folder_that_moved_is_followed_but_a_copy_is_new(run, photos, tmp_path):
    run.add(moved := photos.rename(tmp_path / "moved"))
    assert all(row["source"].startswith(str(moved)) for row in run.rows())
    run.add(shutil.copytree(moved, tmp_path / "copy"), sync=True)
    assert len(listing(run)) == 8


@pytest.mark.slow
def test_files_that_have_gone_lose_their_rows_only_with_sync(run, photos, tmp_path):
    stored = shards(tmp_path)
    (photos / "cat/a.jpg").unlink()
    said = imglean("add", photos, "-o", tmp_path / "run").stdout
    assert "1 gone" in said and "--sync" in said and len(listing(run)) == 4
    imglean("add", photos, "-o", tmp_path / "run", "--sync")
    assert listing(run) == ["cat/b.jpg", "cat/c.jpg", "dog/d.jpg"] and shards(tmp_path) == stored
    assert run.add(photos).remarks[0] == "Files since the last add: 3 unchanged."


def test_sync_leaves_other_sources_alone(run, photos):
    run.add(photos / "cat", sync=True)
    run.add(photos, sync=True)
    assert len(listing(run)) == 7


def test_a_changed_file_wins_even_if_it_is_broken_now(run, photos, tmp_path):
    stored = shards(tmp_path)
    (photos / "cat/a.jpg").write_bytes(b"no picture")
    os.utime(photos / "cat/b.jpg", (1, 1))
    assert "1 changed, 3 unchanged" in run.add(photos).remarks[0] and shards(tmp_path) == stored
    assert listing(run, "reason").count("cat/not_image") == 1 and len(listing(run)) == 4
    (photos / "cat/a.jpg").rename(photos / "cat/z.jpg")
    assert "1 moved" in run.add(photos).remarks[0]
    (photos / "cat/z.jpg").write_bytes(jpeg(9))
    run.add(photos)
    assert [row["status"] for row in run.rows()] == ["kept"] * 4


def test_a_table_is_followed_too(photos, tmp_path):
    run, table, other = Run(tmp_path / "run"), photos / "list.csv", photos / "other.csv"
    table.write_text("path,name\ncat/a.jpg,cat\ncat/b.jpg,cat\ncat/deep/c.jpg,cat\n")
    other.write_text("path,name\ncat/a.jpg,pet\n")
    run.add(table)
    run.add(other)
    table.write_text("path,name\ncat/a.jpg,dog\ncat/deep/c.jpg,cat\n")
    (photos / "cat/deep/c.jpg").unlink()
    assert "1 moved or renamed, 2 gone" in run.add(table).remarks[0]
    assert listing(run, "status") == ["cat/kept", "cat/kept", "dog/kept", "pet/kept"]
    run.add(table, sync=True)
    assert listing(run, "status") == ["cat/failed", "dog/kept", "pet/kept"]


def test_two_rows_with_one_path_are_merged_aloud_and_lose_nothing(photos, tmp_path):
    (table := photos / "list.csv").write_text(
        "path,title,creator,room\ncat/a.jpg,Rain,,1\ndog/d.jpg,Sun,,\n./cat/a.jpg,Snow,Ann,2\n"
    )
    run = Run(tmp_path / "run")
    assert "same path twice under one name: line 4 (a.jpg)" in run.add(table).remarks[1]
    row, _ = run.rows()
    assert (row["title"], row["creator"], row["room"]) == ("Rain", "Ann", "1")
    assert row["also_listed"] == "title: Snow; room: 2"
    assert "2 unchanged" in run.add(table).remarks[2]


def test_a_row_file_that_is_missing_for_a_moment_costs_nothing(run, tmp_path):
    away = (tmp_path / "run/rows/00000001.parquet").rename(tmp_path / "away")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/e.jpg").write_bytes(jpeg(7))
    assert "00000001.parquet is missing" in run.add(tmp_path / "more").remarks[0]
    away.rename(tmp_path / "run/rows/00000001.parquet")
    assert len(contents(tmp_path / "run")[1]) == 5 and run.verify().ok


def test_a_shard_without_rows_stays_and_is_no_damage(run, photos, tmp_path, monkeypatch):
    (photos / "dog/e.jpg").write_bytes(jpeg(7))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Log, "append", lambda *_: 1 / 0)
        run.add(photos)
    run.add(photos)
    found = run.verify(repair=True)
    assert found.ok and len(found.unreferenced) == 1 and len(shards(tmp_path)) == 3
