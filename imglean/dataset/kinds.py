"""What each name stands for. Only an object's images are expected to look alike."""

from collections.abc import Mapping

from cluster.store import Store

_KEY = "kinds.json"


def read_kinds(store: Store) -> dict[str, str]:
    """Names that are not in it are objects."""
    return dict(store.read_json(_KEY, {}))


def record_kinds(store: Store, kinds: Mapping[str, str]) -> None:
    """A name keeps its kind until it is given another that is not "object", the default."""
    earlier = read_kinds(store)
    if (updated := earlier | {name: it for name, it in kinds.items() if it != "object"}) != earlier:
        store.write_json(_KEY, updated)
