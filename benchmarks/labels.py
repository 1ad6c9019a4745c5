"""What labels gain and cost on `pools`. They come from truth.csv, picked in each of several ways."""

import shutil

import numpy as np
from sklearn.metrics import average_precision_score

import imglean
from benchmarks.harness import arguments, scratch
from training import splits


def _first(order, is_allowed, count=None):
    return order[is_allowed[order]][:count]


def _wrong_kept(scores, is_right):
    return _first(np.argsort(-scores), (scores >= 0.5) & ~is_right)


def _best_right(scores, is_right):
    return _first(np.argsort(-scores), is_right, 10)


def _random_right(is_right, rng):
    return _first(rng.permutation(len(is_right)), is_right, 10)


# Each gives the rows of one name to label, from its scores, its truth and a random generator.
STRATEGIES = {
    "the 20 nearest the cut": lambda scores, right, rng: np.argsort(abs(scores - 0.5))[:20],
    "20 at random": lambda scores, right, rng: rng.permutation(len(scores))[:20],
    "60 at random": lambda scores, right, rng: rng.permutation(len(scores))[:60],
    "the best 20": lambda scores, right, rng: np.argsort(-scores)[:20],
    "the best wrong one": lambda scores, right, rng: _wrong_kept(scores, right)[:1],
    "the best 10 wrong ones": lambda scores, right, rng: _wrong_kept(scores, right)[:10],
    "every wrong kept one": lambda scores, right, rng: _wrong_kept(scores, right),
    "10 right ones": lambda scores, right, rng: _random_right(right, rng),
    "every wrong kept one and the best 10": lambda scores, right, rng: np.concatenate(
        [_wrong_kept(scores, right), _best_right(scores, right)]
    ),
    "every wrong kept one and 10 right ones": lambda scores, right, rng: np.concatenate(
        [_wrong_kept(scores, right), _random_right(right, rng)]
    ),
}


def label(run, choose, is_right):
    """Label each name's ranked images, and give the sources of those chosen."""
    rng, rows, chosen = np.random.default_rng(0), list(run.rows()), set()
    for name in sorted({row["name"] for row in rows}):
        ranked = [
            row for row in rows if row["name"] == name and row["reason"] in (None, "low_score")
        ]
        ranked.sort(key=lambda row: row["id"])
        scores, truth = (
            np.array([row["score"] for row in ranked]),
            np.array([*map(is_right, ranked)]),
        )
        picks = choose(scores, truth, rng)
        chosen |= {ranked[pick]["source"] for pick in picks}
        for verdict in (True, False):
            if ids := [ranked[pick]["id"] for pick in picks if truth[pick] == verdict]:
                run.label(name, ids, verdict)
    return chosen


def figures(rows, chosen, is_right):
    names, sources = (np.array([row[key] for row in rows]) for key in ("name", "source"))
    kept, right = np.array([(row["status"] == "kept", is_right(row)) for row in rows]).T
    scores = np.array([row["score"] or 0 for row in rows])
    pools = ((names == name) & ~np.isin(sources, list(chosen)) for name in set(names))
    precisions = [average_precision_score(right[pool], scores[pool]) for pool in pools]
    return {
        "right kept": f"{(kept & right).sum()} ({kept[right].mean():.1%})",
        "wrong verdicts": (kept != right).sum(),
        "1 - mAP of the unlabelled": f"{1 - np.mean(precisions):.4f}",
        "names with prototypes": len({row["name"] for row in rows if row["cluster"] is not None}),
    }


def compare(processed, folder, data, until):
    """Print the figures before and after each strategy, which gets its own copy of the run."""
    is_right, before = splits.truth(data), list(imglean.Run(processed).rows())
    for title, choose in STRATEGIES.items():
        run = imglean.Run(shutil.copytree(processed, folder / "copy"), workers=1)
        chosen = label(run, choose, is_right)
        run.process(until=until)
        after = list(run.rows())
        shutil.rmtree(folder / "copy")
        print(title, flush=True)
        for part, left_out in {"unseen": splits.POOLS, "all": ()}.items():
            old, new = (
                figures([row for row in rows if row["name"] not in left_out], chosen, is_right)
                for rows in (before, after)
            )
            print(f"  {part}:", "; ".join(f"{key} {old[key]} -> {new[key]}" for key in old))


if __name__ == "__main__":
    options = arguments(
        __doc__,
        models={"default": "classic"},
        until={"default": "shapes"},
        run={"help": "a run of `pools` that is processed as far as --until, to save time"},
    )
    with scratch() as folder:
        if not options.run:
            run = imglean.Run(folder / "run", {"models": options.models})
            run.add(options.data / "pools/images")
            run.process(until=options.until)
        compare(options.run or folder / "run", folder, options.data, options.until)
