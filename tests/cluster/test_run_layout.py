import io
import tarfile
import time

import pytest

from cluster.errors import ImgleanError, InputError
from cluster.run.lease import hold_lease
from cluster.run.manifest import read_settings, writing
from cluster.run.rows import SCHEMA, current_rows, row_log, to_table
from cluster.run.shards import Shard
from cluster.store.regroup import bucket_of, find_sections, gather, scatter
from processing.images.intake import Arrival


def test_a_shard_is_a_plain_tar_with_true_offsets(store):
    shard = Shard("shards/test")
    places = [shard.add(Arrival(name, "jpg", 1, 1, name.encode() * 700)) for name in "aba"]
    shard.write(store)
    with tarfile.open(fileobj=io.BytesIO(store.read(shard.key))) as archive:
        assert archive.getnames() == ["a.jpg", "b.jpg"]
    for place in places:
        assert (
            store.read_range(shard.key, place["offset"], place["length"])
            == place["id"].encode() * 700
        )


def test_readers_keep_one_row_for_each_name_and_source():
    rows = [
        {"name": "a", "source": "u", "order": 1, "detail": "failure"},
        {"name": "a", "source": "u", "order": 5, "id": "x", "detail": "best rank"},
        {"name": "a", "source": "u", "order": 9, "id": "x", "detail": "worse rank"},
        {"source": "u", "detail": "earlier"},
        {"source": "u", "detail": "later"},
    ]
    assert current_rows(to_table(rows, SCHEMA))["detail"].to_pylist() == ["best rank", "later"]


def test_a_writer_that_was_replaced_cannot_commit(store):
    stale, current = row_log(store), row_log(store)
    current.append([{"source": "a"}])
    with pytest.raises(ImgleanError, match="taken over"):
        stale.append([{"source": "b"}])


def test_a_lease_excludes_until_released(store):
    with hold_lease(store), pytest.raises(ImgleanError, match="being written"), hold_lease(store):
        pass
    with hold_lease(store):
        assert len(store.list("lease")) == 1


def test_a_lease_from_elsewhere_is_taken_over_after_expiry(store):
    holder = {"host": "elsewhere", "process_table": "", "pid": 1, "started": 0}
    store.write_json("lease/00000001.json", holder | {"renewed": time.time()})
    with pytest.raises(ImgleanError, match="try again in"), hold_lease(store):
        pass
    store.write_json("lease/00000001.json", holder | {"renewed": time.time() - 31})
    with hold_lease(store):
        assert list(store.list("lease")) == ["lease/00000002.json"]


def test_the_manifest_neither_holds_nor_gives_personal_settings(store):
    crawl = {"limit": 5, "contact": "me@example.org", "allow_network": ["10.0.0.0/8"]}
    with writing(store, {"crawl": crawl}):
        assert b"example.org" not in store.read("manifest.json")
    store.write_json("manifest.json", {"imglean_format": 1, "settings": {"crawl": crawl}})
    assert read_settings(store) == {"crawl": {"limit": 5}}


def test_foreign_folders_and_newer_runs_are_refused(store):
    store.write("notes.txt", b"mine")
    with pytest.raises(InputError, match="holds other files"):
        read_settings(store, may_be_new=True)
    store.write_json("manifest.json", {"imglean_format": 99})
    with pytest.raises(InputError, match="newer imglean"):
        read_settings(store)


def test_regrouping_brings_each_key_to_one_bucket(store):
    names = [None, *"abcdefg"]
    for part in "xy":
        scatter(
            store,
            part,
            to_table([{"name": name, "source": part} for name in names], SCHEMA),
            "name",
            4,
        )
    for bucket, sections in enumerate(find_sections(store, "xy", 4)):
        found = [(row["name"], row["source"]) for row in gather(store, sections).to_pylist()]
        assert found == [
            (name, part) for part in "xy" for name in names if bucket_of(name, 4) == bucket
        ]
