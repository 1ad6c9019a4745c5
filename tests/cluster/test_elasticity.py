"""GPU workers and autoscaling, on logical GPUs and Ray's fake node provider."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from cluster.engine import open_engine
from cluster.errors import ImgleanError
from tests.support.commands import wait_until
from tests.support.embedders import Probe, WithoutTorch, embed_level
from tests.support.exports import Notes
from tests.support.ray_nodes import autoscaling_cluster

pytestmark = pytest.mark.slow


def test_workers_feed_the_clusters_gpus_and_do_without_them_if_they_must(nodes):
    import ray

    def devices_and_processes(model):
        batches = np.array(engine.map(embed_level, [(model, level) for level in range(24)]))
        levels, devices, processes = batches.T
        assert levels.tolist() == [list(range(24))] * 2
        return set(devices.ravel()), set(processes.ravel())

    def wait_for_gpus():
        wait_until(lambda: ray.available_resources().get("GPU") == 2)

    gpu_node, progress = nodes.add_node(num_cpus=0, num_gpus=2), Notes()
    with open_engine(2, nodes.address) as engine:
        own = {worker.submit(os.getpid).result() for worker in engine.workers()}
        wait_for_gpus()
        with (model := WithoutTorch()).accelerated(engine, progress) as pictures:
            assert pictures is model and "No module named 'torch'" in progress[0]
        wait_for_gpus()  # They have been given back.
        with Probe().accelerated(engine, progress) as pictures:
            devices, processes = devices_and_processes(pictures)
            assert devices == {0} and len(processes - own - {os.getpid()}) == 2
            with pytest.raises(ImgleanError, match="GPU failed: out of memory"):
                engine.map(embed_level, [(pictures, 255)])
            nodes.remove_node(gpu_node, allow_graceful=False)
            wait_until(lambda: ray.cluster_resources().get("GPU", 0) == 0)
            devices, processes = devices_and_processes(pictures)
            assert devices == {-1} and processes <= own


def test_a_backlog_adds_a_node_and_an_idle_node_is_given_back(tmp_path):
    # A driver of its own, since this process may have joined the other cluster.
    program = "import sys, tests.cluster.test_elasticity as test; test.drive(*sys.argv[1:])"
    with autoscaling_cluster() as address:
        subprocess.run([sys.executable, "-c", program, address, tmp_path], check=True, timeout=150)


def drive(address, folder):
    import ray

    from cluster.engine import ray_cluster

    def cores():
        return ray.cluster_resources()["CPU"]

    def work(number):
        """The head's task lasts until a second node has come, done the others, and gone."""
        Path(folder, str(number)).touch()
        if number == 0:
            wait_until(lambda: Path(folder, "3").exists())
            wait_until(lambda: cores() == 1)
        return ray.get_runtime_context().get_node_id()

    with open_engine(address=address) as engine:
        engine.map(time.sleep, [0.2] * 20)
        assert cores() == 1, "a short backlog asked for a node"
        ray_cluster._BACKLOG_SECONDS = ray_cluster._IDLE_SECONDS = 1
        head, *others = engine.map(work, range(4))
        assert len(set(others)) == 1 and head not in others
        assert engine.map(abs, [-1, -2]) == [1, 2]
