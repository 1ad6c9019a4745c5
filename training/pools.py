"""Pools of every size and purity, mixed by script from the pictures of the seen names."""

from dataclasses import dataclass

import numpy as np

from imglean.demo.drawing import draw
from processing.images.decoding import decode
from processing.ranking.features import appearance
from processing.ranking.scoring import Negatives
from processing.ranking.whitening import generic_negatives
from training import splits

PURITIES = (1, 1, 1, 1, 0.95, 0.9, 0.8, 0.7, 0.55, 0.4, 0.4, 0.4, 0.25, 0.15)
OTHER_NAMES = (0, 0, 0, 1, 2, 4, 9, 9)
MAX_WRONG, MAX_OTHERS = 200, 800
BROAD_NAMES = ("scenes", "objects", "things")
TEXT_SHARE = 0.25  # Of the pools. Their text scores are made up.


@dataclass
class Pool:
    name: str
    features: np.ndarray
    is_right: np.ndarray
    text: np.ndarray
    negatives: Negatives


class PoolMixer:
    def __init__(self, right, junk_sets, other_counts=OTHER_NAMES):
        """`right` holds each name's embeddings. A run draws its wrong ones from one junk set."""
        self.right, self.junk_sets, self.other_counts = right, junk_sets, other_counts
        self.rng = np.random.default_rng(0)

    def pool(self, name):
        """The name's pool, in a run of its own or among other names of like purity."""
        rng = self.rng
        purity, other_count = rng.choice(PURITIES), rng.choice(self.other_counts)
        if name in BROAD_NAMES:  # Nothing would tell their wrong pictures from their right ones.
            purity = 1
        names = [
            name,
            *rng.permutation(sorted(self.right.keys() - {name, *BROAD_NAMES}))[:other_count],
        ]
        junk, mixed = rng.permutation(self.junk_sets[rng.integers(len(self.junk_sets))]), []
        for member in names:
            most = len(self.right[member])
            count = most if rng.random() < 0.65 else rng.integers(4, most + 1)
            count = min(count, round(MAX_WRONG * purity / (1.001 - purity)))
            wrong, junk = np.split(junk, [rng.poisson(count * (1 / purity - 1))])
            features = np.vstack([rng.permutation(self.right[member])[:count], wrong])
            mixed.append((features, np.arange(len(features)) < count))
        owners = np.repeat(names, [len(features) for features, _ in mixed])
        others = rng.permutation(np.flatnonzero(owners != name))[:MAX_OTHERS]
        sample = np.vstack([features for features, _ in mixed])[others]
        features, is_right = mixed[0]
        text = rng.normal(2.0 * is_right - 1, 1.7) * (rng.random() < TEXT_SHARE)
        negatives = Negatives(generic_negatives(), sample, owners[others])
        return Pool(name, features, is_right, text, negatives)


def embedded(files):
    return np.array([appearance(decode(file.read_bytes(), 128).rgb) for file in files])


def real_mixer(data):
    files = {
        folder.name: sorted(folder.iterdir())
        for folder in splits.names(data / "searches", seen=True)
    }
    for file in splits.products(data, seen=True):
        files.setdefault(file.parent.name, []).append(file)
    for file in splits.styles(data, "photo", seen=True):
        files.setdefault(f"{file.name.partition('-')[0]} outdoors", []).append(file)
    pools = splits.pools(data, seen=True)
    for file, name, is_right in pools:
        if is_right:
            files.setdefault(name, []).append(file)
    clutter = embedded(file for file, _, is_right in pools if not is_right)
    scenes = embedded(sorted((data / "saliency/images").iterdir())[1::3])
    # Large names whose pictures share little, as "animal" or "household object" would.
    files["scenes"] = sorted((data / "saliency/images").iterdir())[2::3]
    files["objects"] = [file for file, _ in splits.outlines(data, seen=True)]
    files["things"] = splits.photos(data, seen=True)
    right = {name: embedded(found) for name, found in files.items()}
    return PoolMixer(right, [clutter, clutter, np.vstack([clutter, scenes])])


def generated_mixer():
    """Runs whose pictures, right or wrong, all share a style that ordinary photos lack."""

    def drawn(subjects, first_seed):
        pictures = (
            draw(subject, seed, is_plain=seed % 5 > 0, side=128)
            for seed, subject in enumerate(subjects, first_seed)
        )
        return np.array([appearance(picture) for picture in pictures])

    right = {
        f"shape {n}": drawn([f"shape {n}"] * (16 + 12 * n), 10_000 + 100 * n) for n in range(4)
    }
    junk = drawn([f"other {n}" if n % 2 else None for n in range(600)], 20_000)
    # Without other names, nothing would tell such junk from a clean name's odd pictures.
    return PoolMixer(right, [junk, junk[::2]], other_counts=(1, 2, 3))
