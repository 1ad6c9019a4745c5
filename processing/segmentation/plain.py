"""On a plain backdrop, add to a network's mask the details that only a threshold can see."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels
from processing.numeric import logistic
from processing.segmentation.backdrop import against_backdrop, pale_parts
from processing.segmentation.edges import refine_edges
from processing.segmentation.masks import filled, on_backdrop

_THIN = np.ones((7, 7), np.uint8)
_SURE = 2.5  # Log odds. The edge network may not cut into white objects beyond this.


def sharpened_on_backdrop(rgb: Pixels, log_odds: Floats) -> Floats | None:
    """Log odds with true edges, thin parts, pale parts and holes. None if there is no backdrop."""
    if not (contrast := against_backdrop(rgb)):
        return None
    if (mask := on_backdrop(rgb, contrast, logistic(log_odds))) is None or not mask.any():
        return None
    refined = refine_edges(rgb, log_odds)
    refined = np.where(contrast.distance < 1, np.maximum(refined, log_odds - _SURE), refined)
    is_object = (refined > 0).view(np.uint8)
    thick: Pixels = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _THIN)
    details = (mask - thick) & (contrast.distance > 1)
    details |= pale_parts(contrast, is_object)
    _, parts = cv2.connectedComponents(details | is_object)
    is_attached = np.bincount(parts.ravel(), is_object.ravel()) > 0
    refined = np.where(details & is_attached[parts], np.maximum(refined, _SURE), refined)
    return np.where(filled(mask) > mask, -_SURE, refined).astype(np.float32)
