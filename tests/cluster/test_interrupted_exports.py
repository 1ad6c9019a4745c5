"""A killed export resumes, in a folder and on S3."""

import signal

import numpy as np
import pytest

from imglean import Run
from tests.support.commands import imglean, start, wait_until
from tests.support.exports import interrupted
from tests.support.pictures import encoded

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    (folder / "photos/cup").mkdir(parents=True)
    for seed in range(600):
        noise = np.random.default_rng(seed).integers(0, 255, (48, 48, 3), np.uint8)
        (folder / f"photos/cup/{seed}.jpg").write_bytes(encoded(noise))
    Run(folder / "run").add(folder / "photos")
    return folder / "run"


def assert_is_whole(store, run, folder, format):
    Run(run).export(folder, format, resize=32)
    expected = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}
    assert store.list().keys() == expected.keys() - {".imglean-export.json"}
    assert all(store.read(key) == data for key, data in expected.items())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_export_resumes(store, run, tmp_path, stop):
    arguments = "export", run, store.location, "--resize", 32
    with start(*arguments) as process:
        wait_until(lambda: not store.is_empty())
        process.send_signal(stop)
    assert "README.md" not in store.list()
    imglean(*arguments)
    assert_is_whole(store, run, tmp_path / "whole", "imagefolder")


def test_shards_resume(store, run, tmp_path, monkeypatch):
    monkeypatch.setattr("imglean.exports.formats.webdataset._SHARD_IMAGES", 250)
    with interrupted(store.location, 4):
        Run(run).export(store.location, "webdataset", resize=32)
    assert list(store.list()) == ["00000.tar"]
    Run(run).export(store.location, "webdataset", resize=32)
    assert_is_whole(store, run, tmp_path / "whole", "webdataset")
