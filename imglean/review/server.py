"""The review page's web server, on a thread and an event loop of its own."""

import asyncio
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from importlib.resources import files
from typing import Any, Self, get_args

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter, ValidationError, validate_call

from cluster.errors import ImgleanError, InputError
from cluster.store import Store
from crawler.licences import LicenceFilter
from imglean.exports import FORMATS
from imglean.report.overview import run_title, static_file
from imglean.report.templating import render
from imglean.review.api import CALLS, PAGE, ReviewApi, export_folder
from imglean.review.guard import guard, is_loopback
from imglean.review.jobs import UNEXPECTED
from imglean.review.open_views import ListingGoneError
from processing.reasons import Refusal

_MAX_UPLOAD = 64 << 20
_KINDS = {"js": "text/javascript", "css": "text/css"}


class ReviewServer:
    """Serves at `url` until `close`, or the end of a `with` block."""

    def __init__(self, api: ReviewApi, store: Store, host: str, port: int) -> None:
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
        application = _application(api, store, token)
        # Only this thread may be a daemon. Python can abort if it exits while one is inside Arrow.
        self._thread = threading.Thread(
            target=self._run, args=(api, application, listener), daemon=True
        )
        self._thread.start()

    def wait(self) -> None:
        while not self._closed.wait(0.5):  # Windows would not interrupt one long wait.
            pass

    def close(self) -> None:
        """Stop serving, interrupt a ranking or an export, and wait until all work has ended."""
        if not self._closing.done():
            self._closing.set_result(None)
        self.wait()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, api: ReviewApi, application: web.Application, listener: socket.socket) -> None:
        try:
            with closing(api):
                asyncio.run(self._serve(api, application, listener))
        finally:
            self._closed.set()

    async def _serve(
        self, api: ReviewApi, application: web.Application, listener: socket.socket
    ) -> None:
        warming = asyncio.get_running_loop().run_in_executor(None, api.warm_up)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await asyncio.wrap_future(self._closing)
        await runner.cleanup()
        await warming


def _application(api: ReviewApi, store: Store, token: str | None) -> web.Application:
    decoders = ThreadPoolExecutor(6)  # Of their own, so that no label waits behind pictures.

    async def picture(request: web.Request) -> web.Response:
        asked = request.match_info["id"], int(request.match_info["side"])
        data = await asyncio.wrap_future(decoders.submit(api.source.jpeg, *asked))
        headers = {"Cache-Control": "private, max-age=3600"}
        return web.Response(body=data, content_type="image/jpeg", headers=headers)

    async def photo(request: web.Request) -> web.Response:
        return _json(await asyncio.to_thread(api.like_photo, await request.read()))

    async def stop_decoders(_: web.Application) -> None:
        decoders.shutdown(cancel_futures=True)

    application = web.Application(
        middlewares=[guard(token), _explained], client_max_size=_MAX_UPLOAD
    )
    application.on_cleanup.append(stop_decoders)
    routes = application.router
    values = {"formats": FORMATS, "exports": export_folder(store), "max_upload": _MAX_UPLOAD}
    page = render(
        "review.html",
        title=run_title(store),
        page_size=PAGE,
        licences=get_args(LicenceFilter),
        **values,
    )
    routes.add_get("/", _fixed(page, "text/html"))
    static = {name: static_file(name) for name in ("theme.css", "search.js")}
    for file in (files("imglean.review") / "static").iterdir():
        static[file.name] = file.read_bytes()
    for name, body in static.items():
        if kind := _KINDS.get(name.rpartition(".")[2]):
            routes.add_get(f"/{name}", _fixed(body, kind))
    routes.add_get(r"/pictures/{id}/{side:[1-9]\d{1,3}}", picture)
    routes.add_post("/api/photo", photo)
    for name in CALLS:
        routes.add_post(f"/api/{name}", _called(getattr(api, name)))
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
    except ListingGoneError as error:
        return _json({"error": str(error)}, 410)
    except InputError as error:
        return _json({"error": str(error)}, 400)
    except Refusal as refusal:
        return _json({"error": f"This picture cannot be used. {refusal.reason.meaning}"}, 400)
    except web.HTTPRequestEntityTooLarge:
        return _json({"error": f"That is larger than the limit of {_MAX_UPLOAD >> 20} MB."}, 413)
    except ImgleanError as error:
        return _json({"error": str(error)}, 503)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        logging.getLogger(__name__).exception("The review page's request failed.")
        return _json({"error": UNEXPECTED}, 500)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")
