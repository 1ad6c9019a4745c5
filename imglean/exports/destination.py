"""The place that an export is written to, and its record of the files that are its own.

A hidden manifest lists each file with a digest of its inputs. While an export runs, new entries go
to a write-ahead journal before their files are written, and a store's writes are atomic. So a
listed file that exists is whole, a resumed or updated export can skip it, and a file that is not
listed belongs to someone else.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import orjson

from cluster.errors import ImgleanError, InputError
from cluster.store import Store
from cluster.store.folder import FolderStore

CARD = "README.md"
THREADS = 8
_MANIFEST = ".imglean-export.json"


class Entry(NamedTuple):
    key: str
    size: int
    inputs: str  # A digest of all that the file was made from.
    facts: dict[str, int]  # What a rerun needs to know about the file without reading it.


class Destination:
    def __init__(self, store: Store, run_digests: list[str], command: str, *, update: bool) -> None:
        """Check, without writing, that the place is empty or holds an export that may go on.

        The run is the same if any of `run_digests` is. `command` is a digest of the options.
        """
        self._store, self._identity = store, {"run": run_digests, "command": command}
        self._entries: dict[str, Entry] = {}  # By `_stem`.
        self._current: set[str] = set()
        self._next_journal = 1
        manifest = self._read_manifest()
        is_empty = store.is_empty()
        if not is_empty:
            self._check_may_continue(manifest, update)
        self.splits: dict[str, dict[str, str]] = {} if is_empty else manifest["splits"]
        sizes = {} if is_empty else store.list()
        keys = [PurePosixPath(entry.key) for entry in self._entries.values()]
        folders = {folder for key in keys for folder in key.parents[:-1]}
        self._folders = [path for path in folders if not {"/", "//", ".."} & set(path.parts)]
        self._entries = {stem: own for stem, own in self._entries.items() if own.key in sizes}
        for entry in self._entries.values():
            if sizes.pop(entry.key) != entry.size:
                raise InputError(
                    f"{store.locate(entry.key)} was changed after it was exported. "
                    "Move it away or delete it, and export again."
                )
        self._foreign = {key.casefold() for key in sizes}

    def begin(self, splits: dict[str, dict[str, str]]) -> None:
        """Mark the export as unfinished. `splits` is kept for the next export to this place."""
        self.splits = splits
        self._store.discard_unfinished()
        self._write_manifest(is_finished=False)
        self._delete([stem for stem, entry in self._entries.items() if entry.key == CARD])

    def entry(self, stem: str) -> Entry | None:
        """What an earlier export wrote under this key, whatever its extension."""
        entry = self._entries.get(stem.casefold())
        return entry if entry and entry.key.startswith(stem) else None

    def keep(self, entry: Entry) -> None:
        """Count an earlier file as part of this export."""
        self._current.add(_stem(entry.key))

    def write(self, files: Sequence[tuple[Entry, bytes]]) -> None:
        if files:
            self._claim([entry for entry, _ in files])
            with ThreadPoolExecutor(THREADS) as threads:
                list(threads.map(lambda file: self._store.write(file[0].key, file[1]), files))

    def write_file(self, entry: Entry, file: IO[bytes]) -> None:
        self._claim([entry])
        self._store.write_file(entry.key, file)

    def finish(self, card: bytes) -> int:
        """Remove the earlier files that were not kept, write the card, and count the removed."""
        outdated = self._entries.keys() - self._current
        self._delete(list(outdated))
        self._remove_empty_folders()
        self.write([(Entry(CARD, len(card), "", {}), card)])
        self._write_manifest(is_finished=False)
        self._store.delete(map(_journal_key, range(1, self._next_journal)))
        self._next_journal = 1
        self._write_manifest(is_finished=True)
        return len(outdated)

    def _read_manifest(self) -> dict[str, Any]:
        """The manifest, or nothing. Its entries, and then the journal's, go to `_entries`."""
        try:
            manifest = orjson.loads(self._store.read(_MANIFEST))
        except KeyError:
            return {}
        except orjson.JSONDecodeError:
            manifest = {}
        try:
            records, self._next_journal = manifest["files"], manifest["next_journal"]
            while (more := self._store.read_json(_journal_key(self._next_journal))) is not None:
                records += more
                self._next_journal += 1
            self._entries = {_stem(record[0]): Entry(*record) for record in records}
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"{self._store.locate(_MANIFEST)} is damaged. Choose a new or empty place."
            ) from None
        return dict(manifest)

    def _check_may_continue(self, manifest: dict[str, Any], update: bool) -> None:
        not_empty, advice = f"{self._store.location} is not empty", "Choose a new or empty place"
        if not manifest:
            raise InputError(f"{not_empty}. {advice}.")
        if not set(manifest["run"]) & set(self._identity["run"]):
            raise InputError(f"{not_empty}: it holds an export of another run. {advice}.")
        if manifest["is_finished"] and not update:
            raise InputError(f"{not_empty}: it holds a finished export. {advice}, or add --update.")
        if manifest["command"] != self._identity["command"] and not update:
            raise InputError(
                f"{not_empty}: it holds an unfinished export with other options. "
                f"{advice}, repeat those options, or add --update."
            )

    def _claim(self, entries: Sequence[Entry]) -> None:
        """Journal files that are about to be written. Their old versions go first."""
        for entry in entries:
            if entry.key.casefold() in self._foreign:
                raise InputError(
                    f"{self._store.locate(entry.key)} was not written by this export. "
                    "Move it away, and run the same command again."
                )
        self._delete([_stem(entry.key) for entry in entries])
        journal = orjson.dumps([tuple(entry) for entry in entries])
        if not self._store.create(_journal_key(self._next_journal), journal):
            raise ImgleanError(f"Another export is writing to {self._store.location}.")
        self._next_journal += 1
        self._entries |= {_stem(entry.key): entry for entry in entries}
        self._current |= {_stem(entry.key) for entry in entries}

    def _delete(self, stems: list[str]) -> None:
        keys = [self._entries.pop(stem).key for stem in stems if stem in self._entries]
        self._store.delete(keys)

    def _remove_empty_folders(self) -> None:
        """Loaders would take the emptied folder of a name for a class."""
        if isinstance(self._store, FolderStore):
            for folder in sorted(self._folders, reverse=True):
                with suppress(OSError):
                    Path(self._store.location, folder).rmdir()

    def _write_manifest(self, *, is_finished: bool) -> None:
        manifest = {
            **self._identity,
            "is_finished": is_finished,
            "next_journal": self._next_journal,
            "splits": self.splits,
            "files": sorted(tuple(entry) for entry in self._entries.values()),
        }
        self._store.write(_MANIFEST, orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS))


def _stem(key: str) -> str:
    """A key less its extension, in lower case, since some disks ignore case."""
    return key.rpartition(".")[0].casefold()


def _journal_key(number: int) -> str:
    return f".imglean-export-{number}.json"
