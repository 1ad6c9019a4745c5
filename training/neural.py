"""Train the drawing filter on DINOv2's features, and describe the generic negatives with them."""

import numpy as np
from imglean.stages.models import fetch_networks
from sklearn.linear_model import RidgeClassifier

from processing.networks.dino import dino_features, dino_input
from processing.weights import FOLDER
from training.appearance import general_pictures
from training.arguments import arguments
from training.drawings import calibration, examples, training_set


def embedded(inputs):
    return np.vstack([dino_features(inputs[at : at + 32]) for at in range(0, len(inputs), 32)])


if __name__ == "__main__":
    data = arguments(__doc__).data
    fetch_networks()
    negatives = embedded([dino_input(it) for it in general_pictures(data)])
    found = (it for it in examples(data) if it[0] != "soft photo")  # They fool only histograms.
    kinds, groups, inputs, labels = (it[::2] for it in training_set(found, dino_input))
    features, model = embedded(inputs), RidgeClassifier(alpha=230)
    spreads = features.std(axis=0)
    features /= spreads
    slope, offset = calibration(model, kinds, groups, features, labels)
    model.fit(features, labels)
    np.savez_compressed(
        FOLDER / "neural.npz",
        negatives=negatives.astype(np.float16),
        drawing_weights=(slope * model.coef_.ravel() / spreads).astype(np.float32),
        drawing_bias=slope * model.intercept_[0] + offset,
    )
