"""Learn the visual words and the general negatives."""

import numpy as np

from benchmarks.harness import arguments
from processing.clustering.kmeans import kmeans
from processing.images.decoding import decode
from processing.ranking.features import appearance, dense_descriptors
from processing.weights import FOLDER
from training import splits

WORDS = 256


def general_pictures(data):
    """Photos of many things, and objects of classes that no benchmark ranks."""
    objects = [
        file for file in sorted((data / "outlines/images").iterdir()) if "elephant" not in file.name
    ]
    return [decode(file.read_bytes(), 224).rgb for file in splits.photos(data, seen=True) + objects]


if __name__ == "__main__":
    data = arguments(__doc__).data
    pictures = general_pictures(data)
    products = [
        decode(file.read_bytes(), 224).rgb for file in splits.products(data, seen=True)[::2]
    ]
    words = kmeans(
        np.vstack([dense_descriptors(rgb) for rgb in pictures + products]), WORDS, max_rounds=30
    )
    np.savez_compressed(FOLDER / "words.npz", centres=words.centres.astype(np.float16))
    features = np.array([appearance(rgb) for rgb in pictures])
    step = features.max(axis=0) / 255 + 1e-9
    np.savez_compressed(
        FOLDER / "negatives.npz", levels=np.rint(features / step).astype(np.uint8), step=step
    )
