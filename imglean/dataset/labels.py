"""The user's verdicts on images. They are only ever appended, and outrank the models."""

import re
import time
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

from cluster.errors import DamageError
from cluster.store import Store

NameLabels = Mapping[str, bool]  # By image id: whether it is accepted.
Verdict = tuple[str | None, str, bool | None]  # A name, an image id, and None to take a label back.

_FOLDER = "labels"
_KEY = re.compile(rf"{_FOLDER}/(\d+)-.*\.json")


def append_labels(store: Store, verdicts: Iterable[Verdict]) -> None:
    """Store verdicts in a file that sorts after all earlier ones, whatever the clock says.

    This needs no lease.
    """
    last = max(label_files(store).values(), default=0)
    key = f"{_FOLDER}/{max(time.time_ns(), last + 1):020}-{uuid.uuid4().hex[:8]}.json"
    write_label_file(store, key, verdicts)


def read_labels(store: Store) -> dict[str | None, dict[str, bool]]:
    """Return the latest verdict on each image, by name and then by id."""
    labels: dict[str | None, dict[str, bool]] = {}
    with ThreadPoolExecutor(16) as threads:
        for verdicts in threads.map(partial(_read_once, store), label_files(store)):
            for name, image_id, accepted in verdicts:
                if accepted is None:
                    labels.get(name, {}).pop(image_id, None)
                else:
                    labels.setdefault(name, {})[image_id] = accepted
    return {name: found for name, found in labels.items() if found}


def label_files(store: Store) -> dict[str, int]:
    """Return the time in each label file's name, by key and in order."""
    return {key: int(match[1]) for key in store.list(_FOLDER) if (match := _KEY.fullmatch(key))}


def read_label_file(store: Store, key: str) -> list[Verdict]:
    """Read the verdicts of one file. Raises `DamageError`."""
    entries = store.read_json(key, [])
    if all(verdicts := [*map(as_verdict, entries)]):
        return list(filter(None, verdicts))
    raise DamageError(store.location, key, "is damaged (it is not a list of labels)")


def write_label_file(store: Store, key: str, verdicts: Iterable[Verdict]) -> None:
    entries = [dict(zip(("name", "id", "accepted"), verdict, strict=True)) for verdict in verdicts]
    store.write_json(key, entries)


def as_verdict(entry: object) -> Verdict | None:
    """Convert one entry of a label file, or return None if it is malformed."""
    match entry:
        case {"name": str() | None as name, "id": str(image), "accepted": bool() | None as verdict}:
            return name, image, verdict
    return None


_read_once = lru_cache(maxsize=100_000)(read_label_file)  # A sound file never changes.
