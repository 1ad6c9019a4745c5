"""Learn an index's vocabularies from a bounded sample, with the engine's k-means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from cluster.engine import Engine
from cluster.kmeans import distributed_kmeans
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.arrays import read_arrays, write_arrays
from imglean.dataset.keys import digest
from imglean.identification.features import read_features
from imglean.identification.state import FOLDER, VOICES
from processing.arrays import Floats
from processing.retrieval.features import LENGTH
from processing.retrieval.vocabulary import Vocabulary, centre_count

SAMPLE_IMAGES = 800
_SAMPLE_POINTS = 48_000
_PARTITIONS = 8
_USUAL_POINTS = {"words": 1000, "boundaries": 140}  # In an image.
_CONTENT_CENTRES = 16


@dataclass(frozen=True)
class Vocabularies:
    by_voice: dict[str, Vocabulary]
    content_centres: Floats


def fit_vocabularies(
    engine: Engine, store: Store, sample: Sequence[Row], images: int, seed: int
) -> str:
    """`sample` has the places of some of the `images`. Gives the stored key."""
    each = -(-_SAMPLE_POINTS // len(sample))
    parts = [list(sample[at::_PARTITIONS]) for at in range(min(_PARTITIONS, len(sample)))]

    def centres(voice: str, columns: tuple[int, int], k: int) -> Floats:
        loaders = [partial(_points, store, part, voice, columns, each) for part in parts]
        values = len(sample) * min(each, _USUAL_POINTS[voice]) * LENGTH // 2
        return distributed_kmeans(
            engine, loaders, k, values=values, seed=seed, max_rounds=8
        ).centres

    arrays = {"content": centres("words", (0, LENGTH), _CONTENT_CENTRES)}
    for voice in VOICES:
        for half, start in enumerate((0, LENGTH // 2)):
            k = centre_count(images * _USUAL_POINTS[voice])
            arrays[f"{voice}{half}"] = centres(voice, (start, start + LENGTH // 2), k)
    key = f"{FOLDER}/vocabularies/{digest([it['id'] for it in sample], images, seed)}.npz"
    write_arrays(store, key, arrays)
    return key


@lru_cache(maxsize=2)
def load_vocabularies(store: Store, key: str) -> Vocabularies:
    arrays = read_arrays(store, key)
    by_voice = {it: Vocabulary(arrays[f"{it}0"], arrays[f"{it}1"]) for it in VOICES}
    return Vocabularies(by_voice, arrays["content"])


def _points(
    store: Store, places: list[Row], voice: str, columns: tuple[int, int], each: int
) -> Floats:
    found = [np.zeros((1, LENGTH), np.float32)]  # So that even blank images give a vocabulary.
    for place in places:
        descriptors = getattr(read_features(store, place), voice).descriptors
        found.append(descriptors[:: max(1, round(len(descriptors) / each))])
    return np.vstack(found)[:, slice(*columns)]
