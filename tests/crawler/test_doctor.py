import json

import pytest

from imglean import Run
from imglean.demo.hosting import hosted_web
from tests.support.commands import imglean
from tests.support.sites import Answer

pytestmark = pytest.mark.slow


def test_each_source_is_tried_and_nothing_is_left_behind(tmp_path):
    with hosted_web({"chair": []}, size=16, is_strict=True) as web:
        checks = Run(tmp_path, web.settings, workers=1).doctor()
    works = {check.name: check.works for check in checks if check.name != "wordnet"}
    assert works == dict.fromkeys(
        ("store", "models", "install", "commons", "openverse", "wikipedia"), True
    )
    assert "280 x 280" in checks[-1].message and not list(tmp_path.iterdir())


def test_each_fault_is_named_with_what_to_do(site, tmp_path):
    (tmp_path / "other.txt").write_text("mine")
    dead = [{"url": f"{site.url}/{n}.png", "license": "by"} for n in range(20)]
    site.routes = {
        "/openverse": {"page_count": 9, "results": dead},
        "/searxng/search": Answer(status=403),
    }
    done = imglean(
        *(
            "doctor",
            tmp_path,
            "--json",
            "--workers",
            1,
            "--models",
            "classic",
            "--set",
            "crawl.keywords=1",
        ),
        *(
            "--source",
            "openverse,searxng,flickr,commons",
            "--allow-network",
            "127.0.0.1",
            "--contact",
            "you@example.org",
        ),
        *(
            f"--set=crawl.providers.{name}.url={site.url}/{name}"
            for name in ("openverse", "searxng")
        ),
        code=1,
    )
    failed = {
        check["name"]: check["message"]
        for check in map(json.loads, done.stdout.splitlines())
        if not check["works"]
    }
    expected = {
        "store": "holds other files",
        "openverse": "no picture could be downloaded: not_found",
        "searxng": "search.formats",
        "flickr": "FLICKR_API_KEY",
        "commons": "only an example",
    }
    assert failed.keys() == expected.keys() and all(
        expected[name] in failed[name] for name in failed
    ), failed
    assert len(site.asked(".png")) == 6
