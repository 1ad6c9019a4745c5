"""Where a run lives. Code that takes a `Store` works on every kind."""

from os import PathLike

from cluster.store.base import Store
from cluster.store.folder import FolderStore

__all__ = ["Store", "open_store"]


def open_store(location: str | PathLike[str]) -> Store:
    if str(location).lower().startswith("s3://"):
        from cluster.store.s3 import S3Store  # boto3 is slow to import, and may ask the network.

        return S3Store(str(location))
    return FolderStore(location)
