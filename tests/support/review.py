"""Fixtures for the review page: one processed run, a copy of it for each test, and its tabs."""

import json
import shutil
from functools import cache
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from imglean import Run
from tests.support.browser import chromium, tabs
from tests.support.collection import painting
from tests.support.pictures import KEEP_PAINTED, encoded, write_pools
from tests.support.runs import copy_run

EVIL = '<img src=x onerror="document.title=1">'
LONG_NAME = f"z {EVIL} " + "Sequoiadendron" * 12


@cache
def _prepared(folder):
    run = Run(folder / "run", KEEP_PAINTED, workers=1)
    photos = write_pools(folder / "photos", ["chair", "key"], 14, 6)
    shutil.copy(photos / "chair/a0.jpg", photos / "chair/copy.jpg")
    run.add(photos)
    (folder / "a.jpg").write_bytes(encoded(painting(1)))
    record = {"path": "a.jpg", "name": LONG_NAME, "title": EVIL, "author": EVIL}
    record |= {"page_url": "javascript:alert(1)", "licence": "CC0"}
    (folder / "list.json").write_text(json.dumps([record]))
    run.add(folder / "list.json")
    run.process()
    return folder


@pytest.fixture
def prepared(tmp_path_factory):
    return _prepared(tmp_path_factory.getbasetemp() / "reviewed")


@pytest.fixture
def location(request, prepared, tmp_path):
    if getattr(request, "param", "folder") == "folder":
        return shutil.copytree(prepared / "run", tmp_path / "run")
    copy_run(prepared / "run", location := request.getfixturevalue("minio").new_location())
    return location


@pytest.fixture
def run(location):
    return Run(location, workers=1)


@pytest.fixture
def server(run):
    with run.serve() as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_view(server, browser):
    """Give a function that opens a view in a new tab, and waits for its pictures."""
    with tabs(browser) as open_tab:

        def open_view(view="kept", name="chair", **options):
            page = open_tab(f"{server.url}#{urlencode({'name': name, 'view': view})}", **options)
            page.wait_for_selector("#grid figure img")
            return page

        yield open_view


def labels(run):
    """Give the label of each labelled file. Exact copies share theirs."""
    rows = (row for row in run.rows() if row["label"] and row["reason"] != "duplicate")
    return {row["file_name"]: row["label"] for row in rows}


def card(page, place):
    return page.locator(f"#place-{place}")


def titles(page, count):
    return [
        card(page, place).locator("figcaption").get_attribute("title") for place in range(count)
    ]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, text="Saved."):
    expect(page.locator("#notice")).to_contain_text(text)


def held(page, method):
    """Hold back the page's next call of a method. Gives a function that lets it through."""
    routes = []
    page.route(
        f"**/api/{method}", lambda route: routes.append(route) if not routes else route.continue_()
    )

    def release():
        while not routes:
            page.wait_for_timeout(20)
        with page.expect_response(lambda response: response.request == routes[0].request):
            routes[0].continue_()

    return release
