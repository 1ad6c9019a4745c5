"""Takedowns and compaction."""

import hashlib
import io
import re
import shutil
from itertools import count

import pyarrow as pa
import pytest
from PIL import Image

from cluster.progress import Progress
from cluster.run.manifest import read_settings, writing
from cluster.run.removals import Removals, mark
from cluster.store import open_store
from cluster.store.folder import FolderStore
from cluster.store.regroup import check_scattered, find_sections, gather
from cluster.store.tables import read_table
from imglean import InputError, Name, Run
from imglean.maintenance.checking import is_shuffle
from imglean.maintenance.compacting import compact_run
from imglean.maintenance.removing import remove_pictures
from tests.released.test_released_formats import exported_splits, unpack
from tests.support.commands import imglean, json_lines
from tests.support.pictures import KEEP_PAINTED, encoded, jpeg, write_pools
from tests.support.sites import Answer

pytestmark = pytest.mark.slow

STRIDE = 7  # Between the changes at which a command is killed. It passes with 1, more slowly.


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A run in which one picture, `secret.jpg`, has left every kind of trace."""
    folder = tmp_path_factory.mktemp("takedown")
    photos = write_pools(folder / "photos", ["chair", "cup"], 6, 2)
    secret = (photos / "chair/a0.jpg").rename(photos / "chair/secret.jpg")
    shutil.copy(secret, photos / "cup/secret-twin.jpg")
    (photos / "chair/secret-edit.jpg").write_bytes(encoded(Image.open(secret), quality=60))
    (photos / "chair/tiny.png").write_bytes(encoded(Image.open(io.BytesIO(jpeg(5, 40))), "PNG"))
    run = Run(folder / "run", KEEP_PAINTED, workers=1)
    run.add(photos, names=[Name("cup", examples=(str(secret),))])
    secret = secret.rename(photos / "chair/secret-moved.jpg")
    (photos / "cup/a1.jpg").write_bytes(jpeg(77))
    run.add(photos)
    run.label("chair", digest_of(secret), True)
    run.move("cup", digest_of(secret), "stool")
    run.process(until="rank")
    run.index()
    run.export(folder / "out", split="50/50")
    store = open_store(folder / "run")
    for key in ("damaged/old/shard.tar", "shards/files/unreferenced.tar"):
        store.write(key, secret.read_bytes())
    return folder


@pytest.fixture
def run(prepared, tmp_path):
    return Run(shutil.copytree(prepared / "run", tmp_path / "run"), workers=1)


def digest_of(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def unpacked(store, key):
    """An object's bytes, with those of any compressed tables in it."""
    tables, data = [], store.read(key)
    if key.endswith(".parquet"):
        tables = [read_table(store, key)]
    elif (is_shuffle(key) or re.fullmatch(r"index/entries/\w+", key)) and check_scattered(
        store, key
    ):
        buckets = int.from_bytes(data[:8], "little") // 8 - 1
        tables = [gather(store, found) for found in find_sections(store, [key], buckets) if found]
    for table in tables:
        with pa.ipc.new_stream(sink := io.BytesIO(), table.schema) as writer:
            writer.write_table(table)
        data += sink.getvalue()
    return data


def traces_of(prepared):
    """The bytes, ids, names and measurements of the secret picture and its copies."""
    store, traces = open_store(prepared / "run"), {b"secret"}
    files = list(prepared.glob("photos/*/secret*"))
    ids = set(map(digest_of, files))
    traces |= {file.read_bytes()[-600:-100] for file in files}
    for image in ids:
        traces |= {image[:12].encode(), bytes.fromhex(image[:16]), bytes.fromhex(image[:16])[::-1]}
    for key in store.list("parts") | store.list("index/features"):
        rows = read_table(store, key).to_pylist() if key.endswith(".parquet") else []
        for row in (row for row in rows if row.get("id") in ids):
            traces |= {row[column] for column in ("thumbnail", "embedding") if column in row}
            if "start" in row:
                traces.add(store.read_range(row["file"], row["start"], row["size"]))
    return traces | {store.read(key) for key in store.list("examples")}


def holders(location, traces):
    store = open_store(location)
    keys = (file.relative_to(location).as_posix() for file in location.rglob("*") if file.is_file())
    return {key for key in keys if any(map(unpacked(store, key).__contains__, traces))}


def verdicts(run):
    return {(row["name"], row["file_name"]): (row["status"], row["reason"]) for row in run.rows()}


def test_a_takedown_leaves_no_trace_and_nothing_brings_it_back(run, prepared, tmp_path):
    traces, image = traces_of(prepared), digest_of(prepared / "photos/chair/secret-moved.jpg")
    assert {key.partition("/")[0] for key in holders(tmp_path / "run", traces)} == {
        *("shards", "rows", "labels", "splits", "parts", "models", "index", "report"),
        *("damaged", "examples"),
    }
    shown = imglean("remove", tmp_path / "run", "--id", image[:20], code=2)
    assert "to remove: 2, including 1 edited" in shown.stdout and "--yes" in shown.stderr
    stages, others = set(), {key for key in verdicts(run) if "secret" not in key[1]}

    class Stages(Progress):
        def update(self, stage, *_):
            stages.add(stage)

    removal = Run(tmp_path / "run", workers=1, progress=Stages()).remove(ids=image[:20])
    assert removal.names == {"chair": 2, "stool": 1}
    assert not any("embedding" in stage or stage == "indexing" for stage in stages)
    assert not holders(tmp_path / "run", traces) and verdicts(run).keys() == others
    assert run.status().report and run.identify(prepared / "photos/cup/a2.jpg")[0].name == "cup"

    assert "3 passed over" in run.add(prepared / "photos").remarks[0]
    run.add(prepared / "run")
    assert run.verify(repair=True).ok and run.remove(ids=image[:20]).pictures == 0
    assert not holders(tmp_path / "run", traces)
    assert verdicts(run).keys() == others


def killed_copies(prepared, tmp_path, monkeypatch, command, stride):
    """Yield copies of the run on which `command` was stopped before a write or a deletion."""
    for last in count(1, stride):
        store, changes = (
            open_store(shutil.copytree(prepared / "run", tmp_path / str(last))),
            count(),
        )
        changing = FolderStore._changing

        def dying(self, changes=changes, last=last, changing=changing):
            if next(changes) >= last + 4:  # The first ones take the lease.
                raise Killed
            return changing(self)

        with monkeypatch.context() as patch:
            patch.setattr(FolderStore, "_changing", dying)
            try:
                command(store)
                return
            except Killed:
                pass
        shutil.rmtree(tmp_path / str(last) / "lease", ignore_errors=True)
        yield open_store(store.location), tmp_path / str(last)


def test_a_takedown_can_be_killed_anywhere(prepared, tmp_path, monkeypatch):
    request = {"id": [digest_of(prepared / "photos/chair/secret-moved.jpg")]}

    def remove(store):
        with writing(store, read_settings(store)):
            remove_pictures(store, request, dry_run=False)

    traces = traces_of(prepared)
    others = {k: v for k, v in verdicts(Run(prepared / "run")).items() if "secret" not in k[1]}
    for store, location in killed_copies(prepared, tmp_path, monkeypatch, remove, STRIDE):
        run = Run(location)
        assert run.verify().ok and others.items() <= verdicts(run).items()
        is_unfinished = bool(Removals.read(store).unfinished)
        assert (
            any("removal was interrupted" in line for line in run.status().remarks) == is_unfinished
        )
        remove(store)
        assert not holders(location, traces) and verdicts(run) == others and run.verify().ok


def test_a_name_goes_with_its_records_but_a_picture_that_moved_away_stays(run, prepared):
    moved = digest_of(prepared / "photos/cup/a2.jpg")
    run.move("cup", moved, "chair")
    with pytest.raises(InputError, match="no name 'cap'"):
        run.remove(names="cap")
    run.remove(names="cup")
    assert [name.name for name in run.status().names] == ["chair", "stool"]
    assert [row["name"] for row in run.rows() if row["id"] == moved] == ["chair"]
    assert run.verify().ok and not open_store(run.status().run).list("examples")


def test_a_crawl_brings_back_no_removed_url_host_author_or_bytes(crawls, new_site, tmp_path):
    site, other = new_site(), new_site()
    page = f'<img src="secret.jpg" alt="secret boat"><img src="b.jpg"><img src="{other.url}/c.jpg">'
    site.routes["/"] = Answer(page, headers={"Content-Type": "text/html"})
    site.routes["/secret.jpg"] = site.routes["/mirror.jpg"] = Answer(jpeg(1))
    listed = [{"source": f"{site.url}/by.jpg", "author": "Ann  Secret"}]
    crawls.fetch(listed)
    rows = crawls.harvest("boat", seeds=[site.url])
    image = rows[f"{site.url}/secret.jpg"]["id"]
    with pytest.raises(InputError, match=r"has the host 'a\.test'"):
        crawls.run.remove(hosts="a.test")
    assert crawls.run.remove(ids=image, hosts=other.url, authors="ann secret").pictures == 3
    traces = {b"secret", b"Secret", image.encode(), other.url.encode(), jpeg(1)}
    assert not holders(tmp_path / "run0", traces)

    site.seen.clear()
    other.seen.clear()
    site.routes["/new"] = site.routes["/"]
    listed += [{"source": f"{site.url}/by2.jpg", "author": "ANN SECRET"}]
    crawls.fetch([*listed, f"{site.url}/mirror.jpg", f"{other.url}/d.jpg"])
    assert list(crawls.harvest("boat", seeds=[site.url, f"{site.url}/new"])) == [
        f"{site.url}/b.jpg"
    ]
    assert {seen.path for seen in site.seen if ".jpg" in seen.path} == {"/mirror.jpg"}
    assert not other.seen and not holders(tmp_path / "run0", traces)


def test_a_run_of_format_1_keeps_its_splits_through_every_change(tmp_path):
    expected, run = unpack("classic", tmp_path), Run(tmp_path / "run", workers=1)
    first, second, *_ = (row for row in expected["images"] if row["status"] == "kept")
    store = open_store(tmp_path / "run")
    with writing(store, read_settings(store)):
        remove_pictures(store, {"id": [first["id"]]}, dry_run=False)
        compact_run(store, True, Progress())
    run.move(second["name"], second["id"], "moved")
    run.rename(first["name"], "renamed")
    splits = exported_splits(run, tmp_path / "export")
    assert splits == {key: split for key, split in expected["splits"].items() if key != first["id"]}
    assert run.verify().ok and not holders(tmp_path / "run", {first["id"][:12].encode()})


def test_a_mended_row_file_of_format_1_keeps_its_splits(tmp_path):
    expected, store = unpack("classic", tmp_path), open_store(tmp_path / "run")
    with writing(store, read_settings(store)):  # It is now of format 2.
        store.write(min(store.list("rows")), b"")
    assert Run(tmp_path / "run").verify(repair=True).ok
    assert exported_splits(Run(tmp_path / "run"), tmp_path / "export") == expected["splits"]


def test_the_commands(tmp_path):
    photos, location = write_pools(tmp_path / "photos", ["chair", "cup"], 2, 0), tmp_path / "run"
    Run(location).add(photos)
    imglean("move", location, "cup", digest_of(photos / "cup/a0.jpg")[:8], "--to", "mug")
    imglean("rename", location, "chair", "seat")
    imglean("merge", location, "cup", "--into", "seat")
    [removal] = json_lines("remove", location, "--name", "seat", "--yes", "--json")
    assert (removal["pictures"], removal["names"]) == (3, {"seat": 3})
    assert "now takes" in imglean("compact", location).stdout
    assert verdicts(Run(location)) == {("mug", "a0.jpg"): ("kept", None)}


def test_a_host_covers_its_subdomains_and_no_others():
    removals = Removals({mark("host", "example.org")})
    hosts = "example.org", "IMG.Example.org.:8080", "notexample.org", "example.org.test"
    covered = [removals.covers({"source": f"https://{host}/a.jpg"}) for host in hosts]
    assert covered == [True, True, False, False]


def test_compaction_frees_space_and_keeps_every_row(run, prepared, tmp_path):
    run.label("cup", digest_of(prepared / "photos/cup/a3.jpg"), False)
    run.process(until="rank")
    store, rows = open_store(tmp_path / "run"), list(run.rows())
    sizes = [sum(store.list("shards").values())]
    for dropped in (False, True):
        result = run.compact(dropped=dropped)
        sizes.append(sum(store.list("shards").values()))
        assert list(run.rows()) == rows and run.verify().ok and not store.list("damaged")
    kept = {row["id"] for row in rows if row["status"] == "kept"}
    assert result.discarded == len({row["id"] for row in rows} - kept) > 1
    assert sizes[0] > sizes[1] > sizes[2] and run.verify().images == len(kept)
    run.add(prepared / "photos")
    run.process(until="rank")
    assert list(run.rows()) == rows

    # Nothing revives a picture without its bytes: not a label, a lower cut or new measurements.
    tiny = digest_of(prepared / "photos/chair/tiny.png")
    run.label("chair", tiny, True)
    store.delete([*store.list("parts/embedding"), *store.list("parts/by-name")])
    lenient = Run(tmp_path / "run", {"rank.min_score": 0, "filter.min_side": 8}, workers=1)
    lenient.process(until="rank")
    assert verdicts(run)["chair", "tiny.png"] == ("dropped", "too_small")
    assert {row["id"] for row in run.rows(status="kept")} == kept
    assert run.export(tmp_path / "out") >= len(kept)


def test_a_compaction_can_be_killed_anywhere(prepared, tmp_path, monkeypatch):
    def compact(store):
        with writing(store, read_settings(store)):
            compact_run(store, True, Progress())

    rows, sizes = list(Run(prepared / "run").rows()), set()
    for store, location in killed_copies(prepared, tmp_path, monkeypatch, compact, STRIDE):
        run = Run(location)
        assert run.verify().ok and list(run.rows()) == rows and run.export(f"{location}-out")
        compact(store)
        assert run.verify().ok and list(run.rows()) == rows
        sizes.add(sum(store.list("shards").values()))
    assert len(sizes) == 1
