"""Outline pictures without a run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cluster.progress import Progress
from imglean.inputs.pictures import Paths, for_each, output_paths, picture_files
from imglean.models import load_models
from imglean.models.base import Segmenter
from imglean.paths import Location
from processing.reasons import Refusal

Loop = list[list[float]]


@dataclass(frozen=True)
class OutlinedObject:
    points: Loop  # As (x, y) in the upright image.
    holes: list[Loop]
    flaw: str | None  # Why it would not be clustered.


@dataclass(frozen=True)
class Outlined:
    image: str
    mask: str | None  # The file that was written.
    objects: list[OutlinedObject]  # The main one first.
    error: str | None = None


def outline(
    images: Paths,
    output: Location | None = None,
    *,
    all_objects: bool = False,
    models: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Outlined]:
    """Find each image's objects. `output` gets `<stem>.png`: the main one, white on black."""
    files, progress = picture_files(images), progress or Progress()
    (segmenter := load_models(models).segmenter).fetch(progress)
    masks = output_paths(files, output, ".png")
    results = for_each(
        partial(_outline, segmenter=segmenter, all_objects=all_objects),
        files,
        masks,
        seconds_each=segmenter.seconds_each,
        workers=workers,
        progress=progress,
        stage="finding outlines",
    )
    return [
        Outlined(file.text, None, [], str(result))
        if isinstance(result, Refusal)
        else Outlined(file.text, str(mask) if mask else None, result)
        for file, mask, result in zip(files, masks, results, strict=True)
    ]


def _outline(
    data: bytes, mask: Path | None, segmenter: Segmenter, all_objects: bool
) -> list[OutlinedObject]:
    import cv2

    tracing = segmenter.trace(data)
    if mask:
        mask.write_bytes(cv2.imencode(".png", tracing.mask(None if all_objects else 1))[1].data)
    objects = []
    for found in tracing.outlines:
        loops = (cv2.approxPolyDP(loop, 0.5, True)[:, 0] for loop in (found.points, *found.holes))
        points, *holes = (tracing.in_original(loop).round(1).tolist() for loop in loops)
        objects.append(OutlinedObject(points, holes, found.flaw))
    return objects
