import uuid
from pathlib import Path

import pytest

from cluster.engine import open_engine
from cluster.store import open_store
from tests.support import seaweedfs
from tests.support.minio import PROGRAM, Minio
from tests.support.ray_nodes import ray_cluster
from tests.support.servers import missing


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    if PROGRAM is None:
        yield None
        return
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def minio(minio_server, monkeypatch):
    if minio_server is None:
        missing("MinIO (conda-forge's minio-server) on PATH or in .tools/minio")
    for name, value in minio_server.environment.items():
        monkeypatch.setenv(name, value)
    return minio_server


@pytest.fixture(scope="session")
def nodes(minio_server):
    with ray_cluster(minio_server.environment if minio_server else {}, dashboard=True) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def seaweedfs_server(tmp_path_factory):
    if seaweedfs.PROGRAM is None:
        missing("SeaweedFS (conda-forge's seaweedfs) on PATH or in .tools/seaweedfs")
    with seaweedfs.SeaweedFS(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture(
    params=["folder", *(pytest.param(name, marks=pytest.mark.slow) for name in ("s3", "seaweedfs"))]
)
def store(request, tmp_path, monkeypatch):
    if request.param == "seaweedfs":
        for name, value in request.getfixturevalue("seaweedfs_server").environment.items():
            monkeypatch.setenv(name, value)
        return open_store(f"s3://runs/{uuid.uuid4().hex[:8]}")
    is_local = request.param == "folder"
    return open_store(
        tmp_path / "run" if is_local else request.getfixturevalue("minio").new_location()
    )


@pytest.fixture(params=["local", "ray"], scope="module")
def engine(request):
    address = request.getfixturevalue("nodes").address if request.param == "ray" else None
    with open_engine(2, address) as engine:
        yield engine


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One test process runs all of these, so that there is one cluster."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("cluster"))
