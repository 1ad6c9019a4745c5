"""From an image's bytes to the outline of each instance in it, by the neural segmenter."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.images.decoding import decode
from processing.segmentation.backdrop import against_backdrop
from processing.segmentation.confidence import confidence_features, expected_iou, stability
from processing.segmentation.discs import part_discs
from processing.segmentation.edges import refine_edges, refine_up_to
from processing.segmentation.instances import (
    CoarseInstance,
    coarse_instances,
    find_foreground,
    mean_token,
)
from processing.segmentation.masks import Segmentation, exact_mask
from processing.segmentation.plain import sharpened_on_backdrop
from processing.shapes.outlines import Outline, outlines_of, weight_as_main
from processing.shapes.tracing import Tracing, trace

_WORKING_SIDE, _DETAILED_SIDE = 480, 2048

# From a picture and the log odds of one object to better ones, at the picture's size.
Improver = Callable[[Pixels, list[Floats]], list[Floats]]


@dataclass(frozen=True)
class TracingParameters:
    """Chosen on the tuning part of DUTS, and by eye on the training names of `searches`."""

    min_area: float = 0.0003  # Of the picture.
    min_stability: float = 0.45  # Below it, a plain picture is left to the classic method.
    speck: float = 0.04  # Of an instance's largest component. Smaller ones are no objects.
    piece_gap: float = 0.3  # Of an object's size. A piece that lies further off is another object.
    max_pieces: float = 0.15  # Of its area, beyond which its outline is a `fragment`.
    min_confidence: float = 0.7  # Below it, an outline is a `blob`.
    max_hidden: float = 0.06  # The share of an outline that may be the edge of an object in front.
    framed: float = 0.75  # A rectangle that covers this share of the picture is a `box`.
    min_separation: float = 0.75  # Below it, an instance may be several objects, and is `merged`.
    max_minor: int = 6  # Objects that are not prominent.


PARAMETERS = TracingParameters()


def trace_instances(data: bytes, improve: Improver | None = None) -> Tracing:
    """Decode an image and outline each of its objects. Raises `Refusal`."""
    picture = decode(data, _DETAILED_SIDE)
    rgb = _shrunk(picture.rgb)
    alpha = None if picture.alpha is None else _shrunk(picture.alpha)
    if exact_mask(rgb, alpha) or (rgb == rgb[0, 0]).all():
        return trace(data)
    maps, foreground = find_foreground(rgb, thorough=improve is not None)
    # On a sheet full of objects none is prominent, but a threshold finds them all.
    if stability(foreground) < PARAMETERS.min_stability and against_backdrop(rgb):
        tracing = trace(data)
        if tracing.outlines and tracing.outlines[0].flaw in (None, "small"):
            return tracing
    sharpened = sharpened_on_backdrop(rgb, foreground)
    is_plain, foreground = sharpened is not None, foreground if sharpened is None else sharpened
    found = coarse_instances(maps, foreground)
    found = [instance for instance in found if (instance.log_odds > 0).any()]
    prominent = [
        one for instance in found if instance.is_prominent for one in _round_parts(instance)
    ]
    minor = [instance for instance in found if not instance.is_prominent and not is_plain]
    found = prominent + minor[: PARAMETERS.max_minor]
    refined = (
        [refine_edges(rgb, one.log_odds) for one in found]
        if not is_plain
        else [_parted(rgb, one.log_odds, foreground) for one in found]
    )
    if improve:
        refined[: len(prominent)] = improve(rgb, refined[: len(prominent)])
    outlines: dict[bool, list[Outline]] = {True: [], False: []}
    masks = _without_overlaps(refined)
    for instance, log_odds in zip(found, masks, strict=True):
        others = [other > 0 for other in masks if other is not log_odds]
        beside = np.any(others, axis=0) if others else np.zeros(log_odds.shape, bool)
        mask = refine_up_to(picture.rgb, log_odds)
        outlines[instance.is_prominent] += [
            replace(outline, embedding=mean_token(maps, outline.points / mask.shape[::-1]))
            for outline in _outlines(instance, mask, beside, is_plain)
        ]
    main, rest = (sorted(outlines[key], key=weight_as_main, reverse=True) for key in (True, False))
    return Tracing(main, picture, rest)


def _shrunk(pixels: Pixels) -> Pixels:
    scale = _WORKING_SIDE / max(pixels.shape[:2])
    size = np.maximum(np.rint(np.multiply(pixels.shape[1::-1], scale)), 1).astype(int)
    return pixels if scale >= 1 else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _round_parts(instance: CoarseInstance) -> list[CoarseInstance]:
    parts = part_discs(instance.log_odds)
    return (
        [instance]
        if len(parts) == 1
        else [replace(instance, log_odds=part, separation=1) for part in parts]
    )


def _parted(rgb: Pixels, log_odds: Floats, foreground: Floats) -> Floats:
    """Refine an instance's edge only where it meets another. The rest of it is exact already."""
    others = ((foreground > 0) & (log_odds <= 0)).view(np.uint8)
    if not others.any():
        return log_odds
    return np.where(cv2.dilate(others, np.ones((17, 17))), refine_edges(rgb, log_odds), log_odds)


def _without_overlaps(maps: list[Floats]) -> list[Floats]:
    """Each pixel stays with the instance that has the highest log odds there."""
    best = np.max(maps, axis=0) if maps else 0
    return [
        np.where(log_odds < best, np.minimum(log_odds, log_odds - best), log_odds)
        for log_odds in maps
    ]


def _outlines(
    instance: CoarseInstance, mask: Pixels, beside: Pixels, is_plain: bool
) -> list[Outline]:
    """Outline an instance's mask and judge it. `beside` masks the others, at the working size."""
    features = confidence_features(instance.log_odds)
    confidence, outlines = expected_iou(features), []
    components = outlines_of(Segmentation(mask, 0), PARAMETERS.min_area)
    # On a plain backdrop nothing hides a part of an object, so its pieces are objects themselves.
    wholes = components if is_plain else _joined(components)
    least = PARAMETERS.speck * max((whole.area for whole in wholes), default=0)
    for outline in (wholes := [whole for whole in wholes if whole.area >= least]):
        flaw = outline.flaw
        if flaw == "box" and outline.area < PARAMETERS.framed * mask.size:
            flaw = None
        if flaw == "fragment" and not is_plain:
            flaw = None
        if confidence < PARAMETERS.min_confidence:
            flaw = "blob"
        elif instance.separation < PARAMETERS.min_separation and (not is_plain or len(wholes) == 1):
            flaw = "merged"
        elif (
            not flaw
            and sum(map(cv2.contourArea, outline.pieces)) > PARAMETERS.max_pieces * outline.area
        ):
            flaw = "fragment"
        elif (
            not flaw
            and _hidden_share(outline.points * (len(beside) / len(mask)), beside)
            > PARAMETERS.max_hidden
        ):
            flaw = "overlapped"
        outlines.append(
            replace(
                outline,
                flaw=flaw,
                confidence=round(confidence, 3),
                evidence=features,
            )
        )
    return outlines


def _joined(components: list[Outline]) -> list[Outline]:
    """Make each component a piece of a larger one that lies near it."""
    wholes: list[Outline] = []
    for component in sorted(components, key=lambda component: -component.area):
        points = component.points[:: len(component.points) // 60 + 1].astype(float)
        for index, whole in enumerate(wholes):
            gap = -max(cv2.pointPolygonTest(whole.points, point, True) for point in points.tolist())
            if gap < PARAMETERS.piece_gap * whole.area**0.5:
                wholes[index] = replace(whole, pieces=(*whole.pieces, component.points))
                break
        else:
            wholes.append(component)
    return wholes


def _hidden_share(points: Points, beside: Pixels) -> float:
    """The share of an outline that runs along another object, in a hollow that this has made."""
    if not beside.any():
        return 0
    points = points[:: len(points) // 120 + 1].astype(np.float32)
    near = cv2.dilate(beside.view(np.uint8), np.ones((9, 9), np.uint8))
    x, y = np.minimum(points.astype(int), np.subtract(beside.shape[::-1], 1)).T
    hull = cv2.convexHull(points)
    depths = np.array([cv2.pointPolygonTest(hull, point, True) for point in points.tolist()])
    return float((near[y, x] & (depths > 0.02 * cv2.contourArea(hull) ** 0.5)).mean())
