"""The files under `labels/`. They need no lease, and many small ones are merged into a few.

A file never changes. A merged file keeps the name of the file that each entry was first written
in, and entries take effect in the order of those names. So a merge that is killed, repeated, or
raced by another writer can only store an entry twice, and it then counts once.
"""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial

from cluster.errors import DamageError
from cluster.store import Store
from imglean.dataset.keys import timed_key

# A name, an image id, and whether it is accepted, the name that it moves to, or None to undo.
Verdict = tuple[str | None, str, bool | str | None]
Commits = dict[str, list[Verdict]]  # By the name of the file that they were first written in.

_FOLDER = "labels"
_KEY = re.compile(rf"{_FOLDER}/(\d+)-.*\.json")
_MAX_SMALL_FILES = 8


def append_verdicts(store: Store, verdicts: Iterable[Verdict]) -> None:
    """Store verdicts in a file that sorts after all earlier ones, whatever the clock says."""
    sizes = _sizes(store)
    key = timed_key(_FOLDER, max(time.time_ns(), max(map(_time_of, sizes), default=0) + 1))
    write_commits(store, key, {key: list(verdicts)})
    # Each merge at least doubles a file, so an entry is rewritten only a few times.
    small = sorted(sizes, key=lambda key: sizes[key])
    while small and sizes[small[-1]] > sum(sizes[key] for key in small[:-1]):
        small.pop()
    if len(small) >= _MAX_SMALL_FILES:
        with suppress(DamageError):  # Readers report it, and this label is stored already.
            _merge(store, small, lambda verdict: True)


def read_verdicts(store: Store) -> list[Verdict]:
    """Return every verdict ever given, oldest first."""
    commits: Commits = {}
    seen: set[str] = set()
    # A file that vanishes meanwhile has been merged into one that the next listing shows.
    while unseen := _sizes(store).keys() - seen:
        commits |= _read_all(store, unseen)
        seen |= unseen
    return [verdict for key in sorted(commits) for verdict in commits[key]]


def rewrite_verdicts(store: Store, is_kept: Callable[[Verdict], bool]) -> None:
    """Merge all files into one, without the verdicts that are not kept."""
    if keys := list(_sizes(store)):
        _merge(store, keys, is_kept)


def label_files(store: Store) -> dict[str, int]:
    """Return the time in each label file's name, by key and in order."""
    return {key: _time_of(key) for key in _sizes(store)}


def read_commits(store: Store, key: str) -> Commits:
    """Read one file. Raises `DamageError`, and gives nothing for a file that has gone."""
    entries = store.read_json(key, [])
    if sum(map(len, (commits := as_commits(key, entries)).values())) < len(entries):
        raise DamageError(store.location, key, "is damaged (it is not a list of labels)")
    return commits


def as_commits(key: str, entries: Iterable[object]) -> Commits:
    """Convert the entries of the file `key`, passing over any that is malformed."""
    commits: Commits = {}
    for entry in entries:
        match entry:
            case {
                "name": str() | None as name,
                "id": str(image),
                "accepted": bool() | None as accepted,
                **rest,
            }:
                origin, target = rest.get("file", key), rest.get("moved_to")
                if isinstance(origin, str) and isinstance(target, str | None):
                    commits.setdefault(origin, []).append((name, image, target or accepted))
    return commits


def write_commits(store: Store, key: str, commits: Mapping[str, list[Verdict]]) -> None:
    entries = [
        {"name": name, "id": image}
        | ({} if origin == key else {"file": origin})
        | ({"moved_to": said, "accepted": False} if isinstance(said, str) else {"accepted": said})
        for origin in sorted(commits)
        for name, image, said in commits[origin]
    ]
    store.write_json(key, entries)


def _merge(store: Store, keys: list[str], is_kept: Callable[[Verdict], bool]) -> None:
    commits = {key: [*filter(is_kept, found)] for key, found in _read_all(store, keys).items()}
    write_commits(store, timed_key(_FOLDER, max(map(_time_of, keys))), commits)
    store.delete(keys)


def _read_all(store: Store, keys: Iterable[str]) -> Commits:
    with ThreadPoolExecutor(16) as threads:
        files = threads.map(partial(_read_once, store), keys)
        return {origin: verdicts for commits in files for origin, verdicts in commits.items()}


def _sizes(store: Store) -> dict[str, int]:
    return {key: size for key, size in store.list(_FOLDER).items() if _KEY.fullmatch(key)}


def _time_of(key: str) -> int:
    return int(key.removeprefix(f"{_FOLDER}/").partition("-")[0])


_read_once = lru_cache(maxsize=256)(read_commits)
