"""The generated web's Commons, Wikipedia and media host."""

import re
from html import escape
from typing import Any

from aiohttp import web

from crawler.licences import creative_commons
from crawler.wikimedia_urls import THUMBNAIL_WIDTHS
from imglean.demo.addresses import MEDIA, WIKIPEDIA, Addresses, html_page, json_answer
from imglean.demo.contents import Photo

_FILE = r"{name:\d+}_{number:\d+}.jpg"
_FILE_WIDTHS = (2400, 960, 640, 400)
_BROKEN = 5  # The number of the photo whose thumbnail cannot be made.


class Wikimedia:
    """With `is_strict`, files have sizes and Wikimedia's URLs, and are throttled as they are there.

    Articles then also link to a Wikidata item and to a Commons category.
    """

    def __init__(self, addresses: Addresses, is_strict: bool) -> None:
        self._addresses, self._contents, self._is_strict = addresses, addresses.contents, is_strict

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/w/commons/api.php", self._commons),
            web.get("/w/wikipedia/api.php", self._wikipedia),
            web.get(r"/wiki/{name:\d+}", self._article),
            web.get(f"/wikipedia/commons/a/ab/{_FILE}", self._original),
            web.get(
                rf"/wikipedia/commons/thumb/a/ab/{_FILE}/{{width:\d+}}px-{{_}}", self._thumbnail
            ),
        ]

    async def _commons(self, request: web.Request) -> web.Response:
        query = request.query
        words = query["gsrsearch"].removesuffix(" filetype:bitmap")
        item = re.fullmatch(r"custommatch:depicts_or_linked_from=Q(\d+)", words)
        found = self._contents.search(
            self._contents.names[int(item[1])] if item else words, "commons"
        )
        if item or words.startswith("incategory:"):  # People have checked these.
            found = [photo for photo in found if photo.is_right is not False]
        start = int(query.get("gsroffset", 0))
        end = start + int(query["gsrlimit"])
        pages = [
            self._file(photo) | {"index": index}
            for index, photo in enumerate(found[start:end], start + 1)
        ]
        more = {"gsroffset": end, "continue": "gsroffset||"} if end < len(found) else None
        return _batch(pages[::-1], more)  # The real list is not in rank order either.

    async def _wikipedia(self, request: web.Request) -> web.Response:
        query = request.query
        if "imageinfo" in query["prop"]:
            return self._file_details(query["titles"].split("|"))
        name = self._contents.name_in(query.get("gsrsearch") or query["titles"])
        if name is None:
            return _batch([])
        number, origin = self._addresses.numbers[name], self._addresses.origin(WIKIPEDIA)
        article: dict[str, Any] = {"title": name, "index": 1, "fullurl": f"{origin}/wiki/{number}"}
        if "gsrsearch" in query:
            # A full-text search finds whatever mentions the word.
            film = {"title": f"{name} (film)", "index": 2, "fullurl": f"{origin}/wiki/Film"}
            return _batch([article, film | {"extract": "It was released in cinemas."}])
        article["extract"] = f"An antique {name} is valued. Museums show the antique {name}."
        if self._is_strict:
            article["pageprops"] = {"wikibase_item": f"Q{number}"}
            article["iwlinks"] = [{"prefix": "commons", "title": f"Category:{name}s"}]
        return _batch([article])

    def _file_details(self, titles: list[str]) -> web.Response:
        places = (map(int, title.removesuffix(".jpg").split()[-2:]) for title in titles)
        names = self._contents.names
        pages = [self._file(self._contents.photos(names[name])[number]) for name, number in places]
        if len(pages) > 1:
            return _batch(pages)
        # An answer about one file offers its older versions, and so is never marked complete.
        older = {"iistart": "2010-01-01T00:00:00Z", "continue": "||"}
        return json_answer({"continue": older, "query": {"pages": pages}})

    async def _article(self, request: web.Request) -> web.Response:
        name = self._addresses.name(request)
        photos = [photo for photo in self._contents.photos(name) if photo.place == "article"]
        head = '<meta name="generator" content="MediaWiki 1.46">' + "".join(
            f'<meta property="og:image" content="{self._original_url(lead)}">'
            for lead in photos[:1]
        )
        figures = [self._addresses.figure(photo, f"/wiki/{self._title(photo)}") for photo in photos]
        return html_page(name, figures, head)

    async def _original(self, request: web.Request) -> web.Response:
        return web.Response(status=429, headers={"Retry-After": "600"})

    async def _thumbnail(self, request: web.Request) -> web.Response:
        photo, width = self._addresses.photo(request), int(request.match_info["width"])
        if width not in THUMBNAIL_WIDTHS or width >= _width(photo):
            raise web.HTTPBadRequest
        if photo.number == _BROKEN:
            raise web.HTTPTooManyRequests
        return web.Response(body=self._contents.body(photo), content_type="image/jpeg")

    def _title(self, photo: Photo) -> str:
        return f"File:Photo {self._addresses.numbers[photo.name]} {photo.number}.jpg"

    def _original_url(self, photo: Photo) -> str:
        file = self._addresses.path(photo).replace("/", "_")
        return f"{self._addresses.origin(MEDIA)}/wikipedia/commons/a/ab/{file}.jpg"

    def _file(self, photo: Photo) -> dict[str, Any]:
        metadata = {
            "ObjectName": escape(photo.title),
            "Artist": f'<a href="/wiki/User">{photo.author}</a>',
            "LicenseShortName": creative_commons(photo.licence, photo.licence_version),
        }
        original = thumbnail = self._addresses.image_url(photo)
        if self._is_strict:
            original = thumbnail = self._original_url(photo)
            if _width(photo) > THUMBNAIL_WIDTHS[0]:
                folder = original.replace("/commons/", "/commons/thumb/")
                thumbnail = f"{folder}/{THUMBNAIL_WIDTHS[0]}px-{original.rpartition('/')[2]}"
        info = {
            "url": original,
            "width": _width(photo),
            "thumburl": f"{thumbnail}?utm_source=demo&utm_content=thumbnail",
            "descriptionurl": self._addresses.page_url(photo),
            "extmetadata": {key: {"value": value} for key, value in metadata.items()},
        }
        return {"ns": 6, "title": self._title(photo), "imageinfo": [info]}


def _width(photo: Photo) -> int:
    return _FILE_WIDTHS[photo.number // 8 % len(_FILE_WIDTHS)]


def _batch(pages: list[dict[str, Any]], more: dict[str, Any] | None = None) -> web.Response:
    answer: dict[str, Any] = {"batchcomplete": True}
    answer |= {"query": {"pages": pages}} if pages else {}
    return json_answer(answer | ({"continue": more} if more else {}))
