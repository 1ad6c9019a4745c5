"""Where a run lives. Code that takes a `Store` works on every kind."""

from os import PathLike

from cluster.store.base import Store
from cluster.store.folder import FolderStore

__all__ = ["Store", "open_store"]


def open_store(location: str | PathLike[str]) -> Store:
    return FolderStore(location)
