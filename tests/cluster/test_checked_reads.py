"""Damaged bytes are never handed out."""

import hashlib
import io
import pickle
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.errors import DamageError
from cluster.run.manifest import writing
from cluster.run.rows import SCHEMA, current_rows, to_table, tombstone
from cluster.run.shards import WEB_SHARDS, Shard, read_image, read_shard
from cluster.store import open_store
from cluster.store.tables import read_table, write_table
from imglean import Run
from processing.images.intake import admit, admit_resized
from tests.support.pictures import jpeg, write_pools
from tests.support.runs import flipped


def arrivals(count, resized):
    if resized:
        return [admit_resized(jpeg(seed), 10**6, 48, 90) for seed in range(count)]
    return [admit(jpeg(seed), 10**6) for seed in range(count)]


@pytest.mark.parametrize("resized", [False, True])
def test_flipped_cut_and_missing_shards_are_named(store, resized):
    shard, images = Shard(WEB_SHARDS), arrivals(3, resized)
    rows = [shard.add(image) for image in images]
    shard.write(store)
    whole, last = store.read(shard.key), rows[-1]
    assert [image.data for image in read_shard(store, shard.key)] == [im.data for im in images]
    for damaged in (
        flipped(whole, last["offset"] + 700),
        whole[: last["offset"] + 700],
        whole[: last["offset"] - 512],
        whole[: last["offset"] - 512].ljust(len(whole), b"\0"),
    ):
        store.write(shard.key, damaged)
        assert read_image(store, rows[0]) == images[0].data
        with pytest.raises(DamageError, match=f"{shard.key}.*imglean verify .* --repair"):
            read_image(store, last)
        with pytest.raises(DamageError):
            list(read_shard(store, shard.key))
    store.delete([shard.key])
    with pytest.raises(DamageError, match="is missing") as raised:
        read_image(store, last)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def format_1_shard(store, images):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for image in images:
            (member := tarfile.TarInfo(f"{image.id}.jpg")).size = len(image.data)
            tar.addfile(member, io.BytesIO(image.data))
        size = tar.offset + 1024
    store.write(key := f"{WEB_SHARDS}/old.tar", file.getvalue()[:size])
    return key


@pytest.mark.parametrize(("count", "resize"), [(1, 48), (5, None)])
def test_resized_images_of_format_1_still_read(store, count, resize):
    images = arrivals(count, resized=True)
    with writing(store, {"crawl": {"resize": resize}}):
        key = format_1_shard(store, images)
    assert [image.data for image in read_shard(store, key)] == [image.data for image in images]
    row = {"id": images[0].id, "shard": key, "offset": 512, "length": len(images[0].data)}
    assert hashlib.sha256(read_image(store, row)).hexdigest() != row["id"]


@pytest.mark.parametrize(("count", "resize"), [(1, None), (5, 48)])
def test_damage_in_format_1_is_not_taken_for_resizing(tmp_path, count, resize):
    store = open_store(tmp_path)
    with writing(store, {"crawl": {"resize": resize}}):
        key = format_1_shard(store, arrivals(count, resized=False))
    store.write(key, flipped(store.read(key), 1500))
    with pytest.raises(DamageError):
        list(read_shard(store, key))


def test_a_flipped_value_in_a_table_is_noticed(tmp_path):
    store, source = open_store(tmp_path), hashlib.sha256().hexdigest()[:24]
    write_table(store, "a", to_table([{"source": source}], SCHEMA))
    store.write("a", flipped(store.read("a"), store.read("a").index(source.encode())))
    with pytest.raises(DamageError):
        read_table(store, "a")


@given(st.lists(st.tuples(st.sampled_from([None, "a"]), st.sampled_from("uv"), st.integers(0, 3))))
def test_tombstones_and_lost_rows_cancel_what_came_before(events):
    rows, expected = [], {}
    for number, (name, source, event) in enumerate(events):
        row = {"name": name, "source": source, "rank": number}
        row = [row | {"id": "x"}, row | {"reason": "dns"}, row | {"reason": "lost"}, tombstone(row)]
        rows.append(row[event])
        if event == 3:
            expected.pop((name, source), None)
        elif event != 1 or "id" not in expected.get((name, source), {}):
            expected[name, source] = row[event]
    current = current_rows(to_table(rows, SCHEMA))
    assert current["rank"].to_pylist() == sorted(row["rank"] for row in expected.values())


def test_a_run_is_repaired_on_any_store(store, tmp_path):
    (run := Run(store.location)).add(write_pools(tmp_path / "photos", ["cup"], 3, 0))
    [(key, size)] = store.list("shards").items()
    whole = store.read(key)
    store.write(key, whole[: size // 2])
    store.write("manifest.json", b"")
    assert [damage.key for damage in run.verify().damage] == ["manifest.json", key]
    assert run.verify(repair=True).ok and store.read(key) == whole


def test_a_picture_is_removed_and_its_space_freed_on_any_store(store, tmp_path):
    run = Run(store.location)
    run.add(write_pools(tmp_path / "photos", ["cup"], 3, 0))
    first, *others = run.rows()
    run.remove(ids=first["id"])
    assert not any(first["id"].encode() in store.read(key) for key in store.list())
    compaction = run.compact()
    assert compaction.bytes_after < compaction.bytes_before
    assert list(run.rows()) == others and run.verify().ok
