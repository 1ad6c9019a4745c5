"""The review page's web server, on a thread and an event loop of its own."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib.resources import files
from typing import Any, Self

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter, ValidationError, validate_call

from cluster.errors import ImgleanError, InputError
from imglean.report.templating import render
from imglean.review.api import ReviewApi
from imglean.review.guard import guard, is_loopback
from processing.reasons import Refusal

_MAX_UPLOAD = 64 << 20
_SCRIPTS = ("review.js", "grid.js", "cards.js", "search.js", "api.js")


class ReviewServer:
    """Serves at `url` until `close`, or the end of a `with` block."""

    def __init__(self, api: ReviewApi, title: str, host: str, port: int) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot listen on {host}, port {port}: {cause}.") from None
        token = None if is_loopback(host) else secrets.token_urlsafe(24)
        shown = (
            socket.gethostname()
            if host in ("0.0.0.0", "::")
            else f"[{host}]"
            if ":" in host
            else host
        )
        self.url = f"http://{shown}:{listener.getsockname()[1]}/" + (
            f"?token={token}" if token else ""
        )
        self._closing, self._closed = Future[None](), threading.Event()
        serving = self._serve(_application(api, title, token), listener)
        threading.Thread(target=asyncio.run, args=(serving,), daemon=True).start()

    def wait(self) -> None:
        while not self._closed.wait(0.5):  # Windows would not interrupt one long wait.
            pass

    def close(self) -> None:
        if not self._closing.done():
            self._closing.set_result(None)
        self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _serve(self, application: web.Application, listener: socket.socket) -> None:
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
        try:
            await runner.setup()
            await web.SockSite(runner, listener).start()
            await asyncio.wrap_future(self._closing)
            await runner.cleanup()
        finally:
            self._closed.set()


def _application(api: ReviewApi, title: str, token: str | None) -> web.Application:
    async def picture(request: web.Request) -> web.Response:
        snapshot, row = request.match_info["snapshot"], int(request.match_info["row"])
        data = await asyncio.to_thread(api.picture, snapshot, row, "large" in request.query)
        return web.Response(
            body=data, content_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
        )

    async def search(request: web.Request) -> web.Response:
        return _json(await asyncio.to_thread(api.search, await request.read()))

    application = web.Application(
        middlewares=[guard(token), _explained], client_max_size=_MAX_UPLOAD
    )
    routes = application.router
    routes.add_get("/", _fixed(render("review.html", title=title), "text/html"))
    for name in _SCRIPTS:
        routes.add_get(
            f"/{name}",
            _fixed((files("imglean.review") / "scripts" / name).read_bytes(), "text/javascript"),
        )
    routes.add_get(r"/pictures/{snapshot}/{row:\d{1,12}}", picture)
    routes.add_post("/api/search", search)
    calls: list[Callable[..., Any]] = [
        api.names,
        api.view,
        api.rows,
        api.cluster,
        api.label,
        api.rerank,
    ]
    for call in calls:
        routes.add_post(f"/api/{call.__name__}", _called(call))
    return application


def _fixed(body: bytes, kind: str) -> Handler:
    async def handler(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8")

    return handler


def _called(method: Callable[..., Any]) -> Handler:
    checked = validate_call(config={"strict": True})(method)

    async def handler(request: web.Request) -> web.Response:
        try:
            arguments = TypeAdapter(dict[str, Any]).validate_json(await request.read())
            return _json(await asyncio.to_thread(checked, **arguments))
        except ValidationError as error:
            raise InputError(f"A wrong request: {error.errors()[0]['msg']}.") from None

    return handler


@web.middleware
async def _explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (InputError, Refusal, IndexError) as error:
        return _json({"error": str(error)}, 400)
    except ImgleanError as error:
        return _json({"error": str(error)}, 503)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")
