"""What an export must not hold, and what it must not lose."""

import io
import json
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from imglean import ImgleanError, Run
from imglean.exports import pictures
from processing.images.decoding import decode
from processing.images.headers import read_header
from tests.support.exports import Notes, attribution, contents
from tests.support.pictures import KEEP_PAINTED, encoded, exif_at, jpeg, write_pools

PICTURE_FORMATS = ["imagefolder", "webdataset", "parquet"]


def added(folder, files, **columns):
    """An unprocessed run of the files. `columns` gives more fields for each file name."""
    for name, data in files.items():
        (folder / name).write_bytes(data)
    lines = [{"path": name, "name": "cup", **columns.get(name, {})} for name in files]
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run = Run(folder / "run", workers=1, progress=(notes := Notes()))
    run.add(folder / "list.jsonl")
    notes.clear()
    return run, notes


def samples(folder):
    """By source file name: the exported picture, and its record."""
    found = []
    for file in folder.rglob("metadata.jsonl"):
        rows = map(json.loads, file.read_text().splitlines())
        found += [((file.parent / row["file_name"]).read_bytes(), row) for row in rows]
    for file in folder.rglob("*.parquet"):
        found += [(row["image"]["bytes"], row) for row in pq.read_table(file).to_pylist()]
    for file in folder.rglob("*.tar"):
        with tarfile.open(file) as archive:
            members = [archive.extractfile(member).read() for member in archive]
        found += zip(members[::4], map(json.loads, members[3::4]), strict=True)
    return {Path(row["source"]).name: (data, row) for data, row in found}


@pytest.mark.parametrize("format", PICTURE_FORMATS)
@pytest.mark.parametrize("resize", [None, 50])
def test_exif_positions_go_unless_they_are_asked_for(tmp_path, format, resize):
    kinds = {
        "listed": "JPEG",
        "jpeg": "JPEG",
        "png": "PNG",
        "webp": "WEBP",
        "tiff": "TIFF",
        "avif": "AVIF",
    }
    exif = exif_at(48.5, 2.25).tobytes()
    files = {
        name: encoded(decode(jpeg(seed)).rgb, kind, exif=exif)
        for seed, (name, kind) in enumerate(kinds.items())
    }
    run, _ = added(tmp_path, files, listed={"lat": 1.5, "lon": 2.5})
    run.export(tmp_path / "public", format, resize=resize)
    run.export(tmp_path / "private", format, resize=resize, keep_metadata=True)
    public, private = samples(tmp_path / "public"), samples(tmp_path / "private")
    for name in kinds:
        assert read_header(public[name][0]).position is None
        assert read_header(private[name][0]).position == (48.5, 2.25)
        if format != "imagefolder":
            expected = (1.5, 1.5) if name == "listed" else (None, 48.5)
            assert (public[name][1]["lat"], private[name][1]["lat"]) == expected
    if not resize:
        assert private["jpeg"][0] == files["jpeg"] and files["jpeg"].endswith(
            public["jpeg"][0][200:]
        )


@pytest.mark.parametrize("format", PICTURE_FORMATS)
@pytest.mark.parametrize("resize", [None, 50])
def test_a_broken_picture_is_named_and_passed_over_everywhere(tmp_path, format, resize):
    run, notes = added(
        tmp_path, {"a-cut": jpeg(side=400)[:4000], "b": jpeg(1), "c": jpeg(2), "d": jpeg(3)}
    )
    assert run.export(tmp_path / "out", format, resize=resize, best=2) == 2
    assert (
        sorted(samples(tmp_path / "out")) == ["b", "c"] and len(attribution(tmp_path / "out")) == 2
    )
    assert "a-cut" in notes[0] and notes[1] == "Left out 1 image that cannot be decoded."
    assert "# 2 images" in (tmp_path / "out/README.md").read_text()


def test_damaged_bytes_stop_the_export(tmp_path):
    run, _ = added(tmp_path, {"a": jpeg()})
    [shard] = (tmp_path / "run/shards").rglob("*.tar")
    data = bytearray(shard.read_bytes())
    data[512 + len(jpeg()) - 10] ^= 1
    shard.write_bytes(data)
    with pytest.raises(ImgleanError, match="imglean verify"):
        run.export(tmp_path / "out")
    assert not contents(tmp_path / "out")


def test_a_lack_of_memory_names_the_picture_and_drops_nothing(tmp_path, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    run, _ = added(tmp_path, {"huge": jpeg()})
    monkeypatch.setattr(pictures, "decode", exhausted)
    with pytest.raises(ImgleanError, match=r"not enough memory to export .*huge"):
        run.export(tmp_path / "out")


def test_deep_pictures_look_right_to_an_ordinary_loader(tmp_path):
    shown = decode(jpeg()).rgb[..., 0]
    colour = np.dstack([shown] * 3) / 255
    deep = {
        "12 bits": (".tif", (colour * 4095).astype(np.uint16)),
        "10 bits": (".png", (colour * 1023).astype(np.uint16)),
        "grey": (".png", shown.astype(np.uint16) * 257),
        "float": (".tif", colour[..., 0].astype(np.float32)),
        "full": (".png", (colour * 65535).astype(np.uint16)),
    }
    files = {name: cv2.imencode(*picture)[1].tobytes() for name, picture in deep.items()}
    added(tmp_path, files)[0].export(tmp_path / "out")
    exported = samples(tmp_path / "out")
    for name in deep:
        seen = np.array(Image.open(io.BytesIO(exported[name][0])).convert("L"), int)
        assert abs(seen - shown).max() <= 1
    assert exported["full"][0] == files["full"]


def test_unknown_licences_are_counted_and_known_ones_are_linked(tmp_path):
    licences = ["Creative Commons Attribution 4.0", "CC BY-NonCommercial 4.0", "ask me", None]
    files = {f"f{seed}": jpeg(seed) for seed in range(4)}
    run, notes = added(
        tmp_path, files, **{f"f{seed}": {"licence": licences[seed]} for seed in range(4)}
    )
    assert run.export(tmp_path / "out", licence="commercial") == 1
    assert notes == [
        "Left out 2 images whose licence is unknown.",
        "Left out 1 image whose licence is outside the filter.",
    ]
    assert (
        attribution(tmp_path / "out")[0]["licence_url"]
        == "https://creativecommons.org/licenses/by/4.0/"
    )
    with pytest.raises(ImgleanError, match="2 images whose licence is unknown"):
        run.export(tmp_path / "none", licence="public-domain")


@pytest.mark.slow
def test_a_higher_cut_spares_curated_and_accepted_images(tmp_path):
    run = Run(tmp_path / "run", KEEP_PAINTED, workers=1)
    run.add(write_pools(tmp_path / "found", ["chair", "cup"], 8, 4))
    run.add(write_pools(tmp_path / "curated", ["cup"], 1, 3, first=50), curated=True)
    run.process(until="rank")
    rows = [row for row in run.rows() if row["score"] is not None]
    worst = min(
        (row for row in rows if "found" in Path(row["source"]).parts), key=lambda row: row["score"]
    )
    run.label(worst["name"], worst["id"], True)
    run.export(tmp_path / "out", min_score=1)
    spared = {
        row["id"] for row in rows if "curated" in Path(row["source"]).parts or row["score"] == 1
    }
    assert {row["id"] for row in attribution(tmp_path / "out")} == spared | {worst["id"]}
    assert 4 <= len(spared) < len(rows) - 4
