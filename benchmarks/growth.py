"""What many small top-ups and single labels come to cost, in CPU time and in store requests.

    python -m benchmarks.growth [--top-ups 200] [--labels 2000]

Each call to the store is counted as the request that it would be on S3, and a listing as one for
each thousand keys. The pictures are generated. Start-up is left out, which makes ratios worse.
"""

import argparse
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from statistics import mean
from unittest.mock import patch

from benchmarks.harness import scratch, with_own_bytes
from cluster.store.folder import FolderStore
from imglean import Run
from imglean.dataset import label_log
from tests.support.pictures import jpeg

_PICTURES, _NAMES = 3, 10  # In a top-up, and in the run.
_WINDOW = 12  # Calls that are averaged, so that each window has its share of merges.


@contextmanager
def counted_requests():
    counts, read, listing = Counter(), FolderStore.read_range, FolderStore.list

    def counted_read(store, *arguments):
        counts["requests"] += 1
        return read(store, *arguments)

    def counted_list(store, folder=""):
        keys = listing(store, folder)
        counts["requests"] += 1 + len(keys) // 1000
        return keys

    with patch.multiple(FolderStore, read_range=counted_read, list=counted_list):
        yield counts


def status_requests(run):
    label_log._read_once.cache_clear()  # As in a new process.
    with counted_requests() as counts:
        run.status()
    return counts["requests"]


def report(what, run, calls):
    seconds, requests = [], []
    for number, call in enumerate(calls):
        started = time.process_time()
        call()
        seconds.append(time.process_time() - started)
        if number <= _WINDOW or number >= len(calls) - _WINDOW:
            requests.append(status_requests(run))
    first, last = mean(seconds[1 : _WINDOW + 1]), mean(seconds[-_WINDOW:])  # The first imports.
    print(
        f"{len(calls):,} {what}: first {1000 * first:.1f} ms, last {1000 * last:.1f} ms, {last / first:.2f}x; "
        f"status makes at most {max(requests[:_WINDOW])} requests at first, and {max(requests[-_WINDOW:])} at last"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--top-ups", type=int, default=200)
    parser.add_argument("--labels", type=int, default=2000)
    options = parser.parse_args()
    with scratch() as folder:
        run, pictures = Run(folder / "run", {"models": "classic"}), list(map(jpeg, range(200)))
        for number in range(options.top_ups * _PICTURES):
            top_up = number // _PICTURES
            (name := folder / f"{top_up:04}/name {top_up % _NAMES}").mkdir(
                parents=True, exist_ok=True
            )
            (name / f"{number}.jpg").write_bytes(with_own_bytes(pictures[number % 200], number))
        report(
            "top-ups", run, [partial(run.add, folder / f"{n:04}") for n in range(options.top_ups)]
        )
        rows = list(run.rows())
        labels = ((rows[n % len(rows)], n % 7 > 0) for n in range(options.labels))
        report(
            "labels", run, [partial(run.label, row["name"], row["id"], ok) for row, ok in labels]
        )


if __name__ == "__main__":
    main()
