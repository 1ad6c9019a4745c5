"""The stream of a seed site's pictures."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from yarl import URL

from crawler.frontier.frontier import Frontier
from crawler.frontier.rounds import stream_key
from crawler.frontier.streams import END, CandidateStream, SlotContent, Subject
from crawler.pages.pictures import MAX_PICTURES
from crawler.pages.variants import identity
from crawler.providers.base import Hit
from crawler.urls import web_url

_MAX_SITEMAPS = 50


class _Page(NamedTuple):
    url: str
    depth: int | None  # Links from the seed. None for a page from a sitemap, which leads nowhere.
    listed: Sequence[Hit] = ()  # The images that a sitemap gives for it.


class SeedStream(CandidateStream):
    """A rank for each page: the seed, its links breadth first, then its sitemaps' pages.

    `rel=next` continues a page, so it does not count as a link. The seed may itself be a sitemap.
    """

    def __init__(self, frontier: Frontier, subject: Subject, url: str) -> None:
        super().__init__(frontier, subject, stream_key("seed", url))
        self._pages = [_Page(url, 0)]
        self._known = {url}
        self._expanded = 0
        self._sitemaps: deque[str] = deque()
        self._known_sitemaps: set[str] = set()
        self._scope = URL()  # Sitemap entries count if they are on this host and below this path.

    def position(self, rank: int, index: int) -> int:
        return MAX_PICTURES * (rank - 1) + index + 1

    def fill(self, rank: int, index: int, priority: int) -> SlotContent:
        if rank > self._settings.seed_pages:
            return END
        while rank > len(self._pages):
            if self._expanded < len(self._pages):
                self._follow_links(self._pages[self._expanded], priority)
                self._expanded += 1
            elif self._sitemaps:
                self._read_sitemap(self._sitemaps[0], priority)
                self._sitemaps.popleft()
            else:
                return END
        url, _, listed = self._pages[rank - 1]
        # A listed image's page is read too, for its context and its owner's opt-out.
        page = self._page(url, priority)
        origin = {"provider": "seed", "mode": "page", "rank": rank, "page_url": url}
        return self._page_slot(page, _combined(page.get("pictures", []), listed), index, origin)

    def _follow_links(self, source: _Page, priority: int) -> None:
        is_seed, max_depth = source is self._pages[0], self._settings.seed_depth
        if source.depth is None or 0 < source.depth >= max_depth:
            return
        page = self._page(source.url, priority)
        found = [_Page(page["next"], source.depth)] if page.get("next") else []
        if source.depth < max_depth:
            found += [_Page(link, source.depth + 1) for link in page.get("links", [])]
        for linked in found:
            if linked.url not in self._known:
                self._known.add(linked.url)
                self._pages.append(linked)
        seed = web_url(page.get("url", source.url))
        if is_seed and "entries" in page:
            self._scope = seed.origin()
            self._add_sitemaps([source.url])
        elif is_seed and max_depth and "pictures" in page and not seed.query_string:
            self._scope = seed.parent if seed.name.startswith("index.") else seed
            self._add_sitemaps(page.get("sitemaps") or [default_sitemap(seed)])

    def _read_sitemap(self, url: str, priority: int) -> None:
        sitemap = self._page(url, priority)
        if "entries" not in sitemap:
            return
        self._add_sitemaps(sitemap["sitemaps"])
        folder = f"{self._scope.path.rstrip('/')}/"
        for address, images in sitemap["entries"]:
            if len(self._pages) >= self._settings.seed_pages:
                break
            page = URL(address)
            is_in_scope = page.host == self._scope.host and f"{page.path}/".startswith(folder)
            if is_in_scope and (images or address not in self._known):
                self._known.add(address)
                self._pages.append(_Page(address, None, images))

    def _add_sitemaps(self, urls: Sequence[str]) -> None:
        for url in urls:
            if url not in self._known_sitemaps and len(self._known_sitemaps) < _MAX_SITEMAPS:
                self._known_sitemaps.add(url)
                self._sitemaps.append(url)


def default_sitemap(page: URL) -> str:
    """Where to look for a sitemap when robots.txt names none."""
    return str(page.origin() / "sitemap.xml")


def _combined(pictures: list[Hit], listed: Sequence[Hit]) -> list[Hit]:
    """A page's pictures with what its sitemap says of them, then those that only that lists."""
    extra = {identity(image["source"]): image for image in listed}
    if not extra:
        return pictures
    combined = []
    for picture in pictures:
        if images := [extra.pop(key) for key in picture["identities"] if key in extra]:
            picture = images[0] | {key: picture[key] for key in picture.keys() - {"hint"}}
        combined.append(picture)
    return [*combined, *extra.values()]
