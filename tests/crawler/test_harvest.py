"""Searching, planning and quotas, against loopback providers."""

import json
from collections import Counter
from itertools import pairwise

import pytest

from cluster.store.tables import read_table
from imglean import Name, Run
from tests.support.sites import Answer, in_turn, redirect


def at(site, *services, **rates):
    providers = {
        name: {"url": f"{site.url}/{name}", "per_minute": 60_000, **rates} for name in services
    }
    return {"sources": services, "providers": providers}


def openverse(results_for, delays=None):
    def answer(seen):
        query, page = seen.query["q"], int(seen.query["page"])
        results = [
            {"license": "by", **({"url": result} if isinstance(result, str) else result)}
            for result in results_for(query)
        ]
        body = {
            "page_count": -(-len(results) // 20),
            "results": results[20 * page - 20 : 20 * page],
        }
        return Answer(body, delay=(delays or {}).get(query, 0))

    return answer


def kept(rows):
    return {source for source, row in rows.items() if row["status"] == "kept"}


def test_the_limit_is_filled_by_rank_whoever_answers_first(site, new_site, crawls):
    slow, fast = new_site(), new_site()
    slow.image_delay, slow.routes = 0.2, {"/1.jpg": Answer(status=404)}
    results = {"chair": slow.images(30), "seat": [slow.images(3)[2], *fast.images(30)]}
    site.routes = {"/openverse": openverse(results.get, {"chair": 0.3})}
    rows = crawls.harvest(
        Name("chair", keywords=("chair", "seat")), limit=6, **at(site, "openverse")
    )
    assert kept(rows) == {*(slow.images(4)[n] for n in (0, 2, 3)), *fast.images(3)}
    assert len(rows) == len(slow.asked() + fast.asked()) == 7
    shared = rows[slow.images(3)[2]]
    assert (shared["provider"], shared["query"], shared["rank"]) == ("openverse", "seat", 1)


def test_a_higher_limit_and_more_names_top_up_to_what_one_crawl_would_give(site, new_crawls):
    site.routes = {"/openverse": openverse(lambda query: site.images(50, query))}
    options = at(site, "openverse")
    stepwise = new_crawls()
    stepwise.harvest("a", limit=5, **options)
    rows = stepwise.harvest("a", "b", limit=25, **options)
    assert len(site.asked()) == 50 and len(site.asked("/openverse")) == 4
    site.seen.clear()
    assert stepwise.harvest("a", "b", limit=25, **options) == rows and not site.seen
    assert new_crawls().harvest("a", "b", limit=25, **options) == rows


def test_names_beyond_the_active_plans_first_get_a_share_each(site, crawls, monkeypatch):
    monkeypatch.setattr("crawler.harvest._ACTIVE_SLOTS", 12)
    site.routes = {"/openverse": openverse(lambda query: site.images(20, query))}
    assert len(kept(crawls.harvest(*"abcd", limit=10, **at(site, "openverse")))) == 40
    firsts = [seen.path for seen in site.asked()]
    assert max(firsts.index(f"/{name}0.jpg") for name in "abcd") < min(
        firsts.index(f"/{name}9.jpg") for name in "cd"
    )


def test_the_three_modes(site, new_site, crawls, monkeypatch):
    host = new_site()
    host.routes = {
        "/own": '<title>Own</title>a fine <img src="hit-300x200.jpg" alt="Alt"> seat <img src="beside.jpg">',
        "/article": '<title>Article</title><img src="inside.jpg">',
    }
    answers = {
        "images": [{"img_src": f"{host.url}/hit.jpg", "url": f"{host.url}/own", "title": "Hit"}],
        "general": [{"url": f"{host.url}/article"}],
    }
    site.routes = {"/searxng/search": lambda seen: {"results": answers[seen.query["categories"]]}}
    rows = crawls.harvest("chair", **at(site, "searxng") | {"sources": ["searxng", "searxng-web"]})
    assert {(row["file_name"], row["mode"], row["page_title"]) for row in rows.values()} == {
        ("hit.jpg", "image", "Own"),
        ("beside.jpg", "neighbour", "Own"),
        ("inside.jpg", "page", "Article"),
    }
    hit = rows[f"{host.url}/hit.jpg"]
    assert (hit["alt"], hit["title"], hit["context10"]) == ("Alt", "Hit", "a fine seat")
    assert len(site.asked("/search")) == 4  # The second page of each adds nothing.
    assert crawls.run.status().names[0].shortfall == 297


def test_a_result_whose_page_opts_out_is_not_downloaded(site, crawls):
    results = [
        {"url": f"{site.url}/{n}.jpg", "foreign_landing_url": f"{site.url}/page{n}"}
        for n in range(2)
    ]
    site.routes = {
        "/robots.txt": b"User-agent: *\nDisallow: /openverse\nDisallow: /page1",
        "/openverse": openverse(lambda _: results),
        "/page0": '<meta name="robots" content="noai">',
    }
    rows = crawls.harvest("chair", **at(site, "openverse"))
    assert [rows[url]["reason"] for url in site.images(2)] == ["noai", None]
    assert [page["reason"] for page in crawls.run.rows("pages")] == ["noai", "robots"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Answer("<h1>Blocked</h1>", 403), "HTTP 403"),
        ({"error": {"code": "readapidenied"}}, "readapidenied"),
        ("<p>", "not JSON"),
    ],
)
def test_a_failing_provider_is_named_and_the_others_go_on(site, crawls, answer, said):
    site.routes = {"/commons": answer, "/openverse": openverse(lambda query: site.images(9, query))}
    rows = crawls.harvest(
        *"abcdefghijklmnop", limit=2, retries=0, **at(site, "commons", "openverse", per_minute=1200)
    )
    assert len(kept(rows)) == 32
    assert any(
        line.startswith("commons failed") and said in line for line in crawls.run.status().remarks
    )
    assert len(site.asked("/commons")) < 16


def test_a_busy_answer_with_status_200_is_waited_out(site, crawls):
    lagged = Answer({"error": {"code": "maxlag"}}, headers={"Retry-After": 1})
    site.routes = {"/commons": in_turn(lagged, Answer({"batchcomplete": True}))}
    crawls.harvest("chair", **at(site, "commons"))
    first, second = site.seen
    assert second.time - first.time >= 1 and not crawls.summary.provider_failures


def test_a_quota_goes_round_the_names_and_is_stored(site, crawls):
    site.routes = {"/openverse": openverse(lambda query: site.images(3, query))}
    names = [Name(name, keywords=(name, f"{name}x", f"{name}y")) for name in "abcde"]
    for _ in range(2):
        crawls.harvest(*names, **at(site, "openverse", per_day=5, per_minute=300))
        searches = site.asked("/openverse")
        assert sorted(seen.query["q"] for seen in searches) == list("abcde")
    assert min(b.time - a.time for a, b in pairwise(searches)) > 0.12
    assert [name.kept for name in crawls.run.status().names] == [3] * 5
    assert any("allows 5 requests a day" in note for note in crawls.notes)
    assert any(
        "openverse api" in line and "Rerun after" in line for line in crawls.run.status().remarks
    )


def test_the_licence_filter_refuses_with_a_row_and_can_be_lifted(site, crawls):
    results = [
        {"url": url, "license": code}
        for url, code in zip(site.images(2), ("by-nc", "by"), strict=True)
    ]
    site.routes = {"/openverse": openverse(lambda _: results)}
    rows = crawls.harvest("chair", licence="commercial", **at(site, "openverse"))
    assert [rows[url]["reason"] for url in site.images(2)] == ["licence", None] and len(
        site.asked()
    ) == 1
    assert len(kept(crawls.harvest("chair", **at(site, "openverse")))) == 2


def test_unknown_licences_are_counted_for_searches_and_lists(site, new_crawls):
    licences = [
        "Ask me",
        None,
        "CC BY-NonCommercial 4.0",
        "http://creativecommons.org/licenses/by/2.0",
    ]
    listed = [
        {"source": url, "licence": text} for url, text in zip(site.images(4), licences, strict=True)
    ]
    site.routes = {
        "/openverse": openverse(lambda _: [{"url": site.images(1)[0], "license": "odd"}])
    }
    crawls = new_crawls()
    for _ in range(2):
        rows = crawls.fetch(listed, licence="commercial")
        assert "Refused because their licence is unknown: 2." in crawls.run.status().remarks
    [row] = map(rows.get, kept(rows))
    assert (row["licence"], row["licence_url"]) == (
        "CC BY 2.0",
        "https://creativecommons.org/licenses/by/2.0/",
    )
    crawls.harvest("chair", licence="open", **at(site, "openverse"))
    assert crawls.summary.unknown_licences == 1 and len(site.asked()) == 1


def test_a_sensitive_result_is_a_row_and_neither_it_nor_its_page_is_fetched(site, crawls):
    marks = [{"mature": True}, {"unstable__sensitivity": ["sensitive_text"]}, {"mature": False}]
    results = [
        {"url": url, "foreign_landing_url": f"{url}.html", **mark}
        for url, mark in zip(site.images(3), marks, strict=True)
    ]
    site.routes = {"/openverse": openverse(lambda _: results)}
    rows = crawls.harvest("chair", **at(site, "openverse"))
    assert [rows[url]["reason"] for url in site.images(3)] == ["sensitive", "sensitive", None]
    assert len(site.asked()) == len(site.asked(".html")) == 1
    assert len(kept(crawls.harvest("chair", safe_search=False, **at(site, "openverse")))) == 3


def test_a_source_whose_downloads_all_fail_is_named(site, crawls):
    site.routes = {"/openverse": openverse(lambda _: [f"{site.url}/{n}.png" for n in range(6)])}
    crawls.harvest("chair", **at(site, "openverse"))
    assert (
        "none of its 6 results was usable (mostly not_found)"
        in crawls.summary.provider_failures["openverse"]
    )


def test_the_name_s_own_query_gets_half_of_the_limit(site, crawls, wordnet):
    site.routes = {"/openverse": openverse(lambda query: site.images(60, query.replace(" ", "")))}
    queries = Counter(
        row["query"]
        for row in crawls.harvest(Name("chair"), limit=60, **at(site, "openverse")).values()
    )
    assert len(queries) > 4 and 30 <= queries["chair"] <= 36


def test_keys_reach_their_service_alone(site, new_site, crawls, monkeypatch):
    monkeypatch.setenv("SERPER_API_KEY", "serper-s3cret")
    monkeypatch.setenv("FLICKR_API_KEY", "flickr-s3cret")
    other = new_site()
    site.routes = {
        "/serper": in_turn(
            Answer({"images": [{"imageUrl": f"{other.url}/a.jpg"}]}), redirect(other.url)
        ),
        "/flickr": {"stat": "fail", "code": 100, "message": "flickr-s3cret is invalid"},
    }
    assert len(kept(crawls.harvest("chair", **at(site, "serper", "flickr")))) == 1
    serper = site.asked("/serper")[0]
    assert (serper.headers["X-API-KEY"], json.loads(serper.body)["safe"]) == (
        "serper-s3cret",
        "active",
    )
    assert site.asked("/flickr")[0].query["api_key"] == "flickr-s3cret"
    assert set(crawls.summary.provider_failures) == {"serper", "flickr"}
    store = crawls.store
    stored = [
        read_table(store, key).to_pylist() if key.endswith("parquet") else store.read(key)
        for key in store.list()
    ]
    assert "s3cret" not in repr([stored, other.seen, crawls.notes])


def test_a_seed_is_followed_on_its_own_host_to_its_depth(site, new_site, crawls):
    other = new_site()
    site.routes = {
        "/": f'<img src="0.jpg"><a href="/next">n</a><a href="{other.url}/">o</a><a rel="nofollow" href="/no">x</a>',
        "/next": '<img src="1.jpg"><a href="/deep">d</a><a href="/">up</a>',
        "/deep": '<img src="2.jpg">',
    }
    assert kept(crawls.harvest("chair", seeds=[f"{site.url}/"])) == set(site.images(2))
    assert kept(crawls.harvest("chair", seeds=[f"{site.url}/"], seed_depth=2)) == set(
        site.images(3)
    )
    assert not other.seen and not site.asked("/no") and len(site.asked("/next")) == 1


def test_a_search_that_finds_nothing_is_reported(site, crawls):
    site.routes = {"/openverse": openverse(lambda _: [])}
    assert crawls.harvest("chair", **at(site, "openverse")) == {}
    status = Run(crawls.store.location, {"models": "classic"}, workers=1).process()
    assert [(name.name, name.shortfall) for name in status.names] == [("chair", 300)]
    assert b"Nothing was found for: chair" in crawls.store.read("report/index.html")
