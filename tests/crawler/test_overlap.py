"""A harvest measures its finished shards while it still downloads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from imglean import Run
from imglean.overlap import _SpareEngine
from tests.support.commands import wait_until
from tests.support.pictures import KEEP_PAINTED


@pytest.mark.slow
def test_shards_are_measured_during_the_crawl_with_the_same_results(tmp_path, site, monkeypatch):
    monkeypatch.setattr("imglean.overlap._POLL_SECONDS", 0.1)
    site.routes["/"] = "".join(f'<img src="{url}">' for url in site.images(12))
    crawl = {"allow_network": "127.0.0.0/8", "commit_seconds": 0.2, "timeout": 200}
    ahead, after = (Run(tmp_path / run, KEEP_PAINTED | {"crawl": crawl}, workers=1) for run in "ab")
    site.hold_after(6)
    with ThreadPoolExecutor(1) as thread:
        harvest = thread.submit(ahead.harvest, ["thing"], seed_urls=[site.url], until="rank")
        try:
            wait_until(lambda: any(tmp_path.glob("a/parts/embed*/*.parquet")))
            assert not (tmp_path / "a/results.json").exists()
        finally:
            site.release()
    assert harvest.result().obtained == 12
    own = psutil.Process()
    assert all(child.nice() == own.nice() for child in own.children())
    after.crawl(["thing"], seed_urls=[site.url])
    after.process(until="rank")
    assert list(ahead.rows()) == list(after.rows())


@pytest.mark.slow
def test_the_end_of_the_crawl_does_not_wait_for_a_long_shard():
    engine = _SpareEngine(1, threading.Event())
    with ThreadPoolExecutor(1) as thread:
        started = threading.Event()
        tasks = thread.submit(engine.map, time.sleep, [0, 200], on_done=lambda _: started.set())
        assert started.wait(60)
        time.sleep(0.2)
        engine.close()
        assert tasks.exception(30)
