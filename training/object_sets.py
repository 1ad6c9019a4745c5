"""The sets with object masks: their halves, and readers that give a picture and its instances."""

from dataclasses import dataclass

import cv2
import numpy as np
import yaml

from processing.images.decoding import decode

SURFACES = ("dining table", "bed")  # They are background to what lies on them.
# The labels of `scenes` hold COCO's own category ids, which have gaps. Its list of names has none.
_COCO_IDS = sorted({*range(1, 91)} - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})


@dataclass
class Labelled:
    rgb: np.ndarray
    labels: np.ndarray  # 0 on the background, and from 1 up on each instance.
    has_instances: bool = True  # Otherwise the labels only tell objects from the background.
    is_salient: bool = True  # Otherwise all objects are labelled, prominent or not.
    is_fine: bool = True  # Whether the masks follow the true edges.


def saliency(data, part):
    """Pairs of image and mask. `part` is "train", "tune" or "test", which is every other pair."""
    images = sorted((data / "saliency/images").iterdir())
    pairs = [(image, data / "saliency/masks" / f"{image.stem}.png") for image in images]
    if part == "test":
        return pairs[1::2]
    return [pair for number, pair in enumerate(pairs[::2]) if (number % 5 == 0) == (part == "tune")]


def read_mask(file):
    return cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) > 127


def read_salient(image, mask):
    """Pieces of like size are taken for instances. With unlike ones, the instances are unknown."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(read_mask(mask).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    is_large = areas > 0.35 * areas.max()
    rgb = decode(image.read_bytes()).rgb
    if is_large.sum() == 1:
        return Labelled(rgb, (labels > 0).view(np.uint8), areas.max() > 0.85 * areas.sum())
    numbers = np.r_[0, np.cumsum(is_large).clip(1)].astype(np.uint8)
    return Labelled(rgb, numbers[labels], areas[is_large].sum() > 0.97 * areas.sum())


def scenes(data, *, seen):
    """Every other picture of `scenes` is seen."""
    return sorted((data / "scenes/images").iterdir())[not seen :: 2]


def read_scene(image):
    """The picture, and the class name and mask of each of its instances."""
    folder, rgb = image.parent.parent, decode(image.read_bytes()).rgb
    names = yaml.safe_load((folder / "classes.yaml").read_text())["names"]
    file, instances = folder / "labels" / f"{image.stem}.txt", []
    for line in file.read_text().splitlines() if file.exists() else ():
        number, *shares = line.split()
        polygon = np.rint(np.array(shares, float).reshape(-1, 2) * rgb.shape[1::-1] - 0.5)
        mask = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [polygon.astype(np.int32)], 1)
        instances.append((names[_COCO_IDS.index(int(number))], mask > 0))
    return rgb, instances


def iou(mask, truth):
    return (mask & truth).sum() / max((mask | truth).sum(), 1)
