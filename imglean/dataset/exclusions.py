"""The pictures that a run must not keep, as hashes from which none can be shown again.

Each file holds what one `--exclude` added. Its key has digests of the path, of the way of hashing,
and of its contents.
"""

import hashlib
from collections.abc import Iterable

import pyarrow as pa

from cluster.store import Store
from cluster.store.tables import read_table
from imglean.dataset.keys import digest
from processing.weights import weights_digest

FOLDER = "exclusions"
SCHEMA = pa.schema(
    {"path": pa.string(), "digest": pa.binary(), "codes": pa.binary(), "signature": pa.binary()}
)
_HASHING_VERSION = 1  # Raise it when codes or signatures change so that old ones no longer match.


def exclusion_files(store: Store, path: str | None = None) -> list[str]:
    """The keys of all files, or of those of one excluded path."""
    start = f"{FOLDER}/{'' if path is None else digest(path)}"
    return [key for key in store.list(FOLDER) if key.startswith(start) and key.endswith(".parquet")]


def key_for(path: str, digests: Iterable[bytes]) -> str:
    contents = digest(sorted(value.hex() for value in digests))
    return f"{FOLDER}/{digest(path)}-{_hashing()}-{contents}.parquet"


def is_outdated(key: str) -> bool:
    return f"-{_hashing()}-" not in key


def path_of(store: Store, key: str) -> str:
    return str(read_table(store, key, ["path"])["path"][0].as_py())


def exact_digest(image_id: str) -> bytes:
    """Tells an exact copy. It is not the id, so that a removed picture leaves no id behind."""
    return hashlib.sha256(f"excluded {image_id}".encode()).digest()[:16]


def _hashing() -> str:
    return digest(_HASHING_VERSION, weights_digest("copies"))
