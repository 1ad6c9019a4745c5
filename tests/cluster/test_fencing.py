"""A writer that has lost its lease changes nothing, on a folder and on S3."""

import pickle
import time
from contextlib import ExitStack, contextmanager

import pytest

from cluster.engine import open_engine
from cluster.errors import LeaseLostError
from cluster.progress import Progress
from cluster.run import lease
from cluster.run.lease import hold_lease
from cluster.run.rows import row_log
from cluster.store import open_store
from imglean import Run
from tests.support.pictures import KEEP_PAINTED, write_pools


def take_over(store):
    """Write as a second machine would, once the first writer's lease has expired."""
    rival = open_store(store.location)
    [key] = rival.list("lease")
    rival.write_json(key, rival.read_json(key) | {"host": "elsewhere", "renewed": 0})
    with hold_lease(rival):
        rival.write("results.json", b"newer")
    return rival


@contextmanager
def losing(store):
    with pytest.raises(LeaseLostError, match="taken over"), hold_lease(store):
        yield


CHANGES = {
    "overwrite": lambda store: store.write("results.json", b"stale"),
    "write": lambda store: store.write("parts/a.parquet", b"stale"),
    "create": lambda store: row_log(store).append([{"source": "a"}]),
    "delete": lambda store: store.delete(["results.json"]),
    "discard": lambda store: store.discard_unfinished(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_neither_a_stale_driver_nor_its_workers_change_anything(store, change):
    with losing(store):
        worker = pickle.loads(pickle.dumps(store))
        take_over(store)
        for stale in (store, worker):
            with pytest.raises(LeaseLostError):
                CHANGES[change](stale)
    assert list(store.list()) == ["results.json"] and store.read("results.json") == b"newer"


# S3 can make a request depend only on the object that it writes.
@pytest.mark.parametrize(
    ("store", "change"),
    [("s3", "overwrite"), *(("folder", change) for change in CHANGES if change != "discard")],
    indirect=["store"],
)
def test_a_pause_right_after_the_check_is_no_way_round(store, change, monkeypatch):
    check, pauses = store.check_fence, [take_over]

    def check_then_pause():
        check()
        if pauses:
            pauses.pop()(store)

    with losing(store):
        store.write("results.json", b"older")
        monkeypatch.setattr(store, "check_fence", check_then_pause)
        CHANGES[change](store)
    assert list(store.list()) == ["results.json"] and store.read("results.json") == b"newer"


def test_a_stale_writer_neither_renews_nor_releases_a_lease_of_the_same_number(store, monkeypatch):
    with ExitStack() as third:
        with losing(store):
            rival = take_over(store)
            third.enter_context(hold_lease(rival))
            assert list(rival.list("lease")) == ["lease/00000001.json"]
        rival.write("still", b"mine")

    monkeypatch.setattr(lease, "_RENEWAL_SECONDS", 0.01)
    with losing(store):
        while store.list("lease"):
            rival.delete(rival.list("lease"))
            time.sleep(0.05)
    assert not store.list("lease")


@pytest.mark.slow
def test_a_real_worker_reports_the_lost_lease(tmp_path):
    store = open_store(tmp_path)
    with open_engine(1) as engine, losing(store):
        take_over(store)
        engine.map(CHANGES["overwrite"], [store])
    assert store.read("results.json") == b"newer"


@pytest.mark.slow
@pytest.mark.parametrize("command", ["add", "process", "index", "fetch"])
def test_a_command_that_is_overtaken_stops_and_changes_nothing(tmp_path, site, command):
    location, left = tmp_path / "run", {}
    Run(location).add(write_pools(tmp_path / "photos", ["cup"], 2, 0))
    (tmp_path / "urls.txt").write_text("\n".join(site.images(3)))
    site.image_delay = 1

    def objects():
        store = open_store(location)
        return {key: store.read(key) for key in store.list()}

    class Pause(Progress):
        def update(self, *_):
            if not left and open_store(location).list("lease"):
                take_over(open_store(location))
                left.update(objects())

    arguments = {
        "add": [write_pools(tmp_path / "more", ["key"], 2, 0)],
        "fetch": [tmp_path / "urls.txt"],
    }
    settings = KEEP_PAINTED | {"crawl.allow_network": "127.0.0.0/8"}
    run = Run(location, settings, workers=1, progress=Pause())
    with pytest.raises(LeaseLostError):
        getattr(run, command)(*arguments.get(command, []))
    assert objects() == left


@pytest.mark.parametrize("content", [b"", b'{"host": "a', b"[]", b"{}"])
def test_a_damaged_lease_and_stray_files_block_nothing(store, content):
    for key in ("desktop.ini", "lease/Thumbs.db", "rows/.DS_Store", "rows/@eaDir/a.parquet"):
        store.write(key, b"x")
    assert store.list() == {}
    store.write("lease/00000001.json", content)
    with hold_lease(store):
        row_log(store).append([{"source": "a"}])
    assert list(store.list()) == ["rows/00000001.parquet"]


def test_a_place_with_only_stray_files_is_empty(store):
    for key in ("Desktop.ini", "Thumbs.db", ".DS_Store"):
        store.write(key, b"x")
    assert store.is_empty()
