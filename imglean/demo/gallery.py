"""The generated web's seed site: a paged gallery for each name, at /gallery/NUMBER/.

It shows photos as `<img>`, as inline backgrounds and in JSON-LD, lists the last few only in its
sitemap, and serves none without a Referer of its own.
"""

from html import escape

import orjson
from aiohttp import web

from imglean.demo.addresses import Addresses, html_page
from imglean.demo.contents import Photo

_PER_PAGE = 6
_UNLINKED = 2
_NAMESPACES = (
    'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" '
    'xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"'
)


class Gallery:
    """The pages, sitemaps and images of the seed site."""

    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/sitemaps/index.xml", self._sitemap_index),
            web.get(r"/sitemaps/{name:\d+}.xml", self._sitemap),
            web.get(r"/gallery/{name:\d+}/", self._page),
            web.get(r"/gallery/{name:\d+}/archive", self._archive),
            web.get(r"/gallery/{name:\d+}/{number:\d+}.jpg", self._image),
        ]

    async def _page(self, request: web.Request) -> web.Response:
        linked, page = self._photos(request)[:-_UNLINKED], int(request.query.get("page", 0))
        shown = linked[page * _PER_PAGE : (page + 1) * _PER_PAGE]
        has_next = (page + 1) * _PER_PAGE < len(linked)
        head = f'<link rel="next" href="?page={page + 1}">' * has_next
        return html_page(self._addresses.name(request), list(map(_markup, shown)), head)

    async def _archive(self, request: web.Request) -> web.Response:
        return html_page("Archive", ["<p>A script would show the pictures here.</p>"])

    async def _sitemap_index(self, request: web.Request) -> web.Response:
        entries = (
            f"<sitemap><loc>{request.url.origin()}/sitemaps/{number}.xml</loc></sitemap>"
            for number in self._addresses.numbers.values()
        )
        return _xml("sitemapindex", "".join(entries))

    async def _sitemap(self, request: web.Request) -> web.Response:
        folder = f"{request.url.origin()}/gallery/{request.match_info['name']}"
        images = "".join(
            f"<image:image><image:loc>{folder}/{photo.number}.jpg</image:loc>"
            f"<image:caption>{escape(photo.title)}</image:caption></image:image>"
            for photo in self._photos(request)[-_UNLINKED:]
        )
        return _xml("urlset", f"<url><loc>{folder}/archive</loc>{images}</url>")

    async def _image(self, request: web.Request) -> web.Response:
        if not request.headers.get("Referer", "").startswith(f"{request.url.origin()}/gallery/"):
            raise web.HTTPForbidden
        body = self._addresses.contents.body(self._addresses.photo(request))
        return web.Response(body=body, content_type="image/jpeg")

    def _photos(self, request: web.Request) -> list[Photo]:
        photos = self._addresses.contents.photos(self._addresses.name(request))
        return [photo for photo in photos if not photo.fault]


def _markup(photo: Photo) -> str:
    file, title = f"{photo.number}.jpg", escape(photo.title)
    data = orjson.dumps({"@type": "ImageObject", "contentUrl": file, "caption": title}).decode()
    return (
        f'<img src="{file}" alt="{title}">',
        f'<div role="img" aria-label="{title}" style="background-image: url({file})"></div>',
        f'<script type="application/ld+json">{data}</script>',
    )[photo.number % 3]


def _xml(root: str, content: str) -> web.Response:
    text = f'<?xml version="1.0" encoding="UTF-8"?><{root} {_NAMESPACES}>{content}</{root}>'
    return web.Response(text=text, content_type="application/xml")
