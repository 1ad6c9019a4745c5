"""Choose a few pictures that cover the variety of many."""

import numpy as np

from processing.arrays import Floats, Integers
from processing.numeric import unit

MAX_ROUNDS = 30
_RESTART_WORK = 2e6  # Pictures times clusters, up to which k-means is worth starting again.


def diverse_order(embeddings: Floats, count: int, seed: int = 0) -> Integers:
    """All row numbers, starting with `count` that stand for the rest. The others keep their order.

    The pictures form `count` clusters by k-means, and each gives the one nearest to its mean. So
    every look is covered, by a typical picture and not by an oddity.
    """
    from sklearn.cluster import KMeans

    pictures, rows = unit(embeddings), np.arange(len(embeddings))
    chosen = np.sort(np.unique(pictures, axis=0, return_index=True)[1])
    if count < len(chosen):
        restarts = int(np.clip(_RESTART_WORK / (len(pictures) * count), 1, 5))
        model = KMeans(count, n_init=restarts, max_iter=MAX_ROUNDS, random_state=seed).fit(pictures)
        distances = np.linalg.norm(pictures - model.cluster_centers_[model.labels_], axis=1)
        chosen = nearest_members(model.labels_, distances)
    return np.r_[chosen, np.setdiff1d(rows, chosen)]


def nearest_members(labels: Integers, distances: Floats) -> Integers:
    """The row that is nearest to each cluster's centre, in rising order. Of two, the earlier."""
    order = np.argsort(distances.round(4), kind="stable")
    return np.sort(order[np.unique(labels[order], return_index=True)[1]])
