"""Fit the score of a region's appearance, and write processing/weights/region_classifier.npz."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from cluster.progress import Progress
from imglean.models import load_models
from processing.shapes.detection.appearance import candidate_regions
from processing.weights import FOLDER
from training import pasting
from training.arguments import arguments

SCENES = 16  # For each kind.
FALSE_ALARMS = 0.04  # Of the scenes without a kind, at a score of a half.


def fitted(kinds, scenes):
    """`kinds` has a mean embedding by name, and `scenes` a description, a name and a mask each."""
    evidence, labels, absent = [], [], []
    for scene, shown, mask in scenes:
        for name, embedding in kinds.items():
            regions = list(candidate_regions(scene.rgb, scene.tokens, scene.objects, embedding))
            if name != shown:
                absent.append([region.evidence for region in regions])
            for region in regions:
                evidence.append(region.evidence)
                labels.append(name == shown and pasting.box_overlap(region.points, mask) >= 0.5)
    weights = LogisticRegression(C=100, max_iter=1000).fit(evidence, labels).coef_[0]
    highest = [max((region @ weights for region in regions), default=-99) for regions in absent]
    return {"weights": weights, "bias": -np.quantile(highest, 1 - FALSE_ALARMS)}


def examples(data):
    models, random = load_models("neural"), np.random.default_rng(0)
    models.segmenter.fetch(Progress())
    photos, kinds, scenes = pasting.backgrounds(data, seen=True), {}, []
    for kind in pasting.photographed_kinds(data, models.segmenter, seen=True):
        kinds[kind.name] = pasting.embedding_of(kind, models)
        for instance in kind.instances[:SCENES]:
            rgb, mask = pasting.pasted(instance, photos, random)
            scenes.append((pasting.described(rgb, models), kind.name, mask))
    return {name: mean for name, mean in kinds.items() if mean is not None}, scenes


if __name__ == "__main__":
    np.savez_compressed(
        FOLDER / "region_classifier.npz", **fitted(*examples(arguments(__doc__).data))
    )
