"""The user's verdicts on images. They are only ever appended, and outrank the models."""

import time
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

from cluster.store import Store

NameLabels = Mapping[str, bool]  # By image id: whether it is accepted.
Verdict = tuple[str | None, str, bool | None]  # A name, an image id, and None to take a label back.

_FOLDER = "labels"


def append_labels(store: Store, verdicts: Iterable[Verdict]) -> None:
    """Needs no lease. A file is named after all earlier ones, whatever the clock says."""
    last = max((int(key.split("/")[1].split("-")[0]) for key in store.list(_FOLDER)), default=0)
    key = f"{_FOLDER}/{max(time.time_ns(), last + 1):020}-{uuid.uuid4().hex[:8]}.json"
    store.write_json(key, [{"name": a, "id": b, "accepted": c} for a, b, c in verdicts])


def read_labels(store: Store) -> dict[str | None, dict[str, bool]]:
    """The latest verdict on each image, by name."""
    labels: dict[str | None, dict[str, bool]] = {}
    with ThreadPoolExecutor(16) as threads:
        for verdicts in threads.map(partial(_read, store), store.list(_FOLDER)):
            for it in verdicts:
                if it["accepted"] is None:
                    labels.get(it["name"], {}).pop(it["id"], None)
                else:
                    labels.setdefault(it["name"], {})[it["id"]] = it["accepted"]
    return {name: found for name, found in labels.items() if found}


@lru_cache(maxsize=100_000)  # A file never changes.
def _read(store: Store, key: str) -> list[dict[str, Any]]:
    return list(store.read_json(key))
