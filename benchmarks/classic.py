"""What the classic models lose and what they cut, with default settings, and their calibration."""

import numpy as np
from sklearn.metrics import average_precision_score

import imglean
from benchmarks.harness import arguments, scratch
from processing.ranking.cut import as_probabilities
from training import splits


def calibration_error(probabilities, is_right):
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(probabilities * 10, 9).astype(int)
    return np.abs(np.bincount(bins, probabilities - is_right)).sum() / len(bins)


def rows_of(name_folders, folder):
    """The rows of a new run of these names, without the copies."""
    folder.mkdir()
    lines = [
        f"{file.parent.name}\t{file}" for name in name_folders for file in sorted(name.iterdir())
    ]
    (folder / "list.tsv").write_text("\n".join(["name\tpath", *lines]))
    run = imglean.Run(folder / "run", {"models": "classic"}, workers=1)
    run.add(folder / "list.tsv")
    run.process(until="rank")
    return [row for row in run.rows() if not row["duplicate_of"] and row["status"] != "failed"]


def report(title, rows, is_right):
    names, reasons, scores = (
        np.array([row[key] for row in rows]) for key in ("name", "reason", "score")
    )
    right, kept = np.array([(is_right(row), row["status"] == "kept") for row in rows]).T
    cut, drawn = reasons == "low_score", reasons == "drawing"
    precisions = [
        average_precision_score(right[names == name], scores[names == name]) for name in set(names)
    ]
    print(
        f"{title}: of {right.sum()} right images, {(cut | drawn)[right].mean():.1%} lost"
        f" ({(cut & right).sum()} cut, {(drawn & right).sum()} as drawings);"
        f" precision {right[kept].mean():.3f}; mAP {np.mean(precisions):.3f};"
        f" calibration error {calibration_error(scores, right):.3f},"
        f" or {calibration_error(as_probabilities(scores), right):.3f} before the scores are raised"
    )
    likely = as_probabilities(scores) >= 0.5
    print(
        f"  cut at even odds: precision {right[kept & likely].mean():.3f},"
        f" recall {(kept & likely)[right].mean():.3f}",
        flush=True,
    )


def losses(data, subset, folder):
    names = sorted(path for path in (data / subset).iterdir() if path.is_dir())
    seen = {*splits.POOLS, *splits.PRODUCTS}
    seen |= {path.name for path in splits.names(data / "searches", seen=True)}
    is_right = splits.truth(data) if subset == "pools/images" else lambda row: True
    runs = {
        "one run": rows_of(names, folder / "all"),
        "a run for each name": [
            row for name in names for row in rows_of([name], folder / name.name)
        ],
    }
    for title, rows in runs.items():
        unseen = [row for row in rows if row["name"] not in seen]
        report(f"{subset}, {title}, unseen names", unseen, is_right)
        report(f"{subset}, {title}, all names", rows, is_right)


if __name__ == "__main__":
    options = arguments(__doc__, ["pools/images", "searches", "products", "depictions/photo"])
    for subset in options.only:
        with scratch() as folder:
            losses(options.data.absolute(), subset, folder)
