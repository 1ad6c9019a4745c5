"""Real Ray clusters on loopback. Nothing calls an outside address."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from tests.support.commands import wait_until
from tests.support.servers import free_port


@contextmanager
def _quiet_home(environment):
    """Set Ray's variables, and give the home folder for its head."""
    home = Path(tempfile.mkdtemp(prefix="ray"))  # Short, since Ray puts sockets under it.
    # A head asks cloud metadata addresses who hosts it, unless this file is in its home folder.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    quiet = {
        "RAY_TMPDIR": str(home),
        "RAY_AUTH_MODE": "disabled",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled:",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps Ray on 127.0.0.1.
        # Notice a dead node within seconds.
        "RAY_health_check_initial_delay_ms": "1000",
        "RAY_health_check_period_ms": "1000",
    }
    try:
        with patch.dict(os.environ, quiet | environment):
            yield home
    finally:
        shutil.rmtree(home, ignore_errors=True)


@contextmanager
def ray_cluster(environment, nodes=2, dashboard=False):
    """A head without cores, and one-core nodes that get `environment`."""
    with _quiet_home(environment) as home:
        from ray.cluster_utils import Cluster

        head = {"num_cpus": 0, "include_dashboard": dashboard, "dashboard_port": free_port()}
        with patch.dict(os.environ, HOME=str(home)):
            cluster = Cluster(initialize_head=True, head_node_args=head, enable_token_auth=False)
        try:
            for _ in range(nodes):
                cluster.add_node(num_cpus=1)
            yield cluster
        finally:
            cluster.shutdown()


@contextmanager
def autoscaling_cluster():
    """The address of a one-core head, to which Ray's autoscaler may add a one-core node.

    Ray's own `AutoscalingCluster` would stop every Ray process on the machine.
    """
    port = free_port()
    address, small = f"127.0.0.1:{port}", {"object_store_memory": 80 << 20}
    kinds = {
        "head": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        "node": {"resources": {"CPU": 1} | small, "node_config": {}, "max_workers": 1},
    }
    provider = {"type": "fake_multinode", "gcs_address": address, "use_node_id_as_ip": True}
    provider |= {"disable_node_updaters": True, "disable_launch_config_check": True}
    config = {
        "cluster_name": "test",
        "max_workers": 1,
        "idle_timeout_minutes": 0.03,
        "provider": provider,
        "available_node_types": {"ray.head.default": kinds["head"], "node": kinds["node"]},
        "head_node_type": "ray.head.default",
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "worker_setup_commands": [],
        "worker_start_ray_commands": [],
    }
    fake = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    with _quiet_home(fake) as home:
        (file := home / "autoscaling.json").write_text(json.dumps(config))
        options = f"--head --block --num-cpus 1 --port {port} --include-dashboard false".split()
        command = [Path(sys.executable).with_name("ray"), "start", *options]
        head = psutil.Popen(
            [*command, "--autoscaling-config", file],
            env=os.environ | {"HOME": str(home)},
            stdout=subprocess.DEVNULL,
        )
        try:
            wait_until((home / "ray/ray_current_cluster").exists)
            yield address
        finally:
            for process in (*head.children(recursive=True), head):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            head.wait()
