"""Refuse requests that another web page, or another machine, could make the browser send."""

import ipaddress
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_COOKIE = "imglean_token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; style-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guard(token: str | None) -> Middleware:
    """Without a token only loopback names are served, which defeats DNS rebinding."""

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token is None and not is_loopback(_host_name(request)):
            raise web.HTTPForbidden(text="This Host is not served.")
        is_opening = request.method == "GET" and request.path == "/"
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        origin = request.headers.get("Origin")
        if (is_foreign and not is_opening) or origin not in (None, f"http://{request.host}"):
            raise web.HTTPForbidden(text="Other origins are refused.")
        given = request.query.get("token") or request.cookies.get(_COOKIE, "")
        if token and not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(text="Open the address that `imglean serve` printed.")
        response = await handler(request)
        response.headers.update(_HEADERS)
        if token and is_opening:
            response.set_cookie(_COOKIE, token, httponly=True, samesite="Strict")
        return response

    return guarded


def _host_name(request: web.Request) -> str:
    try:
        return request.url.host or ""
    except ValueError:
        return ""
