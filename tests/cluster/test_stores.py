"""One contract, on a folder, on MinIO and on SeaweedFS."""

import errno
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.errors import StoreError
from cluster.store import open_store
from tests.support.commands import imglean
from tests.support.sites import Answer, in_turn


def test_what_is_written_is_read_whole_and_in_ranges(store):
    store.write("a/椅子 +%.bin", [b"0123", b"456789"])
    copy = pickle.loads(pickle.dumps(store))  # As a worker gets it.
    assert copy == store and copy.read("a/椅子 +%.bin") == b"0123456789"
    assert [store.read_range("a/椅子 +%.bin", 3, length) for length in (4, 0)] == [b"3456", b""]
    store.write("a/椅子 +%.bin", b"")
    assert store.list() == {"a/椅子 +%.bin": 0}


def test_an_absent_key(store):
    assert store.is_empty() and store.list("nothing") == {} and store.read_json("a", 7) == 7
    store.delete(["a"])
    with pytest.raises(KeyError):
        store.read_range("a", 0, 1)


def test_a_large_object(store):
    data = os.urandom(1 << 20) * 35
    store.write("shards/big", data)
    store.discard_unfinished()
    assert store.read("shards/big") == data


def test_one_of_many_creators_wins(store):
    with ThreadPoolExecutor(8) as threads:
        wins = list(threads.map(lambda n: store.create("key", b"%d" % n), range(8)))
    assert sum(wins) == 1 and store.read("key") == b"%d" % wins.index(True)


def test_listing_and_deleting_past_a_thousand_keys(store):
    keys = [f"rows/{n // 600}/{n:04}" for n in range(1010)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda key: store.write(key, b"x"), [*keys, "rows2/a", "rows/.hidden"]))
    assert list(store.list("rows")) == keys and not store.is_empty()
    store.delete(keys)
    assert list(store.list()) == ["rows2/a"]


def test_a_full_disk_leaves_nothing_half_written(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match=r"No space left.*resume"):
        open_store(tmp_path).write("key", b"x")
    assert not list(tmp_path.iterdir())


def test_a_stored_key_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(StoreError, match="leads outside"):
        open_store(tmp_path).read("shards/../../secret")


@pytest.mark.parametrize(
    ("bucket", "changes", "message"),
    [
        ("absent", {}, "the bucket does not exist"),
        ("runs", {"AWS_ACCESS_KEY_ID": "wrong"}, "the access key is not known"),
        ("runs", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "the secret key is wrong"),
        ("runs", {"AWS_PROFILE": "absent"}, "profile (absent) could not be found"),
    ],
)
def test_a_wrong_bucket_or_key_is_one_line(minio, bucket, changes, message):
    done = imglean("demo", "-o", f"s3://{bucket}/run", env=os.environ | changes, code=1)
    assert message in done.stderr and done.stderr.count("\n") == 1


def test_broken_bodies_and_lost_replies_are_retried(minio, site, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.url)
    exists = Answer(b"<Error><Code>PreconditionFailed</Code></Error>", 412)
    site.routes = {
        "/runs": b"<ListBucketResult/>",
        "/runs/a": in_turn(Answer(iter([b"wh"]), headers={"Content-Length": 5}), Answer(b"whole")),
        "/runs/b": in_turn(Answer(status=500), exists, Answer(b"mine")),
    }
    store = open_store("s3://runs")
    assert store.read("a") == b"whole" and store.create("b", b"mine")


def test_many_ranges_are_read_at_once_and_a_failed_stream_leaves_nothing(store):
    data = bytes(range(256)) * 1000
    with store.writing("streamed") as file:
        file.write(data)
    starts, ends = [1, 9, 200_000], [4, 10, 200_003]
    assert (
        store.read_ranges("streamed", starts, ends)
        == data[1:4] + data[9:10] + data[200_000:200_003]
    )
    assert store.read_ranges("streamed", [], []) == b""
    with pytest.raises(ZeroDivisionError), store.writing("broken") as file:
        file.write(data * (1 // 0))
    assert list(store.list()) == ["streamed"]
