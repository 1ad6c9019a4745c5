"""What each name stands for. Only an object's images are expected to look alike."""

from collections.abc import Mapping

from cluster.errors import DamageError
from cluster.store import Store

KINDS = "kinds.json"


def read_kinds(store: Store) -> dict[str, str]:
    """Return the kind of each name that is not an object. Raises `DamageError`."""
    kinds = store.read_json(KINDS, {})
    if not all(map(is_stored_kind, kinds.values())):
        raise DamageError(store.location, KINDS, "is damaged (it does not map names to kinds)")
    return dict(kinds)


def record_kinds(store: Store, kinds: Mapping[str, str]) -> None:
    """Store the names' kinds. "object" is the default, and does not replace an earlier kind."""
    if stated := {name: kind for name, kind in kinds.items() if kind != "object"}:
        replace_kinds(store, read_kinds(store) | stated)


def replace_kinds(store: Store, kinds: Mapping[str, str]) -> None:
    if kinds != read_kinds(store):
        store.write_json(KINDS, kinds)


def is_stored_kind(value: object) -> bool:
    return value in ("creator", "place")
