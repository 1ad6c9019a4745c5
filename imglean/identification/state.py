"""What an index consists of. Its parts never change, and this record is written last."""

from dataclasses import dataclass, field

from cluster.errors import InputError
from cluster.store import Store
from imglean.models import load_models
from imglean.models.base import InstanceEmbedder, Models

VERSION = 2  # Of all that is under the folder. Earlier versions are read too.
FOLDER = "index"
BAGS = ("words", "boundaries")  # The bags of words. Each has a vocabulary and an inverted file.
_KEY = f"{FOLDER}/state.json"


@dataclass(frozen=True)
class Segment:
    key: str
    feature_files: list[str]
    images: int
    sections: dict[str, int]  # Where each starts.


@dataclass(frozen=True)
class IndexState:
    version: int = VERSION
    models: str = "classic"
    last_row_file: str = ""
    vocabulary: str = ""
    images_when_fitted: int = 0
    segments: list[Segment] = field(default_factory=list)
    entries: str = ""
    buckets: int = 0
    images: int = 0
    word_counts: str = ""
    places: str = ""
    views: int = 0
    subjects: str = ""  # The subject of each image in the segments.
    embedder: str = ""  # The fingerprint of the model behind the embeddings.

    @classmethod
    def read(cls, store: Store) -> "IndexState | None":
        stored = store.read_json(_KEY)
        if stored is None or stored["version"] > VERSION:
            return None
        if stored.pop("is_neural", False):  # How the first release named its models.
            stored["models"] = "neural"
        return cls(**stored | {"segments": [Segment(**fields) for fields in stored["segments"]]})

    @classmethod
    def require(cls, store: Store) -> "IndexState":
        if (state := cls.read(store)) is None:
            raise InputError(f"{store.location} has no index. Run `imglean index` first.")
        return state

    def query_embedder(self) -> InstanceEmbedder | None:
        """The model that made the index's embeddings, or None if there is no such model here."""
        return None if self.is_outdated() else load_models(self.models).instances

    def is_outdated(self) -> bool:
        """Whether `index` would now store more than this index has."""
        return self.version < VERSION or self.embedder != embedder_of(load_models(self.models))

    def write(self, store: Store) -> None:
        store.write_json(_KEY, self)

    def keys(self) -> set[str]:
        own = _KEY, self.vocabulary, self.entries, self.word_counts, self.places, self.subjects
        return {*own, *(segment.key for segment in self.segments)}


def embedder_of(models: Models) -> str:
    """The fingerprint of the model that identification embeds with, or "" if it uses none."""
    return embedder.fingerprint if (embedder := models.instances) else ""
