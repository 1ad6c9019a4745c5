"""Loopback servers that misbehave on request, and remember what they were asked."""

import json
import math
import sys
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.pictures import jpeg


@dataclass
class Answer:
    body: object = b""  # Bytes, text, a JSON value, or an iterator of chunks.
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float


def redirect(location):
    return Answer(status=302, headers={"Location": location})


def in_turn(*answers):
    """The last answer repeats."""
    remaining = list(answers)
    return lambda seen: remaining.pop(0) if len(remaining) > 1 else remaining[0]


class Site(ThreadingHTTPServer):
    """Serves `routes`, and a picture of its own for any other path that ends in .jpg."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address, tls=None):
        super().__init__((address, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address}:{self.server_port}"
        self.routes, self.seen = {}, []
        self.image_delay = self.connections = self.most_connections = 0
        self.lock = threading.Lock()
        self._most_images, self._released = math.inf, threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        self.socket.bind(self.server_address)  # The base class would look the address up.
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def images(self, count, prefix=""):
        return [f"{self.url}/{prefix}{number}.jpg" for number in range(count)]

    def asked(self, suffix=".jpg"):
        return [seen for seen in self.seen if seen.path.endswith(suffix)]

    def hold_after(self, images):
        """Later requests wait for `release`, so that a crawl cannot end before a test strikes."""
        self._most_images = images

    def release(self):
        self._released.set()

    def answer(self, seen):
        self.seen.append(seen)
        if self._most_images < math.inf and len(self.asked()) > self._most_images:
            self._released.wait(60)
        found = self.routes.get(seen.path)
        found = found(seen) if callable(found) else found
        if found is None and seen.path.endswith(".jpg"):
            return Answer(
                jpeg(zlib.crc32(f"{self.url}{seen.path}".encode())), delay=self.image_delay
            )
        if found is None:
            return Answer(status=404)
        return found if isinstance(found, Answer) else Answer(found)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        site = self.server
        with site.lock:
            site.connections += 1
            site.most_connections = max(site.most_connections, site.connections)
        with suppress(OSError):
            super().handle()
        with site.lock:
            site.connections -= 1

    def respond(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(
            self.command,
            url.path,
            dict(parse_qsl(url.query)),
            dict(self.headers),
            sent,
            time.time(),
        )
        answer = self.server.answer(seen)
        time.sleep(answer.delay)
        body, headers = answer.body, {}
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        elif isinstance(body, str):
            body, headers = body.encode(), {"Content-Type": "text/html; charset=utf-8"}
        if isinstance(body, bytes):
            body, headers = [body], headers | {"Content-Length": len(body)}
        else:
            self.close_connection = True
        self.send_response(answer.status)
        for name, value in (headers | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in body if self.command != "HEAD" else ():
            self.wfile.write(chunk)

    do_GET = do_PUT = do_POST = do_HEAD = respond

    def log_message(self, *_):
        pass
