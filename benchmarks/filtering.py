"""Drawings and clean folders, on classes that were not tuned on; speed beside cleanvision."""

import shutil
from collections import Counter

import numpy as np

import imglean
from benchmarks.corpus import write_corpus
from benchmarks.harness import IMGLEAN, arguments, measure, scratch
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
        "called drawings:",
        {name: f"{np.mean(found):.1%} of {len(found)}" for name, found in called.items()},
    )
    print(
        f"photos and products not called drawings: {1 - np.mean(called['photo'] + called['product']):.1%}"
    )
    print(
        f"cartoons and sketches called drawings: {np.mean(called['cartoon'] + called['sketch']):.1%}"
    )


def products(options, folder):
    files = {kind.name: sorted(kind.iterdir()) for kind in (options.data / "products").iterdir()}
    rows = [row for row in rows_of(files, folder, options, "rank") if not row["duplicate_of"]]
    for title, among in {
        "all": rows,
        "unseen": [row for row in rows if row["name"] not in splits.PRODUCTS],
    }.items():
        reasons = Counter(row["reason"] for row in among)
        print(f"products, {title}: {reasons.pop(None) / len(among):.1%} kept, {dict(reasons)}")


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


if __name__ == "__main__":
    parts = {part.__name__: part for part in (drawings, products, speed)}
    options = arguments(
        __doc__,
        list(parts),
        models={"default": "classic"},
        peer={"help": "a Python that has cleanvision"},
    )
    for part in options.only:
        with scratch() as folder:
            parts[part](options, folder)
