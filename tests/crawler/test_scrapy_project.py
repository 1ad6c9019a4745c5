import json
import subprocess
import sys
from pathlib import Path

import pytest

from imglean import Run
from imglean.demo.hosting import hosted_web

pytestmark = pytest.mark.slow


def scrapy(*arguments):
    command = [sys.executable, "-m", "scrapy", *map(str, arguments)]
    return subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=90
    )


def test_list():
    assert scrapy("list").stdout.split() == ["frontier", "harvest"]


def test_crawl_makes_a_run_that_can_be_processed(tmp_path):
    with hosted_web({"chair": [], "cup": []}) as web:
        done = scrapy(
            *(
                "crawl",
                "harvest",
                "-a",
                "names=chair,cup",
                "-a",
                f"run={tmp_path}",
                "-a",
                "limit=12",
            ),
            *("-s", f"IMGLEAN_CRAWL={json.dumps(web.settings['crawl'])}"),
        )
    assert done.returncode == 0 and "ERROR" not in done.stderr, done.stderr
    assert "listening" not in done.stderr.lower()  # No console port.
    assert [(name.name, name.shortfall) for name in Run(tmp_path).process().names] == [
        ("chair", 0),
        ("cup", 0),
    ]


def test_crawl_without_arguments_says_what_it_needs():
    done = scrapy("crawl", "harvest")
    assert done.returncode and "-a names=" in done.stderr and "Traceback" not in done.stderr
