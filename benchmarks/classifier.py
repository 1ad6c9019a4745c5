"""The shape classifier's accuracy, with many and with few examples, and shape retrieval."""

import re
from functools import cache

import numpy as np

from benchmarks.harness import arguments
from benchmarks.leaves import generated_leaves
from imglean.models.segmenters import UNetSegmenter
from imglean.shapes.classifying import main_outline
from processing.shapes.contour_fragments.ensemble import ShapeEnsemble
from processing.shapes.contour_fragments.model import WORDS, Embedding, ShapeModel
from processing.shapes.contour_fragments.retrieval import diffused
from processing.shapes.polygons import resample
from processing.threads import thread_map
from training import splits


def outlines_of(files):
    return thread_map(lambda file: main_outline(file.read_bytes(), UNetSegmenter()), files, None)


def labels_of(files):
    return np.unique([file.parent.name for file in files], return_inverse=True)[1]


@cache
def mpeg7_shapes(data):
    """The 35 seen classes come first."""
    files = splits.mpeg7(data, seen=True) + splits.mpeg7(data, seen=False)
    return outlines_of(files), np.arange(len(files)) // 20


def eth80_files(data):
    """The files, and whether each shows one of the five seen objects of its class."""
    files = np.array(sorted((data / "silhouettes/eth80").glob("*/*")))
    return files, np.array([int(re.search(r"\d+", file.name)[0]) <= 5 for file in files])


def drawn(labels, each, random):
    """`each` places of every class, and the other places."""
    places = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    train = np.concatenate([random.permutation(own)[:each] for own in places])
    return train, np.setdiff1d(np.arange(len(labels)), train)


def are_right(score, shapes, labels):
    return np.argmax(thread_map(score, shapes, None), axis=1) == labels


def mpeg7(options):
    (shapes, labels), random = mpeg7_shapes(options.data), np.random.default_rng(0)

    def turned(points):
        angle = random.uniform(0, 2 * np.pi)
        return points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]

    def cut(points):
        return np.roll(resample(points, 500), random.integers(500), axis=0)[100:]

    results = {"as they are": [], "turned": [], "cut": []}
    for split in range(options.splits):
        train, test = drawn(labels, 10, random)
        model = ShapeEnsemble.train([shapes[n] for n in train], labels[train], seed=split)
        print(f"split {split}: curvature has the weight {model.curvature_weight}", flush=True)
        for found, change in zip(results.values(), (np.array, turned, cut), strict=True):
            right = are_right(model.scores, [change(shapes[n]) for n in test], labels[test])
            found.append((right.mean(), right[labels[test] >= 35].mean()))
    for title, found in results.items():
        print("{}: {:.2%} on all classes, {:.2%} on the unseen".format(title, *np.mean(found, 0)))


def few_examples(options):
    """Five examples of each class, on shapes that no setting was chosen on."""
    from ktch.datasets import load_outline_mosquito_wings

    files, is_seen = eth80_files(options.data)
    views, otoliths = files[~is_seen][::4], sorted(options.data.glob("specimens/otoliths/*/*"))
    wings = load_outline_mosquito_wings()
    genera = np.array(list(wings.meta["genus"].values()))
    is_common = np.array([(genera == genus).sum() > 5 for genus in genera])
    sets = {
        "generated leaves": generated_leaves(99, 8, seed=1),
        "otoliths": (outlines_of(otoliths), labels_of(otoliths)),
        "mosquito wings": (
            np.reshape(wings.coords, (len(genera), -1, 2))[is_common],
            np.unique(genera[is_common], return_inverse=True)[1],
        ),
        "ETH-80 views": (outlines_of(views), labels_of(views)),
        "MPEG-7": (mpeg7_shapes(options.data)[0][700:], np.arange(700) // 20),
    }
    for title, (shapes, labels) in sets.items():
        random, found = np.random.default_rng(0), []
        # The small sets are quick, and their figures vary most.
        for split in range(options.splits * (3 if len(labels) < 200 else 1)):
            train, test = drawn(labels, 5, random)
            known, asked = [shapes[n] for n in train], [shapes[n] for n in test]
            alone = ShapeModel.train(*Embedding.learn(known, WORDS, split), labels[train])
            joined = ShapeEnsemble.train(known, labels[train], seed=split)
            scorers = alone.outline_scores, joined.scores
            found.append([are_right(score, asked, labels[test]).mean() for score in scorers])
            found[-1].append(joined.curvature_weight)
        line = "{}: {:.1%} by fragments alone, {:.1%} with curvature at a mean weight of {:.2f}"
        print(line.format(title, *np.mean(found, axis=0)), flush=True)


def eth80(options):
    """Fragments alone. Each object is left out, and the codebook is from the other half."""
    files, is_seen = eth80_files(options.data)
    shapes, labels = outlines_of(files), labels_of(files)
    objects = np.array([file.name.partition("-")[0] for file in files])
    is_right = np.zeros(len(files), bool)
    for half in (is_seen, ~is_seen):
        embedding, _ = Embedding.learn([shapes[index] for index in np.flatnonzero(~half)], WORDS, 0)
        codes = thread_map(embedding.code, shapes, None)
        vectors = np.array([embedding.vector(code) for code in codes])
        products = vectors @ vectors.T
        for left_out in np.unique(objects[half]):
            model = ShapeModel.solved(embedding, vectors, products, labels, objects != left_out)
            used = np.flatnonzero(objects != left_out)
            model = model.with_turn_cost([codes[index] for index in used], labels[used])
            for at in np.flatnonzero(objects == left_out):
                is_right[at] = model.scores(codes[at]).argmax() == labels[at]
    print(f"{is_right.mean():.2%} on all objects, {is_right[~is_seen].mean():.2%} on the unseen")


def bulls_eye(options):
    shapes, labels = mpeg7_shapes(options.data)
    embedding, codes = Embedding.learn(shapes, WORDS, 0)
    vectors = np.array([embedding.vector(code) for code in codes])
    plain = vectors @ vectors.T
    for title, likeness in {"plain": plain, "re-ranked": diffused(plain)}.items():
        shares = (labels[np.argsort(-likeness)[:, :40]] == labels[:, None]).sum(axis=1) / 20
        print(
            f"{title}: {shares.mean():.2%} on all classes, {shares[700:].mean():.2%} on the unseen"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mpeg7, few_examples, eth80, bulls_eye)}
    options = arguments(__doc__, list(parts), splits={"type": int, "default": 10})
    for part in options.only:
        print(f"== {part}", flush=True)
        parts[part](options)
