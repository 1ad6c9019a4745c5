"""Instance segmentation by a small head on DINOv2's patches."""

from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.networks.runtime import open_session
from processing.numeric import unit
from processing.segmentation.grouping import cell_places, group_cells
from processing.segmentation.patch_features import patch_features
from processing.weights import FOLDER

GRAPH = FOLDER / "instances.onnx"


@dataclass(frozen=True)
class InstanceParameters:
    """Chosen on the tuning part of DUTS and the training half of `scenes`."""

    grid: int = 20  # Patches on each side.
    thorough_grid: int = 26
    zoom_grid: int = 16
    zoom_area: float = 0.4  # Objects within this share of the picture get a second, closer pass.
    zoom_margin: float = 0.22  # Of their box's size, on each side.
    zoom_weight: float = 0.65
    prominent: float = 0.5  # The mean probability of "prominent" that makes an instance so.


PARAMETERS = InstanceParameters()


@dataclass(frozen=True)
class Maps:
    """What the network makes of a picture, on square grids that each span all of it."""

    prominent: Floats  # The log odds of "prominent object", with 4 x 4 cells for each patch.
    any_object: Floats  # The same, for any object.
    embedding: Floats  # For `group_cells`, with 2 x 2 cells for each patch.
    tokens: Floats  # DINOv2's last token of each patch.


@dataclass(frozen=True)
class CoarseInstance:
    log_odds: Floats  # At the picture's size.
    is_prominent: bool
    separation: float  # From 0 to 1: how surely its cells belong to it and to no other.


def predict_maps(rgb: Pixels, grid: int) -> Maps:
    features = patch_features(rgb, grid)
    pixels = cv2.resize(rgb, (8 * grid, 8 * grid), interpolation=cv2.INTER_AREA).astype("f4")
    inputs = {"features": features[None], "pixels": pixels[None], "places": cell_places(grid)}
    [(prominent, any_object)], [embedding] = open_session(GRAPH).run(None, inputs)
    return Maps(prominent, any_object, embedding, features[..., :384])


def find_foreground(rgb: Pixels, *, thorough: bool = False) -> tuple[Maps, Floats]:
    """The network's maps, and the log odds of "prominent object" for each pixel.

    Small objects are seen a second time, closer. `thorough` adds a mirrored view on a finer grid.
    """
    maps = predict_maps(rgb, PARAMETERS.grid)
    coarse = maps.prominent
    if thorough:
        mirrored = predict_maps(cv2.flip(rgb, 1), PARAMETERS.thorough_grid).prominent[:, ::-1]
        coarse = (cv2.resize(coarse, mirrored.shape) + mirrored) / 2
    # A picture is assumed to have an object, so a weak map is raised until it shows one.
    coarse = coarse - min(0, float(coarse.max()) - 1.5)
    size = np.array(rgb.shape[1::-1])
    log_odds: Floats = cv2.resize(coarse, rgb.shape[1::-1])
    box = np.array(cv2.boundingRect((log_odds > 0).view(np.uint8)))
    margin = PARAMETERS.zoom_margin * (box[2:] + box[2:].max()) / 2 + 0.04 * size
    x, y = np.maximum(box[:2] - margin, 0).astype(int)
    right, bottom = np.minimum(box[:2] + box[2:] + margin, size).astype(int)
    if 16 * 16 < (right - x) * (bottom - y) < PARAMETERS.zoom_area * size.prod():
        closer = predict_maps(rgb[y:bottom, x:right], PARAMETERS.zoom_grid).prominent
        window = log_odds[y:bottom, x:right]
        window += PARAMETERS.zoom_weight * (cv2.resize(closer, window.shape[::-1]) - window)
    return maps, log_odds


def coarse_instances(maps: Maps, prominent: Floats) -> list[CoarseInstance]:
    """Share the foreground out among instances. `prominent` has log odds for each pixel."""
    size, cells = prominent.shape[::-1], maps.embedding.shape[:2]
    in_front = _shrunk(prominent > 0, cells)
    is_object = (in_front > 0.4) | (in_front == in_front.max()) & (in_front > 0)
    is_object |= _shrunk(maps.any_object > 0, cells) > 0.5
    memberships = group_cells(maps.embedding, is_object)
    owners = memberships.argmax(axis=0) if len(memberships) else is_object
    # Each cell outside the objects follows the nearest one inside, where the network was trained.
    nearest = cv2.distanceTransformWithLabels(
        (~is_object).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    instances = []
    for number, membership in enumerate(memberships):
        if not (own := is_object & (owners == number)).any():
            continue
        rival = np.delete(memberships, number, axis=0).max(axis=0, initial=0)
        lead = np.log((membership + 1e-4) / (rival + 1e-4)) if rival.any() else 8 + rival
        lead = cv2.resize(lead.clip(-8, 8)[is_object][nearest - 1], size)
        is_prominent = (in_front[own] > 0).mean() > PARAMETERS.prominent
        foreground = prominent if is_prominent else cv2.resize(maps.any_object, size)
        instances.append(
            CoarseInstance(
                np.minimum(foreground, 1.5 * lead),
                bool(is_prominent),
                float((membership * (1 - rival))[own].mean()),
            )
        )
    return instances


def mean_token(maps: Maps, shares: Points) -> Floats:
    """The mean patch token inside an outline, given as shares of the picture's sides."""
    side = 8 * len(maps.tokens)
    mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [(shares * side).astype(np.int32)], (1,))
    return unit(np.tensordot(_shrunk(mask, maps.tokens.shape[:2]) ** 2, maps.tokens, 2))


def _shrunk(mask: Pixels, size: tuple[int, ...]) -> Floats:
    return cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)
