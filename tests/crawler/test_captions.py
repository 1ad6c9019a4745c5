"""Caption lists as a source: reading them, shortlisting, and harvesting from them."""

import gzip
import json
from concurrent.futures import Future

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from cluster.engine import Engine, Worker
from cluster.errors import InputError
from cluster.progress import Progress
from cluster.store import open_store
from imglean import Run
from imglean.captions import lists, shortlists
from imglean.captions.criteria import Criteria, Terms
from tests.cluster.conftest import minio, minio_server  # noqa: F401
from tests.support.commands import imglean
from tests.support.pictures import KEEP_PAINTED, jpeg
from tests.support.sites import Answer

TERMS = [Terms("chair", ("chair", "armchair")), Terms("dog", ("dog",), ("hot dog",)), Terms("yak", ("yak",))]  # fmt: skip
ROWS = [
    ("0.jpg", "Cover for a chair leg", 500, "by", "UNLIKELY"),
    ("1.jpg", "A very old and rather worn chair", 500, "by-nc", "UNLIKELY"),
    ("2.jpg", "Armchair", None, "by", "UNLIKELY"),
    ("chair.jpg", "Chairs", 500, "?", "UNLIKELY"),
    ("4.jpg", "Chair", 20, "by", "UNLIKELY"),
    ("5.jpg", "Chair", 500, "by", "NSFW"),
    ("6.jpg", "The chairman's hot dog", 500, "by", "UNLIKELY"),
    ("7.jpg", None, 500, "by", "UNLIKELY"),
    ("8.jpg", "Dog on a chair", 500, "by", "UNLIKELY"),
]
LAION = pa.Table.from_pylist(
    [
        {"URL": f"http://a.test/{file}", "TEXT": text, "WIDTH": width, "NSFW": nsfw}
        | {"LICENSE": f"creativecommons.org/licenses/{code}/4.0/"}
        for file, text, width, code, nsfw in ROWS
    ]
)
EXPECTED = {"chair": ["chair", "2", "1", "8", "0"], "dog": ["8"], "yak": []}


class Inline(Engine, Worker):
    """Runs tasks in this process, where the tests can set sizes."""

    def __init__(self, workers=1):
        self.count, self.tasks = workers, 0

    def workers(self):
        return [self] * self.count

    def submit(self, function, *arguments):
        self.tasks += 1
        (future := Future()).set_result(function(*arguments))
        return future

    def close(self):
        pass


@pytest.fixture
def search(tmp_path):
    def run(location, columns=None, engine=None, run="run", **criteria):
        found = shortlists.make_shortlists(
            engine or Inline(),
            open_store(tmp_path / run),
            lists.list_files(location),
            columns or {},
            TERMS,
            Criteria(**{"size": 10, "min_side": 64} | criteria),
            Progress(),
        )
        return {name: [hit["source"][14:-4] for hit in found(name)] for name in EXPECTED}

    return run


def write(path, table=LAION):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=2)
    elif path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
    else:
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, table.to_pylist())).encode()))
    return path


@pytest.mark.parametrize("file", ["list.parquet", "list.csv", "list.jsonl.gz"])
def test_rows_are_ranked_by_their_text_and_filtered_by_their_columns(search, tmp_path, file):
    path = write(tmp_path / file)
    assert search(path) == EXPECTED
    assert search(path, licence="commercial", size=2)["chair"] == ["2", "8"]
    assert search(path, min_side=1, safe_search=False, size=4)["chair"] == ["chair", "2", "4", "5"]


def test_lists_as_they_are_published_are_read(search, tmp_path):
    (cc12m := tmp_path / "cc12m.tsv").write_text(
        'http://a.test/1.jpg\ta "big dog\nhttp://a.test/2.jpg\tyak\n'
    )
    assert search(cc12m) == {"chair": [], "dog": ["1"], "yak": ["2"]}
    table = pa.table({"link": LAION["URL"], "alt": LAION["TEXT"].cast(pa.large_string())})
    odd = write(tmp_path / "odd.parquet", table)
    assert search(odd, {"caption": "alt"})["dog"] == ["8"]
    assert search(odd, {"caption": "alt", "source": "link"})["dog"] == ["8"]
    with pytest.raises(InputError, match="--column caption="):
        search(odd)
    with pytest.raises(InputError, match="states no licences"):
        search(cc12m, licence="open")
    odd.write_bytes(odd.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"Cannot read .*odd\.parquet"):
        search(odd)


def test_the_shortlists_do_not_depend_on_how_the_work_is_divided(search, tmp_path, monkeypatch):
    numbers = range(300)
    table = pa.table(
        {
            "url": [f"http://a.test/{number}.jpg" for number in numbers],
            "caption": ["old " * (number * 7 % 11) + ("dog", "yak", "chair")[number % 3] for number in numbers],
        }
    )  # fmt: skip
    expected = search(write(tmp_path / "whole.parquet", table), size=30)
    assert expected["dog"][:3] == ["0", "27", "30"] and len(expected["yak"]) == 30
    write(tmp_path / "folder/a.parquet", table[:200])
    write(tmp_path / "folder/b.csv", table[200:].append_column("author", pa.array(["me"] * 100)))
    for name in ("_ROWS_IN_MEMORY", "_ROWS_IN_BUCKET", "_SECTIONS_AT_ONCE"):
        monkeypatch.setattr(shortlists, name, 9)
    monkeypatch.setattr(lists, "_MIN_PIECE_BYTES", 1)
    monkeypatch.setattr(lists, "_BATCH_ROWS", 16)
    assert search(tmp_path / "folder", engine=(engine := Inline(5)), size=30) == expected
    assert engine.tasks > 5


def test_a_search_is_repeated_only_if_the_list_has_changed(search, tmp_path):
    search(path := write(tmp_path / "list.parquet"))
    assert search(path, engine=(engine := Inline())) == EXPECTED and not engine.tasks
    assert search(write(path, LAION[:2]))["chair"] == ["1", "0"]
    assert len(open_store(tmp_path / "run").list()) == 2


@pytest.mark.slow
def test_a_list_on_s3_is_read_as_a_file_or_a_folder(search, tmp_path, minio):  # noqa: F811
    store = open_store(minio.new_location())
    for key, table in {"a.parquet": LAION[:4], "b.jsonl.gz": LAION[4:]}.items():
        store.write(key, write(tmp_path / key, table).read_bytes())
    assert search(store.location) == EXPECTED
    assert search(store.locate("a.parquet"))["chair"] == ["chair", "2", "1", "0"]
    with pytest.raises(InputError, match="neither a list"):
        search(store.locate("c.parquet"))


@pytest.mark.slow
def test_a_crawl_downloads_only_the_best_rows_with_their_credits(tmp_path, site):
    site.routes["/2.jpg"] = Answer(status=404)
    urls = pa.array([f"{site.url}/{file}" for file, *_ in ROWS])
    path, run = write(tmp_path / "list.parquet", LAION.set_column(0, "URL", urls)), tmp_path / "run"
    options = "--limit", 2, "--allow-network", "127.0.0.0/8", "--workers", 1, "-o", run
    words = "--set", "crawl.keywords=1"
    imglean(
        "crawl", "chair", "armchair", "--source", "captions", "--captions", path, *options, *words
    )
    assert {seen.path for seen in site.asked()} == {"/chair.jpg", "/1.jpg", "/2.jpg"}
    row = next(row for row in Run(run).rows() if row["file_name"] == "1.jpg")
    assert (row["provider"], row["query"], row["rank"]) == ("captions", "chair", 2)
    assert (row["licence"], row["caption"]) == ("CC BY-NC 4.0", ROWS[1][1])
    imglean("verify", run, "--workers", 1)
    with pytest.raises(InputError, match="--captions PATH"):
        Run(run).crawl(["chair"])


@pytest.mark.slow
def test_rounds_pass_over_a_site_whose_pictures_are_dropped(tmp_path, site, new_site):
    poor = new_site()
    poor.routes = {f"/{number}.jpg": Answer(jpeg(number, 40)) for number in range(40)}
    urls = [url for pair in zip(poor.images(40), site.images(40), strict=True) for url in pair]
    path = write(tmp_path / "list.parquet", pa.table({"url": urls, "caption": ["yak"] * 80}))
    settings = KEEP_PAINTED | {"crawl": {"allow_network": "127.0.0.0/8", "keywords": 1}}
    run = Run(tmp_path / "run", settings, workers=1)
    [status] = run.harvest(["yak"], want=25, captions=path, until="filter").names
    assert status.kept >= 25 and len(poor.asked()) == 6


def test_a_missing_list_is_refused_before_a_run_is_made(tmp_path):
    with pytest.raises(InputError, match="neither a list"):
        Run(tmp_path / "run").crawl(["chair"], captions=tmp_path / "absent.parquet")
    assert not (tmp_path / "run").exists()
