"""The file that marks a location as a run, and holds its format version and settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from cluster.errors import InputError
from cluster.run.lease import hold_lease
from cluster.store import Store

FORMAT_VERSION = 1
_KEY = "manifest.json"
# These describe the person and the machine. A run that is passed on must neither carry them, nor
# be able to widen the network or redirect the keys of whoever opens it.
_PERSONAL = {"contact", "allow_network", "providers", "download_wordnet"}


def read_settings(store: Store, *, may_be_new: bool = False) -> dict[str, Any]:
    """The settings kept in a run. A new run needs an empty or absent location."""
    try:
        manifest = store.read_json(_KEY)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{store.locate(_KEY)} is damaged: {error}") from error
    if not isinstance(manifest, dict) or "imglean_format" not in manifest:
        if not may_be_new:
            raise InputError(f"{store.location} is not an imglean run.")
        if not store.is_empty():
            raise InputError(f"{store.location} holds other files. Choose a new or empty place.")
        return {}
    if manifest["imglean_format"] > FORMAT_VERSION:
        raise InputError(f"{store.location} was written by a newer imglean. Upgrade to open it.")
    settings = dict(manifest["settings"])
    settings["crawl"] = _impersonal(settings.get("crawl", {}))
    return settings


@contextmanager
def writing(store: Store, settings: dict[str, Any]) -> Iterator[None]:
    """Create the run if it is new, become its one writer, and record `settings`."""
    settings = settings | {"crawl": _impersonal(settings.get("crawl", {}))}
    manifest = orjson.dumps(
        {"imglean_format": FORMAT_VERSION, "settings": settings}, option=orjson.OPT_INDENT_2
    )
    is_new = store.read_json(_KEY) is None and store.create(_KEY, manifest)
    with hold_lease(store):
        store.discard_unfinished()
        if not is_new:
            store.write(_KEY, manifest)
        yield


def _impersonal(crawl: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in crawl.items() if key not in _PERSONAL}
