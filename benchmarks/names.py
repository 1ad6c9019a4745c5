"""What each name costs in a run of very many names with four small generated pictures each.

    python -m benchmarks.names [--names 500 5000]

The networks are stand-ins, and the ranking is the default models'. The time is that of the filters,
the ranking, the stored table and the page, on one worker.
"""

import argparse
import time
from dataclasses import replace
from unittest.mock import patch

import cv2

import imglean
from benchmarks import stand_ins
from benchmarks.harness import scratch
from benchmarks.million import picture

IN_A_NAME = 4


class Stopwatch(imglean.Progress):
    def __init__(self):
        self.times = []

    def update(self, stage, done, total):
        if stage == "judging names":
            self.times.append(time.perf_counter())


def seconds_for(count, folder):
    for number in range(count * IN_A_NAME):
        (name := folder / f"photos/thing {number // IN_A_NAME}").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(name / f"{number}.jpg"), picture(number))
    run = imglean.Run(folder / "run", workers=1, progress=(stopwatch := Stopwatch()))
    run.add(folder / "photos")
    models = replace(stand_ins.build(), text=stand_ins.RandomText())
    with patch("imglean.settings.load_models", lambda *_: models):
        run.process(until="rank")
    return stopwatch.times[-1] - stopwatch.times[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, nargs="+", default=[500, 5000])
    for count in parser.parse_args().names:
        with scratch() as folder:
            print(f"{count:,} names: {1000 * seconds_for(count, folder) / count:.1f} ms each")
