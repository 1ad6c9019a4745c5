"""Getting the networks, serving them from a GPU, and a user's own model."""

import json
import os

import numpy as np
import pytest

from cluster.progress import Progress
from imglean import ImgleanError, InputError, Run
from imglean.demo.hosting import hosted_web
from imglean.models.gpu import served_from_gpus
from imglean.models.segmenters import InstanceSegmenter, SamSegmenter
from imglean.settings import resolve
from tests.support.commands import imglean
from tests.support.embedders import Probe, embed_level
from tests.support.pictures import write_pools

pytestmark = pytest.mark.slow


def test_a_failed_download_names_the_way_out_and_loses_no_crawl(tmp_path, site):
    nowhere = {"HF_HOME": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment = os.environ | nowhere | {"HF_ENDPOINT": site.url, "HF_HUB_OFFLINE": "0"}
    with hosted_web({"chair": []}, size=8) as web:
        (tmp_path / "web.yaml").write_text(json.dumps(web.settings | {"models": "neural"}))
        arguments = "harvest", "chair", "-o", tmp_path / "run", "--config", tmp_path / "web.yaml"
        failed = imglean(*arguments, "--workers", 1, code=1, env=environment)
    assert "1,505 MB" in failed.stderr and "--models classic" in failed.stderr
    assert (
        Run(tmp_path / "run", {"models": "classic"}, workers=1)
        .process(until="filter")
        .names[0]
        .kept
    )


def test_weights_in_a_named_folder_must_be_the_published_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("IMGLEAN_WEIGHTS", str(tmp_path))
    run = Run(tmp_path / "run", {"models": "neural"}, workers=1)
    run.add(write_pools(tmp_path / "photos", ["cup"], 1, 0))
    with pytest.raises(ImgleanError, match=r"does not hold model\.safetensors"):
        run.process()
    (folder := tmp_path / "siglip2-base-patch16-224").mkdir()
    for file in ("model.safetensors", "config.json", "tokenizer.model"):
        (folder / file).write_bytes(b"other")
    with pytest.raises(ImgleanError, match="is damaged, or is not that of google/"):
        run.process()


def test_a_model_that_is_no_folder_or_id_is_refused(tmp_path):
    Run(tmp_path / "run").add(write_pools(tmp_path / "photos", ["cup"], 1, 0))
    with pytest.raises(InputError, match=r"torch extra|neither a folder nor an ID"):
        Run(tmp_path / "run", {"models": "neural", "model": "./absent"}).process()


def test_workers_feed_one_model_copy_for_each_gpu_in_batches(warm_engine):
    with served_from_gpus(Probe(), ["0", "1"]) as served:
        batches = np.array(warm_engine.map(embed_level, [(served, level) for level in range(6)]))
        with pytest.raises(ImgleanError, match="GPU failed: out of memory"):
            embed_level((served, 255))
    levels, devices, processes = batches.T
    assert levels.tolist() == [list(range(6))] * 2 and served.fingerprint == "probe"
    assert set(devices.ravel()) == {0, 1} and set(processes.ravel()) == {os.getpid()}
    assert embed_level((served, 3))[0, 1] == -1  # As on a node that has no such socket.


def test_only_processing_takes_the_precise_segmenter():
    settings = resolve({"models": "neural", "shapes.precise": True})
    assert type(settings.processing_models(Progress()).segmenter) is SamSegmenter
    assert type(settings.load_models(Progress()).segmenter) is InstanceSegmenter
