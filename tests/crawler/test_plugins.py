"""A user's own middleware, pipeline and provider, as the manual shows them."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from cluster.engine import open_engine
from imglean import ImgleanError, Run
from tests.conftest import Crawls
from tests.support.commands import imglean
from tests.support.pictures import jpeg
from tests.support.sites import Answer, in_turn, redirect

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/extending.md"
ADDON = """
class Addon:
    def update_settings(self, settings):
        settings.setmodule("my_settings", "addon")
"""
ENTRY_POINTS = (
    "[imglean.providers]\nmuseum = my_museum:Museum\n[imglean.addons]\nmine = my_addon:Addon"
)


@pytest.mark.parametrize("way", ["settings", "entry points"])
def test_the_manual_s_components_take_part_in_a_crawl(site, tmp_path, way):
    for name, code in re.findall(
        r"```python\n# (\w+\.py)\n(.*?)```", MANUAL.read_text(), re.DOTALL
    ):
        (tmp_path / name).write_text(code)
    options = ["--set", f"crawl.providers.museum.url={site.url}/api"]
    if way == "settings":
        options += ["--set", "crawl.providers.museum.plugin=my_museum:Museum"]
        options += ["--set", "crawl.scrapy_settings=my_settings"]
    else:
        (tmp_path / "my_addon.py").write_text(ADDON)
        (package := tmp_path / "mine-1.dist-info").mkdir()
        (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
        (package / "entry_points.txt").write_text(ENTRY_POINTS)
    names = ("good", "watermarked", "tiny")
    objects = [{"image": f"{site.url}/{name}.jpg", "title": name} for name in names]
    site.routes = {
        "/api": {"objects": objects, "next_page": None},
        "/good.jpg": jpeg() + bytes(5000),
        "/tiny.jpg": b"x",
    }
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    imglean(
        *("crawl", "vase", "-o", tmp_path / "run", "--source", "museum", "--workers", 1),
        *("--allow-network", "127.0.0.1", "--set", "crawl.keywords=1", *options),
        env=os.environ | {"PYTHONPATH": path, "MUSEUM_API_KEY": "s3cret"},
    )
    rows = {row["title"]: row["detail"] for row in Run(tmp_path / "run").rows()}
    assert rows == {"good": None, "tiny": "by a pipeline: under 5 kB"}
    [search] = site.asked("/api")
    assert search.query == {"q": "vase", "page": "1", "key": "s3cret"}
    assert {seen.headers["Accept-Language"] for seen in (search, *site.asked())} == {"de"}


class Recorder:
    """Writes what it sees of each request into a header, and misbehaves for some addresses."""

    def process_request(self, request):
        from scrapy.exceptions import IgnoreRequest

        if "unwanted" in request.url:
            raise IgnoreRequest("unwanted")
        if "buggy" in request.url:
            raise ZeroDivisionError
        request.headers["X-Seen"] = json.dumps([request.url, repr(request.headers)])


DOWNLOADER_MIDDLEWARES = {Recorder: 543}
HERE = "tests.crawler.test_plugins"


def test_a_middleware_sees_real_urls_without_keys(site, crawls, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", "s3cret")
    monkeypatch.setenv("SERPER_API_KEY", "s3cret")
    providers = {"flickr": {"url": site.url.replace("//", "//me:s3cret@") + "/flickr"}}
    providers["serper"] = {"url": f"{site.url}/serper"}
    crawls.harvest("vase", sources=list(providers), providers=providers, scrapy_settings=HERE)
    assert len(site.seen) == 2
    for seen in site.seen:
        url, headers = json.loads(seen.headers["X-Seen"])
        assert url.startswith(site.url + seen.path) and "s3cret" not in url + headers
        assert "s3cret" in (seen.query.get("api_key"), seen.headers.get("X-API-KEY"))


def test_images_fare_the_same_through_scrapy_as_on_the_lean_path(site, new_site, new_crawls):
    other, outcomes = new_site(), []
    for options in ({}, {"scrapy_settings": HERE}):
        site.seen = []
        site.routes = {
            "/robots.txt": b"User-agent: *\nDisallow: /barred",
            "/.well-known/tdmrep.json": [{"location": "/reserved", "tdm-reservation": 1}],
            "/noai.jpg": Answer(jpeg(), headers={"X-Robots-Tag": "noai"}),
            "/busy.jpg": in_turn(Answer(status=429, headers={"Retry-After": 0}), Answer(jpeg())),
            "/down.jpg": Answer(status=500),
            "/away.jpg": redirect(f"{other.url}/0.jpg"),
            "/hop.jpg": redirect("/barred.jpg"),
            "/loop.jpg": redirect("/loop.jpg"),
            "/text.jpg": "<p>",
            "/huge.jpg": bytes(200_000),
        }
        paths = [*list(site.routes)[2:], "/barred.jpg", "/reserved.jpg", "/a|b é.jpg"]
        rows = new_crawls().fetch(
            [site.url + path for path in paths], retries=1, max_bytes=100_000, **options
        )
        outcomes.append((rows, sorted((seen.method, seen.path) for seen in site.seen)))
    assert outcomes[0] == outcomes[1] and all(
        "X-Seen" in seen.headers for seen in site.asked() if seen.method == "GET"
    )
    assert len({row["reason"] for row in rows.values()}) == 8


def test_an_ignored_request_is_a_row_that_a_rerun_tries_again(site, crawls):
    urls = site.images(1, "unwanted")
    [row] = crawls.fetch(urls, scrapy_settings=HERE).values()
    assert (row["reason"], row["detail"]) == ("rejected", "by a middleware: unwanted")
    assert [row["status"] for row in crawls.fetch(urls).values()] == ["kept"]


def test_a_broken_component_stops_the_crawl_and_is_named(site, crawls):
    with pytest.raises(ZeroDivisionError):
        crawls.fetch(site.images(1, "buggy"), scrapy_settings=HERE)
    with pytest.raises(ImgleanError, match="no_such_module"):
        crawls.fetch(site.images(1), scrapy_settings="no_such_module")
    with pytest.raises(ImgleanError, match="cannot be loaded from no_such:Class"):
        crawls.harvest("vase", sources=["mine"], providers={"mine": {"plugin": "no_such:Class"}})


def test_a_list_loads_scrapy_only_for_a_component(site, tmp_path):
    with open_engine(1) as engine:
        crawls, [worker] = Crawls(tmp_path, engine), engine.workers()
        for folder, options in (("plain", {}), ("custom", {"scrapy_settings": HERE})):
            rows = crawls.fetch(site.images(1, folder), **options)
            assert {row["status"] for row in rows.values()} == {"kept"}
            assert worker.submit(lambda: "scrapy" in sys.modules).result() == bool(options)
