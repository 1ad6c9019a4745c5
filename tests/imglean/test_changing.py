"""Moving pictures, and renaming and merging names."""

import shutil
from itertools import chain

import pyarrow as pa
import pytest

from cluster.run.manifest import writing
from cluster.run.rows import row_log
from cluster.run.snapshots import SNAPSHOTS
from cluster.store import open_store
from cluster.store.tables import write_table
from imglean import InputError, Name, Run
from imglean.dataset import label_log
from imglean.dataset.kinds import read_kinds
from imglean.dataset.labels import append_labels, label_files, read_labels
from imglean.dataset.meanings import read_meanings
from tests.support.pictures import KEEP_PAINTED, write_pools


@pytest.fixture(scope="module")
def processed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changed")
    photos = write_pools(folder / "photos", ["chair", "cup"], 8, 3)
    (photos / "cup/a0.jpg").rename(photos / "chair/cup.jpg")
    run = Run(folder / "run", KEEP_PAINTED, workers=1)
    run.add(photos)
    run.process(until="rank")
    return folder


@pytest.fixture
def run(processed, tmp_path):
    return Run(shutil.copytree(processed / "run", tmp_path / "run"), workers=1)


def rows_of(run, file_name):
    return [row for row in run.rows() if row["file_name"] == file_name]


def found(run):
    return {name.name: name.found for name in run.status().names}


@pytest.mark.slow
def test_a_move_shows_at_once_is_ranked_and_can_be_taken_back(run, processed, tmp_path):
    before, [misfiled] = list(run.rows()), rows_of(run, "cup.jpg")
    run.move("chair", misfiled["id"][:20], "cup")
    run.export(tmp_path / "out", split="80/20")
    assert [file.parent.name for file in tmp_path.rglob(f"{misfiled['id'][:20]}.jpg")] == ["cup"]
    for step in (
        run.status,
        lambda: run.process(until="rank"),
        lambda: run.add(processed / "photos"),
    ):
        step()
        [row] = rows_of(run, "cup.jpg")
        assert (row["name"], row["status"], row["label"]) == ("cup", "kept", "accepted")
        assert found(run) == {"chair": 11, "cup": 11}
    assert row["visual_score"] > misfiled["visual_score"]

    run.label("cup", row["id"], False)
    assert rows_of(run, "cup.jpg")[0]["reason"] == "rejected"
    run.move("cup", row["id"], None)
    assert found(run) == {"chair": 12, "cup": 10} and rows_of(run, "cup.jpg")[0]["label"] is None
    run.process(until="rank")
    assert list(run.rows()) == before and run.verify().ok


@pytest.mark.slow
def test_a_picture_moves_on_and_back_and_a_name_can_be_emptied(run):
    image = rows_of(run, "cup.jpg")[0]["id"]
    for name, target in (("chair", "mug"), ("mug", "cup"), ("cup", "chair"), ("chair", "mug")):
        run.move(name, image, target)
        assert [row["name"] for row in rows_of(run, "cup.jpg")] == [target]
    run.move("cup", [row["id"] for row in run.rows(names="cup")], "mug")
    assert found(run) == {"chair": 11, "mug": 11}
    run.process(until="rank")
    assert found(run) == {"chair": 11, "mug": 11}
    for wrong, message in (
        (("chair", "0" * 20, "cup"), "no image"),
        (("mug", image, " "), "1 to 200"),
    ):
        with pytest.raises(InputError, match=message):
            run.move(*wrong)


def verdicts(run):
    columns = "name", "status", "reason", "label"
    return {(row["source"], row["id"]): [row[column] for column in columns] for row in run.rows()}


@pytest.mark.slow
def test_everything_follows_a_renamed_name(run, processed, tmp_path):
    store = open_store(tmp_path / "run")
    run.export(tmp_path / "before", split="50/50")
    chairs, cups = ([row["id"] for row in run.rows(names=name)] for name in ("chair", "cup"))
    run.label("chair", chairs[0], False)
    run.move("chair", chairs[1], "cup")
    run.label("cup", chairs[1], False)
    run.move("cup", cups[0], "chair")
    run.add(processed / "photos", kind="creator", names=[Name("chair", description="to sit on")])
    run.add(write_pools(tmp_path / "more", ["key"], 1, 0))
    with pytest.raises(InputError, match="exists already"):
        run.rename("chair", "cup")
    expected = {
        key: [name.replace("chair", "seat"), *rest] for key, (name, *rest) in verdicts(run).items()
    }
    for _ in range(2):  # As after a kill.
        assert "Not fully processed" in run.rename("chair", "seat").remarks[0]
        assert verdicts(run) == expected and found(run) == {"cup": 10, "key": 1, "seat": 12}
    assert (read_kinds(store).keys(), read_meanings(store).keys()) == ({"cup", "seat"}, {"seat"})
    run.export(tmp_path / "after", split="50/50", names=["seat", "cup"])
    before, after = (
        {file.stem: file.parts[-3] for file in tmp_path.glob(f"{out}/*/*/*.jpg")}
        for out in ("before", "after")
    )
    assert after and all(before.get(image, split) == split for image, split in after.items())

    assert "22 unchanged" in run.add(processed / "photos", sync=True).remarks[0]
    run.move("seat", chairs[1], None)
    run.process(until="filter")
    assert found(run) == {"cup": 9, "key": 1, "seat": 13} and run.verify().ok


@pytest.mark.slow
def test_merged_names_keep_their_labels_and_take_their_folders_new_files(tmp_path):
    photos, run = (
        write_pools(tmp_path / "photos", ["chair", "cup", "key"], 2, 0),
        Run(tmp_path / "run"),
    )
    run.add(photos)
    chairs, cups, _ = ([row["id"] for row in run.rows(names=name)] for name in found(run))
    run.label("chair", chairs[0], False)
    run.move("cup", cups[0], "chair")
    run.merge(["chair", "cup"], "key")
    write_pools(photos, ["cup"], 1, 0, first=50)
    assert "1 new, 6 unchanged" in run.add(photos).remarks[0] and found(run) == {"key": 7}
    assert read_labels(open_store(tmp_path / "run")) == {"key": {chairs[0]: False, cups[0]: True}}


@pytest.mark.slow
def test_a_moved_picture_survives_the_merge_of_its_two_names(run):
    run.move("chair", rows_of(run, "cup.jpg")[0]["id"], "cup")
    run.process(until="filter")
    run.merge("chair", "cup")
    assert found(run) == {"cup": 22} and rows_of(run, "cup.jpg")[0]["label"] == "accepted"


def test_the_row_log_is_read_from_few_snapshots_that_are_only_a_cache(tmp_path):
    store, sources = open_store(tmp_path), [str(number) for number in range(20)]
    for source in sources:
        with writing(store, {}):
            row_log(store).append([{"source": source}])

    def read():
        return [table["source"].to_pylist() for table in row_log(store).tables()]

    assert len(read()) < 4 and [*chain(*read())] == sources
    [snapshot] = store.list(SNAPSHOTS)
    whole = store.read(snapshot)
    store.write(snapshot, whole[:100])
    assert [*chain(*read())] == sources
    store.write(snapshot, whole)
    write_table(store, "rows/00000001.parquet", pa.table({"source": ["mended"]}))
    assert [*chain(*read())] == ["mended", *sources[1:]]


def test_label_files_are_merged_and_a_slow_writer_keeps_its_place(tmp_path, monkeypatch):
    store, expected = open_store(tmp_path), {}
    for number in range(150):
        expected[str(number % 40)] = accepted = number % 3 == 0
        with monkeypatch.context() as patch:
            if 50 < number < 70:  # Killed after writing the merged file.
                patch.setattr(type(store), "delete", lambda *_: None)
            append_labels(store, [("cat", str(number % 40), accepted)])
    assert len(label_files(store)) < 16 and read_labels(store) == {"cat": expected}
    late = f"labels/{1:020}-late.json"
    label_log.write_commits(
        store, late, {late: [("cat", "0", not expected["0"]), ("cat", "x", True)]}
    )
    assert read_labels(store) == {"cat": expected | {"x": True}}


def test_a_reader_misses_nothing_when_files_are_merged_under_it(tmp_path, monkeypatch):
    store = open_store(tmp_path)
    for image in "abc":
        append_labels(store, [("cat", image, True)])
    listings = iter([label_log._sizes(store)])
    label_log.rewrite_verdicts(store, lambda verdict: True)
    label_log._read_once.cache_clear()
    sizes = label_log._sizes
    monkeypatch.setattr(label_log, "_sizes", lambda store: next(listings, None) or sizes(store))
    assert read_labels(store) == {"cat": dict.fromkeys("abc", True)}
