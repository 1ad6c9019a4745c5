"""Everything that the crawl keeps of one page."""

from collections import defaultdict
from contextlib import suppress

from scrapy.http import TextResponse
from yarl import URL

from crawler.download.client import Reply
from crawler.manners.opt_outs import AGENT, directives, opt_out
from crawler.messages import Result, failure
from crawler.pages.pictures import find_pictures
from crawler.pages.visible import Element, parse_html
from crawler.urls import web_url, without_tracking
from processing.reasons import Reason, Refusal

_MAX_LINKS = 300
_FILE_SUFFIXES = {".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".svg", ".pdf", ".zip", ".mp4"}


def read_page(response: TextResponse, reply: Reply) -> Result:
    """Its `title`, `pictures` and same-host `links`, and an `opt_out` if its owner gave one."""
    kind = reply.headers.get("Content-Type", "text/html").lower()
    root = parse_html(response.text) if "html" in kind or "xml" in kind else None
    if root is None:
        return failure(Refusal(Reason.BAD_ANSWER, "not a web page"))

    base = reply.url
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
        [reply.site_reservation, reply.headers.get("tdm-reservation"), *metas["tdm-reservation"]],
    )
    may_follow = not directives(robots) & {"nofollow", "none"}
    return {
        "title": " ".join(root.xpath("string((//title[not(ancestor::svg)])[1])").split())[:500],
        "pictures": find_pictures(root, base),
        "links": _links(root, base, reply.url) if may_follow else [],
        "opt_out": refusal and failure(refusal),
    }


def _links(root: Element, base: URL, page: URL) -> list[str]:
    links: dict[str, None] = {}
    for anchor in root.iter("a"):
        with suppress(Refusal):
            url = web_url(anchor.get("href", ""), base)
            is_page = url.host == page.host and url.suffix.lower() not in _FILE_SUFFIXES
            if is_page and "nofollow" not in anchor.get("rel", "").lower():
                links[without_tracking(str(url))] = None
        if len(links) >= _MAX_LINKS:
            break
    return list(links)
