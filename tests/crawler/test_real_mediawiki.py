"""The MediaWiki client against Debian's MediaWiki, on loopback with SQLite."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from imglean import Run
from tests.support.commands import wait_until
from tests.support.pictures import jpeg
from tests.support.servers import free_port, is_listening, missing

pytestmark = pytest.mark.slow

WIKI = Path("/usr/share/mediawiki")
FILES = 55  # More than one page of results.


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    if not (WIKI.exists() and shutil.which("php")):
        missing("Debian's mediawiki and php-sqlite3")
    folder, port = tmp_path_factory.mktemp("wiki"), free_port()
    config = folder / "LocalSettings.php"
    environment = os.environ | {"MW_CONFIG_FILE": str(config)}

    def maintain(script, *arguments, **options):
        command = ["php", WIKI / "maintenance" / script, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr

    maintain(
        "install.php",
        *("--dbtype=sqlite", f"--dbpath={folder}", f"--confpath={folder}", "--scriptpath="),
        *(f"--server=http://127.0.0.1:{port}", f"--pass={os.urandom(12).hex()}", "Test", "Admin"),
    )
    root = folder / "www"
    (root / "files").mkdir(parents=True)
    for script in ("api.php", "index.php"):
        (root / script).write_text(f"<?php chdir('{WIKI}'); require '{WIKI}/{script}';")
    with config.open("a") as file:
        file.write(
            f"$wgUploadDirectory = '{root}/files'; $wgUploadPath = '/files'; $wgEnableUploads = true;"
            "$wgUseImageMagick = false; $wgPingback = false; $wgUseInstantCommons = false;"
            "$wgDefaultSkin = 'fallback'; $wgJobRunRate = 0; $wgArticlePath = '/index.php/$1';"
        )
    (uploads := folder / "uploads").mkdir()
    for number in range(FILES):
        (uploads / f"Oak_chair_{number}.jpg").write_bytes(
            jpeg(number, 1100 if number == 0 else 300)
        )
    # Plain MediaWiki reads Commons' `filetype:bitmap` as words, so the descriptions hold them.
    maintain("importImages.php", "--comment=A chair. filetype:bitmap", uploads)
    maintain(
        "edit.php",
        "Chair",
        input="A chair is a seat. [[File:Oak chair 0.jpg|thumb|Oak seat]] It has legs.",
    )
    sculptors = "* [[Henry Moore]], [[England]]\n* [[David Smith (sculptor)|Smith]]\n== See also ==\n* [[Chair]]"
    maintain("edit.php", "List of sculptors", input=sculptors)
    maintain("rebuildtextindex.php")
    serve = ["php", "-S", f"127.0.0.1:{port}", "-t", root]
    with subprocess.Popen(serve, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield {"url": f"http://127.0.0.1:{port}/api.php", "per_minute": 6000}
        finally:
            server.terminate()


def test_file_search_pages_through_every_upload(api, crawls):
    rows = crawls.harvest("chair", sources=["commons"], providers={"commons": api}).values()
    assert not crawls.summary.provider_failures
    assert sorted(row["rank"] for row in rows if row["status"] == "kept") == list(
        range(1, FILES + 1)
    )
    [scaled] = [row for row in rows if row["title"] == "Oak chair 0"]
    assert scaled["width"] == 960 and scaled["page_url"].endswith("File:Oak_chair_0.jpg")


def test_an_article_gives_its_picture_with_context_and_file_details(api, crawls):
    [row] = crawls.harvest("chair", sources=["wikipedia"], providers={"wikipedia": api}).values()
    assert (row["status"], row["mode"], row["width"]) == ("kept", "page", 960)
    assert (row["title"], row["caption"]) == ("Oak chair 0", "Oak seat")
    assert "is a seat" in row["context10"] and row["page_url"].endswith("/Chair")


def test_a_list_page_gives_its_names(api, tmp_path):
    crawl = {
        "providers.wikipedia": api,
        "contact": "me@example.org",
        "allow_network": "127.0.0.0/8",
    }
    names = Run(tmp_path, {"crawl": crawl}).wikipedia_names("List of sculptors")
    assert names == ["Henry Moore", "David Smith"]
