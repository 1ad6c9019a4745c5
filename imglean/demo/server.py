"""Serve the generated web: Wikimedia, Openverse, photo sites and a gallery, with robots.txt."""

import asyncio
import math
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from imglean.demo.addresses import (
    COMMONS,
    OPENVERSE,
    SITE_COUNT,
    SITES,
    WIKIPEDIA,
    Addresses,
    html_page,
    json_answer,
)
from imglean.demo.contents import Contents
from imglean.demo.gallery import Gallery
from imglean.demo.wikimedia import Wikimedia

_ROBOTS = "User-agent: *\nDisallow: /private/\nDisallow: /w/\nDisallow: /v1/\n"
_SENSITIVE = 3  # On the strict web, the number of the photo that Openverse marks as sensitive.


class DemoWeb:
    """The whole server. `/requests` tells how often each URL was asked for."""

    def __init__(self, contents: Contents, is_strict: bool) -> None:
        self._contents, self._addresses, self._is_strict = contents, Addresses(contents), is_strict
        self._requests: Counter[str] = Counter()

    async def listen(self, port: int) -> dict[str, str]:
        """Start serving, and give each API's URL.

        Each role gets a loopback address of its own, where the system has more than one.
        """
        addresses = self._addresses
        app = web.Application(middlewares=[self._count])
        app.add_routes(Wikimedia(addresses, self._is_strict).routes())
        app.add_routes(Gallery(addresses).routes())
        app.router.add_get("/robots.txt", self._robots)
        app.router.add_get("/v1/images/", self._openverse)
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
        for host in range(2, 1 + SITES + SITE_COUNT):
            with suppress(OSError):
                await web.TCPSite(runner, f"127.0.0.{host}", port).start()
        addresses.origins = [f"http://{host}:{port}" for host, _ in runner.addresses]
        return {
            "commons": f"{addresses.origin(COMMONS)}/w/commons/api.php",
            "wikipedia": f"{addresses.origin(WIKIPEDIA)}/w/wikipedia/api.php",
            "openverse": f"{addresses.origin(OPENVERSE)}/v1/images/",
        }

    @web.middleware
    async def _count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._requests[f"{request.host}{request.path_qs}"] += 1
        return await handler(request)

    async def _report_requests(self, request: web.Request) -> web.Response:
        return json_answer(self._requests)

    async def _robots(self, request: web.Request) -> web.Response:
        return web.Response(text=f"{_ROBOTS}Sitemap: {request.url.origin()}/sitemaps/index.xml\n")

    async def _openverse(self, request: web.Request) -> web.Response:
        page, size = int(request.query["page"]), int(request.query["page_size"])
        if size > 20 or page * size > 240:
            return json_answer({"detail": "Page size or depth is too large."}, status=401)
        found = self._contents.search(request.query["q"], "site")[:240]
        sensitive = _SENSITIVE if self._is_strict else None
        if "mature" not in request.query:  # As on the real service, even "false" means true.
            found = [photo for photo in found if photo.number != sensitive]
        results = [
            {
                "title": photo.title,
                "url": self._addresses.image_url(photo),
                "foreign_landing_url": self._addresses.page_url(photo),
                "creator": photo.author,
                "license": photo.licence,
                "license_version": photo.licence_version,
                "tags": [{"name": photo.title.rpartition(" ")[0]}],
                "mature": photo.number == sensitive,
            }
            for photo in found[(page - 1) * size : page * size]
        ]
        counts = {"result_count": len(found), "page_count": math.ceil(len(found) / size)}
        return json_answer({**counts, "page": page, "page_size": size, "results": results})

    async def _photo_page(self, request: web.Request) -> web.Response:
        addresses = self._addresses
        photo = addresses.photo(request)
        following = self._contents.photos(photo.name)[photo.number + 1 : photo.number + 2]
        shown = [photo, *(other for other in following if other.place == "neighbour")]
        figures = [addresses.figure(other, addresses.page_url(other)) for other in shown]
        return html_page(photo.title, figures)

    async def _image(self, request: web.Request) -> web.Response:
        photo = self._addresses.photo(request)
        if photo.fault == "missing":
            raise web.HTTPNotFound
        headers = {"X-Robots-Tag": "noai"} if photo.fault == "noai" else None
        return web.Response(
            body=self._contents.body(photo), content_type="image/jpeg", headers=headers
        )


async def _serve() -> None:
    """Serve what the first line of standard input describes, until that input is closed."""
    options = orjson.loads(sys.stdin.buffer.readline())
    files = {name: [Path(file) for file in found] for name, found in options["files"].items()}
    server = DemoWeb(Contents(files, options["size"], options["places"]), options["is_strict"])
    print(orjson.dumps(await server.listen(options["port"])).decode(), flush=True)
    await asyncio.to_thread(sys.stdin.buffer.read)


if __name__ == "__main__":
    asyncio.run(_serve())
