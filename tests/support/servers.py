import os
import socket

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def missing(program):
    """A user's machine may lack a real server. The project's CI may not."""
    (pytest.fail if os.environ.get("IMGLEAN_TEST_ALL") else pytest.skip)(f"needs {program}")
