"""The manual's commands and programs, run as they are written."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from imglean import Run
from imglean.cli import app
from imglean.demo.drawing import draw
from imglean.demo.hosting import hosted_web
from tests.support import silhouettes
from tests.support.collection import painting, photo_of
from tests.support.commands import imglean
from tests.support.pictures import encoded, write_pools

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
TUTORIALS = [
    ROOT / f"docs/{entry}.md"
    for entry in ("first-harvest", "exports", "shapes", "identification", "python")
]


def examples(page):
    """A command's arguments, or a program's text."""
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            yield code
        else:
            lines = re.findall(r"(?:^|-- |^ +)imglean (.*)", code, re.MULTILINE)
            yield from (shlex.split(line, comments=True) for line in lines)


def run_examples(pages, folder, web):
    """Give what each command printed, by its first two words."""
    web.settings["crawl"].pop("limit", None)  # It would be a cap on `--want`.
    (folder / "web.yaml").write_text(json.dumps(web.settings))
    said = {}
    for example in (example for page in pages for example in examples(page)):
        if isinstance(example, str):
            subprocess.run([sys.executable, "-c", example], cwd=folder, check=True)
        elif example[0] != "serve":  # It never ends, and has tests of its own.
            pointed = ["--config", "web.yaml"] * (example[0] == "harvest")
            said[" ".join(example[:2])] = imglean(*example, *pointed, cwd=folder).stdout
    return said


@pytest.mark.parametrize("page", PAGES, ids=lambda entry: entry.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for arguments in (entry for entry in examples(page) if isinstance(entry, list)):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("imglean", arguments)
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", entry).replace(" ", "-") for entry in headings]


@pytest.mark.slow
@pytest.mark.parametrize("pages", [[ROOT / "README.md"], TUTORIALS], ids=["README", "tutorials"])
def test_the_examples_run_in_turn(tmp_path, site, pages):
    (tmp_path / "classes.txt").write_text("chair\nhammer\n")
    write_pools(tmp_path / "photos", ["cup"], 3, 0)
    silhouettes.write_specimens(tmp_path / "specimens", 2, 6)
    pictures = {
        "work": painting(1),
        "visitor": photo_of(painting(1)),
        "holiday": painting(2),
        "scene": draw("chair", 1, is_plain=True),
    }
    for name, picture in pictures.items():
        (tmp_path / f"{name}.jpg").write_bytes(encoded(picture))
    (tmp_path / "collection.csv").write_text("path,title,creator\nwork.jpg,Rain,Workshop\n")
    site.routes["/"] = lambda seen: (
        {"parse": {"text": '<li><a title="Henry Moore">Moore</a></li>'}}
        if seen.query["action"] == "parse"
        else {"batchcomplete": True}
    )
    with hosted_web(
        {entry: [] for entry in ("chair", "hammer", "Henry Moore", "Eiffel Tower")}, size=40
    ) as web:
        web.settings["crawl"]["providers"]["wikipedia"]["url"] = site.url
        said = run_examples(pages, tmp_path, web)
    assert "Rain, Workshop" in said["identify museum"]
    assert pages != TUTORIALS or "chair (" in said["shapes find"]


@pytest.mark.slow
def test_a_dataset_is_audited_and_cleaned(tmp_path):
    train = write_pools(tmp_path / "dataset/train", ("chair", "hammer", "cup"), 9, 0)
    test = write_pools(tmp_path / "dataset/test", ("chair", "hammer", "cup"), 2, 0, first=20)
    shutil.copy(test / "chair/a20.jpg", train / "chair/leak.jpg")
    (train / "hammer/a3.jpg").rename(train / "chair/stray.jpg")
    with hosted_web({"chair": []}, size=40) as web:
        said = run_examples([ROOT / "docs/audit.md"], tmp_path, web)
    findings = [json.loads(line) for line in said["audit dataset"].splitlines()]
    assert {"leak", "wrong_name"} <= {finding["kind"] for finding in findings}
    assert (tmp_path / "dataset-audit.html").exists()
    rows = {row["file_name"]: row for row in Run(tmp_path / "cleaning").rows()}
    assert (rows["leak.jpg"]["status"], rows["stray.jpg"]["name"]) == ("dropped", "hammer")
    assert "cup" not in {row["name"] for row in rows.values()}
    assert said["export more"].startswith("Exported")
