# ruff: noqa: F401, F811 (Fixtures are imported.)
"""The review page's server, and its refusals."""

import http.client
import json
import signal
import subprocess
import threading
import time
from urllib.parse import urlsplit

import pytest

from imglean import InputError, Run
from imglean.review.api import ReviewApi
from tests.support.commands import start
from tests.support.review import labels, location, prepared, run, server

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review")]


def asked(server, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=30)
    connection.request(
        method, path, body, {key.replace("_", "-"): value for key, value in headers.items()}
    )
    response = connection.getresponse()
    return response.status, response.read(), response.headers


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


def called(server, method, **values):
    status, answer, _ = asked(server, "POST", f"/api/{method}", json.dumps(values))
    return status, json.loads(answer)


def test_wrong_requests_get_a_cause_and_store_nothing(run, server):
    listing = called(server, "view", names=["chair"], view="kept", filters={})[1]["listing"]
    unknown = {"name": "chair", "id": "unknown", "verdict": True}
    for method, values in [
        ("view", {"names": ["nobody"], "view": "kept", "filters": {}}),
        ("view", {"names": ["chair"], "view": "cluster x", "filters": {}}),
        ("view", {"names": ["chair"], "view": "kept", "filters": {"size": "big"}}),
        ("pictures", {"listing": listing, "ranges": [[0, 10**6]]}),
        ("correct", {"listing": listing, "place": 0, "x": 2, "y": 0, "tool": "inside"}),
        ("label", {"request": "a", "changes": [unknown]}),
        ("export", {"folder": "a/../../b", "format": "imagefolder", "options": {}}),
        ("export", {"folder": "a", "format": "imagefolder", "options": {"update": True}}),
    ]:
        status, answer = called(server, method, **values)
        assert status == 400 and answer["error"], values
    assert asked(server, "POST", "/api/view", "{")[0] == 400
    assert called(server, "cards", listing="old", page=0)[0] == 410
    assert not labels(run)
    with pytest.raises(InputError, match="Cannot listen"):
        run.serve(port=urlsplit(server.url).port)


def test_a_label_that_is_sent_twice_can_still_be_undone(run, server):
    change = {"name": "chair", "id": next(run.rows())["id"], "verdict": False}
    first, again = (called(server, "label", request="a", changes=[change])[1] for _ in range(2))
    assert first == again and labels(run)
    called(server, "label", request="b", changes=again["undo"])
    assert not labels(run)


def test_undoing_a_move_restores_the_labels_at_both_of_its_ends(run, server):
    image = next(run.rows())["id"]

    def label(request, changes):
        return called(server, "label", request=request, changes=changes)[1]["undo"]

    label("a", [{"name": "chair", "id": image, "verdict": "key"}])
    label("b", [{"name": "key", "id": image, "verdict": False}])
    before = list(run.rows())
    undo = label("c", [{"name": "chair", "id": image, "verdict": None}])
    assert not labels(run)
    label("d", undo)
    assert list(run.rows()) == before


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


def test_a_closed_server_leaves_no_thread_that_python_would_kill_at_exit(run, monkeypatch):
    monkeypatch.setattr(ReviewApi, "warm_up", lambda api: time.sleep(0.3))
    before = set(threading.enumerate())
    with run.serve() as server:
        assert asked(server, "GET", "/pictures/unknown/160")[0] == 400
    assert set(threading.enumerate()) <= before


def test_closing_the_server_interrupts_its_job_and_frees_the_run(run, monkeypatch):
    process, is_running = Run.process, threading.Event()

    def endless(self, **_):
        is_running.set()
        while True:
            self._progress.update("ranking", 0, 1)
            time.sleep(0.01)

    monkeypatch.setattr(Run, "process", endless)
    before = set(threading.enumerate())
    with run.serve() as server:
        called(server, "rerank")
        assert is_running.wait(30)
    assert set(threading.enumerate()) <= before
    assert process(run).obtained
