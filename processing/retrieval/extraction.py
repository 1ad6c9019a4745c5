"""Extract the features of a decoded picture."""

import numpy as np

from processing.arrays import Floats
from processing.filtering.junk import junk_content
from processing.images.decoding import Picture
from processing.images.shrinking import fitted_size, shrink
from processing.reasons import Reason
from processing.retrieval.boundaries import describe_object
from processing.retrieval.features import Features, LocalFeatures
from processing.retrieval.keypoints import root_sift
from processing.segmentation.masks import WORKING_SIDE
from processing.shapes.outlines import find_outlines

INDEXED_POINTS, QUERY_POINTS = 1000, 1500  # A query often shows its subject small, among clutter.


def features_of(picture: Picture, points: int) -> Features:
    """Up to `points` keypoints, and the main object's features. The embedding is left empty."""
    return Features(root_sift(picture.rgb, points), *describe_main_object(picture), np.empty(0))


def describe_main_object(picture: Picture) -> tuple[LocalFeatures, Floats]:
    """Segment the main object, and return its boundary descriptors and colour histogram."""
    height, width = picture.rgb.shape[:2]
    size = fitted_size(width, height, WORKING_SIDE)
    rgb, alpha = shrink(picture.rgb, size), picture.alpha
    is_blank = alpha is None and junk_content(rgb) == Reason.BLANK
    outlines = (
        [] if is_blank else find_outlines(rgb, None if alpha is None else shrink(alpha, size))
    )
    return describe_object(rgb, outlines[0]) if outlines else (LocalFeatures.empty(), np.empty(0))
