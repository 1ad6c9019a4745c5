"""Whatever is killed and when, the same command ends with the same rows and bytes."""

import asyncio
import json
import os
import resource
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from cluster.run.rows import row_log
from cluster.store import open_store
from imglean import Run
from tests.support.commands import imglean, start, wait_until
from tests.support.pictures import jpeg
from tests.support.runs import contents
from tests.support.sites import Answer

pytestmark = pytest.mark.slow

# Commits every 0.2 s, so that a short crawl is killed between several of them.
QUICK_COMMITS = {"crawl": {"commit_seconds": 0.2, "allow_network": "127.0.0.0/8"}}


@pytest.fixture
def crawl(site, new_site, tmp_path):
    """The arguments of a crawl with shared results and failures, and its image hosts."""
    hosts = [new_site(), new_site()]
    for host in hosts:
        host.image_delay = 0.1
        host.routes = {
            f"/{name}{n}.jpg": Answer(status=404) for name in "ab" for n in range(0, 80, 7)
        }

    def search(seen):
        name, page = seen.query["q"][0], int(seen.query["page"])
        urls = [f"{hosts[n % 2].url}/{name}{n}.jpg" for n in range(80)]
        urls = urls[::-1] if len(seen.query["q"]) > 1 else urls
        return {
            "page_count": 4,
            "results": [{"url": url, "license": "by"} for url in urls[20 * page - 20 : 20 * page]],
        }

    site.routes = {"/api": search}
    (tmp_path / "names.csv").write_text("name,keywords\na,a;a2\nb,b;b2")
    (tmp_path / "settings.yaml").write_text(json.dumps(QUICK_COMMITS))
    arguments = [
        "crawl",
        "--names",
        tmp_path / "names.csv",
        "--limit",
        60,
        "--source",
        "openverse",
        "--workers",
        2,
    ]
    arguments += [
        "--config",
        tmp_path / "settings.yaml",
        "--set",
        f"crawl.providers.openverse.url={site.url}/api",
    ]
    return [*arguments, "--set", "crawl.providers.openverse.per_minute=60000", "-o"], hosts


def workers_of(process):
    return [
        worker
        for worker in psutil.Process(process.pid).children()
        if "LokyProcess" in " ".join(worker.cmdline())
    ]


@pytest.mark.parametrize("blow", ["interrupt", "kill driver", "kill worker", "kill all"])
def test_a_crawl_survives(crawl, tmp_path, blow):
    arguments, hosts = crawl
    for host in hosts:
        host.hold_after(50)
    process = start(*arguments, tmp_path / "run", start_new_session=True)
    log = partial(row_log, open_store(tmp_path / "run"))
    wait_until(lambda: sum(map(len, log().tables(["id"]))) > 55)
    workers = workers_of(process)
    if blow == "interrupt":
        os.killpg(process.pid, signal.SIGINT)
    for victim in {
        "kill driver": [process],
        "kill worker": workers[:1],
        "kill all": [process, *workers],
    }.get(blow, ()):
        victim.kill()
    if blow != "kill worker":
        process.wait(60)
    for host in hosts:
        host.release()
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == {"interrupt": 130, "kill worker": 0}.get(blow, -9), errors
    assert not psutil.wait_procs(workers, 10)[1] or all(
        worker.status() == "zombie" for worker in workers if worker.is_running()
    )
    if blow != "kill worker":
        assert any("are left" in remark for remark in Run(tmp_path / "run").status().remarks)
    imglean(*arguments, tmp_path / "run")
    requests = sum(len(host.asked()) for host in hosts)

    for host in hosts:
        host.image_delay = 0
    imglean(*arguments, tmp_path / "calm")
    rows, ids = contents(tmp_path / "calm")
    assert len(ids) == 120 and contents(tmp_path / "run") == (rows, ids)
    assert requests - len(rows) < 60  # What was committed before the blow was not repeated.


INTERRUPTED_FETCH = """
import itertools, os, signal, sys, time
from crawler.frontier.journal import Journal
from imglean import Run

step, calls = getattr(Journal, sys.argv[3]), itertools.count(1)

def interrupted(*arguments):
    if next(calls) == 5:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
    step(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(Journal, sys.argv[3], interrupted)
Run(sys.argv[2], {"crawl": {"allow_network": "127.0.0.0/8"}}, workers=1).fetch(sys.argv[1])
"""


@pytest.mark.parametrize("step", ["shard_opened", "add_row"])
def test_an_interrupt_amid_bookkeeping_loses_no_download(site, tmp_path, step):
    site.hold_after(50)
    (urls := tmp_path / "urls.txt").write_text("\n".join(site.images(200)))
    script = [sys.executable, "-c", INTERRUPTED_FETCH, urls, tmp_path / "run", step]
    assert "KeyboardInterrupt" in subprocess.run(script, capture_output=True, text=True).stderr
    rows, ids = contents(tmp_path / "run")
    assert 5 <= len(ids) < 200 and sorted(row["id"] for row in rows) == ids


def test_a_second_writer_is_refused(crawl, tmp_path):
    arguments, hosts = crawl
    hosts[0].image_delay = 5
    with start(*arguments, tmp_path / "run") as process:
        wait_until(hosts[1].asked)
        refused = imglean("process", tmp_path / "run", code=1)
        process.terminate()
    assert f"being written by process {process.pid}" in refused.stderr


def test_a_failing_disk_gives_one_clear_line_and_the_run_resumes(site, tmp_path):
    site.routes = {f"/{n}.jpg": jpeg(n) + bytes(300_000) for n in range(20)}
    (tmp_path / "urls.txt").write_text("\n".join(site.images(20)))
    arguments = (
        "fetch",
        tmp_path / "urls.txt",
        "-o",
        tmp_path / "run",
        "--allow-network",
        "127.0.0.1",
    )
    failed = imglean(
        *arguments,
        code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6,) * 2),
    )
    assert "Cannot write to" in failed.stderr and not list(Run(tmp_path / "run").rows())
    imglean(*arguments)
    assert len(contents(tmp_path / "run")[1]) == 20


def test_two_crawls_in_one_process_with_a_running_event_loop(site, tmp_path):
    async def notebook_cell(count):
        (tmp_path / "urls.txt").write_text("\n".join(site.images(count)))
        return Run(tmp_path / "run", QUICK_COMMITS, workers=1).fetch(tmp_path / "urls.txt").obtained

    assert [asyncio.run(notebook_cell(count)) for count in (2, 5)] == [2, 5]
