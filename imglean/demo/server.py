"""Serve the generated web: Commons, Wikipedia, Openverse, and sites with pages and robots.txt."""

import asyncio
import math
import sys
from collections import Counter
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from crawler.licences import creative_commons
from imglean.demo.world import Photo, World

_ROBOTS = "User-agent: *\nDisallow: /private/\nDisallow: /w/\nDisallow: /v1/\n"
_SITES = 8


class DemoWeb:
    def __init__(self, world: World) -> None:
        self._world = world
        self._numbers = {name: number for number, name in enumerate(world.names)}
        self._origins: list[str] = []
        self._requests: Counter[str] = Counter()

    async def listen(self, port: int) -> dict[str, str]:
        """Each role gets a loopback address of its own, where the system has more than one."""
        app = web.Application(middlewares=[self._count])
        app.router.add_get("/robots.txt", self._robots)
        app.router.add_get("/w/commons/api.php", self._commons)
        app.router.add_get("/w/wikipedia/api.php", self._wikipedia)
        app.router.add_get("/v1/images/", self._openverse)
        app.router.add_get(r"/wiki/{name:\d+}", self._article)
        app.router.add_get(r"/view/{name:\d+}/{number:\d+}", self._photo_page)
        app.router.add_get(r"/{folder:\w+}/{name:\d+}/{number:\d+}/{file}", self._image)
        app.router.add_get("/requests", self._report_requests)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
        port = runner.addresses[0][1]
        for host in range(2, 5 + _SITES):
            with suppress(OSError):
                await web.TCPSite(runner, f"127.0.0.{host}", port).start()
        self._origins = [f"http://{host}:{port}" for host, _ in runner.addresses]
        return {
            "commons": f"{self._origin(0)}/w/commons/api.php",
            "wikipedia": f"{self._origin(1)}/w/wikipedia/api.php",
            "openverse": f"{self._origin(2)}/v1/images/",
        }

    @web.middleware
    async def _count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._requests[f"{request.host}{request.path_qs}"] += 1
        return await handler(request)

    async def _report_requests(self, request: web.Request) -> web.Response:
        return _json(self._requests)

    async def _robots(self, request: web.Request) -> web.Response:
        return web.Response(text=_ROBOTS)

    async def _commons(self, request: web.Request) -> web.Response:
        query = request.query
        found = self._world.search(query["gsrsearch"].removesuffix(" filetype:bitmap"), "commons")
        start = int(query.get("gsroffset", 0))
        end = start + int(query["gsrlimit"])
        pages = [
            self._file(photo) | {"index": start + i} for i, photo in enumerate(found[start:end], 1)
        ]
        more = {"gsroffset": end, "continue": "gsroffset||"} if end < len(found) else None
        return _batch(pages[::-1], more)  # The real list is not in rank order either.

    async def _wikipedia(self, request: web.Request) -> web.Response:
        query = request.query
        if "imageinfo" in query["prop"]:
            titles = [title.removesuffix(".jpg").split() for title in query["titles"].split("|")]
            places = [(int(words[-2]), int(words[-1])) for words in titles]
            photos = [
                self._world.photos(self._world.names[name])[number] for name, number in places
            ]
            return _batch([self._file(photo) for photo in photos])
        name = self._world.name_in(query.get("gsrsearch") or query["titles"])
        if name is None:
            return _batch([])
        article = {
            "title": name,
            "index": 1,
            "fullurl": f"{self._origin(1)}/wiki/{self._numbers[name]}",
            "extract": f"An antique {name} is valued. Museums show the antique {name}.",
        }
        return _batch([article])

    async def _openverse(self, request: web.Request) -> web.Response:
        page, size = int(request.query["page"]), int(request.query["page_size"])
        if size > 20 or page * size > 240:
            return _json({"detail": "Page size or depth is too large."}, status=401)
        found = self._world.search(request.query["q"], "site")[:240]
        results = [
            {
                "title": photo.title,
                "url": self._url(photo),
                "foreign_landing_url": self._page_url(photo),
                "creator": photo.author,
                "license": photo.licence,
                "license_version": _version(photo),
                "tags": [{"name": photo.title.rpartition(" ")[0]}],
            }
            for photo in found[(page - 1) * size : page * size]
        ]
        counts = {"result_count": len(found), "page_count": math.ceil(len(found) / size)}
        return _json({**counts, "page": page, "page_size": size, "results": results})

    async def _article(self, request: web.Request) -> web.Response:
        name = self._world.names[int(request.match_info["name"])]
        photos = [photo for photo in self._world.photos(name) if photo.place == "article"]
        return self._page(
            name, [self._figure(it, f"/wiki/{self._file_title(it)}") for it in photos]
        )

    async def _photo_page(self, request: web.Request) -> web.Response:
        photo = self._photo(request)
        following = self._world.photos(photo.name)[photo.number + 1 : photo.number + 2]
        shown = [photo, *(other for other in following if other.place == "neighbour")]
        return self._page(photo.title, [self._figure(it, self._page_url(it)) for it in shown])

    async def _image(self, request: web.Request) -> web.Response:
        photo = self._photo(request)
        if photo.fault == "missing":
            raise web.HTTPNotFound
        headers = {"X-Robots-Tag": "noai"} if photo.fault == "noai" else None
        return web.Response(
            body=self._world.body(photo), content_type="image/jpeg", headers=headers
        )

    def _photo(self, request: web.Request) -> Photo:
        name = self._world.names[int(request.match_info["name"])]
        return self._world.photos(name)[int(request.match_info["number"])]

    def _origin(self, role: int) -> str:
        return self._origins[role % len(self._origins)]

    def _url(self, photo: Photo) -> str:
        host = 3 if photo.place in ("commons", "article") else 4 + photo.number % _SITES
        folder = "private" if photo.fault == "private" else "photos"
        return f"{self._origin(host)}/{folder}/{self._path(photo)}/{quote(photo.file_name)}"

    def _page_url(self, photo: Photo) -> str:
        return f"{self._origin(4 + photo.number % _SITES)}/view/{self._path(photo)}"

    def _path(self, photo: Photo) -> str:
        return f"{self._numbers[photo.name]}/{photo.number}"

    def _file_title(self, photo: Photo) -> str:
        return f"File:Photo {self._numbers[photo.name]} {photo.number}.jpg"

    def _file(self, photo: Photo) -> dict[str, Any]:
        metadata = {
            "ObjectName": escape(photo.title),
            "Artist": f'<a href="/wiki/User">{photo.author}</a>',
            "LicenseShortName": creative_commons(photo.licence, _version(photo)),
        }
        info = {
            "url": self._url(photo),
            "thumburl": f"{self._url(photo)}?utm_source=demo&utm_content=thumbnail",
            "descriptionurl": self._page_url(photo),
            "extmetadata": {key: {"value": value} for key, value in metadata.items()},
        }
        return {"ns": 6, "title": self._file_title(photo), "imageinfo": [info]}

    def _figure(self, photo: Photo, link: str) -> str:
        title = escape(photo.title)
        return (
            f'<figure><a href="{link}"><img src="/blank.gif" data-src="{self._url(photo)}" '
            f'alt="{title}"></a><figcaption>Photo of {title}</figcaption></figure>'
            f"<p>{'This page is generated, and these words only fill it. ' * 3}</p>"
        )

    def _page(self, title: str, figures: list[str]) -> web.Response:
        logo = '<img src="/logo.png" width="32" height="32">'
        html = f"<!doctype html><title>{escape(title)}</title>{logo}{''.join(figures)}"
        return web.Response(text=html, content_type="text/html")


def _version(photo: Photo) -> str:
    return "1.0" if photo.licence == "cc0" else "4.0"


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def _batch(pages: list[dict[str, Any]], more: dict[str, Any] | None = None) -> web.Response:
    answer: dict[str, Any] = {"batchcomplete": True}
    answer |= {"query": {"pages": pages}} if pages else {}
    return _json(answer | ({"continue": more} if more else {}))


async def _serve() -> None:
    """Reads its contents from standard input, and ends when that is closed."""
    orders = orjson.loads(sys.stdin.buffer.readline())
    files = {name: [Path(file) for file in found] for name, found in orders["files"].items()}
    endpoints = await DemoWeb(World(files, orders["size"])).listen(orders["port"])
    print(orjson.dumps(endpoints).decode(), flush=True)
    await asyncio.to_thread(sys.stdin.buffer.read)


if __name__ == "__main__":
    asyncio.run(_serve())
