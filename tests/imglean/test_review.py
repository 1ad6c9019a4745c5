"""The review page, in Chromium, and its server's refusals."""

import hashlib
import http.client
import json
import shutil
import signal
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from cluster.run.rows import row_log
from cluster.store import open_store
from imglean import InputError, Run
from tests.support.browser import chromium
from tests.support.collection import painting, photo_of
from tests.support.commands import start
from tests.support.pictures import KEEP_PAINTED, encoded, write_pools

pytestmark = pytest.mark.xdist_group("review")
EVIL = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviewed")
    run = Run(folder / "run", KEEP_PAINTED, workers=1)
    run.add(write_pools(folder / "photos", ["chair", "key"], 14, 6))
    (folder / "a.jpg").write_bytes(encoded(painting(1)))
    record = {
        "path": "a.jpg",
        "name": f"z {EVIL}",
        "title": EVIL,
        "author": EVIL,
        "page_url": "javascript:alert(1)",
    }
    (folder / "list.json").write_text(json.dumps([record]))
    run.add(folder / "list.json")
    run.process()
    run.index()
    return folder


@pytest.fixture
def run(prepared, tmp_path):
    return Run(shutil.copytree(prepared / "run", tmp_path / "run"), workers=1)


@pytest.fixture
def server(run):
    with run.serve() as server:
        yield server


@pytest.fixture
def page(server):
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        page.wait_for_selector("#grid figure img")
        yield page
    assert not errors


def labels(run):
    return {row["file_name"]: row["label"] for row in run.rows() if row["label"]}


def asked(server, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=30)
    connection.request(
        method, path, body, {key.replace("_", "-"): it for key, it in headers.items()}
    )
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def test_the_most_uncertain_come_first_and_keys_label_and_undo(run, page):
    rows = [row for row in run.rows() if row["name"] == "chair"]
    first, second, *_ = (
        row["file_name"] for row in sorted(rows, key=lambda row: abs(row["score"] - 0.5))
    )
    expect(page.locator("#detail h3")).to_have_text(first)
    page.keyboard.press("a")
    page.keyboard.press("x")
    expect(page.locator("figure.rejected")).to_have_count(1)
    assert labels(run) == {first: "accepted", second: "rejected"}
    page.keyboard.press("Control+z")
    expect(page.locator("#notice")).to_have_text("Undone.")
    assert labels(run) == {first: "accepted"}
    page.keyboard.press("r")
    expect(page.locator("#notice")).to_contain_text("Ranked again")
    page.reload()
    expect(page.get_by_role("button", name="Labelled")).to_contain_text("1")


def test_a_cluster_shows_outlines_and_is_rejected_and_restored_whole(run, page):
    size = next(it["size"] for it in run.rows("prototypes") if it["name"] == "chair")
    page.get_by_role("button", name="Cluster 0").click()
    expect(page.locator("#grid figure svg path")).to_have_count(size)
    page.keyboard.press("Shift+X")
    expect(page.locator("figure.rejected")).to_have_count(size)
    assert run.status().names[0].dropped["rejected"] == size
    page.keyboard.press("u")
    expect(page.locator("figure.rejected")).to_have_count(0)
    assert not labels(run)
    page.get_by_role("button", name="low score").click()
    expect(page.locator("#detail")).to_contain_text("probably shows something else")


def test_text_from_the_web_stays_text(page):
    page.locator("#names button").last.click()
    expect(page.locator("#detail h3")).to_have_text(EVIL)
    expect(page.locator("h1")).to_have_text(f"z {EVIL}")
    assert page.title() != "1" and not page.locator("a[href^=javascript], img[src=x]").count()


def test_a_dropped_photo_is_identified_and_its_like_are_found(prepared, page):
    def drop(data):
        script = """(bytes) => { const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.jpg"));
            dispatchEvent(new DragEvent("drop", { dataTransfer })); }"""
        page.evaluate(script, list(data))

    drop(encoded(photo_of(painting(1))))
    expect(page.locator("#results h2").first).to_contain_text(EVIL)
    drop((prepared / "photos/key/a3.jpg").read_bytes())
    for grid in (0, 1):
        expect(page.locator("#results .grid").nth(grid).locator("figcaption").nth(3)).to_have_text(
            "key"
        )
    drop(b"no picture")
    expect(page.locator("#results")).to_contain_text("not in an image format")


def test_only_a_screenful_of_a_hundred_thousand_rows_is_in_the_page(run, page, tmp_path):
    log = row_log(open_store(tmp_path / "run"))
    stored = next(iter(log.tables())).to_pylist()[0] | {"name": "many"}
    ids = (hashlib.sha256(str(n).encode()).hexdigest() for n in range(100_000))
    log.append(
        [
            stored | {"id": it, "source": f"{n:06}", "file_name": f"{n}.jpg"}
            for n, it in enumerate(ids)
        ]
    )
    page.reload()
    page.get_by_role("button", name="many").click()
    page.keyboard.press("End")
    expect(page.locator("figure.current")).to_contain_text("99999.jpg")
    page.wait_for_function("() => document.querySelector('figure.current img').naturalWidth")
    assert page.locator("#grid figure").count() < 60


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "same-site"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(server, headers):
    assert asked(server, "POST", "/api/names", "{}")[0] == 200
    assert asked(server, "POST", "/api/names", "{}", **headers)[0] == 403


def test_wrong_requests_get_a_cause_and_store_nothing(run, server):
    snapshot = json.loads(
        asked(server, "POST", "/api/view", '{"name": "chair", "view": "kept"}')[1]
    )["snapshot"]
    for call, body in [
        ("view", "{"),
        ("view", {"name": "nobody", "view": "kept"}),
        ("rows", {"snapshot": snapshot, "rows": [10**6]}),
        ("rows", {"snapshot": "old", "rows": [0]}),
        ("label", {"snapshot": snapshot, "labels": {"unknown": True}}),
    ]:
        status, answer, _ = asked(
            server, "POST", f"/api/{call}", body if body == "{" else json.dumps(body)
        )
        assert status == 400 and json.loads(answer)["error"]
    assert not labels(run)
    with pytest.raises(InputError, match="Cannot listen"):
        run.serve(port=urlsplit(server.url).port)


def test_beyond_loopback_the_address_needs_its_token(run, monkeypatch):
    monkeypatch.setattr("imglean.review.server.is_loopback", lambda host: False)
    with run.serve() as server:
        assert asked(server, "GET", "/")[0] == asked(server, "GET", "/?token=wrong")[0] == 403
        status, _, headers = asked(server, "GET", f"/?{urlsplit(server.url).query}")
        cookie = headers["Set-Cookie"].partition(";")[0]
        assert status == asked(server, "POST", "/api/names", "{}", Cookie=cookie)[0] == 200


def test_the_command_prints_its_loopback_address_and_ends_on_ctrl_c(prepared):
    with start("serve", prepared / "run", "--json", stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["url"].startswith("http://127.0.0.1:")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
