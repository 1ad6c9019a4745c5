"""Everything that the crawl keeps of one page."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from w3lib.encoding import html_to_unicode
from yarl import URL

from crawler.download.client import Reply
from crawler.messages import Result, failure
from crawler.pages.pictures import find_pictures
from crawler.pages.sitemaps import is_sitemap, read_sitemap
from crawler.pages.visible import Element, parse_html
from crawler.politeness.opt_outs import AGENT, directives, opt_out
from crawler.politeness.site_rules import SiteRules
from crawler.urls import web_url, without_tracking
from processing.reasons import Reason, Refusal

_MAX_LINKS = 300
_FILE_SUFFIXES = {".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".svg", ".pdf", ".zip", ".mp4"}
_NEXT_HEADER = re.compile(r'<([^<>]*)>[^,<]*;\s*rel="?next\b', re.IGNORECASE)


def read_page(reply: Reply, rules: SiteRules | None, max_sitemap_bytes: int) -> Result:
    """A page's `title`, `pictures`, same-host `links` and `next` page, and its site's `sitemaps`.

    `opt_out` is the failure for its pictures if the owner refuses them, and `referer` is the
    address to name when asking for them. For a sitemap, see `read_sitemap`. Raises `Refusal`.
    """
    if is_sitemap(reply.body):
        return read_sitemap(reply.body, reply.url, max_sitemap_bytes)
    kind = reply.headers.get("Content-Type", "text/html").lower()
    is_markup = "html" in kind or "xml" in kind
    text = (
        html_to_unicode(kind, reply.body, auto_detect_fun=_guess_encoding)[1] if is_markup else ""
    )
    root = parse_html(text) if text else None
    if root is None:
        raise Refusal(Reason.BAD_ANSWER, "not a web page")

    base, rules = reply.url, rules or SiteRules()
    for element in root.xpath("(//base[@href])[1]"):
        with suppress(Refusal):
            base = web_url(element.get("href"), base)
    metas = defaultdict(list)
    for element in root.iter("meta"):
        metas[element.get("name", "").strip().lower()].append(element.get("content", ""))
    robots = [*reply.headers.getall("X-Robots-Tag", ()), *metas["robots"], *metas[AGENT]]
    refusal = opt_out(
        robots,
        reply.headers.getall("Content-Usage", ()),
        [
            rules.reservation(reply.url),
            reply.headers.get("tdm-reservation"),
            *metas["tdm-reservation"],
        ],
    )
    may_follow = not directives(robots) & {"nofollow", "none"}
    hides_address = "no-referrer" in (reply.headers.get("Referrer-Policy"), *metas["referrer"])
    links = _same_host_pages(_addresses(root.iter("a")), base, reply.url)
    next_pages = _same_host_pages(_next_addresses(root, reply), base, reply.url)
    return {
        "title": " ".join(root.xpath("string((//title[not(ancestor::svg)])[1])").split())[:500],
        "pictures": find_pictures(root, base),
        "links": links if may_follow else [],
        "next": next(iter(next_pages), None) if may_follow else None,
        "sitemaps": rules.sitemaps,
        "url": str(reply.url),
        "referer": None if hides_address else str(reply.url),
        "opt_out": refusal and failure(refusal),
    }


def _guess_encoding(body: bytes) -> str:
    """For a page that declares none: UTF-8 if it is valid, or else the web's legacy default."""
    try:
        body.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def _addresses(links: Iterable[Element]) -> Iterator[str]:
    return (link.get("href", "") for link in links if "nofollow" not in _relations(link))


def _next_addresses(root: Element, reply: Reply) -> Iterator[str]:
    yield from _addresses(link for link in root.iter("link", "a") if "next" in _relations(link))
    for header in reply.headers.getall("Link", ()):
        yield from _NEXT_HEADER.findall(header)


def _relations(link: Element) -> list[str]:
    return str(link.get("rel", "")).lower().replace(",", " ").split()


def _same_host_pages(addresses: Iterable[str], base: URL, page: URL) -> list[str]:
    links: dict[str, None] = {}
    for address in addresses:
        with suppress(Refusal):
            url = web_url(address, base)
            if url.host == page.host and url.suffix.lower() not in _FILE_SUFFIXES:
                links[without_tracking(str(url))] = None
        if len(links) >= _MAX_LINKS:
            break
    return list(links)
