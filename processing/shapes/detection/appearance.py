"""Where a picture resembles a known kind of object, by the cosine of DINOv2's patch tokens."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.numeric import unit
from processing.segmentation.masks import exact_mask
from processing.weights import load_weights

T = TypeVar("T")
PatchGrids = Callable[[Sequence[Pixels], int], Floats]

_MAX_EXAMPLES = 8
_EXAMPLE_SIDE, _SCENE_SIDE = 140, 322


def spread_sample(examples: Sequence[T]) -> Sequence[T]:
    """At most eight of the examples, evenly spaced."""
    return examples[:: -(-len(examples) // _MAX_EXAMPLES)]


def mean_embedding(
    examples: Sequence[tuple[Pixels, Points]], patch_grids: PatchGrids
) -> Floats | None:
    """Mean patch embedding inside the outlines, at several angles. None for binary images."""
    photos = [(rgb, outline) for rgb, outline in examples if not exact_mask(rgb, None)]
    views = [
        _turned(rgb, outline, degrees)
        for number, (rgb, outline) in enumerate(photos)
        for degrees in (0, 45 * number + 22, 45 * number + 202)
    ]
    if not views:
        return None
    grids = patch_grids([rgb for rgb, _ in views], _EXAMPLE_SIDE)
    inside = np.array(
        [cv2.resize(mask, grids.shape[1:3], interpolation=cv2.INTER_AREA) for _, mask in views]
    )
    return unit(np.tensordot(inside**2, _whitened(grids), 3))


def similarity_maps(
    rgb: Pixels, embeddings: Sequence[Floats | None], patch_grids: PatchGrids
) -> list[Floats | None]:
    """For each mean embedding, its cosine with each patch of the picture."""
    tokens = _whitened(patch_grids([rgb], _SCENE_SIDE)[0])
    return [None if mean is None else tokens @ mean for mean in embeddings]


def _turned(rgb: Pixels, outline: Points, degrees: float) -> tuple[Pixels, Floats]:
    """The object and its mask in a square, however small the object is in its picture."""
    low, high = outline.min(axis=0), outline.max(axis=0)
    side, middle = 2 * _EXAMPLE_SIDE, (low + high) / 2
    turn = cv2.getRotationMatrix2D(middle.tolist(), degrees, 0.8 * side / (high - low).max())
    turn[:, 2] += side / 2 - middle
    polygon = np.rint(cv2.transform(outline[None], turn)).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((side, side), np.float32), [polygon], (1,))
    return cv2.warpAffine(rgb, turn, (side, side), borderMode=cv2.BORDER_REPLICATE), mask


def _whitened(tokens: Floats) -> Floats:
    """PCA whitening, which takes out what the patches of all photos have in common."""
    model = load_weights("patch_whitening")
    return unit((tokens - model["mean"]) @ model["whitening"])
