"""Outlines, prototypes and `shapes find`, with their speeds."""

import time
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments
from benchmarks.superpixels import SuperpixelClassifier
from cluster.progress import Progress
from imglean.models import load_models
from processing.images.decoding import decode
from processing.shapes.contour_fragments.contexts import fragments_of
from processing.shapes.contour_fragments.model import WORDS, Embedding
from processing.shapes.detection.detection import SIDE
from processing.shapes.detection.scenes import Scene, find_in_scene
from processing.shapes.fourier import describe
from processing.shapes.polygons import smoothed
from processing.shapes.tracing import trace
from training import object_sets, pasting, splits
from training.general_shapes import fit_terms

_SCENE_KINDS = {  # By their class in COCO.
    **{name: f"depictions/photo/{name}" for name in ("car", "giraffe", "horse", "laptop")},
    **{name: f"depictions/photo/{name}" for name in ("refrigerator", "umbrella")},
    "apple": "searches/apples",
    "orange": "searches/oranges",
    "bottle": "searches/glass_bottle",
}


def seconds_each(function, items):
    """On one thread, the least of three passes."""
    cv2.setNumThreads(1)
    times = []
    with threadpool_limits(1):
        for _ in range(3):
            started = time.perf_counter()
            for item in items:
                function(item)
            times.append(time.perf_counter() - started)
    return min(times) / len(items)


def main_outline(file):
    return smoothed(trace(file.read_bytes()).outlines[0].points)


def outlines(options):
    def ours(file):
        return load_models(options.models).segmenter.trace(file.read_bytes()).mask() > 0

    def grab_cut(file):
        """Five rounds, from a box 4% inside the border."""
        image = cv2.imread(str(file))
        size, mask = np.array(image.shape[1::-1]), np.zeros(image.shape[:2], np.uint8)
        margin = np.maximum(size // 25, 1)
        cv2.grabCut(
            image, mask, [*margin, *(size - 2 * margin)], None, None, 5, cv2.GC_INIT_WITH_RECT
        )
        return mask % 2 == 1

    def is_plain(file):
        grey = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        border = np.concatenate(
            [side.ravel() for side in (grey[:4], grey[-4:], grey[:, :4], grey[:, -4:])]
        )
        return (abs(border - np.median(border)) < 12).mean() > 0.9

    cv2.setNumThreads(1)
    load_models(options.models).segmenter.fetch(Progress())
    pairs = splits.outlines(options.data, seen=False)
    plain = np.array([is_plain(image) for image, _ in pairs])
    methods = {"imglean": ours}
    if options.models == "classic":
        superpixels = SuperpixelClassifier(splits.outlines(options.data, seen=True))
        methods |= {"GrabCut": grab_cut, "superpixels": superpixels.mask}
    for title, method in methods.items():
        method(pairs[0][0])
        started = time.perf_counter()
        with threadpool_limits(1):
            masks = [method(image) for image, _ in pairs]
        each = (time.perf_counter() - started) / len(pairs)
        truths = [cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE) > 127 for _, mask in pairs]
        overlaps = np.array(
            [(a & b).sum() / (a | b).sum() for a, b in zip(masks, truths, strict=True)]
        )
        print(
            f"{title}: IoU {overlaps.mean():.3f} on {len(pairs)}, {overlaps[plain].mean():.3f} on {plain.sum()} plain; {each * 1000:.1f} ms each"
        )


def mixed(options):
    """Names of unrelated things, all trusted, which should get no prototype."""
    wrong = [file for file, _, is_right in splits.pools(options.data, seen=False) if not is_right]
    silhouettes, random = splits.mpeg7(options.data, seen=False), np.random.default_rng(0)
    terms = fit_terms(wrong)
    names = {
        "wrong images of pools": [
            random.permutation(terms)[:count] for count in (10, 20, 40, 80) * 10
        ],
        "one silhouette of each class": [fit_terms(silhouettes[start::20]) for start in range(20)],
    }
    for title, found in names.items():
        print(
            f"{title}: {sum(bool(pasting.clusters_of(sample)) for sample in found)} of {len(found)} get a prototype"
        )


def _finder(kind, models):
    """From a scene to the detections of the kind. Without a prototype, all are missed."""
    embeddings = [pasting.embedding_of(kind, models)] * len(kind.templates)
    return lambda scene: find_in_scene(scene, kind.templates, embeddings, 0.5)


def _is_found(detections, mask):
    return any(pasting.box_overlap(shape.points, mask) >= 0.5 for shape in detections)


def _find_pasted(kinds, models, options, describe_scene):
    photos, random = pasting.backgrounds(options.data, seen=False), np.random.default_rng(0)
    empty = [
        describe_scene(photos[index]) for index in random.permutation(len(photos))[: options.empty]
    ]
    hits, alarms = [], []
    for kind in kinds:
        finder = _finder(kind, models)
        scenes = [pasting.pasted(instance, photos, random) for instance in kind.instances[:10]]
        own = [_is_found(finder(describe_scene(rgb)), mask) for rgb, mask in scenes]
        alarms += [bool(finder(scene)) for scene in empty if kind.templates]
        print(f"{kind.name}: {sum(own)} of {len(own)}", flush=True)
        hits += own
    print(
        f"found {sum(hits)} of {len(hits)}; a false alarm in {sum(alarms)} of {len(alarms)} tries"
    )


def _describer(models):
    return partial(pasting.described, models=models) if models.patches else Scene


def find_silhouettes(options):
    _find_pasted(
        pasting.silhouette_kinds(options.data, seen=False), load_models("classic"), options, Scene
    )


def find_photographed(options):
    (models := load_models(options.models)).segmenter.fetch(Progress())
    kinds = pasting.photographed_kinds(options.data, models.segmenter, seen=False)
    _find_pasted(kinds, models, options, _describer(models))


def find_in_real_scenes(options):
    """Prototypes from `searches` and `depictions`, in the pictures of `scenes`.

    An instance counts if its box is a quarter of the picture's shorter side long or more.
    """
    (models := load_models(options.models)).segmenter.fetch(Progress())
    finders = {
        name: _finder(
            pasting.kind_of(name, sorted((options.data / folder).iterdir()), models.segmenter),
            models,
        )
        for name, folder in _SCENE_KINDS.items()
    }
    hits, alarms = [], []
    for image in object_sets.scenes(options.data, seen=False):
        scene, truths = (
            _describer(models)(decode(image.read_bytes(), SIDE).rgb),
            object_sets.read_scene(image)[1],
        )
        for name, finder in finders.items():
            found, size = finder(scene), scene.rgb.shape[1::-1]
            masks = [cv2.resize(mask.view(np.uint8), size) for own, mask in truths if own == name]
            hits += [
                _is_found(found, mask)
                for mask in masks
                if max(cv2.boundingRect(mask)[2:]) >= min(size) / 4
            ]
            alarms += [] if masks else [bool(found)]
    print(
        f"found {sum(hits)} of {len(hits)}; a false alarm in {sum(alarms)} of {len(alarms)} tries"
    )


def speed(options):
    from pyefd import elliptic_fourier_descriptors

    files = splits.mpeg7(options.data, seen=False)[::4]
    traces = [trace(file.read_bytes()).outlines[0].points.astype(float) for file in files]
    own = seconds_each(describe, traces)
    peer = seconds_each(
        lambda points: elliptic_fourier_descriptors(points, 24, normalize=True), traces
    )
    print(
        f"Fourier terms: {own * 1e6:.0f} us against pyefd's {peer * 1e6:.0f} us: {peer / own:.1f}x"
    )
    book = Embedding.learn(traces, WORDS, 0)[0].codebook
    fragments = [fragments_of(points) for points in traces]
    product = seconds_each(
        lambda rows: rows @ book.words.T, [book.projected(rows) for rows in fragments]
    )
    coding, whole = (
        seconds_each(book.code, fragments),
        seconds_each(lambda points: book.code(fragments_of(points)), traces),
    )
    print(
        f"matrix product {product * 1000:.2f} ms; coding {coding / product:.2f}x that; from the outline {whole / product:.2f}x"
    )


if __name__ == "__main__":
    finds = find_silhouettes, find_photographed, find_in_real_scenes
    parts = {part.__name__: part for part in (outlines, mixed, *finds, speed)}
    options = arguments(
        __doc__,
        list(parts),
        models={"default": "classic"},
        empty={"type": int, "default": 30},
    )
    for part in options.only:
        print(f"== {part}", flush=True)
        parts[part](options)
