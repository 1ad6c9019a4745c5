import csv
import gzip
import json
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.run.rows import Log
from imglean import InputError, Name, Run
from imglean.inputs.catalogues import read_url_list
from imglean.inputs.folders import local_images
from imglean.inputs.names import checked_names, read_names
from imglean.paths import safe_key
from imglean.settings import Settings, read_assignments, resolve, setting_keys
from tests.support.pictures import write_pools
from tests.support.runs import contents

URL = "https://a.test/w_1,h_2/a.jpg"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="list.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "name,sense,keywords\ncrane,bird,\ncup,,mug;tea cup\n",
        '\ufeffMy objects;;\r\n\r\n NAME ;Sense;Keywords\r\n;;\r\ncrane;bird\r\ncup;;"mug, tea cup"\r\n',
        "keywords\tname\tsense\n\tcrane\tbird\nmug|tea cup\tcup\t",
    ],
)
def test_names_tables(saved, text):
    assert list(read_names(saved(text))) == [
        Name("crane", "bird"),
        Name("cup", None, ("mug", "tea cup")),
    ]


@pytest.mark.parametrize(
    "text", ["chair\n\n# later\n Moore, Henry \nchair", 'Name\r\nchair,,\r\n"Moore, Henry"\r\n']
)
def test_plain_names(saved, text):
    assert [name.text for name in checked_names(read_names(saved(text)))] == [
        "chair",
        "Moore, Henry",
    ]


@pytest.mark.parametrize("file", ["names.txt", "names.csv"])
def test_a_name_that_reads_like_a_heading_drops_nothing(saved, file):
    def read(text):
        return [name.text for name in read_names(saved(text, file))]

    assert read("chair\ntable\nname\nlamp") == ["chair", "table", "name", "lamp"]
    assert read("# furniture\n\nname\nlamp") == read("sep=,\nname\nlamp") == ["lamp"]
    assert [name.text for name in read_names(saved('Report\n""\nname\nlamp'))] == ["lamp"]
    with pytest.raises(InputError, match="line 6: 'name' could be a heading or a name"):
        read("a\nb\nc\nd\n\nname\nlamp")


def test_lines_of_a_plain_list_are_not_taken_for_a_header(saved):
    names = read_names(saved("# kind, name\nchair\nStreet, Name\nlamp", "names.txt"))
    assert [name.text for name in names] == ["chair", "Street, Name", "lamp"]
    rows = read_url_list(saved(f"{URL}\nurl\n{URL}2", "urls.txt"), {})
    assert [row["source"] for row in rows] == [URL, "url", f"{URL}2"]


def test_descriptions_exclusions_and_examples(saved, tmp_path):
    (tmp_path / "bats").mkdir()
    picture = saved(b"", "bats/a, b.jpg")
    table = 'Name,Description,Not,Examples\nbat,"a small, flying mammal",club; cricket bat;,"{}"\n'
    assert list(read_names(saved(table.format("bats/; bats\\a, b.jpg")))) == [
        Name(
            "bat",
            description="a small, flying mammal",
            exclusions=("club", "cricket bat"),
            examples=(str(picture.parent), str(picture)),
        )
    ]
    with pytest.raises(InputError, match="line 2: the example 'cats' does not exist"):
        list(read_names(saved(table.format("cats"))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("object,sense\ncrane,bird", "no column is headed `name`"),
        ("name,sense\n,bird", "line 2: no name"),
        ("name,keywords\ncup,mug,beaker", "line 2: 3 values under 2 columns"),
        ('name,sense\n"cup,\nchair,', "bad quotes"),
        ("name,sense\ncrane,bird\ncrane,device", "given twice"),
        ("café".encode("cp1252"), "not UTF-8"),
        ("chair".encode("utf-16"), "not UTF-8"),
        ("\n", "at least one name"),
    ],
)
def test_a_bad_names_file_names_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        checked_names(read_names(saved(content)))


def test_url_lists_of_every_format_read_alike(saved, tmp_path):
    record = {"URL": URL, "TEXT": '"Big" chair', "lat": 48.5, "note": "x"}
    pq.write_table(pa.Table.from_pylist([record]), tmp_path / "a.parquet")
    files = [
        tmp_path / "a.parquet",
        saved(f'Export\n\nURL;TEXT;Latitude;note\n{URL};"""Big"" chair";48,5;x\n'),
        saved(f'caption\turl\tlat\tnote\n"Big" chair\t{URL}\t48.5\tx', "a.tsv"),
        saved(gzip.compress(json.dumps(record).encode() + b"\n\n"), "a.JSONL.gz"),
        saved(json.dumps([record], indent=1), "a.json"),
    ]
    expected = {"source": URL, "caption": '"Big" chair', "lat": 48.5, "extra": '{"note":"x"}'}
    assert [list(read_url_list(file, {})) for file in files] == [[expected]] * 5
    assert list(read_url_list(tmp_path, {})) == [expected] * 5
    assert [row["source"] for row in read_url_list(saved(f"My list\n{URL}\n\nnonsense"), {})] == [
        URL,
        "nonsense",
    ]
    assert list(read_url_list(saved(f'a,b\nx,"{URL}"'), {"source": "b", "caption": "a"})) == [
        {"source": URL, "caption": "x"}
    ]


def test_a_position_in_full_width_digits(saved):
    [row] = read_url_list(saved("url,lat\nhttp://a,\uff0d\uff14\uff18\uff0e\uff15"), {})
    assert row["lat"] == -48.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2", "holds no URLs"),
        (f"big\tsmall\n{URL}\t{URL}", "no column `url` among big, small. Choose one"),
        ("url,lat\nhttp://a,95", "line 2: lat"),
    ],
)
def test_a_bad_url_list_names_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        list(read_url_list(saved(content), {}))


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.just("\n"), min_size=1),
        max_size=4,
    ),
    st.sampled_from(",;|"),
)
def test_any_caption_survives_a_csv(tmp_path_factory, captions, separator):
    path = tmp_path_factory.mktemp("lists") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(
            [("url", "caption"), *((URL, text) for text in ["", *captions])]
        )
    assert [row.get("caption", "") for row in read_url_list(path, {})] == [
        "",
        *map(str.strip, captions),
    ]


def test_folders_with_stray_files_links_and_any_script(tmp_path):
    (tmp_path / "椅子/deep").mkdir(parents=True)
    for name in ("椅子/deep/A.JPG", "椅子/Thumbs.db", "椅子/._A.JPG", "loose.png", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "椅子/loop").symlink_to(tmp_path)
    assert [(row["name"], row["file_name"]) for _, row in local_images(tmp_path)] == [
        (None, "loose.png"),
        ("椅子", "A.JPG"),
    ]


@given(st.text(min_size=1), st.text(min_size=1))
def test_keys_are_safe_and_never_collide(first, second):
    key = safe_key(first)
    assert not set(key) & set('/\\.:*?"<>|\0') and len(key.encode()) < 200
    others = {second, first.swapcase(), f"{first} ", key} - {first}
    assert key.casefold() not in {safe_key(other).casefold() for other in others}


def test_settings_layers_and_types():
    settings = resolve(
        {"crawl": {"limit": 5, "language": "de"}, "filter": None},
        read_assignments(["crawl.limit=7", "crawl.language=no"]),
    )
    assert (settings.crawl.limit, settings.crawl.language, settings.filter.min_side) == (
        7,
        "no",
        64,
    )


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("crawl.limt=3", "Unknown setting crawl.limt. Did you mean crawl.limit"),
        ("min_side=3", "Did you mean filter.min_side"),
        ("crawl.limit=many", "crawl.limit.*'many'"),
        ("crawl.connections_per_host=9", "crawl.connections_per_host"),
        ("crawl.allow_network=everything", "crawl.allow_network"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        resolve(read_assignments([assignment]))


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `([a-z_.]+)`", manual, re.MULTILINE)) == set(setting_keys(Settings))


def test_an_add_that_was_cut_short_stores_each_image_once(tmp_path, monkeypatch):
    run, photos = Run(tmp_path / "run"), write_pools(tmp_path / "photos", ["cup"], 25, 0)
    append = Log.append

    def first_only(log, rows):
        if log.keys:
            raise KeyboardInterrupt
        append(log, rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Log, "append", first_only)
        run.add(photos)
    run.add(photos)
    rows, ids = contents(tmp_path / "run")
    assert len(ids) == 25 and sorted(row["id"] for row in rows) == ids
