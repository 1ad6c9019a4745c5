import json
import shutil
from pathlib import Path

import pytest
from lxml import html

from imglean import InputError, Run
from tests.support.pictures import KEEP_PAINTED, jpeg, write_pools

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def processed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processed")
    photos = write_pools(folder / "photos")
    shutil.copy(photos / "chair/a0.jpg", photos / "chair/copy.jpg")
    (photos / "chair/small.jpg").write_bytes(jpeg(1, 63))
    (photos / "chair/cut.jpg").write_bytes(jpeg(2, 300)[:3000])
    (photos / "chair/text.jpg").write_text("not a picture")
    (photos / "loose.jpg").write_bytes(jpeg(3))
    run = Run(folder / "run", KEEP_PAINTED, workers=2)
    run.add(photos)
    run.process()
    return folder


@pytest.fixture
def copy(processed, tmp_path):
    return Path(shutil.copytree(processed / "run", tmp_path / "run"))


def written(run):
    return {
        path: path.stat().st_mtime_ns
        for folder in ("parts", "report/names")
        for path in (run / folder).rglob("*")
        if path.is_file()
    }


def redone(run, action):
    before = written(run)
    action()
    return [
        path.relative_to(run).parts[1]
        for path, time in written(run).items()
        if before.get(path) != time
    ]


def test_every_file_ends_as_a_row_with_its_reason(processed):
    rows = {
        row["file_name"]: row
        for row in Run(processed / "run").rows()
        if row["name"] in ("chair", None)
    }
    verdicts = {
        name: (rows[f"{name}.jpg"]["status"], rows[f"{name}.jpg"]["reason"])
        for name in ("a0", "copy", "small", "cut", "text", "loose")
    }
    assert verdicts == {
        "a0": ("kept", None),
        "copy": ("dropped", "duplicate"),
        "small": ("dropped", "too_small"),
        "cut": ("failed", "broken"),
        "text": ("failed", "not_image"),
        "loose": ("kept", None),
    }
    assert rows["copy.jpg"]["duplicate_of"] == rows["a0.jpg"]["id"]
    assert rows["small.jpg"]["width"] == 63 and rows["small.jpg"]["score"] is not None


def test_right_images_rank_first_and_make_the_prototypes(processed):
    run = Run(processed / "run")
    rows = list(run.rows())
    for name in ("chair", "hammer", "cup"):
        assert all(
            row["file_name"][0] == "a" for row in [row for row in rows if row["name"] == name][:10]
        )
    prototypes = list(run.rows("prototypes"))
    assert {prototype["name"] for prototype in prototypes} == {"chair", "hammer", "cup"}
    for prototype in prototypes:
        members = [
            row
            for row in rows
            if (row["name"], row["cluster"]) == (prototype["name"], prototype["cluster"])
        ]
        assert len(members) == prototype["size"] and prototype["image_id"] in {
            row["id"] for row in members
        }
        assert all(row["has_outline"] and row["file_name"][0] == "a" for row in members)
        assert all(0 <= value <= 160 for point in prototype["points"] for value in point)


def test_the_worker_count_changes_nothing(processed, tmp_path):
    run = Run(tmp_path, KEEP_PAINTED, workers=1)
    run.add(processed / "photos")
    run.process()
    assert list(run.rows()) == list(Run(processed / "run").rows())


def test_a_rerun_redoes_nothing_and_a_setting_only_what_depends_on_it(copy):
    rows = list(Run(copy).rows())
    assert not redone(copy, Run(copy).process)
    assert not redone(copy, lambda: Run(copy).process(until="filter"))
    assert list(Run(copy).rows()) == rows
    assert set(redone(copy, Run(copy, {"shapes.min_cluster_size": 50}).process)) == {
        "shapes",
        "cut",
        "names",
    }
    assert not list(Run(copy).rows("prototypes"))
    assert not redone(copy, Run(copy).process)  # The run keeps the setting.


def test_moving_the_cut_recomputes_nothing(copy):
    assert any(row["reason"] == "low_score" for row in Run(copy).rows())
    assert set(redone(copy, Run(copy, {"rank.min_score": 0}).process)) == {"cut", "names"}
    assert not any(row["reason"] == "low_score" for row in Run(copy).rows())


def test_a_top_up_shows_at_once_and_redoes_only_its_name(copy, tmp_path):
    run = Run(copy)
    status = run.add(write_pools(tmp_path / "more", ["chair"], right=2, wrong=0, first=500))
    assert "Run `imglean process`" in status.remarks[-1]
    assert [row["score"] for row in run.rows() if row["file_name"].startswith("a50")] == [
        None,
        None,
    ]
    changes = redone(copy, run.process)
    assert changes.count("thumbnail") == changes.count("rank") == 1 and not run.status().remarks


def test_adding_again_stores_only_what_changed(tmp_path):
    photos, run = write_pools(tmp_path / "photos", ["cup"], 2, 0), Run(tmp_path / "run")
    run.add(photos)
    run.add(photos)
    assert len(list((tmp_path / "run").glob("*/**/*.tar"))) == 1
    (photos / "cup/a0.jpg").write_bytes(jpeg(side=70))
    run.add(photos)
    assert [row["width"] for row in run.rows()] == [70, 160]


def test_text_from_a_catalogue_stays_text_in_the_report_and_in_paths(tmp_path):
    evil = '../<script>alert("x")</script>'
    (tmp_path / "a.jpg").write_bytes(jpeg(side=20))
    records = [
        {"path": "a.jpg", "name": evil, "title": evil, "page_url": "javascript:alert(1)", "id": 7},
        {"path": "gone.jpg"},
    ]
    (tmp_path / "list.jsonl").write_text("\n".join(map(json.dumps, records)))
    run = Run(tmp_path / "run")
    run.add(tmp_path / "list.jsonl", curated=True)
    index = Path(run.process().report)
    assert [(row["status"], row["reason"], row.get("input_id")) for row in run.rows()] == [
        ("kept", None, 7),
        ("failed", "unreadable", None),
    ]
    for file in index.parent.rglob("*.html"):
        page = html.fromstring(file.read_text())
        assert not page.xpath("//script[contains(., 'alert')]")
        for link in page.xpath("//@href | //@src"):
            assert link.startswith("data:") or (file.parent / link.partition("?")[0]).exists()
    run.export(tmp_path / "out")
    assert len(list((tmp_path / "out").glob("*/*.jpg"))) == 1


def test_imagefolder_holds_the_kept_bytes_with_credits(processed, tmp_path):
    run = Run(processed / "run")
    count = run.export(tmp_path)
    lines = [json.loads(line) for line in (tmp_path / "metadata.jsonl").read_text().splitlines()]
    assert {line["source"] for line in lines} == {
        row["source"] for row in run.rows() if row["status"] == "kept"
    }
    assert len(list(tmp_path.glob("*/*"))) == count == len(lines)
    assert all(
        (tmp_path / line["file_name"]).read_bytes() == Path(line["source"]).read_bytes()
        for line in lines
    )
    with pytest.raises(InputError, match="not empty"):
        run.export(tmp_path)


@pytest.mark.parametrize(
    "content", [b"no picture", jpeg(side=300)[:3000], jpeg(side=8)], ids=["text", "cut", "tiny"]
)
def test_a_run_with_nothing_usable_still_gets_its_report(tmp_path, content):
    (tmp_path / "photos/cup").mkdir(parents=True)
    (tmp_path / "photos/cup/a.jpg").write_bytes(content)
    run = Run(tmp_path / "run", KEEP_PAINTED, workers=1)
    run.add(tmp_path / "photos")
    status = run.process()
    assert [(name.found, name.kept) for name in status.names] == [(1, 0)] and Path(
        status.report
    ).exists()
