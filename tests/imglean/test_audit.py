"""Auditing a dataset or a run, and which split keeps a copy."""

import shutil
from pathlib import Path

import pytest
from lxml import html
from PIL import Image
from sklearn.datasets import load_sample_images

from cluster.run.lease import hold_lease
from cluster.store import open_store
from imglean import InputError, Run, audit_dataset
from imglean.dataset.labels import append_labels
from tests.support.commands import imglean, json_lines
from tests.support.neural import needs_networks
from tests.support.pictures import write_pools

PAGODA, FLOWER = (Image.fromarray(rgb).reduce(2) for rgb in load_sample_images().images)
HOSTILE = "<img src=x onerror=alert(1)>.jpg"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit") / "pets"
    write_pools(folder / "train", ("chair", "cup"), right=3, wrong=0)
    write_pools(folder / "test", ("chair", "cup"), right=1, wrong=0, first=50)
    PAGODA.save(folder / "train/chair/large.jpg")
    PAGODA.resize((240, 160)).transpose(0).save(folder / "test/chair/small.jpg")
    shutil.copy(folder / "train/cup/a0.jpg", folder / "train/cup/again.jpg")
    FLOWER.save(folder / "train/cup/flower.jpg")
    FLOWER.crop((20, 10, 300, 200)).save(folder / "train/chair" / HOSTILE)
    (folder / "train/cup/empty.jpg").touch()
    (folder / "train/cup/cut.jpg").write_bytes((folder / "train/cup/a1.jpg").read_bytes()[:900])
    Image.new("RGB", (99, 99), "white").save(folder / "test/cup/white.png")
    return folder


@pytest.fixture
def run(dataset, tmp_path):
    (run := Run(tmp_path / "run", {"filter.keep_drawings": True}, workers=1)).add(dataset)
    return run


EXPECTED = [
    ("leak", "test/chair/small.jpg", "train/chair/large.jpg"),
    ("copy", "train/cup/a0.jpg", "train/cup/again.jpg"),
    ("conflict", f"train/chair/{HOSTILE}", "train/cup/flower.jpg"),
    ("outlier", "test/chair/small.jpg", "train/chair/large.jpg"),  # A pagoda among chairs.
    ("broken", "test/cup/white.png"),
    ("broken", "train/cup/cut.jpg"),
    ("broken", "train/cup/empty.jpg"),
]


def summary(findings):
    return [
        (found["kind"], *(source.partition("/pets/")[2] for source in found["sources"]))
        for found in (found if isinstance(found, dict) else vars(found) for found in findings)
    ]


def state(folder):
    return {file: file.stat().st_mtime_ns for file in [folder, *folder.rglob("*")]}


def test_a_folder_is_audited_and_left_as_it_was(dataset):
    before = state(dataset)
    said = imglean("audit", ".", "--workers", 1, cwd=dataset).stdout
    assert "16 pictures under 2 names: 12 in train, 4 in test." in said
    assert "25.0% of test (1 picture) has a copy in train." in said
    page = dataset.parent / "pets-audit.html"
    findings = json_lines("audit", dataset, "--json", "--workers", 1, "--page", page)
    assert summary(findings) == EXPECTED
    assert findings[0]["keep"] == findings[0]["sources"][0]
    assert findings[0]["splits"] == ["test", "train"]
    assert [found["reason"] for found in findings[4:6]] == ["blank", "broken"]
    assert state(dataset) == before
    document = html.parse(page)
    assert document.xpath("//section/@id") == ["leak", "copy", "conflict", "outlier", "broken"]
    assert [url[:11] for url in document.xpath("//img/@src")] == ["data:image/"] * 9
    assert f"train/chair/{HOSTILE}" in document.xpath("//bdi/text()")


def test_an_archive_is_audited_like_its_folder(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    audit = audit_dataset(shutil.make_archive("pets", "zip", dataset), workers=1)
    assert [finding.kind for finding in audit.findings] == [kind for kind, *_ in EXPECTED]
    assert Path(audit.page) == tmp_path / "pets-audit.html"


def test_a_run_gives_the_same_findings_before_and_after_processing(run, tmp_path):
    rows = list(run.rows())
    assert summary(run.audit().findings) == EXPECTED
    assert list(run.rows()) == rows
    run.process(until="rank")
    with hold_lease(open_store(tmp_path / "run")):  # There is nothing left to measure.
        audit = run.audit()
    assert summary(audit.findings) == EXPECTED
    assert Path(audit.page) == tmp_path / "run/report/audit.html"
    conflict = audit.of_kind("conflict")[0]
    append_labels(open_store(tmp_path / "run"), [(conflict.names[0], conflict.ids[0], False)])
    assert run.audit().counts["conflict"] == 0


def test_the_test_set_keeps_its_copy_even_if_that_is_worse(dataset, run, tmp_path):
    (other := tmp_path / "more/train/hammer").mkdir(parents=True)
    PAGODA.save(other / "renamed.png")
    run.add(tmp_path / "more")
    run.process(until="filter")
    rows = {row["file_name"]: row for row in run.rows()}
    assert rows["small.jpg"]["status"] == "kept"
    assert rows["large.jpg"]["duplicate_of"] == rows["small.jpg"]["id"]
    run.export(tmp_path / "out")
    copies = {rows[name]["id"][:20] for name in ("small.jpg", "large.jpg", "renamed.png")}
    exported = [file for file in (tmp_path / "out").rglob("*") if file.stem in copies]
    assert [file.parts[-3:-1] for file in exported] == [("test", "chair")]


def test_wrong_calls_are_refused_before_any_work(dataset, tmp_path):
    (mine := tmp_path / "mine.html").write_text("mine")
    for location, options, message in [
        (dataset, {"page": mine}, "is no audit page"),
        (dataset, {"page": tmp_path / "no/such.html"}, "Cannot write"),
        (tmp_path / "absent", {"page": tmp_path / "new.html"}, "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            audit_dataset(location, **options)
    assert mine.read_text() == "mine"


@needs_networks
@pytest.mark.xdist_group("neural")
@pytest.mark.parametrize("names", [("chair", "hammer"), ("class 1", "class 2")])
def test_a_wrong_name_is_found_whether_or_not_the_model_knows_the_names(tmp_path, names):
    folder = write_pools(tmp_path / "pets", ("chair", "hammer"), right=9, wrong=0)
    (folder / "hammer/a3.jpg").rename(folder / "chair/stray.jpg")
    for old, new in zip(("chair", "hammer"), names, strict=True):
        (folder / old).rename(folder / new)
    audit = audit_dataset(folder, {"models": "neural"}, workers=1, page=tmp_path / "page.html")
    [wrong] = audit.of_kind("wrong_name")
    assert summary([wrong]) == [("wrong_name", f"{names[0]}/stray.jpg")]
    assert wrong.suggested_name == names[1]
    assert wrong.margin > 0
