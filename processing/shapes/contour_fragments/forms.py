"""An outline in three forms, so that neither cracks nor a stretch can hide its class."""

import cv2
import numpy as np

from processing.arrays import Points
from processing.shapes.contour_fragments.parameters import PARAMETERS
from processing.shapes.polygons import signed_area, smoothed

_SIZE, _MAX_SIDE = 100, 600  # Pixels: the square root of the area, when it is drawn.
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (PARAMETERS.closing_diameter,) * 2)


def forms_of(outline: Points) -> list[Points]:
    """The outline as it is, after morphological closing, and after affine normalisation."""
    outline = np.asarray(outline, float) - np.min(outline, axis=0)
    outline *= min(_SIZE / np.sqrt(abs(signed_area(outline))), _MAX_SIDE / outline.max())
    return [outline, _closed(outline), _affine_normalised(outline)]


def _closed(outline: Points) -> Points:
    corners = np.rint(outline).astype(np.int32) + len(_DISC)
    mask = cv2.fillPoly(np.zeros(corners.max(axis=0)[::-1] + len(_DISC), np.uint8), [corners], (1,))
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _DISC)
    trace = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    return smoothed(trace[:, 0]) if cv2.contourArea(trace) > _SIZE else outline


def _affine_normalised(outline: Points) -> Points:
    moments = cv2.moments(outline.astype(np.float32))
    spread = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    variances, axes = np.linalg.eigh(spread)
    variances = np.abs(variances) / np.abs(variances).max() + 1e-4
    return outline @ (axes * variances**-PARAMETERS.affine_power) @ axes.T
