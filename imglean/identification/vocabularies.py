"""Learn an index's visual vocabularies by k-means, from a bounded sample of its descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cluster.engine import Engine
from cluster.run.rows import Row
from cluster.store import Store
from cluster.store.arrays import read_arrays, write_arrays
from imglean.dataset.keys import digest
from imglean.identification.features import read_features
from imglean.identification.state import BAGS, FOLDER
from processing.arrays import Floats
from processing.clustering.kmeans import kmeans
from processing.clustering.partitions import serial_map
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
    partitions = engine.map(_read_descriptors, [(store, share, per_image) for share in shares])
    fits = {"content": ([part["words"] for part in partitions], _VLAD_CENTRES, seed)}
    for bag in BAGS:
        k = centre_count(images * _USUAL_DESCRIPTORS[bag])
        for half in range(2):
            fits[f"{bag}{half}"] = [np.hsplit(part[bag], 2)[half] for part in partitions], k, seed
    key = f"{FOLDER}/vocabularies/{digest([row['id'] for row in sample], images, seed)}.npz"
    write_arrays(store, key, dict(zip(fits, engine.map(_fit_centres, fits.values()), strict=True)))
    return key


@lru_cache(maxsize=2)
def load_vocabularies(store: Store, key: str) -> Vocabularies:
    arrays = read_arrays(store, key)
    by_bag = {bag: Vocabulary(arrays[f"{bag}0"], arrays[f"{bag}1"]) for bag in BAGS}
    return Vocabularies(by_bag, arrays["content"])


def _read_descriptors(task: tuple[Store, Sequence[Row], int]) -> dict[str, Floats]:
    store, addresses, per_image = task
    # A first row of zeros lets even blank images give a vocabulary.
    found = {bag: [np.zeros((1, DESCRIPTOR_LENGTH), np.float32)] for bag in BAGS}
    for address in addresses:
        features = read_features(store, address)
        for bag in BAGS:
            descriptors = getattr(features, bag).descriptors
            found[bag].append(descriptors[:: max(1, round(len(descriptors) / per_image))].copy())
    return {bag: np.vstack(arrays) for bag, arrays in found.items()}


def _fit_centres(task: tuple[list[Floats], int, int]) -> Floats:
    partitions, k, seed = task
    return kmeans(serial_map(partitions), k, seed=seed, max_rounds=8).centres
