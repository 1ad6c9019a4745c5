import hashlib
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cluster.errors import StoreError
from cluster.store import open_store
from cluster.store.folder import FolderStore
from imglean import Run
from imglean.exports import splits
from imglean.exports.options import Options
from imglean.exports.split_log import SplitLog
from imglean.exports.stratification import SPLITS, stratify
from tests.released.test_released_formats import unpack
from tests.support.exports import Notes, attribution
from tests.support.pictures import KEEP_PAINTED, encoded

SHARES = 0.8, 0.1, 0.1


def digests(name, count):
    return [hashlib.sha256(f"{name} {number}".encode()).hexdigest() for number in range(count)]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6))
def test_a_growing_name_keeps_its_splits_reaches_all_and_follows_the_shares(sizes):
    fixed = {}
    for size in sorted(sizes):
        drawn = stratify({"cat": digests("cat", size)}, SHARES, fixed)
        assert drawn.items() >= fixed.items() and len(set(drawn.values())) == min(size, 3)
        counts, fixed = Counter(drawn.values()), drawn
        assert all(
            abs(counts[split] - share * size) < 2
            for split, share in zip(SPLITS, SHARES, strict=True)
        )


def test_the_shares_hold_across_many_small_names():
    groups = {str(name): digests(name, 14) for name in range(300)}
    counts = Counter(stratify(groups, SHARES, {}).values())
    assert [counts[split] / 4200 for split in SPLITS] == pytest.approx(SHARES, abs=0.01)


def test_a_name_whose_groups_all_belong_to_others_too_is_in_every_split():
    groups = {str(name): digests(name, 20) for name in range(20)}
    groups["shared"] = [
        group for own in groups.values() for group in sorted(own, key=lambda key: key[-8:])[:2]
    ]
    drawn = stratify(groups, SHARES, {})
    assert all({drawn[group] for group in own} == set(SPLITS) for own in groups.values())


def test_two_exports_at_once_cannot_both_append(tmp_path):
    first, second = (SplitLog(open_store(tmp_path), SHARES) for _ in range(2))
    assert first.append({"a": "test"}, resets=False) and not second.append(
        {"a": "train"}, resets=False
    )
    second.refresh()
    assert second.splits == {"a": "test"}


def test_a_dataset_keeps_its_splits_and_copies_follow(tmp_path, monkeypatch):
    a, b, c, d, e, f = digests("cat", 6)
    rows = [
        (a, a, "train"),
        (b, a, "test"),
        (c, a, None),
        (d, d, "train"),
        (e, e, None),
        (f, f, "val"),
    ]
    rows = [
        {"name": "cat", "status": "kept", "id": id, "copy_group": group, "split": split}
        for id, group, split in rows
    ]
    monkeypatch.setattr(splits, "name_tables", lambda *_: [pa.Table.from_pylist(rows)])
    groups = splits.CopyGroups.read(store := open_store(tmp_path), None)
    assert [row["id"] for row in rows if groups.would_leak(row)] == [a]
    for shares, drawn in ((None, "train"), ("0/1/0", "validation")):
        options = Options.checked(split=shares)
        table, _ = splits.with_splits(
            store, pa.Table.from_pylist(rows[1:]), groups, options, {}, Notes()
        )
        assert table["split"].to_pylist() == ["test", "test", "train", drawn, "val"]


def grow(run, folder, sizes, first=0):
    for number, (name, size) in enumerate(sizes.items()):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for seed in range(first, first + size):
            noise = np.random.default_rng([number, seed]).integers(0, 255, (16, 16, 3), np.uint8)
            (folder / name / f"{seed}.jpg").write_bytes(
                encoded(Image.fromarray(noise).resize((128, 128)))
            )
    run.add(folder, curated=True)
    run.process(until="filter")


def exported(run, folder, split="80/10/10", **options):
    run.export(folder, split=split, **options)
    return {(row["name"], row["id"]): row["split"] for row in attribution(folder)}


def names_in(folder):
    return [sorted(path.name for path in Path(folder, split).glob("*/")) for split in SPLITS]


@pytest.mark.slow
def test_splits_are_stratified_and_stay_also_where_the_run_is_read_only(tmp_path, monkeypatch):
    run = Run(tmp_path / "run", KEEP_PAINTED, workers=1, progress=(notes := Notes()))
    grow(run, tmp_path / "photos", {"ant": 3, "bee": 2, "cow": 12})
    create = FolderStore.create

    def refuse_splits(store, key, data):
        if key.startswith("splits/"):
            raise StoreError("Cannot write: Read-only file system.")
        return create(store, key, data)

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "create", refuse_splits)
        unrecorded = exported(run, tmp_path / "read-only")
    assert (
        any("could not be recorded" in note for note in notes)
        and "Missing from test: bee." in notes
    )
    first = exported(run, tmp_path / "first")
    assert first == unrecorded
    assert names_in(tmp_path / "first") == [["ant", "bee", "cow"]] * 2 + [["ant", "cow"]]

    grow(run, tmp_path / "photos", {"ant": 20, "bee": 1, "cow": 9}, first=100)
    assert exported(run, tmp_path / "second").items() > first.items()
    assert names_in(tmp_path / "second") == [["ant", "bee", "cow"]] * 3
    shutil.rmtree(tmp_path / "run/splits")
    assert exported(run, tmp_path / "read-only", update=True).items() > first.items()


@pytest.mark.slow
def test_format_1_keeps_its_unrecorded_splits_until_asked_to_resplit(tmp_path):
    expected = unpack("classic", tmp_path)["splits"]
    run = Run(tmp_path / "run", KEEP_PAINTED, workers=1)
    grow(run, tmp_path / "photos", {"ant": 3})
    drawn = exported(run, tmp_path / "first", "50/25/25")
    old = {image: split for (_, image), split in drawn.items() if image in expected}
    assert len(old) >= 10 and old.items() <= expected.items()
    assert {split for (name, _), split in drawn.items() if name == "ant"} == set(SPLITS)
    anew = exported(run, tmp_path / "anew", "50/25/25", resplit=True)
    assert anew != drawn and exported(run, tmp_path / "again", "50/25/25") == anew
