"""Datasets as people have them: split folders, archives, Parquet, exports and other runs."""

import gzip
import io
import json
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cluster.store import open_store
from imglean import InputError, Name, Run
from imglean.dataset.kinds import read_kinds
from imglean.dataset.meanings import read_meanings
from imglean.exports.split_log import SplitLog
from imglean.inputs import archives
from imglean.inputs.catalogues import read_url_list
from imglean.inputs.columns import checked_columns
from imglean.inputs.layouts import places_of
from imglean.inputs.names import read_names
from tests.support.pictures import jpeg
from tests.support.runs import contents

URL = "https://a.test/w_1,h_2/a.jpg"
PETS = {"train/cat/0.jpg": jpeg(0), "train/dog/1.jpg": jpeg(1), "val/cat/2.jpg": jpeg(2)}
PLACES = [("cat", "train"), ("cat", "validation"), ("dog", "train")]


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run", {"models": "classic"}, workers=1)


def write_folder(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def write_archive(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def columns(run, *names):
    return sorted((tuple(row.get(name) for name in names) for row in run.rows()), key=str)


@pytest.mark.parametrize(
    "layout",
    [
        "train/cat=cat,train val/cat/old=cat,validation Test/dog=dog,test",
        "train/cat=cat,train train/dog=dog,train",
        "cat=cat, dog=dog, train=train, test=test,",
        "train=train,",
        "cat/old=cat, train/steam=train,",
        "steam_train/a=steam_train, blood_test/b=blood_test,",
        "train2017=,train val2017=,validation",
        "seg_train/seg_train/sea=sea,train seg_test/seg_test/sea=sea,test seg_pred=seg_pred,",
        "train/images=,train valid/images=,validation",
        "images/train=,train images/val=,validation",
        "pets/train/cat=cat,train pets/test_set/cat=cat,test",
        "cat/train=cat,train cat/test=cat,test dog/train=dog,train",
        "cat/train=cat,train cat/test=cat,test",
        "train/train=train,train train/car=car,train test/train=train,test",
        "=, train/cat=cat,train dev/cat=cat,validation",
    ],
)
def test_folders_give_names_and_splits(layout):
    """Each case is `folders=name,split`."""
    cases = [case.split("=") for case in layout.split()]
    expected = {tuple(filter(None, path.split("/"))): place for path, place in cases}
    found = places_of(expected)
    assert {
        path: f"{name or ''},{split or ''}" for path, (name, split, _) in found.items()
    } == expected


def test_splits_are_kept_through_adding_again_and_export(run, tmp_path):
    pets = write_folder(tmp_path / "pets", PETS)
    run.add(pets)
    run.export(tmp_path / "out")
    assert sorted(path.parts[-3:-1][::-1] for path in (tmp_path / "out").rglob("*.jpg")) == PLACES
    (pets / "train/dog/1.jpg").rename(pets / "val/cat/1.jpg")
    (pets / "val/cat/2.jpg").unlink()
    assert "1 moved or renamed, 1 unchanged, 1 gone" in run.add(pets, sync=True).remarks[0]
    assert columns(run, "name", "split") == PLACES[:2]


@pytest.mark.parametrize("file", ["pets.zip", "pets.tar", "pets.tar.gz"])
def test_an_archive_reads_like_its_folder(run, tmp_path, file):
    files = {f"./pets/{name}": data for name, data in PETS.items()} | {"__MACOSX/._0.jpg": b"x"}
    archive = write_archive(tmp_path / file, files)
    run.add(archive)
    assert columns(run, "name", "split") == PLACES
    assert "3 unchanged" in run.add(archive).remarks[0]

    files["./pets/val/dog/2.jpg"] = files.pop("./pets/val/cat/2.jpg")
    assert "1 moved or renamed, 2 unchanged" in run.add(write_archive(archive, files)).remarks[0]
    assert len(contents(tmp_path / "run")[1]) == 3
    next((tmp_path / "run/shards/files").iterdir()).write_bytes(b"")
    assert run.verify(repair=True).recovered == 3


def test_webdataset_samples_take_their_sidecars(run, tmp_path):
    first = {"a.jpg": jpeg(0), "a.cls": b"7", "a.txt": b"a cat\n", "a.npy": b"x"}
    second = {
        "b.json": b'{"label": "dog", "License": "CC0", "key": 5}',
        "b.jpg": jpeg(1),
        "b.cls": b"2",
    }
    write_archive(tmp_path / "shards/pets-train-0000.tar", first)
    write_archive(tmp_path / "shards/pets-test-0000.tar", second)
    run.add(tmp_path / "shards")
    assert columns(run, "name", "split", "caption", "licence", "key") == [
        ("7", "train", "a cat", None, None),
        ("dog", "test", None, "CC0", 5),
    ]


def test_an_archive_for_each_name(run, tmp_path):
    write_archive(tmp_path / "pets/cat.zip", {"0.jpg": jpeg(0)})
    write_archive(tmp_path / "pets/dog.zip", {"1.jpg": jpeg(1)})
    run.add(tmp_path / "pets")
    assert columns(run, "name") == [("cat",), ("dog",)]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_hugging_face_image_folder(run, tmp_path, is_zipped):
    files = {
        "train/images/0.jpg": jpeg(0),
        "train/metadata.csv": "file_name,label,text\nimages/0.jpg,cat,asleep",
        "test/1.jpg": jpeg(1),
        "test/metadata.jsonl": json.dumps({"file_name": "1.jpg", "label": "dog"}),
    }
    run.add(
        write_archive(tmp_path / "a.zip", files)
        if is_zipped
        else write_folder(tmp_path / "a", files)
    )
    assert columns(run, "name", "split", "caption") == [
        ("cat", "train", "asleep"),
        ("dog", "test", None),
    ]


def test_hugging_face_parquet(run, tmp_path):
    images = [{"bytes": jpeg(n), "path": f"{n}.jpg"} for n in range(20)] + [
        {"bytes": None, "path": "x.jpg"}
    ]
    features = {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}
    table = pa.table(
        {"img": images, "label": [*[0, 1] * 10, -1]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    (tmp_path / "data").mkdir()
    pq.write_table(table, tmp_path / "data/validation-00000-of-00001.parquet", row_group_size=9)
    run.add(tmp_path)
    assert set(columns(run, "name", "split", "file_name", "length", "reason")) == {
        *((("cat", "dog")[n % 2], "validation", f"{n}.jpg", None, None) for n in range(20)),
        (None, "validation", "x.jpg", None, "unreadable"),
    }
    run.export(tmp_path / "out", names=["dog"])
    assert {file.read_bytes() for file in tmp_path.glob("out/*/dog/*")} == {
        *map(jpeg, range(1, 20, 2))
    }


@pytest.mark.parametrize("format", ["imagefolder", "webdataset", "parquet"])
def test_an_export_comes_back_with_its_credits(run, tmp_path, format):
    table = (
        "path,name,split,author,licence,title,caption,page_url,room\n"
        'train/cat/0.jpg,"Cat: tabby",train,=Ann,CC BY 4.0,Asleep,on a mat,https://a.test/0,4\n'
        "val/cat/2.jpg,,val,Bo,,,,,"
    )
    run.add(write_folder(tmp_path / "pets", PETS | {"list.csv": table}) / "list.csv")
    run.export(tmp_path / "out", format=format)
    (again := Run(tmp_path / "again")).add(tmp_path / "out")
    fields = "id", "name", "split", "author", "licence", "title", "caption", "page_url", "room"
    assert columns(again, *fields) == columns(run, *fields)


def test_another_run_is_merged(run, tmp_path):
    other = Run(tmp_path / "other")
    pets = write_folder(tmp_path / "pets", PETS | {"val/dog/3.jpg": b"broken"})
    example = Name("dog", description="a pet", examples=(str(pets / "train/dog"),))
    other.add(pets, kind="creator", names=[example])
    other.label("dog", [row["id"] for row in other.rows(names="dog", status="kept")], False)
    run.add(write_folder(tmp_path / "birds", {"owl/9.jpg": jpeg(9)}))
    SplitLog(open_store(tmp_path / "other"), "80-20").append(
        {"a": "test", "b": "test"}, resets=False
    )
    (splits := SplitLog(open_store(tmp_path / "run"), "80-20")).append({"a": "train"}, resets=False)
    run.add(tmp_path / "other")
    splits.refresh()
    assert splits.splits == {"a": "train", "b": "test"}
    assert "4 unchanged" in run.add(tmp_path / "other").remarks[0]
    assert list(run.rows(names=["cat", "dog"])) == list(other.rows())
    merged, source = open_store(tmp_path / "run"), open_store(tmp_path / "other")
    assert (read_kinds(merged), read_meanings(merged)) == (
        read_kinds(source),
        read_meanings(source),
    )
    assert (found := run.verify()).ok and found.images == 4
    with pytest.raises(InputError, match="added to itself"):
        run.add(tmp_path / "run")


@pytest.mark.parametrize("file", ["a.zip", "a.tar"])
@pytest.mark.parametrize("name", ["../x.jpg", "/tmp/x.jpg", "cat\\..\\..\\x.jpg", "C:/x.jpg"])
def test_a_path_that_escapes_is_refused_before_a_run_is_made(run, tmp_path, file, name):
    with pytest.raises(InputError, match="leads outside"):
        run.add(write_archive(tmp_path / file, PETS | {name: jpeg()}))
    assert not (tmp_path / "run").exists()


def test_bombs_links_and_cut_archives(run, tmp_path):
    def tar_of(member):
        (path := tmp_path / "a.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
        return path

    (member := tarfile.TarInfo("cat/0.jpg")).size = 1 << 32
    with pytest.raises(InputError, match="decompression bomb"):
        run.add(tar_of(member))
    member.type = tarfile.GNUTYPE_LONGNAME
    with pytest.raises(InputError, match="a header claims"):
        run.add(tar_of(member))
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("cat/0.jpg", b"")
        archive.filelist[0].file_size = 1 << 30
    with pytest.raises(InputError, match="decompression bomb"):
        run.add(tmp_path / "bomb.zip")
    whole = write_archive(tmp_path / "cut.tar", PETS).read_bytes()
    for length in (900, whole.index(b"train/dog") + 100):
        (tmp_path / "cut.tar").write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            run.add(tmp_path / "cut.tar")

    member.type, member.size = tarfile.SYMTYPE, 0
    member.linkname = str(write_folder(tmp_path, {"private.jpg": jpeg()}) / "private.jpg")
    run.add(tar_of(member))
    assert columns(run, "reason", "id") == [("unreadable", None)]


@pytest.mark.parametrize(
    "text",
    [
        "path,label\ntrain/cat/0.jpg,file",
        "Image;Class\ntrain/cat/0.jpg;file\nTotal;1",
        "train/cat/0.jpg,file",
        "file\ttrain/cat/0.jpg",
    ],
)
def test_a_table_of_paths_and_labels_has_names(run, tmp_path, text):
    run.add(write_folder(tmp_path / "pets", PETS | {"list.csv": text}) / "list.csv")
    assert columns(run, "name", "status") == [("file", "kept")]


def test_a_table_without_names_says_so_and_takes_a_column(run, tmp_path):
    table = write_folder(tmp_path, PETS | {"a.csv": "path,breed\nval/cat/2.jpg,manx"}) / "a.csv"
    assert "(breed) holds the names, give --column name=HEADING" in run.add(table).remarks[0]
    run.add(table, columns={"name": "Breed"})
    assert columns(run, "name") == [("manx",)]
    for wrong, message in (({"name": "kind"}, "no column `kind`"), ({"nom": "x"}, "Unknown field")):
        with pytest.raises(InputError, match=message):
            run.add(table, columns=wrong)


@pytest.mark.parametrize(
    ("text", "chosen", "fields"),
    [
        (f'# 3 "runs\t{URL}', {}, {"caption": '# 3 "runs'}),
        (f"{URL}\ta url , a link", {}, {"caption": "a url , a link"}),
        (f"{URL}\tcat", {"name": "2"}, {"name": "cat"}),
        (f'url\ttitle\tclass\n{URL}\t"a\nb"\tcat', {}, {"title": "a\nb", "name": "cat"}),
        (f'artist,thumbnailUrl\nAsh,"{URL}"', {}, {"creator": "Ash"}),
        (f"Maker;Link\nAsh;{URL}", {"creator": "maker"}, {"creator": "Ash"}),
        (
            f"gbifID\tidentifier\treferences\tcreator\tlicense\n\t{URL}\thttp://p\tAnn\tCC0",
            {},
            {"page_url": "http://p", "author": "Ann", "licence": "CC0"},
        ),
        (
            f'Subset,OriginalURL,OriginalLandingURL,Author\nvalidation,"{URL}",http://p,Ann',
            {},
            {"split": "validation", "page_url": "http://p", "author": "Ann"},
        ),
    ],
)
def test_url_lists_as_they_are_published(tmp_path, text, chosen, fields):
    (tmp_path / "list.txt").write_text(text)
    rows = read_url_list(tmp_path / "list.txt", checked_columns(chosen))
    assert list(rows) == [{"source": URL} | fields]


@pytest.mark.parametrize("file", ["a.txt.gz", "a.json.gz"])
def test_a_gzipped_table_that_is_a_bomb_is_refused(tmp_path, monkeypatch, file):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED", 1000)
    (tmp_path / file).write_bytes(gzip.compress(b"[" + b" " * 1_000_000))
    with pytest.raises(InputError, match="decompression bomb"):
        list(read_url_list(tmp_path / file, {}))


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["Holdings"],
        [],
        ["URL", "Name", "Lat"],
        [URL, 'a "b"\nc', 48.5],
        ["Total", None, 48.5],
    ):
        sheet.append(row)
    book.save(file := tmp_path / "a.xlsx")
    assert list(read_url_list(file, {})) == [{"source": URL, "name": 'a "b"\nc', "lat": 48.5}]
    assert [name.text for name in read_names(file)] == ['a "b"\nc']
    with pytest.raises(InputError, match="as a workbook"):
        list(read_names(write_archive(tmp_path / "b.zip", PETS).rename(file)))


def test_damaged_meanings_and_missing_examples_are_repaired(run, tmp_path):
    pets = write_folder(tmp_path / "pets", PETS)
    names = [
        Name(name, description="a pet", examples=(str(pets / "train"),)) for name in ("cat", "dog")
    ]
    run.add(pets, names=names)
    lost, kept = read_meanings(store := open_store(tmp_path / "run"))["cat"].examples
    store.delete([lost])
    assert [damage.key for damage in run.verify().damage] == [lost]
    assert run.verify(repair=True).ok and read_meanings(store)["dog"].examples == [kept]
    store.write("meanings.json", store.read("meanings.json").partition(b'"dog"')[0])
    assert run.verify(repair=True).ok and list(read_meanings(store)) == ["cat"]
