"""Learn the visual words, the generic negatives, and the hash planes for copies."""

import cv2
import numpy as np

from benchmarks.harness import arguments
from processing.clustering.kmeans import kmeans
from processing.dedup.landmarks import LEAN, MIRRORING, find_landmarks
from processing.images.decoding import decode
from processing.ranking.features import appearance, dense_descriptors
from processing.weights import FOLDER
from training import splits

WORDS = 256


def general_pictures(data):
    """Photos of many things, and objects of classes that no benchmark ranks."""
    objects = [
        it for it in sorted((data / "outlines/images").iterdir()) if "elephant" not in it.name
    ]
    return [decode(file.read_bytes(), 224).rgb for file in splits.photos(data, seen=True) + objects]


def hash_planes(pictures):
    """Random planes in the whitened space of landmark patches, so that the bits are independent."""
    patches = np.vstack(
        [find_landmarks(cv2.cvtColor(it, cv2.COLOR_RGB2GRAY)).patches for it in pictures]
    )
    patches = np.vstack([patches, patches * MIRRORING]).astype(float)
    used = np.arange(len(MIRRORING)) != LEAN
    variances, axes = np.linalg.eigh(patches[:, used].T @ patches[:, used])
    random, size = np.random.default_rng(0), used.sum()
    # Each band of 21 bits gets planes at right angles.
    bands = [
        np.linalg.qr(random.normal(size=(size, size)))[0][:, :count] for count in (21, 21, 22) * 2
    ]
    planes = np.zeros((len(used), 128), np.float32)
    planes[used] = axes / np.sqrt(variances) @ np.hstack(bands)
    return planes


if __name__ == "__main__":
    data = arguments(__doc__).data
    pictures = general_pictures(data)
    products = [
        decode(file.read_bytes(), 224).rgb for file in splits.products(data, seen=True)[::2]
    ]
    np.savez_compressed(FOLDER / "copies.npz", planes=hash_planes(pictures + products))
    words = kmeans(
        np.vstack([dense_descriptors(it) for it in pictures + products]), WORDS, max_rounds=30
    )
    np.savez_compressed(FOLDER / "words.npz", centres=words.centres.astype(np.float16))
    features = np.array([appearance(it) for it in pictures])
    step = features.max(axis=0) / 255 + 1e-9
    np.savez_compressed(
        FOLDER / "negatives.npz", levels=np.rint(features / step).astype(np.uint8), step=step
    )
