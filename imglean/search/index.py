"""Nearest-neighbour search by text or by picture. It is exact unless the run is very large."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.dataset.columns import equals, is_among
from imglean.dataset.keys import digest
from imglean.dataset.labels import label_files
from imglean.dataset.results import name_tables
from imglean.dataset.schema import RESULT
from imglean.dataset.summaries import ResultIndex
from imglean.models.base import Models
from imglean.stages.embedding import EMBEDDING
from imglean.stages.embedding_clusters import EmbeddingClusters
from processing.arrays import Flags, Floats
from processing.numeric import unit

COLUMNS = [
    "id",
    "name",
    "title",
    "source",
    "status",
    "shard",
    "offset",
    "length",
    "width",
    "height",
]
_CHUNK = 512  # Rows that are widened to float32 at once, which then stay in the processor's cache.
_SEARCHED_SHARE = 0.2  # Of a run whose embeddings are clustered.

_Block = tuple[pa.Array, Floats]  # Ids, and their embeddings in half precision.


@dataclass(frozen=True)
class SearchIndex:
    """An exact search holds 1.5 kB for each picture with the default model."""

    store: Store
    models: Models
    rows: pa.Table  # Every sound row of an embedded shard, name by name and best first.
    parts: tuple[tuple[str, int], ...]  # The key and size of those shards' embeddings.
    clusters: EmbeddingClusters | None

    def embed_text(self, text: str, progress: Progress) -> Floats:
        if not self.models.text:
            raise InputError(
                f"The {self.models.name} models cannot read text. Search by a picture, or process "
                "the run with --models neural."
            )
        if not text.strip():
            raise InputError("Give some text to search for.")
        self.models.text.fetch(progress)
        return np.asarray(self.models.text.embed([" ".join(text.split())])[0])

    def embed_picture(self, data: bytes, progress: Progress) -> Floats:
        """Raises `Refusal`."""
        from processing.images.decoding import decode

        self.models.pictures.fetch(progress)
        return np.asarray(
            self.models.pictures.embed([decode(data, self.models.pictures.side).rgb])[0]
        )

    def nearest(self, query: Floats, count: int, among: Flags | None = None) -> list[Row]:
        """The best of the kept rows, or of those `among`, each with its cosine as `score`.

        A picture that is filed under several names is given once.
        """
        is_wanted = equals(self.rows, "status", "kept") if among is None else among
        query, found = unit(query - self._centre), list[Row]()
        if self.clusters:
            near = self.clusters.nearest_to(query, _SEARCHED_SHARE)
            tables = self.clusters.members(near, ["id", "embedding"])
            found = self._best(query, count, is_wanted, list(map(_unpacked, tables)))
        if len(found) < count:
            found = self._best(query, count, is_wanted, _read_embeddings(self.store, self.parts))
        return found

    def _best(self, query: Floats, count: int, is_wanted: Flags, blocks: list[_Block]) -> list[Row]:
        if not blocks:
            return []
        ids = pa.concat_arrays([own for own, _ in blocks])
        cosines = np.concatenate([self._cosines(query, embeddings) for _, embeddings in blocks])
        places = np.asarray(pc.index_in(self.rows["id"], ids).fill_null(-1))
        rows = np.flatnonzero(is_wanted & (places >= 0))
        rows = rows[np.sort(np.unique(places[rows], return_index=True)[1])]
        scores = cosines[places[rows]]
        best = np.argsort(-scores, kind="stable")[:count]
        found = zip(self.rows.take(rows[best]).to_pylist(), scores[best].tolist(), strict=True)
        return [row | {"score": round(score, 4)} for row, score in found]

    def _cosines(self, query: Floats, embeddings: Floats) -> Floats:
        cosines = np.empty(len(embeddings), np.float32)
        for start in range(0, len(cosines), _CHUNK):
            chunk = embeddings[start : start + _CHUNK].astype(np.float32)
            cosines[start : start + _CHUNK] = (
                chunk if self.models.text else unit(chunk - self._centre)
            ) @ query
        return cosines

    @cached_property
    def _centre(self) -> Floats:
        """Histograms have much in common, which is taken out. A text model's vectors stay whole."""
        general = self.models.pictures.general_embeddings()
        return general.mean(axis=0) / 2 if len(general) else np.zeros(1, np.float32)


def open_index(store: Store, models: Models) -> SearchIndex:
    """The run as it is now. Whatever has not changed since the last call is not read again."""
    parts = store.list(f"parts/{EMBEDDING.name}")
    state = digest(ResultIndex.read(store), store.list("rows"), label_files(store))
    rows = _read_rows(store, state)
    keys = {
        shard: EMBEDDING.part_key(models, shard) for shard in rows["shard"].unique().to_pylist()
    }
    keys = {shard: key for shard, key in keys.items() if key in parts}
    return SearchIndex(
        store,
        models,
        rows if (is_embedded := is_among(rows["shard"], keys)).all() else rows.filter(is_embedded),
        tuple(sorted((key, parts[key]) for key in keys.values())),
        EmbeddingClusters.read(store, models),
    )


def open_processed_index(store: Store, models: Models) -> SearchIndex:
    if not len((index := open_index(store, models)).rows):
        raise InputError(f"No picture of {store.location} is embedded yet. Run `imglean process`.")
    return index


@lru_cache(maxsize=1)
def _read_rows(store: Store, state: str) -> pa.Table:
    empty = RESULT.empty_table().select(COLUMNS)
    table = pa.concat_tables(
        [empty, *(table.select(COLUMNS) for table in name_tables(store, COLUMNS))]
    )
    return table.filter(pc.and_(table["shard"].is_valid(), pc.not_equal(table["status"], "failed")))


@lru_cache(maxsize=1)
def _read_embeddings(store: Store, parts: Sequence[tuple[str, int]]) -> list[_Block]:
    def read(part: tuple[str, int]) -> _Block | None:
        table = read_table(store, part[0], ["id", "embedding"]).drop_null()
        return _unpacked(table) if len(table) else None

    with ThreadPoolExecutor(8) as threads:
        return list(filter(None, threads.map(read, parts)))


def _unpacked(table: pa.Table) -> _Block:
    values = np.frombuffer(b"".join(table["embedding"].to_pylist()), "<f2")
    return table["id"].combine_chunks(), values.reshape(len(table), -1)
