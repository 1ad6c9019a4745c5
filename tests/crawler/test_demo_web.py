"""Whole crawls of the strict demo web, which is as awkward as the real services."""

import json
from urllib.parse import unquote_plus
from urllib.request import urlopen

import pytest

from imglean import Name
from imglean.demo.contents import Contents
from imglean.demo.hosting import hosted_web

pytestmark = pytest.mark.slow


@pytest.fixture
def web():
    with hosted_web({"chair": [], "cup": []}, size=40, is_strict=True) as hosted:
        yield hosted.settings["crawl"]


def origin(web):
    return web["providers"]["commons"]["url"].partition("/w/")[0]


def requests(web):
    with urlopen(f"{origin(web)}/requests") as answer:
        return {unquote_plus(url): count for url, count in json.load(answer).items()}


def test_wikimedia_gives_thumbnails_with_credits_and_a_broken_one_fails_alone(web, crawls):
    options = web | {"sources": ["commons", "wikipedia"], "images_per_page": 1}
    rows = crawls.harvest("chair", **options)
    [broken] = [row for row in rows.values() if row["status"] != "kept"]
    assert broken["reason"] == "throttled" and len(rows) == 16 and not crawls.summary.deferred
    assert {source.rpartition("/")[2].partition("-")[0] for source in rows} == {
        "960px",
        "500px",
        "330px",
    }
    [from_article] = [row for row in rows.values() if row["provider"] == "wikipedia"]
    assert from_article["author"] and from_article["licence_url"]
    asked = requests(web)
    assert asked[broken["source"].removeprefix("http://")] == 1
    assert not [url for url in asked if "/commons/a/" in url or "/wiki/Film" in url]


def test_a_throttled_original_pauses_only_the_originals(web, crawls):
    folder = f"{origin(web)}/wikipedia/commons"
    originals = [f"{folder}/a/ab/0_{n}.jpg" for n in range(4)]
    thumbnails = [f"{folder}/thumb/a/ab/0_{n}.jpg/250px-0_{n}.jpg" for n in range(6, 30)]
    rows = crawls.fetch(originals + thumbnails)
    assert [rows[url]["reason"] for url in originals + thumbnails] == ["deferred"] * 4 + [None] * 24
    assert list(crawls.summary.deferred) == ["127.0.0.1 originals"]


def test_an_article_s_item_and_category_are_searched_on_commons(web, crawls, wordnet):
    rows = crawls.harvest(Name("cup"), **web)
    asked = " ".join(requests(web))
    assert "depicts_or_linked_from=Q1 " in asked and 'incategory:"cups" ' in asked
    assert all("cup" in row["query"] for row in rows.values())


def test_safe_search_is_on_at_openverse_until_it_is_turned_off(web, crawls):
    options = web | {"sources": ["openverse"], "modes": ["image"]}
    safe = set(crawls.harvest("chair", **options))
    [added] = set(crawls.harvest("chair", safe_search=False, **options)) - safe
    assert "/0/3/" in added


@pytest.mark.parametrize(("depth", "count"), [(0, 38), (1, 40)])
def test_a_gallery_is_read_through_its_pages_and_its_sitemap(web, crawls, depth, count):
    gallery = f"{origin(web)}/gallery/0/"
    rows = crawls.harvest("chair", seeds=[gallery], seed_depth=depth)
    assert {url: row["status"] for url, row in rows.items()} == {
        f"{gallery}{n}.jpg": "kept" for n in range(count)
    }
    assert all(row["alt"] or row["caption"] for row in rows.values())


def test_a_list_s_pictures_get_no_referer(web, crawls):
    gallery = f"{origin(web)}/gallery/0/"
    [row] = crawls.fetch([{"source": f"{gallery}0.jpg", "page_url": gallery}]).values()
    assert row["detail"] == "HTTP 403"


@pytest.mark.parametrize("count", range(1, 7))
def test_a_copy_is_of_a_sound_photo_however_few_a_name_has(count):
    contents = Contents({"cup": []}, count, {})
    photos = contents.photos("cup")
    copies = {contents.body(photo) for photo in photos if photo.fault == "copy"}
    assert copies and copies <= set(map(contents.body, photos[:count]))
