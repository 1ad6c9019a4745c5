"""Train the classifier of fitted shapes, and write processing/weights/fit_classifier.npz."""

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier

from processing.shapes.detection.detection import candidate_fits
from processing.weights import FOLDER
from training.arguments import arguments
from training.pasting import backgrounds, kinds, pasted

ROUNDS = 22
FALSE_ALARMS = 0.02  # Of photos not trained on, for each name, at a score of a half.


def overlap(points, mask):
    polygon = np.c_[points.real, points.imag].astype(np.int32)
    area = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [polygon], 1) > 0
    return (area & mask).sum() / (area | mask).sum()


if __name__ == "__main__":
    data, random = arguments(__doc__).data, np.random.default_rng(0)
    known, photos = (
        [kind for kind in kinds(data, seen=True) if kind.templates],
        backgrounds(data, seen=True),
    )
    evidence, labels, empty = [], [], []
    for kind in known:
        for turn in range(ROUNDS):
            # Other objects are pasted too, so that the marks of pasting are no evidence.
            shown = (
                kind if turn % 6 else random.choice([other for other in known if other is not kind])
            )
            scene, mask = pasted(shown.instances[turn % len(shown.instances)], photos, random)
            for _, fit in candidate_fits(scene, kind.templates):
                shared = overlap(fit.points, mask) * (shown is kind)
                if not 0.35 < shared < 0.65:
                    evidence.append(fit.evidence)
                    labels.append(shared >= 0.65)
            if turn % 2:
                fits = candidate_fits(photos[random.integers(len(photos))], kind.templates)
                empty.append(np.array([fit.evidence for _, fit in fits]))
    evidence = np.vstack([evidence, *empty[::2]])
    labels = np.r_[labels, np.zeros(len(evidence) - len(labels))]
    mean, spread = evidence.mean(axis=0), evidence.std(axis=0)
    classifier = MLPClassifier([24], alpha=0.03, random_state=0).fit(
        (evidence - mean) / spread, labels
    )
    first, second = classifier.coefs_[0] / spread[:, None], classifier.coefs_[1][:, 0]
    first_bias = classifier.intercepts_[0] - mean @ first
    highest = [(np.maximum(fits @ first + first_bias, 0) @ second).max() for fits in empty[1::2]]
    np.savez_compressed(
        FOLDER / "fit_classifier.npz",
        first=first,
        first_bias=first_bias,
        second=second,
        second_bias=-np.quantile(highest, 1 - FALSE_ALARMS),
    )
