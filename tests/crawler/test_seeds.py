"""Sitemaps, paging and the Referer on seed sites."""

import gzip

import pytest
from yarl import URL

from crawler.pages.sitemaps import read_sitemap
from processing.reasons import Refusal
from tests.support.sites import Answer, redirect


def sitemap(*entries):
    urls = "".join(
        f"<url><loc>{page}</loc><i:image><i:loc>{image}</i:loc></i:image></url>"
        for page, image in entries
    )
    return f'<urlset xmlns="urn:sitemap" xmlns:i="urn:image">{urls}</urlset>'.encode()


def reasons(rows):
    return {row["file_name"]: row["reason"] for row in rows.values()}


def test_the_usual_sitemap_is_read_below_the_seed_and_opt_outs_hold(site, crawls):
    entries = [("/boats/a", "/a.jpg"), ("/boats/shy", "/shy.jpg"), ("/boatswain", "/other.jpg")]
    site.routes = {
        "/boats": "<p>Boats</p>",
        "/boats/a": '<img src="/shown.jpg">',
        "/boats/shy": '<meta name="robots" content="noai">',
        "/sitemap.xml": sitemap(*entries),
    }
    rows = crawls.harvest("boat", seeds=[f"{site.url}/boats"])
    assert reasons(rows) == {"shown.jpg": None, "a.jpg": None, "shy.jpg": "noai"}


def test_a_compressed_sitemap_can_be_the_seed(site, crawls):
    site.routes = {"/maps/all.xml.gz": gzip.compress(sitemap(("/page", "/a.jpg")))}
    assert reasons(crawls.harvest("boat", seeds=[f"{site.url}/maps/all.xml.gz"])) == {"a.jpg": None}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (gzip.compress(bytes(10**6)), "too_large"),
        (b"\x1f\x8bnot gzip", "bad_answer"),
        (b"<p>", "bad_answer"),
    ],
    ids=["bomb", "corrupt", "page"],
)
def test_a_bad_sitemap_is_refused(body, reason):
    with pytest.raises(Refusal) as refused:
        read_sitemap(body, URL("http://x.test/"), 1000)
    assert refused.value.reason == reason


def test_a_sitemap_s_entities_read_no_file(tmp_path):
    (private := tmp_path / "private").write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY x SYSTEM "{private.as_uri()}">]>'.encode()
    found = read_sitemap(doctype + sitemap(("/a&x;", "/a.jpg")), URL("http://x.test/"), 1000)
    assert found["entries"] and "secret" not in repr(found)


def test_next_pages_are_followed_from_links_and_headers_until_they_loop(site, crawls):
    site.routes = {
        "/1": '<img src="1.jpg"><a rel="Next" href="/2">more</a>',
        "/2": Answer('<img src="2.jpg">', headers={"Link": '</1>; rel="prev", </3>; rel="next"'}),
        "/3": '<link rel="next" href="/1"><img src="3.jpg">',
    }
    assert len(crawls.harvest("boat", seeds=[f"{site.url}/1"], seed_depth=0)) == 3


def test_the_referer_is_what_a_browser_would_send(site, new_site, crawls):
    other = new_site()
    site.routes = {
        "/old": redirect("/page?q=1"),
        "/page": f'<img src="own.jpg"><img src="{other.url}/far.jpg"><a href="/quiet">x</a>',
        "/quiet": '<meta name="referrer" content="no-referrer"><img src="quiet.jpg">',
    }
    crawls.harvest("boat", seeds=[f"{site.url}/old"])
    assert {seen.path: seen.headers.get("Referer") for seen in site.asked() + other.asked()} == {
        "/own.jpg": f"{site.url}/page?q=1",
        "/far.jpg": f"{site.url}/",
        "/quiet.jpg": None,
    }
    assert not crawls.summary.page_failures
