"""Fit the expected IoU of a mask, and write processing/weights/mask_confidence.npz.

It uses the part of DUTS that the segmenter was not trained on, and that is not reported.
"""

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from cluster.progress import Progress
from imglean.models.segmenters import InstanceSegmenter
from processing.weights import FOLDER
from training import object_sets
from training.arguments import arguments


def outline_iou(mask, truth):
    """The IoU with those connected parts of the true mask that the mask overlaps by a tenth."""
    count, parts = cv2.connectedComponents(truth.view(np.uint8))
    is_met = np.bincount(parts[mask], minlength=count) > 0.1 * np.bincount(parts.ravel())
    return object_sets.iou(mask, truth & is_met[parts])


def fitted(features, overlaps):
    """A fractional logistic regression: each mask counts as right by its IoU, and else as wrong."""
    labels, weights = np.repeat([1, 0], len(overlaps)), np.r_[overlaps, 1 - overlaps]
    model = LogisticRegression(C=10).fit(np.vstack([features, features]), labels, weights)
    return {"weights": model.coef_[0], "bias": model.intercept_[0]}


if __name__ == "__main__":
    (segmenter := InstanceSegmenter()).fetch(Progress())
    features, overlaps = [], []
    for image, mask in object_sets.saliency(arguments(__doc__).data, "tune"):
        if (tracing := segmenter.trace(image.read_bytes())).outlines:
            features.append(tracing.outlines[0].evidence)
            overlaps.append(outline_iou(tracing.mask() > 0, object_sets.read_mask(mask)))
    np.savez_compressed(FOLDER / "mask_confidence.npz", **fitted(features, np.array(overlaps)))
