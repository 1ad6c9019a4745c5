"""Whole commands on Ray and MinIO, with parts of them killed."""

import json
import os
import shutil
import subprocess
import sys
from unittest.mock import patch
from urllib.request import urlopen

import psutil
import pytest

from cluster.engine.node_check import find_fault, installation
from cluster.store import open_store
from imglean import Run
from tests.support.collection import painting, photo_of
from tests.support.commands import command, imglean, start, wait_until
from tests.support.pictures import KEEP_PAINTED, encoded, write_pools
from tests.support.runs import contents, copy_run
from tests.support.servers import free_port

pytestmark = pytest.mark.slow

BLOWS = ["worker", "node", "driver", "minio"]


def strike(blow, driver, nodes, minio):
    if blow == "worker":
        ours = psutil.Process().children(recursive=True)
        next(
            actor
            for actor in ours
            if actor.is_running() and actor.name().startswith("ray::Imglean")
        ).kill()
    elif blow == "node":
        nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)
        nodes.add_node(num_cpus=1)
    elif blow == "driver":
        driver.kill()
    else:
        minio.kill()
        minio.start()


def survive(blow, arguments, is_under_way, nodes, minio):
    driver = start(*arguments, "--json", stdout=subprocess.PIPE)
    wait_until(lambda: is_under_way() or driver.poll() is not None)
    assert driver.poll() is None, driver.stderr.read()
    strike(blow, driver, nodes, minio)
    printed, errors = driver.communicate(timeout=150)
    if blow == "driver":
        imglean(*arguments)
    else:
        assert driver.returncode == 0, errors
        assert "names" in json.loads(printed)  # Ray's reports of the fault are not in it.


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A run of several shards, before and after it is processed by local workers."""
    folder = tmp_path_factory.mktemp("laptop")
    Run(folder / "raw", KEEP_PAINTED).add(write_pools(folder / "photos", right=130, wrong=50))
    copy_run(folder / "raw", folder / "done")
    Run(folder / "done").process()
    return folder


@pytest.mark.parametrize("blow", BLOWS)
def test_processing_gives_the_laptops_tables_whatever_dies(blow, laptop, nodes, minio):
    run = minio.new_location()
    copy_run(laptop / "raw", run)
    store = open_store(run)
    survive(
        blow,
        ["process", run, "--cluster", nodes.address],
        lambda: store.list("parts/thumbnail"),
        nodes,
        minio,
    )
    for table in ("images", "prototypes"):
        assert list(Run(run).rows(table)) == list(Run(laptop / "done").rows(table))


@pytest.mark.parametrize("blow", BLOWS)
def test_a_crawl_loses_and_doubles_nothing_whatever_dies(blow, new_site, nodes, minio, tmp_path):
    sites = [new_site() for _ in range(3)]
    urls = [url for site in sites for url in site.images(60)]
    for site in sites:
        site.image_delay = 0.25
    (tmp_path / "urls.txt").write_text("\n".join(urls))
    run = minio.new_location()
    arguments = ["fetch", tmp_path / "urls.txt", "-o", run, "--cluster", nodes.address]
    arguments += ["--allow-network", "127.0.0.0/8", "--set", "crawl.commit_seconds=0.3"]
    survive(blow, arguments, lambda: len(sites[0].asked()) > 20, nodes, minio)
    rows, ids = contents(run)
    assert sorted(row["source"] for row in rows) == sorted(urls)
    assert sorted(row["id"] for row in rows) == ids
    if blow == "minio":  # Elsewhere the server still sleeps on the connections of the dead.
        assert max(site.most_connections for site in sites) == 4


def test_a_run_on_s3_opens_on_disk_and_exports_to_s3(nodes, minio, tmp_path):
    run, exported = minio.new_location(), minio.new_location()
    imglean("demo", "-o", run, "--cluster", nodes.address, "--limit", 30)
    copy_run(run, tmp_path)
    assert Run(tmp_path).process().names == Run(run).status().names
    assert Run(run).export(exported) == len(open_store(exported).list()) - 3 > 100


def test_ray_job_submit(laptop, nodes, tmp_path):
    copy_run(laptop / "raw", tmp_path)
    submit = [
        sys.executable,
        "-m",
        "ray.scripts.scripts",
        "job",
        "submit",
        "--address",
        f"http://{nodes.head_node.webui_url}",
    ]
    job = command("process", tmp_path, "--cluster", "auto", "--until", "filter")
    done = subprocess.run([*submit, "--", *job], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Report:" in done.stdout, done.stdout + done.stderr


def test_a_node_without_access_is_named_before_any_work(nodes, minio):
    with patch.dict(os.environ, AWS_SECRET_ACCESS_KEY="wrong"):
        node = nodes.add_node(num_cpus=1)
    try:
        run = minio.new_location()
        done = imglean("demo", "-o", run, "--cluster", nodes.address, code=1)
    finally:
        nodes.remove_node(node)
    assert (
        f"id {node.node_id[:8]}) has no access" in done.stderr and done.stderr.count("Node ") == 1
    )
    assert open_store(run).is_empty()


def test_another_version_or_an_unshared_folder_is_a_fault(tmp_path):
    assert "but the driver has 0.0.1" in find_fault("0.0.1", None, "")
    assert "every node mounts" in find_fault(installation(), open_store(tmp_path), ".marker")


def test_ray_is_joined_and_never_started(tmp_path):
    assert "HOST:PORT" in imglean("demo", "-o", tmp_path, "--cluster", "local", code=2).stderr
    closed = f"127.0.0.1:{free_port()}"
    assert (
        "No Ray cluster answers"
        in imglean("demo", "-o", tmp_path, "--cluster", closed, code=1).stderr
    )


def test_an_index_on_ray_and_s3_answers_as_the_laptop_s_and_is_reviewed_and_exported(
    nodes, minio, tmp_path
):
    for number in range(6):
        (tmp_path / f"photos/work {number}").mkdir(parents=True)
        (tmp_path / f"photos/work {number}/a.jpg").write_bytes(encoded(painting(number)))
    (query := tmp_path / "query.jpg").write_bytes(encoded(photo_of(painting(2))))
    local, location = Run(tmp_path / "run", KEEP_PAINTED), minio.new_location()
    local.add(tmp_path / "photos")
    copy_run(tmp_path / "run", location)
    local.index()
    imglean("index", location, "--cluster", nodes.address)
    remote = Run(location)
    assert (
        remote.identify(query) == local.identify(query)
        and local.identify(query)[0].name == "work 2"
    )
    asked = {"names": ["work 2"], "view": "kept", "filters": {}}
    with remote.serve() as server:
        picture = remote.identify(query)[0].matches[0].id
        view = json.load(urlopen(f"{server.url}api/view", json.dumps(asked).encode()))
        assert view["count"] == 1
        assert urlopen(f"{server.url}pictures/{picture}/160").read().startswith(b"\xff\xd8")
    remote.label("work 2", remote.identify(query)[0].matches[0].id, False)
    assert remote.export(exported := minio.new_location(), "webdataset") == 5
    assert list(open_store(exported).list()) == ["00000.tar", "README.md", "attribution.csv"]


def test_a_diverse_export_makes_the_laptops_choice_on_a_cluster(laptop, nodes, tmp_path):
    lowered = "from imglean import cli; from imglean.exports import diversity; "
    program = [sys.executable, "-c", lowered + "diversity._IN_PARTITION = 30; cli.main()"]
    run = shutil.copytree(laptop / "done", tmp_path / "run")
    for name, options in {"local": [], "ray": ["--cluster", nodes.address]}.items():
        export = ["export", run, tmp_path / name, "--diverse", "8", "--json", *options]
        assert json.loads(subprocess.check_output([*program, *export]))["images"]
    local, ray = ((tmp_path / name / "attribution.csv").read_text() for name in ("local", "ray"))
    assert local == ray
