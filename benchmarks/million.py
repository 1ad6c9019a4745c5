"""`fetch`, `process` and `export` on very many small generated pictures, with stand-in networks.

    python -m benchmarks.million [--images 100000 1000000]

Half of the pictures have one name, a quarter have none, and the rest have names of 250 pictures.
One in fifty is a rescaled copy of another. A million need about 40 GB of disk.
"""

import argparse
import os
import shutil
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
import numpy as np

from benchmarks.harness import measure, scratch
from benchmarks.nginx import ALLOW, HOSTS, nginx
from benchmarks.stand_ins import REQUEST_LOG
from cluster.store import open_store
from imglean.dataset.status import read_status
from tests.support.silhouettes import outline

SIDE, IN_A_NAME, IN_A_FOLDER, COPY_EVERY = 72, 250, 1000, 50


def name_of(number):
    """Each thousand pictures has the same shares, so the three kinds of name share all shards."""
    thousand, place = divmod(number, 4 * IN_A_NAME)
    return ["large", "large", "", f"name {thousand}"][place // IN_A_NAME]


def picture(number):
    """Random red and green, with a shape in the blue. A name's shapes are of three families."""
    if number % COPY_EVERY == 1:
        return cv2.resize(picture(number - 1), (SIDE - 6, SIDE - 6), interpolation=cv2.INTER_AREA)
    random, name = np.random.default_rng(number), name_of(number)
    image = cv2.resize(random.integers(0, 256, (14, 14, 3), np.uint8), (SIDE, SIDE), None, 0, 0, 2)
    family = 3 * (number // (4 * IN_A_NAME) + 1) * name.startswith("name") + number % 3
    points = (outline(family, number, angle=0) * random.uniform(0.36, 0.44) + 0.5) * SIDE
    image[..., 0] = cv2.fillPoly(
        np.full((SIDE, SIDE), 200, np.uint8), [points.astype(np.int32)], 50
    )
    return image


def write_folder(www, count, first):
    (folder := www / str(first // IN_A_FOLDER)).mkdir(parents=True)
    for number in range(first, min(first + IN_A_FOLDER, count)):
        cv2.imwrite(str(folder / f"{number}.jpg"), picture(number), [cv2.IMWRITE_JPEG_QUALITY, 80])


def timed(count, folder, title, *command):
    (log := folder / "requests").write_bytes(b"")
    os.environ[REQUEST_LOG] = str(log)
    cost = measure(sys.executable, "-m", "benchmarks.stand_ins", *command, memory=True)
    requests = Counter(log.read_text())
    print(
        f"| {count:,} | {title} | {cost.seconds:,.1f} s | {cost.driver_megabytes:,.0f} MB | "
        f"{cost.total_megabytes:,.0f} MB | {requests['r'] + requests['l']:,} | {requests['w']:,} |",
        flush=True,
    )


def fetch(count, folder):
    with ProcessPoolExecutor() as processes:
        [*processes.map(partial(write_folder, folder / "www", count), range(0, count, IN_A_FOLDER))]
    with nginx(folder) as port:
        with (folder / "urls.csv").open("w") as file:
            file.write("url,name\n")
            for n in range(count):
                url = f"http://{HOSTS[n % len(HOSTS)]}:{port}/{n // IN_A_FOLDER}/{n}.jpg"
                file.write(f"{url},{name_of(n)}\n")
        timed(count, folder, "`fetch`", "fetch", folder / "urls.csv", "-o", folder / "run", *ALLOW)
    shutil.rmtree(folder / "www")


def process_and_export(count, folder):
    run, step = folder / "run", partial(timed, count, folder)
    step("`process`", "process", run)
    step("`process` again", "process", run)
    step("`status`", "status", run)
    step("`export`", "export", run, folder / "out", "--format", "webdataset")
    stored = sum((store := open_store(run)).list().values())
    print(f"{read_status(store).total}, {stored / count / 1000:.1f} kB stored for each", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[100_000, 1_000_000])
    print("| Pictures | Command | Time | Driver | All processes | Reads | Writes |")
    for count in parser.parse_args().images:
        with scratch() as folder:
            fetch(count, folder)
            process_and_export(count, folder)
