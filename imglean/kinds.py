"""What each name stands for. Only an object's images are expected to look alike."""

from collections.abc import Iterable

from cluster.store import Store

_KEY = "kinds.json"


def read_kinds(store: Store) -> dict[str, str]:
    """Names that are not in it are objects."""
    return dict(store.read_json(_KEY, {}))


def record_kinds(store: Store, names: Iterable[str], kind: str) -> None:
    kinds = read_kinds(store)
    updated = {
        name: it for name, it in (kinds | dict.fromkeys(names, kind)).items() if it != "object"
    }
    if updated != kinds:
        store.write_json(_KEY, updated)
