"""Masks on `saliency`, and the instances of a name on `scenes`. Neither was trained on here."""

import shutil
import time
from collections import defaultdict

import cv2
import numpy as np
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

import imglean
from benchmarks.harness import arguments, scratch
from cluster.progress import Progress
from cluster.store import open_store
from imglean.dataset.outlines import has_all_instances, stored_instances
from imglean.dataset.results import name_tables
from imglean.models import load_models
from training import object_sets
from training.mask_confidence import outline_iou
from training.object_sets import iou


def saliency(options):
    segmenter = load_models(options.models).segmenter
    (segmenter := segmenter.precise() if options.precise else segmenter).fetch(Progress())
    pairs, rows = object_sets.saliency(options.data, "test")[:: options.every], []
    cv2.setNumThreads(1)
    segmenter.trace(pairs[0][0].read_bytes())
    with threadpool_limits(1):
        for image, mask in pairs:
            started = time.process_time()
            tracing = segmenter.trace(image.read_bytes())
            main, seconds = tracing.mask() > 0, time.process_time() - started
            truth, first = object_sets.read_mask(mask), [*tracing.outlines, None][0]
            rows.append(
                (
                    *(iou(main, truth), iou(tracing.mask(None) > 0, truth), seconds),
                    outline_iou(main, truth),
                    (first.confidence or 0) if first else 0,
                    first.flaw if first else "no object found",
                    object_sets.read_salient(image, mask).labels.max() == 1,
                )
            )
    main, every, seconds, own, confidence, flaws, is_one = map(np.array, zip(*rows, strict=True))
    print(
        f"{len(pairs)} pictures: IoU {main.mean():.3f} for the main object, {every.mean():.3f} for all"
    )
    print(f"the {is_one.sum()} whose true mask is one object: {main[is_one].mean():.3f}")
    print(
        f"CPU time: mean {seconds.mean():.3f} s, 95th percentile {np.percentile(seconds, 95):.3f} s"
    )
    for flaw in dict.fromkeys(flaws):
        found = own[flaws == flaw]
        print(
            f"flaw {flaw}: {len(found)}, IoU {found.mean():.2f}, {(found < 0.5).mean():.0%} under 0.5"
        )
    if confidence.any():
        print(
            f"confidence: Spearman {spearmanr(confidence, own)[0]:.2f}, mean error {abs(confidence - own).mean():.3f}"
        )
        bands = np.digitize(confidence, [0.6, 0.7, 0.8, 0.9])
        for inside in (bands == band for band in np.unique(bands)):
            print(
                f"  {inside.sum()} expect {confidence[inside].mean():.2f} and have {own[inside].mean():.2f}"
            )


def scenes(options):
    """Each picture is filed under every class with an instance that covers 2% of it or more."""
    truths = defaultdict(list)
    with scratch() as folder:
        for image in object_sets.scenes(options.data, seen=False):
            for name, mask in object_sets.read_scene(image)[1]:
                truths[name, image.name].append(mask)
        for (name, file), masks in truths.items():
            if name not in object_sets.SURFACES and max(map(np.mean, masks)) >= 0.02:
                (folder / "in" / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(options.data / "scenes/images" / file, folder / "in" / name)
        run = imglean.Run(folder / "run", {"models": options.models}, workers=1)
        run.add(folder / "in")
        run.process()
        columns = ["width", "height", "file_name", "has_outline", "outline", "outline_flaw"]
        columns += ["objects", "instances", "all_instances"]
        tables = name_tables(open_store(folder / "run"), columns)
        rows = [row for table in tables for row in table.to_pylist()]
    report_instances([(row, truths[row["name"], row["file_name"]]) for row in rows])


def report_instances(pairs):
    """An outline is right if it has an IoU of 0.5 with a true instance of the name."""
    counts = []
    for row, masks in pairs:
        overlaps = np.zeros((len(found := stored_instances(row)), len(masks)))
        for own, instance in zip(overlaps, found, strict=True):
            loops = [
                np.rint(loop - 0.5).astype(np.int32)
                for loop in (instance.outline, *instance.pieces)
            ]
            drawn = cv2.fillPoly(np.zeros(masks[0].shape, np.uint8), loops, 1) > 0
            own[:] = [iou(drawn, mask) for mask in masks]
        is_large = np.array([mask.mean() >= 0.005 for mask in masks])
        hits = overlaps >= 0.5
        counts.append(
            (
                hits[:1].any(),
                hits.any(1).sum(),
                len(found),
                hits.any(0)[is_large].sum(),
                is_large.sum(),
            )
        )
    counts, is_kept = np.array(counts), np.array([row["status"] == "kept" for row, _ in pairs])
    is_complete = np.array([has_all_instances(row) for row, _ in pairs])
    subsets = {"all": is_kept | True, "kept": is_kept, "all instances told apart": is_complete}
    for title, chosen in (subsets | {"both, so exported": is_kept & is_complete}).items():
        main, right, given, found, wanted = counts[chosen].sum(axis=0)
        print(
            f"{title}: {chosen.sum()} pairs of picture and name, main outline right in {main},"
            f" {right} of {given} outlines right, {found} of {wanted} instances found"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (saliency, scenes)}
    options = arguments(
        __doc__,
        list(parts),
        models={"default": "neural"},
        precise={"action": "store_true"},
        every={"type": int, "default": 1, "help": "take only every so many pictures of saliency"},
    )
    for part in options.only:
        print(f"== {part}", flush=True)
        parts[part](options)
