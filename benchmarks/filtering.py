"""Drawings, copies and clean folders, on classes that were not tuned on; speed beside cleanvision."""

import random
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

import imglean
from benchmarks.corpus import write_corpus
from benchmarks.harness import IMGLEAN, arguments, measure, scratch
from tests.support.edits import EDITS
from training import splits


def rows_of(files, folder, options, until):
    """`files` are by name."""
    lines = [f"{name}\t{file.absolute()}" for name, found in files.items() for file in found]
    (folder / "list.tsv").write_text("\n".join(["name\tpath", *lines]))
    run = imglean.Run(folder / "run", {"models": options.models})
    run.add(folder / "list.tsv")
    run.process(until=until)
    return list(run.rows())


def drawings(options, folder):
    files = {
        style: splits.styles(options.data, style, seen=False)
        for style in ("photo", "cartoon", "sketch")
    }
    files["photo"] += splits.photos(options.data, seen=False)
    files["product"] = splits.products(options.data, seen=False)
    rows = rows_of(files, folder, options, "filter")
    called = {name: [row["drawing"] > 0.5 for row in rows if row["name"] == name] for name in files}
    print(
        "called drawings:", {name: f"{np.mean(it):.1%} of {len(it)}" for name, it in called.items()}
    )
    print(
        f"photos and products not called drawings: {1 - np.mean(called['photo'] + called['product']):.1%}"
    )
    print(
        f"cartoons and sketches called drawings: {np.mean(called['cartoon'] + called['sketch']):.1%}"
    )


def products(options, folder):
    files = {it.name: sorted(it.iterdir()) for it in (options.data / "products").iterdir()}
    rows = [row for row in rows_of(files, folder, options, "rank") if not row["duplicate_of"]]
    for title, among in {
        "all": rows,
        "unseen": [it for it in rows if it["name"] not in splits.PRODUCTS],
    }.items():
        reasons = Counter(row["reason"] for row in among)
        print(f"products, {title}: {reasons.pop(None) / len(among):.1%} kept, {dict(reasons)}")


def copies(options, folder):
    """Each original gets one edit, so that no copy is found by way of another."""
    originals = splits.photos(options.data, seen=False) + splits.products(options.data, seen=False)
    unseen = [it for it in (options.data / "pools/images").iterdir() if it.name not in splits.POOLS]
    originals += sorted(file for pool in unseen for file in pool.iterdir())
    chance, made = random.Random(0), {}
    for number, file in enumerate(originals):
        edit = EDITS[number % len(EDITS)]
        copy = folder / f"{number}-{edit.__name__}.jpg"
        edit(Image.open(file).convert("RGB"), chance).save(copy, quality=85)
        made[copy] = file.absolute(), edit.__name__
    rows = rows_of({"all": [*originals, *made]}, folder, options, "filter")
    group = {Path(row["source"]).resolve(): row["copy_group"] for row in rows}
    found = {edit.__name__: [] for edit in EDITS}
    for copy, (original, edit) in made.items():
        found[edit].append(group[copy.resolve()] == group[original.resolve()])
    print("copies found:", {edit: f"{np.mean(it):.1%} of {len(it)}" for edit, it in found.items()})
    # The sets hold copies of their own, so these need a look before they count as errors.
    joined = {}
    for file in originals:
        joined.setdefault(group[file.resolve()], []).append(
            file.relative_to(options.data).as_posix()
        )
    joined = [files for files in joined.values() if len(files) > 1]
    planted, others = sum(map(sum, found.values())), sum(len(it) - 1 for it in joined)
    print(f"{planted} planted copies found, and {others} among the originals: {joined}")


def speed(options, folder):
    for title, (count, size) in {"web": (2000, (500, 375)), "camera": (150, (2048, 1536))}.items():
        photos = write_corpus(
            options.data, folder / title, range(count), lambda n: f"name {n % 8}", size
        )
        run = folder / "run"
        own = measure(*IMGLEAN, "add", photos, "-o", run).seconds
        own += measure(*IMGLEAN, "process", run, "--until", "filter", "--models", "classic").seconds
        reasons = Counter(row["reason"] for row in imglean.Run(run).rows())
        shutil.rmtree(run)
        check = f"from cleanvision import Imagelab; Imagelab({str(photos)!r}).find_issues(n_jobs=2)"
        peer = measure(options.peer, "-c", check).seconds
        print(
            f"{title}: imglean {count / own:.0f}/s, cleanvision {count / peer:.0f}/s: {peer / own:.2f}x, {dict(reasons)}"
        )


def scale(options, folder):
    """The time of the copy stage alone, on small images."""

    class Stopwatch(imglean.Progress):
        def update(self, stage, done, total):
            if stage == "finding copies":
                times.append(time.perf_counter())
                pairs.append(total)

    each = []
    for count in (10_000, 100_000):
        times, pairs = [], []
        photos = write_corpus(
            options.data,
            folder / "photos",
            range(count)[10_000 * bool(each) :],
            lambda n: f"name {n // 500}",
            (128, 96),
        )
        run = imglean.Run(folder / str(count), {"models": "classic"}, progress=Stopwatch())
        run.add(photos)
        copies = sum(
            it.dropped.get("near_duplicate", 0) for it in run.process(until="filter").names
        )
        each.append((times[-1] - times[0]) / count)
        print(
            f"{count:,} images: {each[-1] * 1000:.2f} ms each, {pairs[-1]:,} pairs checked, {copies} dropped",
            flush=True,
        )
    print(f"{each[1] / each[0]:.2f}x the time for each image")


if __name__ == "__main__":
    parts = {it.__name__: it for it in (drawings, products, copies, speed, scale)}
    options = arguments(
        __doc__,
        list(parts),
        models={"default": "classic"},
        peer={"help": "a Python that has cleanvision"},
    )
    for part in options.only:
        with scratch() as folder:
            parts[part](options, folder)
