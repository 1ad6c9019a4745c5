"""The user's verdicts on images. They are only ever appended, and outrank the models."""

import time
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cluster.store import Store
from processing.reasons import Reason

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


def with_labels(table: pa.Table, labels: NameLabels) -> pa.Table:
    """One name's rows, with a column `label`, and with the verdicts that follow from it.

    Stored results hold the models' verdicts alone, so that a label can be taken back at once.
    """
    if not labels:
        return table.append_column("label", pa.nulls(len(table), pa.string()))
    places = pc.index_in(table["id"], pa.array(list(labels), pa.string()))
    accepted = pa.array(list(labels.values())).take(places)
    # Exact copies share an id, and so a label, but only one of them is kept.
    is_copy = pc.equal(table["reason"], Reason.DUPLICATE.value).fill_null(False)
    applies = pc.and_not(pc.not_equal(table["status"], "failed"), is_copy)
    verdicts = {
        "status": ("kept", "dropped"),
        "reason": (None, Reason.REJECTED.value),
        "score": (1.0, 0.0),
    }
    is_judged = pc.and_(applies, accepted.is_valid())
    for at, field in enumerate(table.schema):
        if field.name in verdicts:
            values = pc.if_else(
                accepted, *(pa.scalar(it, field.type) for it in verdicts[field.name])
            )
            table = table.set_column(at, field, pc.if_else(is_judged, values, table[at]))
    table = table.append_column("label", pc.if_else(accepted, "accepted", "rejected"))
    score = table["score"] if "score" in table.column_names else pa.nulls(len(table), pa.float64())
    keys = pa.table({"out": pc.not_equal(table["status"], "kept"), "score": score})
    return table.take(pc.sort_indices(keys, [("out", "ascending"), ("score", "descending")]))
