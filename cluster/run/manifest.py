"""The file that marks a location as a run, and holds its format version and settings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from cluster.errors import DamageError, InputError
from cluster.run.lease import hold_lease
from cluster.run.snapshots import update_snapshots
from cluster.store import Store

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
# These describe the person and the machine. A run that is passed on must neither carry them, nor
# be able to widen the network or redirect the keys of whoever opens it.
_PERSONAL = {
    *("contact", "allow_network", "providers", "download_wordnet"),
    *("proxy", "scrapy_settings"),
}


def read_settings(store: Store, *, may_be_new: bool = False) -> dict[str, Any]:
    """Return the settings kept in a run. A new run needs an empty or absent location."""
    if (manifest := _read_manifest(store)) is None:
        if not may_be_new:
            raise InputError(f"{store.location} is not an imglean run.")
        if not store.is_empty():
            raise InputError(f"{store.location} holds other files. Choose a new or empty place.")
        return {}
    return _impersonal(manifest["settings"])


@contextmanager
def writing(store: Store, settings: dict[str, Any]) -> Iterator[None]:
    """Create the run if it is new, become its one writer, and record `settings`."""
    if _read_manifest(store) is None:
        store.check_conditional_writes()
        store.create(MANIFEST, _encoded(settings, 0, 0))
    with hold_lease(store):
        recorded = last_row_number(store)
        write_manifest(store, settings, recorded)
        yield
        sizes = log_files(store, "rows")
        if (reached := max(map(log_number, sizes), default=0)) > recorded:
            write_manifest(store, settings, reached)
        update_snapshots(store, sizes)


def write_manifest(store: Store, settings: dict[str, Any], last_row: int) -> None:
    store.write(MANIFEST, _encoded(settings, last_row, format_1_row_files(store)))


def format_1_row_files(store: Store, reached: int = 0) -> int:
    """Count the row files that were written in format 1, which a damaged one cannot tell.

    `reached` is a number that the log is known to have reached.
    """
    try:
        manifest = _read_manifest(store) or {}
    except DamageError:
        return 0
    if manifest.get("imglean_format") == 1:
        return max([reached, *log_numbers(store, "rows").values()])
    return count if isinstance(count := manifest.get("format_1_row_files"), int) else 0


def last_row_number(store: Store) -> int:
    """Return the number that the row log had reached when a writer last finished.

    It shows that the newest row files are missing, which the log itself cannot.
    """
    try:
        return int((_read_manifest(store) or {}).get("last_row_number", 0))
    except DamageError:  # `read_settings` reports that, and a temporary store has no manifest.
        return 0


def log_numbers(store: Store, folder: str) -> dict[str, int]:
    return {key: log_number(key) for key in log_files(store, folder)}


def log_files(store: Store, folder: str) -> dict[str, int]:
    """Return the size of each file of a log, by its key. Other files are passed over."""
    pattern = re.compile(rf"{folder}/\d{{8}}(\.mended-\w+)?\.parquet")
    return {key: size for key, size in store.list(folder).items() if pattern.fullmatch(key)}


def log_number(key: str) -> int:
    return int(key.rpartition("/")[2][:8])


def _read_manifest(store: Store) -> dict[str, Any] | None:
    """Return None where there is no run. Raises `DamageError` for a run without a good manifest."""
    try:
        data = store.read(MANIFEST)
    except KeyError:
        if log_numbers(store, "rows"):
            raise DamageError(store.location, MANIFEST, "is missing") from None
        return None
    try:
        manifest = orjson.loads(data)
    except orjson.JSONDecodeError:
        manifest = None
    match manifest:
        case {"imglean_format": int(version)} if version > FORMAT_VERSION:
            raise InputError(
                f"{store.location} was written by a newer imglean. Upgrade to open it."
            )
        case {"imglean_format": int(), "settings": dict(settings)} if isinstance(
            settings.get("crawl", {}), dict
        ) and isinstance(manifest.get("last_row_number", 0), int):
            return dict(manifest)
    # Other programs have a manifest.json too, and their folders must not be offered a repair.
    is_run = b"imglean_format" in data or log_numbers(store, "rows")
    if is_run or (not data and list(store.list()) == [MANIFEST]):
        raise DamageError(store.location, MANIFEST, "is damaged" if data else "is empty")
    return None


def _encoded(settings: dict[str, Any], last_row: int, format_1_files: int) -> bytes:
    manifest = {
        "imglean_format": FORMAT_VERSION,
        "last_row_number": last_row,
        "format_1_row_files": format_1_files,
        "settings": _impersonal(settings),
    }
    return orjson.dumps(manifest, option=orjson.OPT_INDENT_2)


def _impersonal(settings: dict[str, Any]) -> dict[str, Any]:
    crawl = settings.get("crawl", {})
    return settings | {"crawl": {key: crawl[key] for key in crawl if key not in _PERSONAL}}
