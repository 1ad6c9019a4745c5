"""Learn the visual words (words.npz) and the Gaussian of general pictures (negatives.npz)."""

import numpy as np
from sklearn.decomposition import PCA

from processing.clustering.kmeans import kmeans
from processing.images.decoding import decode
from processing.ranking.features import dense_descriptors, histograms
from processing.weights import FOLDER
from training import splits
from training.arguments import arguments

WORDS = 256
AXES = 96
WHITENED_VARIANCE = 0.001  # Axes that vary more are shrunk to about this. Chosen on seen names.


def general_files(data):
    """Photos of many things, and objects of classes that no benchmark ranks."""
    objects = sorted((data / "outlines/images").iterdir())
    return splits.photos(data, seen=True) + [
        file for file in objects if "elephant" not in file.name
    ]


def write_words(data):
    files = general_files(data) + splits.products(data, seen=True)[::2]
    descriptors = [dense_descriptors(decode(file.read_bytes(), 224).rgb) for file in files]
    words = kmeans(np.vstack(descriptors), WORDS, max_rounds=30)
    np.savez_compressed(FOLDER / "words.npz", centres=words.centres.astype(np.float16))


def write_negatives(data):
    files = general_files(data) + sorted((data / "saliency/images").iterdir())[::3]
    features = np.array([histograms(decode(file.read_bytes(), 128).rgb) for file in files])
    pca = PCA(AXES, svd_solver="full").fit(features)
    variances = pca.explained_variance_
    np.savez_compressed(
        FOLDER / "negatives.npz",
        mean=pca.mean_,
        axes=pca.components_.astype(np.float16),
        axis_spreads=np.sqrt(variances),
        noise_spreads=(features - pca.inverse_transform(pca.transform(features))).std(axis=0),
        shrinkage=1 - np.sqrt(WHITENED_VARIANCE / (WHITENED_VARIANCE + variances)),
    )
    print(f"negatives.npz: {AXES} axes of {len(files)} pictures")


if __name__ == "__main__":
    parts = {"words": write_words, "negatives": write_negatives}
    options = arguments(__doc__, list(parts))
    for part in options.only:
        parts[part](options.data)
