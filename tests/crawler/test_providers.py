"""Answers of the shapes that the services give, written for these tests."""

import json
from types import SimpleNamespace

import pytest

from crawler.config import CrawlSettings
from crawler.providers import make_providers
from crawler.providers.base import Throttled
from imglean import InputError
from processing.reasons import Refusal


@pytest.fixture
def provider(monkeypatch):
    for name in ("SERPER_API_KEY", "FLICKR_API_KEY"):
        monkeypatch.setenv(name, "s3cret")
    monkeypatch.setenv("SEARXNG_URL", "http://searx.test/")
    return lambda name, **settings: make_providers(CrawlSettings(sources=[name], **settings))[name]


def read(source, answer, cursor=None, query="chair"):
    reply = SimpleNamespace(body=json.dumps(answer).encode(), retry_after=None)
    return source.read(source.search(query, cursor), reply)


def asked(source, cursor=None, query="chair"):
    return dict(source.call(source.search(query, cursor)).url.query)


def file_page(index, **metadata):
    info = {"url": "https://u.test/o.tif", "thumburl": f"https://t.test/{index}.jpg?utm_source=c"}
    info["extmetadata"] = {key: {"value": value} for key, value in metadata.items()} or []
    return {"title": f"File:Seat {index}.tif", "index": index, "imageinfo": [info]}


def test_commons_ranks_by_index_and_reads_html_credits(provider):
    commons = provider("commons")
    artist = '<a href="x">Studio &amp; Co</a><div style="display: none;">QS:P170</div>'
    pages = [
        file_page(2),
        file_page(1, Artist=artist, ObjectName=1862, GPSLatitude="48.5", LicenseShortName="CC0"),
    ]
    result = read(
        commons, {"batchcomplete": True, "continue": {"gsroffset": 50}, "query": {"pages": pages}}
    )
    first, second = result["hits"]
    assert (first["source"], first["author"], first["title"]) == (
        "https://t.test/1.jpg",
        "Studio & Co",
        "1862",
    )
    assert (first["lat"], first["licence"], second["title"]) == (48.5, "CC0", "Seat 2")
    assert asked(commons, result["next"])["gsroffset"] == "50"
    assert (
        asked(commons, query='-chair incategory:"x"')["gsrsearch"]
        == "chair incategory x filetype:bitmap"
    )


def test_commons_merges_an_incomplete_batch(provider):
    commons = provider("commons")
    first = read(
        commons, {"continue": {"cocontinue": "x"}, "query": {"pages": {"1": file_page(1)}}}
    )
    rest = {"title": "File:Seat 1.tif", "coordinates": [{"lat": 1, "lon": 2}]}
    second = read(
        commons,
        {"batchcomplete": "", "query": {"pages": [rest, {"title": "File:B"}]}},
        first["next"],
    )
    assert not first["hits"] and second["next"] is None
    assert [(hit["source"], hit["lon"]) for hit in second["hits"]] == [("https://t.test/1.jpg", 2)]


def test_commons_empty_answers_and_errors_with_status_200(provider):
    commons = provider("commons")
    assert read(commons, {"batchcomplete": True, "warnings": {}}) == {"hits": [], "next": None}
    assert "iiurlwidth" not in asked(
        commons, read(commons, {"error": {"code": "urlparamnormal"}})["next"]
    )
    with pytest.raises(Throttled):
        read(commons, {"error": {"code": "maxlag"}})
    with pytest.raises(Refusal, match="query-too-long"):
        read(commons, {"error": {"code": "cirrussearch-query-too-long"}})


def test_an_answer_that_only_offers_older_versions_is_complete(provider):
    older = {"iistart": "2010-01-01T00:00:00Z", "continue": "||"}
    result = read(provider("commons"), {"continue": older, "query": {"pages": [file_page(1)]}})
    assert len(result["hits"]) == 1 and result["next"] is None


@pytest.mark.parametrize(
    ("name", "width", "thumbnail"),
    [
        ("A%2Cb.jpg", 960, "500px-A%2Cb.jpg"),
        ("A.PNG", 500, "330px-A.PNG"),
        ("A.tif", 4000, "lossy-page1-960px-A.tif.jpg"),
        (f"{'é' * 80}.jpg", 251, "250px-thumbnail.jpg"),
        ("A.jpg", 100, None),
    ],
)
def test_an_original_is_replaced_by_the_largest_thumbnail_below_its_width(
    provider, name, width, thumbnail
):
    project = "https://upload.wikimedia.org/wikipedia/commons"
    original = f"{project}/4/4a/{name}"
    info = {"url": original, "thumburl": f"{original}?utm_content=original", "width": width}
    answer = {"batchcomplete": True, "query": {"pages": [{"title": "File:A", "imageinfo": [info]}]}}
    [hit] = read(provider("commons"), answer)["hits"]
    assert hit["source"] == (f"{project}/thumb/4/4a/{name}/{thumbnail}" if thumbnail else original)


@pytest.mark.parametrize(
    ("categories", "query", "is_sensitive"),
    [
        ("Chairs|Nude women sitting on chairs", "chair", True),
        ("Sculptures of nude men|Naked mole-rats|Essex", "chair", False),
        ("Topless buses", "topless bus", False),
    ],
)
def test_commons_marks_explicit_categories(provider, categories, query, is_sensitive):
    answer = {"batchcomplete": True, "query": {"pages": [file_page(1, Categories=categories)]}}
    [hit] = read(provider("commons"), answer, query=query)["hits"]
    assert ("sensitive" in hit) == is_sensitive


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        (
            "commons",
            {"batchcomplete": True, "query": {"pages": [{"title": "File:A", "media": []}]}},
        ),
        ("searxng", {"results": [{"url": "https://a.test/", "image": "https://a.test/a.jpg"}]}),
        ("searxng-web", {"results": [{"link": "https://a.test/"}]}),
        ("serper", {"images": [{"src": "https://a.test/a.jpg"}]}),
        ("openverse", {"page_count": 1, "results": [{"license": "by", "url": None}]}),
        ("flickr", {"stat": "ok", "photos": {"pages": 1, "photo": [{"id": 1, "owner": "x"}]}}),
    ],
)
def test_results_without_addresses_are_a_failure(provider, name, answer):
    with pytest.raises(Refusal, match="none of its 1 results"):
        read(provider(name), answer)


def test_openverse_stops_at_its_depth(provider):
    openverse = provider("openverse", licence="commercial")
    result = {
        "url": "https://a.test/a.jpg",
        "license": "by-sa",
        "license_version": "2.0",
        "tags": None,
    }
    answer = {"page_count": 50, "results": [result]}
    assert [read(openverse, answer, page)["next"] for page in (None, 11, 12)] == [2, 12, None]
    assert read(openverse, answer)["hits"][0]["licence"] == "CC BY-SA 2.0"
    assert asked(openverse).items() >= {"page_size": "20", "license_type": "commercial"}.items()
    assert "mature" not in asked(openverse)  # The service takes any value as true.
    throttled = SimpleNamespace(
        status=429, body=b'{"detail": "Expected available in 3600 seconds."}'
    )
    assert openverse.explain(throttled).seconds == 3600


def test_searxng_drops_icons_and_commands_and_sees_dead_engines(provider):
    searxng = provider("searxng")
    results = [
        {"img_src": "https://a.test/i.svg", "engine": "lucide"},
        {"img_src": "data:image/png;base64,AA"},
        {"img_src": "//a.test/a.jpg", "url": "https://a.test/", "content": "a \ue000chair\ue001"},
    ]
    [hit] = read(searxng, {"results": results})["hits"]
    assert (hit["source"], hit["caption"]) == ("https://a.test/a.jpg", "a chair")
    assert (
        asked(searxng, query="!!go :fr chair").items()
        >= {"q": "go fr chair", "safesearch": "2"}.items()
    )
    assert read(searxng, {"results": [], "unresponsive_engines": []})["next"] is None
    with pytest.raises(Refusal, match="CAPTCHA"):
        read(searxng, {"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]})
    assert read(provider("searxng-web"), {"results": results})["hits"] == [
        {"page_url": "https://a.test/"}
    ]


def test_flickr(provider):
    flickr = provider("flickr", licence="commercial-modify")
    photo = {
        "id": "7",
        "owner": "1@N0",
        "license": 4,
        "url_m": "https://f.test/m.jpg",
        "latitude": 0,
        "longitude": "0",
    }
    answer = {"stat": "ok", "photos": {"pages": "900", "photo": [photo, {"id": "8", "owner": "x"}]}}
    [hit] = read(flickr, answer)["hits"]
    assert (hit["licence"], hit["page_url"]) == (
        "CC BY 2.0",
        "https://www.flickr.com/photos/1@N0/7",
    )
    assert "lat" not in hit and read(flickr, answer, 16)["next"] is None
    assert (
        asked(flickr).items()
        >= {"sort": "relevance", "safe_search": "1", "license": "4,5,7,8,9,10,11,12"}.items()
    )
    with pytest.raises(Refusal, match="100: Invalid"):
        read(flickr, {"stat": "fail", "code": 100, "message": "Invalid API Key"})


def test_inaturalist_needs_the_very_taxon_and_checks_each_photo(provider):
    inaturalist = provider("inaturalist", licence="open")
    taxa = {
        "results": [
            {"id": 1, "matched_term": "Chairmaker's bulrush"},
            {"id": 2, "preferred_common_name": "Monarch"},
        ]
    }
    assert read(inaturalist, taxa)["next"] is None
    cursor = read(inaturalist, taxa, query="monarchs")["next"]
    photos = [
        {"url": "https://i.test/1/square.jpg"},
        {"url": "https://i.test/2/square.png?9", "license_code": "cc-by"},
    ]
    seen = {
        "id": 90,
        "uri": "https://i.test/90",
        "photos": photos,
        "geojson": {"coordinates": [-104.7, 50.1]},
    }
    result = read(inaturalist, {"total_results": 500, "results": [seen]}, cursor)
    [hit] = result["hits"]
    assert (hit["source"], hit["lat"], hit["licence"]) == (
        "https://i.test/2/large.png?9",
        50.1,
        "CC BY 4.0",
    )
    assert asked(inaturalist, result["next"]).items() >= {"taxon_id": "2", "id_below": "90"}.items()


@pytest.mark.parametrize(
    "name", ["commons", "wikipedia", "openverse", "searxng", "serper", "flickr", "inaturalist"]
)
@pytest.mark.parametrize("answer", [{"data": []}, [], None])
def test_a_changed_answer_is_a_failure_and_not_an_empty_result(provider, name, answer):
    with pytest.raises(Refusal, match="unknown form"):
        read(provider(name), answer)


@pytest.mark.parametrize(
    ("name", "message"),
    [("serper", "SERPER_API_KEY"), ("searxng", "SEARXNG_URL"), ("bing", "Unknown source 'bing'")],
)
def test_a_source_that_cannot_work_is_refused_by_name(name, message):
    with pytest.raises(InputError, match=message):
        make_providers(CrawlSettings(sources=[name]))
