"""A run's embeddings in memory, for exact nearest-neighbour search by text or by picture."""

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
from imglean.dataset.columns import equals
from imglean.dataset.keys import digest
from imglean.dataset.labels import label_files
from imglean.dataset.results import ResultIndex, name_tables
from imglean.dataset.schema import RESULT
from imglean.models.base import Models
from imglean.stages.embedding import EMBEDDING
from processing.arrays import Flags, Floats, Integers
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


@dataclass(frozen=True)
class SearchIndex:
    """It takes 1.5 kB for each picture with the default model."""

    models: Models
    rows: pa.Table  # Every row that has an embedding, name by name and best first.
    places: Integers  # The row of `embeddings` for each of those.
    embeddings: Floats  # In half precision.

    def vectors(self, rows: Flags | Integers | slice = slice(None)) -> Floats:
        return self.embeddings[self.places[rows]].astype(np.float32)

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
        scores = self._cosines(query)[self.places]
        rows = np.flatnonzero(equals(self.rows, "status", "kept") if among is None else among)
        rows = rows[np.sort(np.unique(self.places[rows], return_index=True)[1])]
        best = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        found = zip(self.rows.take(best).to_pylist(), scores[best].tolist(), strict=True)
        return [row | {"score": round(score, 4)} for row, score in found]

    def _cosines(self, query: Floats) -> Floats:
        query, cosines = unit(query - self._centre), np.empty(len(self.embeddings), np.float32)
        for start in range(0, len(cosines), _CHUNK):
            chunk = self.embeddings[start : start + _CHUNK].astype(np.float32)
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
    keys = (EMBEDDING.part_key(models, shard) for shard in rows["shard"].unique().to_pylist())
    ids, embeddings = _read_embeddings(
        store, tuple(sorted((k, parts[k]) for k in keys if k in parts))
    )
    places = pc.index_in(rows["id"], ids)
    return SearchIndex(
        models, rows.filter(places.is_valid()), places.drop_null().to_numpy(), embeddings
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
def _read_embeddings(store: Store, parts: Sequence[tuple[str, int]]) -> tuple[pa.Array, Floats]:
    def read(part: tuple[str, int]) -> pa.Table:
        return read_table(store, part[0], ["id", "embedding"]).drop_null()

    with ThreadPoolExecutor(8) as threads:
        tables = [table for table in threads.map(read, parts) if len(table)]
    if not tables:
        return pa.array([], pa.string()), np.empty((0, 0), np.float16)
    packed = [np.frombuffer(b"".join(table["embedding"].to_pylist()), "<f2") for table in tables]
    ids = pa.concat_tables(tables)["id"].combine_chunks()
    return ids, np.concatenate(packed).reshape(len(ids), -1)
