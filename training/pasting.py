"""Real objects pasted into real photos, with a quarter of each hidden."""

from dataclasses import dataclass

import cv2
import numpy as np

from imglean.models.segmenters import UNetSegmenter
from processing.images.decoding import decode
from processing.shapes.detection.appearance import mean_embedding, spread_sample
from processing.shapes.detection.detection import SIDE
from processing.shapes.detection.scenes import Scene
from processing.shapes.fourier import describe
from processing.shapes.polygons import smoothed
from processing.shapes.prototypes import find_prototypes, typical_members
from training import splits


@dataclass
class Kind:
    name: str
    templates: list  # From one half of the instances,
    pictures: list  # and the picture of each.
    instances: list  # The other half: pixels (None for a silhouette) and a mask.


def clusters_of(terms):
    """With every outline trusted, and the default limits."""
    ones, limits = np.ones(len(terms)), {"min_size": 4, "max_spread": 0.75, "seed": 0}
    return find_prototypes(terms, ones, [None] * len(terms), ones > 0, **limits)


def photographed_kinds(data, segmenter, *, seen):
    """The right images of each name of `pools`."""
    files = {}
    for file, name, is_right in splits.pools(data, seen=seen):
        if is_right:
            files.setdefault(name, []).append(file)
    return (kind_of(name, found, segmenter) for name, found in files.items())


def silhouette_kinds(data, *, seen):
    """Every third class of MPEG-7."""
    files = splits.mpeg7(data, seen=seen)
    for start in range(0, len(files), 60):
        yield kind_of(
            files[start].parent.name, files[start : start + 20], UNetSegmenter(), is_photo=False
        )


def kinds(data, *, seen):
    """Of both sorts, as the classic models outline them."""
    return [
        *photographed_kinds(data, UNetSegmenter(), seen=seen),
        *silhouette_kinds(data, seen=seen),
    ]


def kind_of(name, files, segmenter, *, is_photo=True):
    tracings = [segmenter.trace(file.read_bytes()) for file in files]
    tracings = [one for one in tracings if one.outlines and not one.outlines[0].flaw]
    known = [smoothed(tracing.outlines[0].points) for tracing in tracings[::2]]
    terms = np.array([describe(outline).terms for outline in known])
    chosen = [
        cluster.members[at]
        for cluster in clusters_of(terms)
        for at in typical_members(terms[cluster.members])
    ]
    instances = [(one.picture.rgb if is_photo else None, one.mask()) for one in tracings[1::2]]
    pictures = [tracings[2 * index].picture.rgb for index in chosen]
    return Kind(name, [known[index] for index in chosen], pictures, instances)


def embedding_of(kind, models):
    """The mean patch embedding that `shapes find` would take from the kind's prototypes."""
    if not models.patches or not kind.templates:
        return None
    examples = spread_sample(list(zip(kind.pictures, kind.templates, strict=True)))
    return mean_embedding(examples, models.patches.patch_grids)


def described(rgb, models):
    tracing = models.segmenter.trace(cv2.imencode(".png", rgb[..., ::-1])[1].tobytes())
    return Scene.described(rgb, tracing, models.patches.patch_grids)


def backgrounds(data, *, seen):
    return [decode(file.read_bytes(), SIDE).rgb for file in splits.photos(data, seen=seen)]


def pasted(instance, photos, random):
    """The scene, and the object's whole mask. What hides it is a piece of another photo."""
    scene, filling, cover = (photos[n] for n in random.integers(len(photos), size=3))
    size, (rgb, mask) = scene.shape[1::-1], instance
    if rgb is None:  # A colour with some texture.
        rgb = (0.7 * random.integers(0, 256, 3) + 0.3 * filling).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    extent = random.uniform(0.45, 0.8) * min(size)
    zoom = extent / max(width, height)
    both = np.dstack([cv2.resize(rgb, mask.shape[::-1]), mask])[y : y + height, x : x + width]
    both = cv2.resize(both, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    both = both[:, :: random.choice([1, -1])].copy()
    middle = np.array(both.shape[1::-1]) / 2
    turn = cv2.getRotationMatrix2D(middle.tolist(), random.uniform(0, 360), 1)
    turn[:, 2] += random.uniform(extent / 2, np.array(size) - extent / 2) - middle
    both = cv2.warpAffine(both, turn, size)
    alpha = cv2.erode(both[..., 3], np.ones((2, 2), np.uint8))[..., None] / 255
    scene = (scene * (1 - alpha) + both[..., :3] * alpha).astype(np.uint8)

    mask, angle = both[..., 3] > 127, random.uniform(0, 2 * np.pi)
    rows, columns = np.indices(mask.shape)
    along = columns * np.cos(angle) + rows * np.sin(angle)
    across = rows * np.cos(angle) - columns * np.sin(angle)
    is_hidden = (along > np.quantile(along[mask], 0.75)) & (along < along[mask].max() + 6)
    is_hidden &= abs(across - across[mask & is_hidden].mean()) < 0.5 * extent
    return np.where(is_hidden[..., None], cv2.resize(cover, size), scene), mask


def box_overlap(points, mask):
    """The IoU of the two bounding boxes."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    lows = np.array([points.min(axis=0), (x, y)])
    highs = np.array([points.max(axis=0), (x + width, y + height)])
    shared = np.maximum(highs.min(axis=0) - lows.max(axis=0), 0).prod()
    return shared / ((highs - lows).prod(axis=1).sum() - shared)
