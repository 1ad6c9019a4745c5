"""One contract, on local processes and on Ray. Tasks are local functions, which travel by value."""

import os
import time
import traceback
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from cluster.engine import CRASHED
from cluster.errors import ImgleanError, StoreError
from cluster.kmeans import distributed_kmeans
from cluster.progress import Progress
from cluster.store import open_store
from cluster.store.tables import read_table
from imglean import Run
from imglean.models import load_models
from imglean.pipeline.by_shard import run_image_stages
from imglean.stages.thumbnail import THUMBNAIL
from processing.clustering.kmeans import kmeans
from processing.clustering.partitions import serial_map
from tests.support.commands import wait_until
from tests.support.pictures import write_pools

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def two_workers(engine):
    wait_until(lambda: len(engine.workers()) == 2)


def test_results_keep_their_order_and_little_is_in_flight(engine):
    done, ahead = [0], []

    def tasks():
        for number in range(12):
            ahead.append(number - done[-1])
            yield number

    def work(number):
        time.sleep(0.05 * (number % 3))
        return number, os.getpid(), os.environ["OMP_NUM_THREADS"]

    numbers, processes, threads = zip(*engine.map(work, tasks(), on_done=done.append), strict=True)
    assert numbers == tuple(range(12)) and max(ahead) <= 2 and set(threads) == {"1"}
    assert len(set(processes) - {os.getpid()}) == 2 and engine.map(work, []) == []


def test_a_bug_stops_the_map_with_its_traceback(engine):
    def buggy_stage(number):
        return 1 / number

    with pytest.raises(ZeroDivisionError) as raised:
        engine.map(buggy_stage, [1, 0])
    assert "in buggy_stage" in "".join(traceback.format_exception(raised.value))


def test_a_message_for_the_user_arrives_as_it_is(engine):
    def fail(_):
        raise StoreError("The disk is full.")

    with pytest.raises(StoreError, match=r"^The disk is full\.$"):
        engine.map(fail, [0])


def test_a_lost_worker_means_a_retry(engine, tmp_path):
    def die_once(number):
        if number == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return number

    assert engine.map(die_once, range(5)) == list(range(5)) and (tmp_path / "died").exists()


def test_a_task_that_always_kills_its_worker_is_given_up(engine):
    assert engine.map(lambda n: n or os._exit(1), [1, 0, 2], allow_crashes=True) == [1, CRASHED, 2]
    with pytest.raises(ImgleanError, match="killed its worker"):
        engine.map(os._exit, [1])


def test_images_that_crash_or_hang_are_isolated(engine, tmp_path):
    photos = write_pools(tmp_path / "photos", ["cup"], 4, 0)
    Run(tmp_path / "run").add(photos)
    crasher, hanger = ((photos / f"cup/a{n}.jpg").read_bytes() for n in (1, 2))

    def measure(image, models):
        data = image.data
        time.sleep(60 * (data == hanger))
        return os._exit(11) if data == crasher else {"thumbnail": b"fine"}

    store = open_store(tmp_path / "run")
    [shard] = store.list("shards")
    models, stage = load_models("classic"), replace(THUMBNAIL, measure=measure)
    run_image_stages(engine, store, models, [stage], {shard: 4}, 0.3, Progress())
    assert read_table(store, stage.part_key(models, shard))["fault"].to_pylist() == [
        None,
        "crashed",
        "crashed",
        None,
    ]


def test_kmeans_decides_as_one_process_would_even_if_a_worker_dies(engine, tmp_path):
    parts = np.random.default_rng(0).normal(size=(3, 40_000, 32)).astype("f4") / np.arange(
        1, 33, dtype="f4"
    )
    for number, part in enumerate(parts):
        np.save(tmp_path / f"{number}.npy", part)

    def load(number):
        with (tmp_path / "loads").open("a") as log:
            log.write(f"{number}\n")
        return np.load(tmp_path / f"{number}.npy")

    class LosesAWorker:
        steps = 0

        def wait_for_workers(self):
            self.steps += 1
            workers = engine.wait_for_workers()
            if self.steps == 18:  # Among the Lloyd rounds.
                workers[0].submit(os._exit, 1)
            return workers

    loaders = [partial(load, number) for number in range(3)]
    spread = distributed_kmeans(LosesAWorker(), loaders, 64, values=parts.size, max_rounds=12)
    alone = kmeans(serial_map(parts), 64, max_rounds=12)
    assert np.array_equal(spread.centres, alone.centres)
    assert 3 < len((tmp_path / "loads").read_text().split()) <= 5  # Only the lost ones, again.


def test_a_small_problem_is_solved_in_this_process(warm_engine, monkeypatch):
    monkeypatch.setattr("cluster.kmeans._RemotePartitions", None)
    points = np.arange(20.0).reshape(10, 2)
    assert len(distributed_kmeans(warm_engine, [lambda: points], 2, values=20).centres) == 2
