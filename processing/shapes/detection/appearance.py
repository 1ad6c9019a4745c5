"""Detect a kind of object from a few photos of it, by the cosine of DINOv2's patch tokens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.numeric import logistic, unit
from processing.segmentation.edges import refine_edges
from processing.segmentation.masks import exact_mask
from processing.shapes.detection.detection import Detection, best_posed
from processing.weights import load_weights

T = TypeVar("T")
PatchGrids = Callable[[Sequence[Pixels], int], Floats]

_MAX_EXAMPLES = 8
_EXAMPLE_SIDE, _SCENE_SIDE = 140, 322
_CELLS = 3  # On each side of a patch, in the maps that regions are cut from.


@dataclass(frozen=True)
class AppearanceParameters:
    """Chosen on pasted scenes of the training names. `region_classifier` depends on them."""

    min_peak: float = 0.1  # The cosine below which a kind is not looked for.
    levels: tuple[float, ...] = (0.4, 0.6)  # Shares of the peak, at which regions are cut.
    min_patches: float = 3
    edge_steepness: float = 14  # Log odds for a change in cosine as large as the peak.


PARAMETERS = AppearanceParameters()


@dataclass(frozen=True)
class Region:
    points: Points  # In the picture's pixels.
    evidence: Floats  # For the classifier.
    log_odds: Floats | None  # A coarse map to take a better outline from, if it is no instance.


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


def scene_tokens(rgb: Pixels, patch_grids: PatchGrids) -> Floats:
    """The whitened token of each patch, as rows x columns x width."""
    return _whitened(patch_grids([rgb], _SCENE_SIDE)[0])


def find_kind(
    rgb: Pixels,
    tokens: Floats,
    objects: Sequence[Points],
    embedding: Floats,
    templates: Sequence[Points],
    min_score: float,
) -> Iterator[Detection]:
    """Regions that look like the kind, each with the template that fits it best. They may overlap.

    `objects` are the outlines that a segmenter has found in the picture.
    """
    model = load_weights("region_classifier")
    for region in candidate_regions(rgb, tokens, objects, embedding):
        if (
            score := float(logistic(region.evidence @ model["weights"] + model["bias"]))
        ) >= min_score:
            points = region.points
            if region.log_odds is not None:
                refined = refine_edges(
                    rgb, refine_edges(rgb, cv2.resize(region.log_odds, rgb.shape[1::-1]))
                )
                points = _largest_contour(refined > 0, otherwise=points)
            yield best_posed(templates, points, score)


def candidate_regions(
    rgb: Pixels, tokens: Floats, objects: Sequence[Points], embedding: Floats
) -> Iterator[Region]:
    """The segmenter's objects, and connected regions of the map of similarity to `embedding`."""
    similarity = cv2.resize(tokens @ embedding, None, fx=_CELLS, fy=_CELLS)
    similarity = cv2.GaussianBlur(similarity, (0, 0), _CELLS / 2)
    if (peak := float(similarity.max())) < PARAMETERS.min_peak:
        return
    scale = np.divide(rgb.shape[1::-1], similarity.shape[::-1])
    least = PARAMETERS.min_patches * _CELLS**2
    for points in objects:
        cells = np.rint((points + 0.5) / scale - 0.5).astype(np.int32)
        inside = cv2.fillPoly(np.zeros(similarity.shape, np.uint8), [cells], (1,)) > 0
        if inside.sum() >= least:
            yield Region(points, _evidence(inside, similarity, tokens, embedding, True), None)
    for level in PARAMETERS.levels:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            (similarity > level * peak).view(np.uint8)
        )
        for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= least) + 1:
            inside = labels == label
            log_odds = PARAMETERS.edge_steepness * (similarity / peak - level)
            log_odds[(labels > 0) & ~inside] = -4
            points = (_largest_contour(inside, otherwise=np.empty((0, 2))) + 0.5) * scale - 0.5
            if len(points):
                yield Region(
                    points, _evidence(inside, similarity, tokens, embedding, False), log_odds
                )


def _evidence(
    inside: Pixels, similarity: Floats, tokens: Floats, embedding: Floats, is_instance: bool
) -> Floats:
    """How similar a region is, and how well its extent agrees with that of the similar patches."""
    weights = cv2.resize(inside.astype("f4"), tokens.shape[1::-1], interpolation=cv2.INTER_AREA)
    peak = float(np.percentile(similarity[inside], 90))
    _, labels = cv2.connectedComponents((similarity > peak / 2).view(np.uint8))
    alike = (labels > 0) & np.isin(labels, labels[inside])
    shared = (inside & alike).sum()
    return np.array(
        [
            unit(np.tensordot(weights, tokens, 2)) @ embedding,
            peak,
            shared / inside.sum(),
            shared / max(alike.sum(), 1),
            np.log(inside.mean()) / 5,
            is_instance,
        ]
    )


def _largest_contour(mask: Pixels, otherwise: Points) -> Points:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(contours, key=cv2.contourArea, default=None)
    return otherwise if largest is None or cv2.contourArea(largest) < 4 else largest[:, 0]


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
