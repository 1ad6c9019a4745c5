"""Outline pictures without a run."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cluster.progress import Progress
from imglean.inputs.pictures import Paths, for_each, output_paths, picture_files
from imglean.models import load_models
from imglean.models.base import Segmenter
from imglean.paths import Location
from processing.arrays import Points
from processing.reasons import Refusal

Loop = list[list[float]]


@dataclass(frozen=True)
class OutlinedObject:
    points: Loop  # As (x, y) in the upright image.
    holes: list[Loop]
    flaw: str | None  # Why it would not be clustered.
    confidence: float | None  # The expected IoU with the true mask. The classic models give none.
    pieces: list[Loop]  # Further parts, which something in front has cut off.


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
    precise: bool = False,
    models: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Outlined]:
    """Find each image's objects. `output` gets `<stem>.png`: the main one, white on black.

    `precise` improves the masks with SAM 2.1, which needs the `torch` extra.
    """
    files, progress = picture_files(images), progress or Progress()
    segmenter = load_models(models).segmenter
    (segmenter := segmenter.precise() if precise else segmenter).fetch(progress)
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

    def loops(*contours: Points) -> list[Loop]:
        return [tracing.polygon(contour).round(1).tolist() for contour in contours]

    return [
        OutlinedObject(
            loops(found.points)[0],
            loops(*found.holes),
            found.flaw,
            found.confidence,
            loops(*found.pieces),
        )
        for found in tracing.outlines
    ]
