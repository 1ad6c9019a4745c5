"""Learn the stop words and hyperplanes that turn keypoints into codes for finding copies."""

import zlib

import cv2
import numpy as np
from scipy.sparse import csr_array, vstack

from processing.dedup.keypoints import GRADIENT, canonical_descriptors, detect_dog_keypoints
from processing.dedup.lsh import LSH
from processing.images.decoding import decode
from processing.weights import FOLDER
from training import splits
from training.arguments import arguments

_SETS = ("searches", "depictions", "saliency/images", "scenes/images", "places")
STOP_WORDS = 128


def originals(data, *, seen):
    """The photos that copies are made from. Sets with no split of their own are halved by name."""
    files = splits.photos(data, seen=seen) + splits.products(data, seen=seen)
    files += [file for file, _, _ in splits.pools(data, seen=seen)]
    return files + [
        file
        for name in _SETS
        for file in sorted((data / name).rglob("*.*"))
        if (zlib.crc32(file.name.encode()) % 2 == 0) == seen
    ]


def stop_words(descriptors):
    """A greedy cover: each is the descriptor that is near to the most that are not yet covered."""
    is_near = vstack(
        [
            csr_array(chunk @ descriptors.T >= LSH.stop_cosine)
            for chunk in np.array_split(descriptors, 64)
        ]
    )
    uncovered, chosen = np.ones(len(descriptors)), []
    for _ in range(STOP_WORDS):
        chosen.append((is_near @ uncovered).argmax())
        uncovered[is_near[chosen[-1:]].indices] = 0
    return descriptors[chosen]


def hyperplanes(descriptors):
    """Random planes through the mean of the whitened descriptors, for independent, even bits."""
    used = ~np.isin(np.arange(descriptors.shape[1]), GRADIENT)
    variances, axes = np.linalg.eigh(np.cov(descriptors[:, used].T))
    random, size = np.random.default_rng(0), used.sum()
    # The planes of one band are at right angles.
    bands = [
        np.linalg.qr(random.normal(size=(size, size)))[0][:, :count] for count in (21, 21, 22) * 2
    ]
    planes = np.zeros((len(used), 128), np.float32)
    planes[used] = axes / np.sqrt(variances) @ np.hstack(bands)
    return {"planes": planes, "offsets": descriptors.mean(axis=0) @ planes}


if __name__ == "__main__":
    greys = (
        cv2.cvtColor(decode(file.read_bytes(), 224).rgb, cv2.COLOR_RGB2GRAY)
        for file in originals(arguments(__doc__).data, seen=True)[::2]
    )
    descriptors = np.vstack(
        [canonical_descriptors(detect_dog_keypoints(grey).descriptors) for grey in greys]
    )
    np.savez_compressed(
        FOLDER / "copies.npz", stop_words=stop_words(descriptors), **hyperplanes(descriptors)
    )
