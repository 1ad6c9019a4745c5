"""Copies, junk and drawings, on scikit-learn's two sample photos and generated pictures."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageFilter
from sklearn.datasets import load_sample_images

from imglean import Run
from processing.dedup.verification import are_copies
from tests.support.edits import EDITS
from tests.support.pictures import encoded
from tests.support.sites import redirect
from training.graphics import graphic

pytestmark = pytest.mark.slow

PAGODA, FLOWER = map(Image.fromarray, load_sample_images().images)


def filtered(folder, images, settings=None, curated=False):
    """`images` are by "name/stem". So are the rows."""
    lines = []
    for key, image in images.items():
        (folder / f"{key.replace('/', '-')}.jpg").write_bytes(encoded(image, quality=88))
        name, stem = key.split("/")
        lines.append(
            json.dumps(
                {
                    "path": f"{name}-{stem}.jpg",
                    "name": name,
                    "title": key,
                    "author": f"{stem} studio",
                }
            )
        )
    (folder / "list.jsonl").write_text("\n".join(lines))
    run = Run(folder / "run", settings, workers=1)
    run.add(folder / "list.jsonl", curated=curated)
    run.process(until="filter")
    return {row["title"]: row for row in run.rows()}


def edited(image):
    return {f"a/{edit.__name__}": edit(image, random.Random(1)) for edit in EDITS}


def test_the_best_copy_stays_with_all_credits_and_copies_under_other_names_are_marked(tmp_path):
    rows = filtered(
        tmp_path, {"a/0": PAGODA, **edited(PAGODA), "a/other": FLOWER, "b/half": PAGODA.reduce(2)}
    )
    best = rows["a/0"]
    assert {key for key, row in rows.items() if row["status"] == "kept"} == {
        "a/0",
        "a/other",
        "b/half",
    }
    assert {(rows[key]["reason"], rows[key]["duplicate_of"]) for key in edited(PAGODA)} == {
        ("near_duplicate", best["id"])
    }
    assert {copy["author"] for copy in best["copies"]} == {
        f"{edit.__name__} studio" for edit in EDITS
    }
    assert rows["b/half"]["copy_group"] == best["copy_group"] != rows["a/other"]["copy_group"]


def test_the_copy_in_colour_stays(tmp_path):
    rows = filtered(
        tmp_path, {"a/grey": FLOWER.convert("L"), "a/colour": FLOWER.resize((620, 414))}
    )
    assert rows["a/grey"]["duplicate_of"] == rows["a/colour"]["id"]


def test_a_top_up_finds_copies_of_earlier_images(tmp_path):
    assert filtered(tmp_path, {"a/small": FLOWER.reduce(2)})["a/small"]["status"] == "kept"
    rows = filtered(tmp_path, {"a/full": FLOWER})
    assert rows["a/small"]["duplicate_of"] == rows["a/full"]["id"]


def test_a_twin_in_another_colour_or_view_is_no_copy():
    original = np.asarray(FLOWER)
    assert are_copies(original, original[20:, 30:])
    assert not are_copies(original, np.ascontiguousarray(original[..., ::-1]))
    assert not are_copies(original, np.asarray(FLOWER.rotate(8)))


JUNK = {
    "a/blank": Image.new("RGB", (300, 200), "grey"),
    "a/blurred": PAGODA.filter(ImageFilter.GaussianBlur(14)),
    "a/banner": PAGODA.resize((728, 90)),
    "a/drawing": graphic(1001),
}


def test_junk_and_drawings_are_dropped_for_their_reasons(tmp_path):
    product = Image.new("RGB", (800, 700), "white")
    product.paste(FLOWER.crop((180, 80, 480, 380)), (250, 200))
    rows = filtered(tmp_path, JUNK | {"b/photo": PAGODA, "b/product": product})
    assert {key: row["reason"] for key, row in rows.items()} == {key: key[2:] for key in JUNK} | {
        "b/photo": None,
        "b/product": None,
    }
    assert rows["a/drawing"]["drawing"] > 0.5 > rows["b/product"]["drawing"]
    assert filtered(tmp_path, JUNK, {"filter.keep_drawings": True})["a/drawing"]["status"] == "kept"


def test_curated_images_all_stay(tmp_path):
    rows = filtered(
        tmp_path, JUNK | edited(FLOWER) | {"a/line": PAGODA.resize((300, 1))}, curated=True
    )
    assert {row["status"] for row in rows.values()} == {"kept"}


def test_a_graphic_sent_for_many_urls_is_a_placeholder(site, crawls):
    site.routes = {f"/{n}.jpg": encoded(graphic(1001) if n < 4 else PAGODA) for n in range(8)}
    crawls.fetch(site.images(8))
    [status] = (
        Run(crawls.store.location, {"filter.keep_drawings": True}, workers=1)
        .process(until="filter")
        .names
    )
    assert (status.kept, status.dropped) == (1, {"placeholder": 4, "duplicate": 3})


def verdicts_after_fetching(crawls, rows):
    crawls.fetch(rows)
    run = Run(crawls.store.location, {"models": "classic"}, workers=1)
    run.process(until="filter")
    return Counter(row["reason"] for row in run.rows())


def test_a_photo_sent_for_many_unrelated_urls_is_a_placeholder_under_any_names(site, crawls):
    site.routes = {f"/{n}.jpg": encoded(PAGODA) for n in range(12)} | {"/own.jpg": encoded(FLOWER)}
    rows = [{"source": url, "name": f"name {n}"} for n, url in enumerate(site.images(12))]
    rows += [{"source": f"{site.url}/own.jpg?visitor={n}", "name": "flower"} for n in range(12)]
    assert verdicts_after_fetching(crawls, rows) == {"placeholder": 12, None: 1, "duplicate": 11}


def test_many_urls_that_redirect_to_one_address_give_a_placeholder(site, new_site, crawls):
    site.routes = {"/removed.jpg": encoded(PAGODA)}
    urls = []
    for host in range(4):
        moved = redirect(f"{site.url}/removed.jpg")
        (other := new_site()).routes = {f"/{host}-{n}.jpg": moved for n in range(3)}
        urls += [other.url + path for path in other.routes]
    assert verdicts_after_fetching(crawls, urls) == {"placeholder": 12}
