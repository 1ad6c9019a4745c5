"""A shuffle whose objects are kept, so that a top-up redoes only those of its own batches."""

from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import Any

from cluster.engine import Engine
from cluster.store import Store
from cluster.store.regroup import Section, find_sections, merge
from imglean.dataset.keys import digest

MERGED = "parts/merged"

_MIN_BUCKETS_TO_MERGE = 64
_CHANGING_BATCHES = 2  # The last row files, and the moved rows.


def shuffle(
    engine: Engine,
    store: Store,
    folder: str,
    scatter: Callable[[Any], None],
    tasks: Mapping[str, tuple[Any, ...]],
    buckets: int,
) -> list[list[Section]]:
    """Scatter each batch that is new, and give the sections of each bucket.

    `tasks` are by a digest of their inputs. `scatter` gets the key to write, and then its task.
    """
    keys = _run_missing(engine, store, f"parts/{folder}", scatter, tasks)
    return bucket_sections(engine, store, folder, keys, buckets)


def bucket_sections(
    engine: Engine, store: Store, folder: str, keys: list[str], buckets: int
) -> list[list[Section]]:
    """The sections of each bucket, once all of a folder's batches are scattered under `keys`."""
    if buckets < _MIN_BUCKETS_TO_MERGE:
        return find_sections(store, keys, buckets)
    return _merged_sections(engine, store, f"{MERGED}/{folder}", keys, buckets)


def missing_parts(store: Store, folder: str, wanted: Collection[str]) -> list[str]:
    """Delete a folder's parts that are not wanted, and give the wanted ones that it lacks."""
    finished = store.list(folder)
    store.delete(finished.keys() - set(wanted))
    return [key for key in wanted if key not in finished]


def _merged_sections(
    engine: Engine, store: Store, folder: str, keys: list[str], buckets: int
) -> list[list[Section]]:
    """The second pass of a large shuffle, which saves a read for each batch and bucket.

    Each full group of about sqrt(buckets) batches is cut anew into as many objects, each with a
    range of the buckets. A task thus holds as much as one batch, and a top-up redoes no merge.
    """
    size = 1 << (buckets.bit_length() - 1) // 2
    width, settled = buckets // size, max(len(keys) - _CHANGING_BATCHES, 0) // size * size
    tasks = {
        digest(group, first): (store, group, buckets, range(first, first + width))
        for group in (keys[start : start + size] for start in range(0, settled, size))
        for first in range(0, buckets, width)
    }
    merged = _run_missing(engine, store, folder, _merge_batches, tasks)
    by_range = (find_sections(store, merged[number::size], width) for number in range(size))
    rest = find_sections(store, keys[settled:], buckets)
    return [old + new for old, new in zip(chain.from_iterable(by_range), rest, strict=True)]


def _merge_batches(task: tuple[str, Store, list[str], int, range]) -> None:
    key, store, sources, buckets, wanted = task
    merge(store, key, sources, buckets, wanted)


def _run_missing(
    engine: Engine,
    store: Store,
    folder: str,
    write: Callable[[Any], None],
    tasks: Mapping[str, tuple[Any, ...]],
) -> list[str]:
    """Make `folder` hold one part for each task. `write` gets a key and its task."""
    wanted = {f"{folder}/{name}": task for name, task in tasks.items()}
    engine.map(write, [(key, *wanted[key]) for key in missing_parts(store, folder, wanted)])
    return list(wanted)
