"""A real Ray cluster on loopback: a head without cores, and one-core nodes."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.support.servers import free_port


@contextmanager
def ray_cluster(environment, nodes=2, dashboard=False):
    """Nodes get `environment`. Nothing calls an outside address."""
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
    with patch.dict(os.environ, quiet | environment):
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
            shutil.rmtree(home, ignore_errors=True)
