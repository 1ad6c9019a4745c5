"""The record of what has been removed from a run, which keeps it from coming back.

It holds only digests, so it names no picture, address or person.
"""

import hashlib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from cluster.errors import DamageError
from cluster.store import Store

REMOVALS = "removals.json"

_ID_DIGITS = 20  # As many as the record of splits keeps.
_URL_COLUMNS = ("source", "final_url", "page_url")


@dataclass
class Purge:
    """What a removal has to erase, which it could not work out again once rows have gone."""

    sources: set[str] = field(default_factory=set)  # Their marks.
    shards: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    examples: set[str] = field(default_factory=set)


@dataclass
class Removals:
    marks: set[str] = field(default_factory=set)
    unfinished: Purge | None = None

    @classmethod
    def read(cls, store: Store) -> "Removals":
        try:
            return _ADAPTER.validate_python(store.read_json(REMOVALS, {}))
        except ValidationError:
            raise DamageError(store.location, REMOVALS, "is damaged") from None

    def write(self, store: Store) -> None:
        store.write(REMOVALS, _ADAPTER.dump_json(self))

    def has_id(self, image_id: str | None) -> bool:
        return bool(self.marks and image_id) and mark("id", str(image_id)) in self.marks

    def covers(self, row: Mapping[str, Any]) -> bool:
        """Tell whether a row or a search hit has a removed id, URL, host, author or creator."""
        return bool(self.marks) and not self.marks.isdisjoint(marks_of(row))

    def without_removed(self, answer: Any) -> Any:
        """Copy a search answer or a page, less the hits and pictures that are covered."""
        if not self.marks:
            return answer
        if isinstance(answer, dict):
            return {key: self.without_removed(value) for key, value in answer.items()}
        if isinstance(answer, list | tuple):
            kept = (item for item in answer if not (isinstance(item, dict) and self.covers(item)))
            return list(map(self.without_removed, kept))
        return answer


_ADAPTER = TypeAdapter(Removals)


def mark(kind: str, text: str) -> str:
    """Make the digest by which an `id`, `source`, `host`, `author` or the like is remembered."""
    if kind == "id":
        text = text[:_ID_DIGITS]
    elif kind in ("author", "creator"):
        text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return hashlib.sha256(f"{kind} {text}".encode(errors="replace")).hexdigest()[:32]


def marks_of(row: Mapping[str, Any]) -> Iterator[str]:
    """Yield each mark that would cover a row. A host's also covers its subdomains."""
    for kind in ("id", "author", "creator"):
        if isinstance(row.get(kind), str):
            yield mark(kind, row[kind])
    for column in _URL_COLUMNS:
        if host := host_of(url := str(row.get(column))):
            labels = host.split(".")
            yield from (mark("host", ".".join(labels[start:])) for start in range(len(labels)))
            if column != "page_url":
                yield mark("source", url)


def host_of(url: str) -> str | None:
    """Return a URL's host in lower-case ASCII, or None for a path or a malformed URL."""
    with suppress(ValueError):
        if "://" in url[:12] and (host := urlsplit(url).hostname):
            return host.rstrip(".").encode("idna").decode()
    return None
