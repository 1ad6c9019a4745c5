"""Twenty Lloyd rounds from the same start, beside scikit-learn and faiss (pip install faiss-cpu).

The peers get two threads, and imglean two one-thread workers. Its time includes reading the
partitions from disk. Each is run once beforehand, so that no import or compilation is timed.
"""

import statistics
import time
from functools import partial

import numpy as np

from benchmarks.descriptors import fourier_terms, sift
from benchmarks.harness import arguments, scratch
from cluster.engine import open_engine
from cluster.kmeans import distributed_kmeans
from processing.clustering.nearest import nearest

ROUNDS = 20
WORK = {"fourier": (fourier_terms, 64), "sift": (sift, 1024)}


def save_partitions(points, folder):
    for number, part in enumerate(np.array_split(points, 4)):
        np.save(folder / f"{number}.npy", part)
    return [partial(np.load, folder / f"{number}.npy") for number in range(4)]


def by_imglean(engine, loaders, points, start, rounds=ROUNDS):
    options = {"values": points.size, "start": start, "max_rounds": rounds, "tolerance": 0}
    return distributed_kmeans(engine, loaders, len(start), **options).centres


def by_scikit_learn(algorithm, points, start, rounds=ROUNDS):
    from sklearn.cluster import KMeans

    model = KMeans(len(start), init=start, n_init=1, max_iter=rounds, tol=0, algorithm=algorithm)
    return model.fit(points).cluster_centers_


def by_faiss(points, start, rounds=ROUNDS):
    import faiss

    model = faiss.Kmeans(points.shape[1], len(start), niter=rounds, max_points_per_centroid=10**9)
    model.train(points, init_centroids=start)
    return model.centroids


if __name__ == "__main__":
    options = arguments(__doc__, list(WORK), repeats={"type": int, "default": 3})
    for work in options.only:
        make, k = WORK[work]
        points = make(options.data)
        with scratch() as folder, open_engine(2) as engine:
            runners = {
                "imglean": partial(by_imglean, engine, save_partitions(points, folder)),
                "scikit-learn, Lloyd": partial(by_scikit_learn, "lloyd"),
                "scikit-learn, Elkan": partial(by_scikit_learn, "elkan"),
                "faiss": by_faiss,
            }
            seconds = {}
            for name, run in runners.items():
                run(points, points[:k], rounds=1)
                times = []
                for _ in range(options.repeats):
                    started = time.perf_counter()
                    centres = run(points, points[:k])
                    times.append(time.perf_counter() - started)
                seconds[name] = statistics.median(times)
                cost = nearest(points, centres)[1].sum(dtype=float)
                print(f"{work} {points.shape}: {name}: {seconds[name]:.2f} s, objective {cost:.6g}")
        own = seconds.pop("imglean")
        print(f"{work}: {min(seconds.values()) / own:.2f}x the fastest peer", flush=True)
