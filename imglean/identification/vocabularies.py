"""Learn an index's visual vocabularies by k-means, from a bounded sample of its descriptors."""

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
from imglean.identification.state import BAGS, FOLDER
from processing.arrays import Floats
from processing.retrieval.features import DESCRIPTOR_LENGTH
from processing.retrieval.vocabulary import Vocabulary, centre_count

SAMPLE_IMAGES = 800
_SAMPLE_DESCRIPTORS = 48_000
_PARTITIONS = 8
_USUAL_DESCRIPTORS = {"words": 1000, "boundaries": 140}  # In an image.
_VLAD_CENTRES = 16


@dataclass(frozen=True)
class Vocabularies:
    by_bag: dict[str, Vocabulary]
    vlad_centres: Floats


def fit_vocabularies(
    engine: Engine, store: Store, sample: Sequence[Row], images: int, seed: int
) -> str:
    """Fit and store the vocabularies for an index of `images` images, and return their key.

    `sample` gives the feature addresses of some of those images.
    """
    per_image = -(-_SAMPLE_DESCRIPTORS // len(sample))
    shares = [sample[first::_PARTITIONS] for first in range(min(_PARTITIONS, len(sample)))]
    key = f"{FOLDER}/vocabularies/{digest([row['id'] for row in sample], images, seed)}.npz"
    parts = [f"{FOLDER}/sample/{number}.npz" for number in range(len(shares))]
    engine.map(
        _store_sample, [(store, *pair, per_image) for pair in zip(parts, shares, strict=True)]
    )

    def centres(bag: str, columns: slice, k: int) -> Floats:
        loaders = [partial(_read_sample, store, part, bag, columns) for part in parts]
        values = len(sample) * min(per_image, _USUAL_DESCRIPTORS[bag]) * DESCRIPTOR_LENGTH // 2
        return distributed_kmeans(
            engine, loaders, k, values=values, seed=seed, max_rounds=8
        ).centres

    arrays, middle = (
        {"content": centres("words", slice(None), _VLAD_CENTRES)},
        DESCRIPTOR_LENGTH // 2,
    )
    for bag in BAGS:
        for half, columns in enumerate((slice(middle), slice(middle, None))):
            arrays[f"{bag}{half}"] = centres(
                bag, columns, centre_count(images * _USUAL_DESCRIPTORS[bag])
            )
    write_arrays(store, key, arrays)
    store.delete(parts)
    return key


@lru_cache(maxsize=2)
def load_vocabularies(store: Store, key: str) -> Vocabularies:
    arrays = read_arrays(store, key)
    by_bag = {bag: Vocabulary(arrays[f"{bag}0"], arrays[f"{bag}1"]) for bag in BAGS}
    return Vocabularies(by_bag, arrays["content"])


def _store_sample(task: tuple[Store, str, Sequence[Row], int]) -> None:
    store, key, addresses, per_image = task
    # A first row of zeros lets even blank images give a vocabulary.
    found = {bag: [np.zeros((1, DESCRIPTOR_LENGTH), np.float32)] for bag in BAGS}
    for address in addresses:
        features = read_features(store, address)
        for bag in BAGS:
            descriptors = getattr(features, bag).descriptors
            found[bag].append(descriptors[:: max(1, round(len(descriptors) / per_image))].copy())
    write_arrays(store, key, {bag: np.vstack(arrays) for bag, arrays in found.items()})


def _read_sample(store: Store, key: str, bag: str, columns: slice) -> Floats:
    return read_arrays(store, key)[bag][:, columns]
