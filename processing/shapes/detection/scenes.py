"""Find templates in a scene: by appearance if photos of their kind are known, or else by edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from processing.arrays import Floats, Pixels, Points
from processing.shapes.detection.appearance import PatchGrids, find_kind, scene_tokens
from processing.shapes.detection.detection import Detection, find_shapes, suppress_overlaps
from processing.shapes.tracing import Tracing


@dataclass(frozen=True)
class Scene:
    rgb: Pixels
    tokens: Floats | None = None
    objects: Sequence[Points] = ()  # The outlines of a segmenter, in the pixels of `rgb`.

    @classmethod
    def described(cls, rgb: Pixels, tracing: Tracing, patch_grids: PatchGrids) -> "Scene":
        scale = np.divide(rgb.shape[1::-1], tracing.picture.rgb.shape[1::-1])
        outlines = (*tracing.outlines, *tracing.minor)
        objects = [(outline.points + 0.5) * scale - 0.5 for outline in outlines]
        return cls(rgb, scene_tokens(rgb, patch_grids), objects)


def find_in_scene(
    scene: Scene, templates: Sequence[Points], embeddings: Sequence[Floats | None], min_score: float
) -> list[Detection]:
    """Best first, and without overlaps. Templates of one kind share one mean patch embedding."""
    kinds: dict[bytes | None, list[int]] = {}
    for number, embedding in enumerate(embeddings):
        kinds.setdefault(None if embedding is None else embedding.tobytes(), []).append(number)
    detections = []
    for numbers in kinds.values():
        own, embedding = [templates[number] for number in numbers], embeddings[numbers[0]]
        if embedding is None or scene.tokens is None:
            found = find_shapes(scene.rgb, own, min_score)
        else:
            found = list(
                find_kind(scene.rgb, scene.tokens, scene.objects, embedding, own, min_score)
            )
        detections += [replace(one, template=numbers[one.template]) for one in found]
    return suppress_overlaps(detections, scene.rgb.shape[:2])
