import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from cluster.store.folder import FolderStore
from imglean import InputError, Run
from imglean.identification import building
from imglean.identification.state import IndexState, embedder_of
from imglean.models import load_models
from tests.support.collection import painting, photo_of, sculpture
from tests.support.commands import imglean, json_lines
from tests.support.pictures import encoded, exif_at

pytestmark = pytest.mark.slow

CLASSIC = {"models": "classic"}
CAPTIONS = [
    "Oval with Points, 1968-70 by Henry Moore",
    "DSC01234.jpg at Kew",
    "<b>oval with points</b>",
]
FIJI = -16.8, 179.999


def catalogue(folder, records):
    folder.mkdir(exist_ok=True)
    for number, record in enumerate(records):
        (folder / f"{number}.jpg").write_bytes(encoded(record.pop("picture"), quality=90))
        record["path"] = f"{number}.jpg"
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "list.jsonl"


def saved(path, picture, **options):
    path.write_bytes(encoded(picture, **options))
    return path


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed")
    records = [
        {"picture": painting(n), "title": f"Study no. {n}, after <Rain>", "creator": "Workshop"}
        for n in range(8)
    ]
    records += [
        {"picture": sculpture(n, (150, 110, 60), 240), "title": f"Form {n}"} for n in range(4)
    ]
    moore = {"name": "Henry Moore", "creator": "Henry Moore"}
    records += [
        {"picture": photo_of(painting(20), n), "caption": caption, **moore}
        for n, caption in enumerate(CAPTIONS)
    ]
    for n, (seed, lon) in enumerate([(30, 179.999), (30, -179.999), (31, 179.9995)]):
        place = {
            "name": "Meridian marker",
            "lat": FIJI[0],
            "lon": lon,
            "tags": f"fiji, side {seed}",
        }
        records.append({"picture": photo_of(painting(seed), n), **place})
    run = Run(folder / "run", CLASSIC, workers=2)
    run.add(catalogue(folder / "photos", records))
    assert run.index().views == 2
    return folder / "run"


@pytest.fixture
def copy(indexed, tmp_path):
    return Path(shutil.copytree(indexed, tmp_path / "copy"))


def written(run):
    return {
        file.relative_to(run): file.stat().st_mtime_ns
        for file in (run / "index").rglob("*")
        if file.is_file()
    }


def test_a_catalogue_title_comes_back_verbatim_and_a_stranger_gets_no_name(indexed, tmp_path):
    files = [saved(tmp_path / f"{n}.jpg", photo_of(painting(n))) for n in (3, 99)]
    known, unknown = json_lines("identify", indexed, *files, "--json", "-o", tmp_path / "out")
    assert (known["title"], known["creator"]) == ("Study no. 3, after <Rain>", "Workshop")
    assert known["confidence"] > 0.95 and known["matches"][0]["source"].endswith("3.jpg")
    assert len(known["matches"][0]["points"]) > 20 and Image.open(known["drawing"]).width > 800
    assert (unknown["name"], unknown["title"]) == (None, None) and unknown["confidence"] < 0.1
    scores = [match["score"] for match in unknown["matches"]]
    assert scores and scores == sorted(scores, reverse=True)


def test_a_smooth_thing_is_known_by_its_boundaries_in_another_material(indexed, tmp_path):
    [found] = Run(indexed).identify(
        saved(tmp_path / "a.jpg", sculpture(2, (225, 225, 235), (30, 70, 40), 330))
    )
    assert (found.title, found.matches[0].voice) == ("Form 2", "boundaries")


def test_noisy_captions_give_the_creator_and_the_title(indexed, tmp_path):
    [found] = Run(indexed).identify(saved(tmp_path / "a.jpg", painting(20)))
    assert (found.name, found.creator, found.title) == (
        "Henry Moore",
        "Henry Moore",
        "Oval with Points",
    )


@pytest.mark.parametrize(
    "near", [None, (-16.8, -179.9985), (48.0, 2.0)], ids=["none", "near", "wrong"]
)
def test_a_landmark_on_the_date_line_is_found_with_any_position(indexed, tmp_path, near):
    [found] = Run(indexed).identify(saved(tmp_path / "a.jpg", painting(30)), near=near)
    assert found.name == "Meridian marker" and found.tags == ["fiji", "side 30"]
    assert found.lat == pytest.approx(-16.8) and abs(found.lon) == pytest.approx(180)


def test_a_position_from_exif_spares_the_inverted_file(indexed, tmp_path, monkeypatch):
    monkeypatch.delattr(FolderStore, "read_ranges")
    monkeypatch.delattr("cluster.store.base.Store.read_ranges")
    [found] = Run(indexed).identify(saved(tmp_path / "a.jpg", painting(31), exif=exif_at(*FIJI)))
    assert found.tags == ["fiji", "side 31"] and len(found.matches) == 3


def test_positions_come_from_exif_unless_a_list_gives_them(tmp_path):
    saved(tmp_path / "a.jpg", painting(1), exif=exif_at(-33.5, -70.25))
    saved(tmp_path / "b.jpg", painting(1), exif=exif_at(0, 0))
    (tmp_path / "list.csv").write_text(
        "path;name;lat;lon\na.jpg;exif;;\na.jpg;list;1,5;2\nb.jpg;no fix;;"
    )
    run = Run(tmp_path / "run")
    for _ in range(2):
        run.add(tmp_path / "list.csv")
        assert [(row["lat"], row["lon"]) for row in run.rows()] == [
            (-33.5, -70.25),
            (1.5, 2),
            (None, None),
        ]
    assert len(list((tmp_path / "run/rows").iterdir())) == 1


def test_new_photos_add_a_segment_and_change_only_their_own_place(copy, tmp_path):
    run, before = Run(copy, workers=1), written(copy)
    run.index()
    assert {key for key, time in written(copy).items() if before.get(key) != time} == {
        Path("index/state.json")
    }
    run.add(
        catalogue(
            tmp_path / "more", [{"picture": painting(40), "name": "Pole", "lat": 90, "lon": 0}]
        )
    )
    assert "Run `imglean index`" in imglean("identify", copy, tmp_path / "more/0.jpg").stderr
    assert run.index().views == 3
    stayed = {key.parts[1] for key, time in written(copy).items() if before.get(key) == time}
    assert stayed == {"features", "segments", "views", "vocabularies"}
    [found] = run.identify(saved(tmp_path / "a.jpg", photo_of(painting(40))), near=(89.999, 135))
    assert (found.name, found.lat) == ("Pole", 90)


def test_small_segments_are_merged(indexed, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "_MAX_SMALL_SEGMENTS", 1)
    run = Run(copy, workers=1)
    run.add(catalogue(tmp_path / "more", [{"picture": painting(41)}]))
    run.index()
    assert len(list((copy / "index/segments").iterdir())) == 1
    found = run.identify([tmp_path / "more/0.jpg", indexed.parent / "photos/9.jpg"])
    assert [answer.name for answer in found] == ["0", "Form 1"]


def test_a_rejected_image_is_no_match(copy, tmp_path):
    run, query = Run(copy), saved(tmp_path / "a.jpg", photo_of(painting(3)))
    run.label(None, run.identify(query)[0].matches[0].id, False)
    assert run.identify(query)[0].name is None


def test_expansion_finds_the_whole_title_and_is_the_only_use_of_the_network(site, tmp_path):
    titles = ["Rodin - The Burghers of Calais", "The Burghers of Calais (1889)", "A day in London"]
    site.routes["/"] = {
        "results": [
            {"title": title, "url": f"{site.url}/a.jpg", "license": "by"} for title in titles
        ],
        "page_count": 1,
    }
    settings = {
        "sources": "openverse",
        "providers.openverse.url": site.url,
        "allow_network": "127.0.0.0/8",
    }
    run = Run(tmp_path / "run", {**CLASSIC, "crawl": settings}, workers=1)
    record = {"picture": painting(1), "name": "Auguste Rodin", "caption": "rodin burghers"}
    run.add(catalogue(tmp_path / "photos", [record]), kind="creator")
    run.index()
    assert run.identify(tmp_path / "photos/0.jpg")[0].title == "Burghers" and not site.seen
    assert run.identify(tmp_path / "photos/0.jpg", expand=True)[0].title == "The Burghers of Calais"
    assert site.asked("/")[0].query["q"] == "Auguste Rodin burghers"


def test_wrong_calls_name_their_cause(indexed, tmp_path):
    blank = saved(tmp_path / "blank.png", Image.new("RGB", (300, 2)))
    assert "LAT,LON" in imglean("identify", indexed, blank, "--near", "Paris", code=2).stderr
    assert "latitude" in imglean("identify", indexed, blank, "--near", "91,0", code=2).stderr
    assert "no match" in imglean("identify", indexed, blank, "--near", "-16.8,-179.9").stdout
    (run := Run(tmp_path / "run", CLASSIC, workers=1)).add(tmp_path)
    with pytest.raises(InputError, match="imglean index"):
        run.identify(blank)
    assert run.index().images == 1 and run.identify(blank)[0].name is None


def test_a_creator_s_unlike_works_and_drawings_are_not_cut(tmp_path):
    records = [
        {"picture": sculpture(n, (20 * n, 90, 60), 255), "name": "Workshop"} for n in range(9)
    ]
    run = Run(tmp_path / "run", CLASSIC | {"rank.min_score": 0.9}, workers=1)
    run.add(catalogue(tmp_path / "photos", records), kind="creator")
    assert [(summary.kept, summary.prototypes) for summary in run.process().names] == [(9, 0)]


def test_rows_without_a_name_do_not_split_the_vote(tmp_path):
    records = [
        {"picture": photo_of(painting(1), n), "creator": "Henry Moore", "caption": caption}
        for n, caption in enumerate(CAPTIONS)
    ]
    records += [{"picture": photo_of(painting(2), n), "lat": 1, "lon": 2} for n in range(3)]
    run = Run(tmp_path / "run", CLASSIC, workers=1)
    run.add(catalogue(tmp_path / "photos", records))
    run.index()
    work, place = run.identify([saved(tmp_path / f"{n}.jpg", painting(n)) for n in (1, 2)])
    assert (work.name, work.title) == ("Henry Moore", "Oval with Points")
    assert place.confidence > 0.95 and (place.lat, place.lon) == (1, 2)


def test_a_catalogue_s_own_columns_come_back_and_works_of_one_title_differ(tmp_path):
    records = [
        {"picture": painting(n), "title": "Untitled", "creator": f"Painter {n}", "Room": n}
        for n in range(4)
    ]
    records[2] |= {"tags": "oil, loan", "source": "Bequest"}
    run = Run(tmp_path / "run", CLASSIC, workers=1)
    run.add(catalogue(tmp_path / "photos", records))
    run.index()
    query = saved(tmp_path / "a.jpg", photo_of(painting(2)))
    [found] = json_lines("identify", tmp_path / "run", query, "--json")
    assert (found["title"], found["creator"]) == ("Untitled", "Painter 2")
    assert found["columns"] == found["matches"][0]["columns"] == {"Room": 2, "source": "Bequest"}
    assert found["tags"] == ["oil", "loan"]
    assert {match["columns"]["Room"] for match in found["matches"]} == {0, 1, 2, 3}


def test_a_wrong_picture_in_a_raw_gallery_is_outvoted_and_a_rare_view_still_counts(tmp_path):
    records = [{"picture": photo_of(painting(1), n), "name": "gate"} for n in range(3)]
    records += [{"picture": photo_of(painting(2), n), "name": "tower"} for n in range(10)]
    records += [{"picture": painting(n), "name": "tower"} for n in (1, 3)]
    run = Run(tmp_path / "run", CLASSIC, workers=1)
    run.add(catalogue(tmp_path / "photos", records))
    run.index()
    found = run.identify([saved(tmp_path / f"{n}.jpg", photo_of(painting(n), 50)) for n in (1, 3)])
    assert [answer.name for answer in found] == ["gate", "tower"]


def test_rejected_images_make_room_on_the_short_list(copy, tmp_path):
    run, query = Run(copy, {"identify.shortlist": 1}), saved(tmp_path / "a.jpg", painting(20))
    for _ in CAPTIONS:
        [found] = run.identify(query)
        assert found.name == "Henry Moore"
        run.label(found.name, found.matches[0].id, False)
    assert run.identify(query)[0].name is None


def test_a_picture_seen_from_far_aside_is_matched_at_simulated_tilts(indexed, tmp_path):
    picture = Image.fromarray(painting(5))
    query = saved(tmp_path / "a.jpg", picture.resize((round(picture.width / 2.8), picture.height)))
    assert Run(indexed, {"identify.second_look": 0}).identify(query)[0].name is None
    assert Run(indexed).identify(query)[0].title == "Study no. 5, after <Rain>"


def test_the_neural_models_name_a_picture_but_not_a_stranger(tmp_path):
    run = Run(tmp_path / "run", {"models": "neural"}, workers=1)
    records = [{"picture": painting(n), "title": f"Study {n}"} for n in range(5)]
    run.add(catalogue(tmp_path / "photos", records))
    run.index()
    queries = [saved(tmp_path / f"{n}.jpg", photo_of(painting(n))) for n in (2, 99)]
    assert [answer.name for answer in run.identify(queries)] == ["Study 2", None]


def test_embeddings_of_other_weights_are_not_compared():
    state = IndexState(models="neural", embedder="earlier weights")
    assert state.query_embedder() is None and state.is_outdated()
    state = replace(state, embedder=embedder_of(load_models("neural")))
    assert state.query_embedder() and not state.is_outdated()
