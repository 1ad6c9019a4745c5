"""Outline a picture's main specimen, with a general segmenter as the second opinion."""

from dataclasses import dataclass

from imglean.models.base import Segmenter
from processing.arrays import Points

VERSION = 3  # Raise it when `processing.specimens` comes to give other outlines.


@dataclass(frozen=True)
class Specimen:
    loops: list[Points]  # The outline and then its holes, in the pixels of the upright original.
    picture_size: tuple[int, int]  # Width and height.
    count: int  # Of the specimens in the picture, this one included.


def is_silhouette(data: bytes) -> bool:
    """Whether an encoded image is binary or cut out already. Raises `Refusal`."""
    from processing.images.decoding import decode
    from processing.segmentation.masks import WORKING_SIDE, exact_mask

    picture = decode(data, WORKING_SIDE)
    return exact_mask(picture.rgb, picture.alpha) is not None


def main_specimen(data: bytes, segmenter: Segmenter) -> Specimen | None:
    """The largest specimen on a plain backdrop. None where the segmenter's own outline is better.

    Raises `Refusal`.
    """
    from processing.specimens.arbitration import is_better, is_clear, is_cluttered, is_speck
    from processing.specimens.scenes import read_scene

    scene = read_scene(data, part_touching=False)
    if not scene or is_speck(scene) or is_cluttered(scene):
        return None
    if not is_clear(scene) and (tracing := segmenter.trace(data)).outlines:
        other = tracing.outlines[0]
        if is_better(scene, tracing.in_original(other.points)):
            return None
    size = scene.picture.width, scene.picture.height
    return Specimen(scene.loops(scene.main), size, len(scene.specimens))
