"""Ranking and prototypes on `pools`, from the pictures alone. truth.csv is read only to score."""

import time
from collections import Counter

import numpy as np
from sklearn.metrics import average_precision_score

import imglean
from benchmarks.harness import arguments, scratch
from training import splits


def scored_rows(data, folder, settings=None):
    run = imglean.Run(folder / "run", settings)
    run.add(data / "pools/images")
    started = time.perf_counter()
    run.process(until="rank")
    print(f"filtered and ranked in {time.perf_counter() - started:.1f} s")
    run.process()
    is_right = splits.truth(data)
    return [row | {"right": is_right(row)} for row in run.rows()]


def report(title, rows):
    def column(key, among=rows):
        return np.array([row[key] or 0 for row in among])

    names = sorted({row["name"] for row in rows})
    pools = [[row for row in rows if row["name"] == name] for name in names]
    precisions = [average_precision_score(column("right", p), column("score", p)) for p in pools]
    right, outlined = column("right") > 0, column("has_outline") > 0
    clustered = np.array([row["cluster"] is not None for row in rows])
    print(f"{title}: {len(rows)} images, {right.mean():.0%} right")
    print(f"  mean average precision {np.mean(precisions):.3f}")
    kept = np.array([row["status"] == "kept" for row in rows])
    print(f"  kept set: precision {right[kept].mean():.3f}, recall {kept[right].mean():.3f}")
    print("  right images dropped:", dict(Counter(row["reason"] for row in rows if row["right"])))
    print(
        "  of images with an outline,"
        f" wrongly included {(clustered & ~right)[outlined].mean():.1%},"
        f" wrongly left out {(~clustered & right)[outlined].mean():.1%};"
        f" right images outlined {outlined[right].mean():.1%}"
    )


if __name__ == "__main__":
    options = arguments(__doc__, models={"default": "neural"})
    with scratch() as folder:
        rows = scored_rows(options.data, folder, {"models": options.models})
    report("the five names tuned on", [row for row in rows if row["name"] in splits.POOLS])
    report("the five names not tuned on", [row for row in rows if row["name"] not in splits.POOLS])
    report("all ten names", rows)
