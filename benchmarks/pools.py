"""Ranking and prototypes on `pools`, from the pictures alone. truth.csv is read only to score."""

import csv
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

import imglean
from benchmarks.harness import arguments, scratch

TUNED_ON = {"chair", "cup", "elephant", "laptop", "revolver"}


def scored_rows(data, folder, settings=None):
    run = imglean.Run(folder / "run", settings)
    run.add(data / "pools/images")
    run.process()
    with (data / "pools/truth.csv").open() as file:
        truth = {row["path"]: row["in_class"] == "1" for row in csv.DictReader(file)}
    return [row | {"right": truth["/".join(Path(row["source"]).parts[-2:])]} for row in run.rows()]


def report(title, rows):
    def column(key, among=rows):
        return np.array([row[key] or 0 for row in among])

    names = sorted({row["name"] for row in rows})
    pools = [[row for row in rows if row["name"] == name] for name in names]
    precisions = [average_precision_score(column("right", it), column("score", it)) for it in pools]
    right, outlined = column("right") > 0, column("has_outline") > 0
    clustered = np.array([row["cluster"] is not None for row in rows])
    print(f"{title}: {len(rows)} images, {right.mean():.0%} right")
    print(f"  mean average precision {np.mean(precisions):.3f}")
    print(
        "  of images with an outline,"
        f" wrongly included {(clustered & ~right)[outlined].mean():.1%},"
        f" wrongly left out {(~clustered & right)[outlined].mean():.1%};"
        f" right images outlined {outlined[right].mean():.1%}"
    )


if __name__ == "__main__":
    options = arguments(__doc__)
    with scratch() as folder:
        rows = scored_rows(options.data, folder)
    report("the five names not tuned on", [row for row in rows if row["name"] not in TUNED_ON])
    report("all ten names", rows)
