"""Servers that speak only part of S3, as small stand-ins on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from cluster.errors import StoreError
from cluster.run.manifest import read_settings, writing
from cluster.run.rows import row_log
from cluster.store import open_store


class Handler(BaseHTTPRequestHandler):
    """No dialect has checksums or `DeleteObjects`. They differ in their conditional writes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url, objects, headers = urlsplit(self.path), self.server.objects, self.headers
        key, body = unquote(url.path)[6:], self.rfile.read(int(headers.get("Content-Length", 0)))
        data, version = objects.get(key, (None, "0"))
        kinds = {name.lower()[:6] for name in headers}
        if self.command == "POST":
            return self.error(501, "NotImplemented")
        if "checksum" in str(headers).lower() or {"x-amz-", "x-goog"} <= kinds:
            return self.error(400, "InvalidArgument")
        if not key:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            entries = [
                f"<Contents><Key>{name}</Key><Size>{len(stored[0])}</Size></Contents>"
                for name, stored in sorted(objects.items())
                if name.startswith(prefix)
            ]
            return self.send(200, f"<Result>{''.join(entries)}</Result>".encode())
        if self.command == "PUT":
            wanted = {
                "google": headers["x-goog-if-generation-match"],
                "standard": "0" if "If-None-Match" in headers else headers["If-Match"],
                "creates only": "0" if "If-None-Match" in headers else None,
            }.get(self.server.dialect)
            if wanted is not None and wanted != version:
                return self.error(412, "PreconditionFailed")
            objects[key] = body, str(next(self.server.versions))
            return self.send(200)
        if data is None:
            return self.error(404, "NoSuchKey")
        if self.command == "DELETE":
            del objects[key]
            return self.send(200)
        is_google = self.server.dialect == "google"
        return self.send(200, data, {"x-goog-generation" if is_google else "ETag": version})

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def error(self, status, code):
        self.send(status, f"<Error><Code>{code}</Code></Error>".encode())

    def send(self, status, body=b"", headers=()):
        self.send_response(status)
        marks = {"X-GUploader-UploadID": "1"} if self.server.dialect == "google" else {}
        for name, value in {"Content-Length": len(body), **marks, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.objects, server.versions = {}, count(2)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("dialect", ["google", "standard"])
def test_a_run_is_written_without_checksums_or_batch_deletion(server, dialect):
    server.dialect = dialect
    with writing(store := open_store("s3://runs/a"), {"seed": 3}):
        row_log(store).append([{"source": "a"}])
        assert store.create("x", b"1") and not store.create("x", b"2")
        store.delete(["x", "absent"])
    assert list(server.objects) == ["a/manifest.json", "a/rows/00000001.parquet"]
    assert read_settings(store)["seed"] == 3


@pytest.mark.parametrize("dialect", ["ignores", "creates only"])
def test_a_store_that_ignores_conditions_is_refused_at_the_start(server, dialect):
    server.dialect = dialect
    with (
        pytest.raises(StoreError, match="conditional writes"),
        writing(open_store("s3://runs"), {}),
    ):
        pytest.fail("It became the writer.")
    assert not server.objects
