"""Run the generated web in a process of its own."""

import os
import subprocess
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from cluster.engine.base import WORKER_ENVIRONMENT
from cluster.errors import ImgleanError, InputError
from imglean.inputs.folders import local_images

_STORED_FAULTS = 4  # The copies, and the small and the cut image, count as downloads.
_NAMES = ("chair", "hammer", "cup", "key")


@dataclass(frozen=True)
class Web:
    """A running generated web."""

    names: list[str]
    settings: dict[str, Any]  # These point the default sources at it.


@contextmanager
def hosted_web(
    files: Mapping[str, Sequence[Path]],
    *,
    size: int = 120,
    port: int = 0,
    is_strict: bool = False,
    places: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Web]:
    """Serve each name's files, or `size` generated photos if it has none.

    With `is_strict`, the services are as awkward as the real ones: originals are throttled, one
    thumbnail is broken, and one result is sensitive. `places` says where each of a name's photos
    is found: "commons", "site", "article" or "neighbour".
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "imglean.demo.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | WORKER_ENVIRONMENT,
        start_new_session=True,  # Ctrl-C is for the crawl, which then closes the server's input.
    ) as server:
        assert server.stdin and server.stdout
        options = {"files": files, "size": size, "port": port, "is_strict": is_strict}
        options |= {"places": places or {}}
        server.stdin.write(orjson.dumps(options, default=str, option=orjson.OPT_APPEND_NEWLINE))
        server.stdin.flush()
        if not (line := server.stdout.readline()):
            raise ImgleanError("The demo web did not start.")
        rates = {"per_minute": 600_000, "per_day": 10_000_000}
        crawl = {
            "limit": max(
                len(found) + _STORED_FAULTS if found else size for found in files.values()
            ),
            "contact": "demo@example.org",
            "allow_network": ["127.0.0.0/24"],
            "download_wordnet": False,
            "images_per_page": 100,
            "providers": {name: {"url": url, **rates} for name, url in orjson.loads(line).items()},
        }
        try:
            # Generated objects are flat paint, which the drawing filter would rightly drop.
            is_painted = not all(files.values())
            yield Web(
                list(files),
                {"models": "classic", "crawl": crawl, "filter": {"keep_drawings": is_painted}},
            )
        finally:
            server.kill()


@contextmanager
def hosted_demo(run: str, images: Path | None, names: Sequence[str]) -> Iterator[Web]:
    """Serve the subfolders of `images` as names, and generated pictures for `names`."""
    files: dict[str, list[Path]] = defaultdict(
        list, {name: [] for name in names or _NAMES * (not images)}
    )
    for file, row in local_images(images) if images else ():
        if row.get("name"):
            files[row["name"]].append(file)
    if not files:
        raise InputError(f"{images} has no subfolders with images. Each subfolder is a name.")
    # The same run gets the same port if it is free, so that a rerun meets the same URLs.
    with hosted_web(
        files, port=20_000 + zlib.crc32(str(Path(run).resolve()).encode()) % 10_000
    ) as web:
        yield web
