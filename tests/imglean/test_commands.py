import json
import os
import pty
import subprocess
import sys
from urllib.request import urlopen

import pytest

from imglean.demo.hosting import hosted_web
from tests.support.commands import command, imglean, json_lines
from tests.support.pictures import write_pools

pytestmark = pytest.mark.slow

FIELDS = {
    *("id", "name", "source", "page_url", "status", "reason", "width", "height", "duplicate_of"),
    *(
        "drawing",
        "score",
        "has_outline",
        "cluster",
        "title",
        "creator",
        "author",
        "licence",
        "lat",
        "lon",
    ),
}


@pytest.fixture
def web(tmp_path):
    """A settings file for the demo web that gives no contact, and a way to see its requests."""
    with hosted_web({"chair": []}, size=30) as web:
        del web.settings["crawl"]["contact"]
        (tmp_path / "web.yaml").write_text(json.dumps(web.settings))
        origin = web.settings["crawl"]["providers"]["commons"]["url"].partition("/w/")[0]
        yield tmp_path / "web.yaml", lambda: json.load(urlopen(f"{origin}/requests"))


def test_demo(tmp_path):
    done = imglean("demo", "-o", tmp_path)
    assert f"Report: {tmp_path}/report/index.html" in done.stdout and "downloading" in done.stderr
    rows = json_lines("table", tmp_path, "images")
    assert set(rows[0]) >= FIELDS
    assert {row["reason"] for row in rows} >= {
        None,
        "duplicate",
        "too_small",
        "broken",
        "not_found",
        "robots",
        "noai",
    }
    assert {(row["provider"], row["mode"]) for row in rows} == {
        ("commons", "image"),
        ("openverse", "image"),
        ("openverse", "neighbour"),
        ("wikipedia", "page"),
    }
    assert all(row["author"] and row["licence"] for row in rows if row["mode"] != "neighbour")
    assert {row["name"] for row in json_lines("table", tmp_path, "prototypes")} == {
        "chair",
        "cup",
        "hammer",
        "key",
    }
    [status] = json_lines("status", tmp_path, "--json")
    assert sum(name["found"] for name in status["names"]) == len(rows)


def test_demo_serves_a_folder(tmp_path):
    photos = write_pools(tmp_path / "photos", ["key", "Tea cup"], 6, 0)
    [status] = json_lines(
        "demo",
        "-o",
        tmp_path / "run",
        "--images",
        photos,
        "--until",
        "filter",
        "--keep-drawings",
        "--json",
    )
    assert [(name["name"], name["kept"]) for name in status["names"]] == [
        ("key", 6),
        ("Tea cup", 6),
    ]


def test_demo_takes_names(tmp_path):
    (tmp_path / "names.txt").write_text("teapot\nÉpée\n")
    [status] = json_lines(
        "demo",
        "-o",
        tmp_path / "run",
        "--names",
        tmp_path / "names.txt",
        "--limit",
        8,
        "--until",
        "filter",
        "--json",
    )
    assert {row["name"] for row in status["names"] if row["kept"]} == {"teapot", "Épée"}


def test_dry_run_shows_queries_and_fetches_no_image(web, wordnet, tmp_path):
    config, requests = web
    done = imglean(
        "harvest",
        "chair",
        "--dry-run",
        "--config",
        config,
        "--contact",
        "a@b.org",
        "-o",
        tmp_path / "run",
    )
    assert (
        "chair.n.01" in done.stdout and "armchair" in done.stdout and "antique chair" in done.stdout
    )
    assert [key for key in requests() if "extracts" not in key and "/requests" not in key] == []
    assert not (tmp_path / "run").exists()


def test_the_contact_is_needed_and_may_come_from_the_environment(web, tmp_path):
    arguments = "crawl", "chair", "--limit", 3, "--config", web[0], "-o", tmp_path / "run"
    assert "--contact" in imglean(*arguments, code=2).stderr and not (tmp_path / "run").exists()
    imglean(*arguments, env=os.environ | {"IMGLEAN_CONTACT": "me@example.org"})


def test_the_contact_is_asked_for_at_a_terminal(web, tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"me@example.org\n")
    arguments = command("crawl", "chair", "--limit", 3, "--config", web[0], "-o", tmp_path / "run")
    done = subprocess.run(
        arguments, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL, timeout=60
    )
    assert done.returncode == 0 and b"how to reach you" in os.read(keyboard, 4096)


def test_nothing_obtained_is_exit_1(site, tmp_path):
    (tmp_path / "urls.txt").write_text(site.images(1)[0])
    done = imglean("fetch", tmp_path / "urls.txt", "-o", tmp_path / "run", code=1)
    assert "1 private_address" in done.stdout and not site.seen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["process", "nowhere"], "not an imglean run"),
        (["table", "nowhere", "chairs"], "Unknown table"),
        (["add", "nowhere", "-o", "run"], "does not exist"),
        (["fetch", "nowhere.csv", "-o", "run"], "Cannot read nowhere.csv"),
        (["harvest", "-o", "run"], "at least one name"),
        (["harvest", "chair"], "-o RUN"),
        (["harvest", "chair", "-o", "run", "--limit", "0"], "crawl.limit"),
        (["harvest", "chair", "-o", "run", "--seed-url", "file:///etc"], "not an http"),
        (["harvest", "chair", "-o", "run", "--config", "nowhere.yaml"], "Cannot read"),
    ],
)
def test_a_wrong_call_is_exit_2_and_writes_nothing(tmp_path, arguments, message):
    assert message in imglean(*arguments, code=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_help_imports_nothing_heavy():
    script = "import sys, imglean.cli; print({'numpy', 'pyarrow', 'scrapy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
