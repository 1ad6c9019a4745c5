"""Read sitemaps and sitemap indexes (sitemaps.org), with Google's image extension."""

import zlib
from contextlib import suppress

from lxml import etree
from yarl import URL

from crawler.messages import Result
from crawler.pages.visible import Element
from crawler.urls import web_url, without_tracking
from processing.reasons import Reason, Refusal

_MAX_ENTRIES = 50_000  # The protocol's limit for one file.
_GZIP = b"\x1f\x8b"
_IMAGE_COLUMNS = {"title": "title", "caption": "caption", "license": "licence"}


def is_sitemap(body: bytes) -> bool:
    start = body[:2000]
    return start.startswith(_GZIP) or b"<urlset" in start or b"<sitemapindex" in start


def read_sitemap(body: bytes, url: URL, max_bytes: int) -> Result:
    """A sitemap's `entries`, each a page's URL and its images, or an index's `sitemaps`.

    Raises `Refusal` if it is no sitemap, or unpacks to more than `max_bytes`.
    """
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    try:
        if body.startswith(_GZIP):
            body = zlib.decompressobj(wbits=31).decompress(body, max_bytes + 1)
        if len(body) > max_bytes:
            raise Refusal(Reason.TOO_LARGE, f"over {max_bytes:,} bytes")
        root = etree.fromstring(body.lstrip(), parser)
    except (zlib.error, etree.XMLSyntaxError):
        root = None
    if root is None or root.tag.rpartition("}")[2] not in ("urlset", "sitemapindex"):
        raise Refusal(Reason.BAD_ANSWER, "not a web page or a sitemap")
    entries = [
        (page, [image for child in entry.findall("{*}image") if (image := _image(child, url))])
        for entry in root.findall("{*}url")[:_MAX_ENTRIES]
        if (page := _location(entry, url))
    ]
    sitemaps = (_location(entry, url) for entry in root.findall("{*}sitemap")[:_MAX_ENTRIES])
    return {"entries": entries, "sitemaps": list(filter(None, sitemaps))}


def _image(element: Element, base: URL) -> dict[str, str] | None:
    if (source := _location(element, base)) is None:
        return None
    texts = {column: element.findtext(f"{{*}}{tag}", "") for tag, column in _IMAGE_COLUMNS.items()}
    return {"source": source} | {key: text.strip()[:2000] for key, text in texts.items() if text}


def _location(element: Element, base: URL) -> str | None:
    with suppress(Refusal):
        if text := element.findtext("{*}loc", "").strip():
            return without_tracking(str(web_url(text, base)))
    return None
