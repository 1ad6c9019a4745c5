"""`process` and k-means as the run and the cluster grow. Needs the tests' MinIO."""

import os
import shutil
import time
from collections import Counter

import imglean
from benchmarks.corpus import write_corpus
from benchmarks.descriptors import sift
from benchmarks.harness import IMGLEAN, arguments, measure, scratch
from benchmarks.kmeans import by_imglean, save_partitions
from cluster.engine import open_engine
from tests.support.minio import Minio
from tests.support.ray_nodes import ray_cluster
from tests.support.runs import copy_run

IN_A_NAME = 250


def processed(title, raw, location, *options):
    copy_run(raw, location)
    cost = measure(*IMGLEAN, "process", location, *options, memory=True)
    rows = list(imglean.Run(location).rows())
    outlined = sum(bool(row["has_outline"]) for row in rows)
    print(
        f"{title}: {cost}, {dict(Counter(row['reason'] for row in rows))}, {outlined:,} outlined",
        flush=True,
    )
    return cost, rows


def kmeans_seconds(address, points, folder):
    loaders = save_partitions(points, folder)
    with open_engine(address=address) as engine:
        by_imglean(engine, loaders, points, points[:1024], rounds=1)
        started = time.perf_counter()
        by_imglean(engine, loaders, points, points[:1024])
        return time.perf_counter() - started


def top_up(title, done, first, additions):
    run = shutil.copytree(done, additions.with_suffix(".run"))
    imglean.Run(run).add(additions)
    seconds = measure(*IMGLEAN, "process", run).seconds
    print(
        f"1% more, {title}: {seconds:.1f} s, {seconds / first.seconds:.1%} of the first time",
        flush=True,
    )


if __name__ == "__main__":
    options = arguments(
        __doc__,
        images={"type": int, "default": 20_000},
        local={"action": "store_true", "help": "leave out Ray"},
    )
    count = options.images
    os.environ["IMGLEAN_MODELS"] = "classic"  # The networks would hide the cost of the engine.
    with scratch() as folder:
        for name, size in {"small": count // 10, "large": count}.items():
            photos = write_corpus(
                options.data,
                folder / f"{name}-photos",
                range(size),
                lambda n: f"name {n // IN_A_NAME}",
            )
            imglean.Run(folder / name).add(photos)
        small, _ = processed("a tenth, local", folder / "small", folder / "small-done")
        local, table = processed("local", folder / "large", folder / "done")
        print(
            f"ten times the images: {local.seconds / small.seconds / 10:.2f}x the time for each, "
            f"{local.driver_megabytes / small.driver_megabytes:.2f}x the driver's memory"
        )
        more = range(count, count + count // 100)
        for title, name_of in {
            "under a new name": lambda n: "new",
            "spread over all names": lambda n: f"name {n % (count // IN_A_NAME)}",
        }.items():
            top_up(
                title,
                folder / "done",
                local,
                write_corpus(options.data, folder / title, more, name_of),
            )

        if options.local:
            raise SystemExit
        points = sift(options.data)
        with Minio(folder / "minio") as minio, ray_cluster(minio.environment, nodes=1) as nodes:
            os.environ.update(minio.environment)
            costs, kmeans_times = [], []
            for title in ("one node", "two nodes"):
                cost, rows = processed(
                    title, folder / "large", minio.new_location(), "--cluster", nodes.address
                )
                assert rows == table, "the cluster decided otherwise"
                costs.append(cost.seconds)
                kmeans_times.append(kmeans_seconds(nodes.address, points, folder))
                nodes.add_node(num_cpus=1)
        print(
            f"two nodes against one: process {costs[0] / costs[1]:.2f}x, "
            f"k-means {kmeans_times[0] / kmeans_times[1]:.2f}x"
        )
        print(f"Ray and MinIO against local: {costs[1] / local.seconds - 1:+.0%} time")
