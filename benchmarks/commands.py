"""Each command's time and peak memory on generated images, and on ten times as many."""

import sys
import time
from functools import partial

import imglean
from benchmarks.corpus import write_corpus
from benchmarks.harness import IMGLEAN, arguments, measure, scratch
from imglean.exports import FORMATS


def commands(folder, photos, few):
    """`few` is a folder with a twentieth of the photos."""
    run, model = folder / "run", folder / "model.npz"
    yield "--help", ["--help"]
    yield "add", ["add", photos, "-o", run]
    yield "process", ["process", run]
    yield "process again", ["process", run]
    yield "status", ["status", run]
    yield "table", ["table", run, "images"]
    yield "search", ["search", run, "a red chair"]
    yield "audit", ["audit", run]
    yield "verify", ["verify", run]
    for format in FORMATS:
        yield f"export {format}", ["export", run, folder / format, "--format", format]
    yield "index", ["index", run]
    yield "index again", ["index", run]
    yield "identify *", ["identify", run, few]
    yield "outline *", ["outline", few, "-o", folder / "masks"]
    if prototype := next(imglean.Run(run).rows("prototypes"), None):
        yield "shapes find *", ["shapes", "find", run, few, "--name", prototype["name"]]
    yield "shapes train *", ["shapes", "train", few, "-o", model]
    yield "shapes classify *", ["shapes", "classify", model, few]
    yield "compact", ["compact", run]


if __name__ == "__main__":
    options, costs = arguments(__doc__, images={"type": int, "default": 200}), {}
    for count in (options.images, 10 * options.images):
        with scratch() as folder:
            photos = write_corpus(
                options.data, folder / "photos", range(count), lambda n: f"name {n // 100}"
            )
            few = write_corpus(
                options.data, folder / "few", range(count // 20), lambda n: f"class {n % 2}"
            )
            for title, command in commands(folder, photos, few):
                cost = measure(*IMGLEAN, *command, memory=True)
                costs.setdefault(title, []).append(
                    f"{cost.seconds:.1f} s, {cost.total_megabytes:.0f} MB"
                )
                print(f"{count} images, {title}: {costs[title][-1]}", file=sys.stderr)
            run, photo = imglean.Run(folder / "run"), next(few.glob("*/*"))
            calls = {
                "table": run.table,
                "similar": partial(run.similar, photo),
                "search": partial(run.search, "a red chair"),
                "identify": partial(run.identify, photo),
            }
            for title, call in calls.items():
                call()
                started = time.perf_counter()
                call()
                costs.setdefault(f"Run.{title}", []).append(
                    f"{time.perf_counter() - started:.2f} s"
                )
    for title, found in costs.items():
        print("|", " | ".join([f"`{title}`", *found]), "|")
