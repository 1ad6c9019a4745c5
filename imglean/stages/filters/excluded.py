"""Drop the copies of the pictures that were given to `--exclude`, curated ones too."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.dataset.columns import equals, flags, updated
from imglean.dataset.exclusions import exact_digest, exclusion_files, is_outdated, path_of
from imglean.dataset.keys import digest
from imglean.models.base import Models
from imglean.pipeline.census import Batch
from imglean.pipeline.context import RunContext
from imglean.pipeline.name_context import NameContext
from imglean.pipeline.regrouping import View, read_view
from imglean.pipeline.stage import NameStage, RunResult, RunStage
from imglean.stages.copies import COPY_GROUPS
from imglean.stages.copy_hashes import COPY_HASHES
from imglean.stages.filters.base import Filter
from imglean.stages.stored import stored_rows
from imglean.stages.thumbnail import THUMBNAIL
from processing.reasons import Reason

_FOLDER = "parts/excluded"
_VERSION = 1
_LABEL = "excluding"


class ExcludedIds:
    """The images that match an excluded picture. This only reads."""

    def __init__(self, store: Store, load_models: Callable[[], Models]) -> None:
        self._store, self._load_models, self._files = store, load_models, _current_files(store)
        self._parts = store.list("parts") if self._files else {}
        self._matches = cache(self._read_or_compare)

    def within(self, shards: Collection[str]) -> set[str]:
        """Raises `InputError` if one of the shards has not been hashed yet."""
        pairs = product(self._files, shards)
        return {image_id for pair in pairs for image_id in self._matches(*pair)}

    def _read_or_compare(self, file: str, shard: str) -> list[str]:
        """`compact` and `remove` delete the stored matches, and leave the hashes."""
        if (key := _part_key(file, shard)) in self._parts:
            return list(self._store.read_json(key, []))
        models = self._load_models()
        if any(s.part_key(models, shard) not in self._parts for s in (COPY_HASHES, THUMBNAIL)):
            raise InputError(
                f"Some pictures of {self._store.location} have not been compared with those that "
                "it excludes. Run `imglean process` first."
            )
        return _matches(self._store, models, file, shard)


def _current_files(store: Store) -> list[str]:
    files = exclusion_files(store)
    if outdated := next(filter(is_outdated, files), None):
        raise InputError(
            f"Another version of imglean excluded {path_of(store, outdated)}. Give it to "
            "--exclude again, or to --stop-excluding."
        )
    return files


def _part_key(file: str, shard: str) -> str:
    return f"{_FOLDER}/{digest(file, shard, _VERSION)}.json"


def _find_excluded(context: RunContext) -> RunResult:
    """Gives each name's ids. A picture that matches takes its whole group of copies along."""
    store, models, shards = context.store, context.models, context.census.shards
    files, finished = _current_files(store), store.list(_FOLDER).keys()
    wanted = {_part_key(file, shard): (file, shard) for file in files for shard in shards}
    # A picture that had failed for a passing cause may have been measured since.
    state = f"{_FOLDER}/state-{context.retry_state}.json"
    due = [
        (store, models, *pair)
        for key, pair in wanted.items()
        if key not in finished or state not in finished
    ]
    if due:
        context.progress.update(_LABEL, 0, len(due))
        context.engine.map(
            _compare, due, on_done=lambda done: context.progress.update(_LABEL, done, len(due))
        )
        store.write_json(state, [])
    store.delete(finished - {*wanted, *([state] if wanted else [])})
    if not (ids := ExcludedIds(store, lambda: models).within(shards)):
        return RunResult()
    by_name = context.result(COPY_GROUPS).by_name.values()
    groups = {image_id: group for own in by_name for image_id, group in own.items()}
    hit = {groups[image_id] for image_id in ids & groups.keys()}
    ids |= {image_id for image_id, group in groups.items() if group in hit}
    found = defaultdict(set)
    for rows in context.engine.map(_rows_of, [(store, b, ids) for b in context.census.batches]):
        for row in rows:
            found[row["name"]].add(row["id"])
    return RunResult(by_name={name: sorted(own) for name, own in found.items()})


def _rows_of(task: tuple[Store, Batch, set[str]]) -> list[Row]:
    store, batch, ids = task
    table = read_view(store, batch, View(columns=("name", "id")))
    return list(table.filter(pc.is_in(table["id"], pa.array(list(ids)))).to_pylist())


def _compare(task: tuple[Store, Models, str, str]) -> None:
    store, _, file, shard = task
    store.write_json(_part_key(file, shard), _matches(*task))


def _matches(store: Store, models: Models, file: str, shard: str) -> list[str]:
    """The ids of a shard's images that match a picture of one exclusion file."""
    hashes = stored_rows(store, models, COPY_HASHES.select("codes"), shard)
    thumbnails = stored_rows(store, models, THUMBNAIL.select("thumbnail"), shard)
    return [
        image_id
        for image_id, row in hashes.items()
        if _opened(store, file).has(image_id, row["codes"], thumbnails[image_id]["thumbnail"])
    ]


class _ExcludedPictures:
    def __init__(self, store: Store, key: str) -> None:
        from processing.dedup.signatures import CodeIndex

        table = read_table(store, key, ["digest", "codes", "signature"])
        self._digests, self._signatures = set(table["digest"].to_pylist()), table["signature"]
        self._index = CodeIndex([_words(codes) for codes in table["codes"].to_pylist()])

    def has(self, image_id: str, codes: bytes | None, thumbnail: bytes | None) -> bool:
        from processing.dedup.frames import unframed
        from processing.dedup.signatures import Suspect
        from processing.images.decoding import decode

        if exact_digest(image_id) in self._digests:
            return True
        if not (codes and thumbnail and (places := self._index.candidates(_words(codes)))):
            return False
        suspect = Suspect(unframed(decode(thumbnail).rgb))
        return any(suspect.is_copy_of(self._signatures[place].as_py()) for place in places)


_opened = lru_cache(maxsize=1)(_ExcludedPictures)  # A file never changes.


def _words(codes: bytes) -> np.ndarray:
    return np.frombuffer(codes, "<u8").reshape(-1, 2)


EXCLUDED = RunStage(
    name="excluded",
    version=_VERSION,
    inputs=[COPY_HASHES, THUMBNAIL, COPY_GROUPS],
    compute=_find_excluded,
)


def _apply(table: pa.Table, context: NameContext) -> pa.Table:
    if not (ids := context.own(EXCLUDED)):
        return table
    is_excluded = flags(pc.is_in(table["id"], pa.array(ids))) & equals(table, "status", "kept")
    return updated(table, is_excluded, status="dropped", reason=Reason.EXCLUDED.value)


FILTER = Filter(name="excluded", version=1, inputs=[EXCLUDED], apply=_apply)
# The filter by itself, for a run that is otherwise not processed.
STAGE = NameStage(name="exclusion", version=1, step="filter", inputs=[EXCLUDED], apply=_apply)
