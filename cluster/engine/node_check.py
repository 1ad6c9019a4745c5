"""Whether a node can take part in a run."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from cluster.errors import StoreError
from cluster.store import Store

_PACKAGES = ("imglean", "crawler", "cluster", "processing")


@cache
def installation() -> str:
    """Return the version, with a digest of the code, templates and models that are installed."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        spec = find_spec(package)
        for file in sorted(Path(spec.origin).parent.rglob("*")) if spec and spec.origin else ():
            if file.suffix in (".py", ".html", ".css", ".npz", ".xz", ".onnx"):
                digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return f"{version('imglean')} ({digest.hexdigest()[:8]})"


@contextmanager
def marker_in(store: Store) -> Iterator[str]:
    """Write a hidden object that a node finds only if it sees the very same store."""
    key = f".marker-{uuid.uuid4().hex}"
    store.write(key, b"")
    try:
        yield key
    finally:
        store.delete([key])


def find_fault(expected: str, store: Store | None, marker: str) -> str | None:
    """Say what the node that runs this lacks, or return None if it is ready."""
    if installation() != expected:
        return f"has imglean {installation()}, but the driver has {expected}."
    if store is None:
        return None
    try:
        store.check()
        store.read(marker)
        with marker_in(store):
            return None
    except KeyError:
        return (
            f"does not see {store.location}. Use an s3:// run, or a folder that every node mounts."
        )
    except StoreError as error:
        return f"has no access to the run. {error}"
