"""Predict a mask's IoU with the true one. `training/mask_confidence.py` fits the weights."""

import numpy as np

from processing.arrays import Floats
from processing.numeric import logistic, logit
from processing.weights import load_weights


def stability(log_odds: Floats) -> float:
    """The IoU of the masks at a strict and at a lax threshold, as in SAM."""
    return float((log_odds > 2).sum() / max((log_odds > -2).sum(), 1))


def confidence_features(log_odds: Floats) -> Floats:
    """A mask's stability, as log odds, and the log of its share of the picture."""
    share = max((log_odds > 0).mean(), 1e-3)
    return np.array([logit(np.clip(stability(log_odds), 0.02, 0.97)), np.log(share)])


def expected_iou(features: Floats) -> float:
    model = load_weights("mask_confidence")
    return float(logistic(features @ model["weights"] + model["bias"]))
