"""Identify pictures against a run's index."""

import math
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.store import Store
from imglean.identification.answers import Identification
from imglean.identification.drawing import drawn
from imglean.identification.naming import Expand, answer
from imglean.identification.ranking import Position
from imglean.identification.searching import Index
from imglean.identification.settings import IdentifySettings
from imglean.identification.state import IndexState
from imglean.inputs.pictures import Paths, for_each, output_paths, picture_files
from imglean.paths import Location
from processing.images.headers import read_header
from processing.images.limits import MAX_PIXELS, PIXEL_CEILING
from processing.reasons import Refusal


def identify_files(
    store: Store,
    images: Paths,
    output: Location | None,
    near: Position | None,
    expand: Expand | None,
    settings: IdentifySettings,
    workers: int | None,
    progress: Progress,
) -> list[Identification]:
    """A result for each picture. One that cannot be read gets an `error`."""
    if near and not (abs(near[0]) <= 90 and abs(near[1]) <= 180 and math.isfinite(sum(near))):
        raise InputError(f"{near[0]},{near[1]} is not a latitude and a longitude in degrees.")
    files, state = picture_files(images), IndexState.require(store)
    if state.is_outdated():
        progress.note(
            "The index is from an earlier version. `imglean index` makes it match better."
        )
    if max(store.list("rows")) > state.last_row_file:
        progress.note("Images were added since the run was indexed. Run `imglean index`.")
    drawings = output_paths(files, output, ".jpg")
    if embedder := state.query_embedder():
        embedder.fetch(progress)
    opened = partial(_opened, store, settings, f"{state.keys()} {list(store.list('labels'))[-1:]}")
    results = for_each(
        partial(_identify_file, opened, near, expand),
        files,
        [file.text for file in files],
        drawings,
        seconds_each=0.3,
        workers=1 if expand else workers,  # One process keeps to a provider's rate.
        progress=progress,
        stage="identifying",
    )
    return [
        Identification(file.text, error=str(result)) if isinstance(result, Refusal) else result
        for file, result in zip(files, results, strict=True)
    ]


def identify_bytes(
    index: Index,
    data: bytes,
    image: str,
    near: Position | None = None,
    expand: Expand | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Identification:
    """Identify one encoded picture. `image` labels the result. Raises `Refusal`."""
    header = read_header(data, max_pixels)
    ranking = index.search(data, near or header.position)
    return answer(index, image, max(header.width, header.height), ranking, expand)


@lru_cache(maxsize=1)
def _opened(store: Store, settings: IdentifySettings, contents: str) -> Index:
    """One open index for each process. `contents` changes when the index or the labels do."""
    return Index(store, settings)


def _identify_file(
    opened: "partial[Index]",
    near: Position | None,
    expand: Expand | None,
    data: bytes,
    image: str,
    drawing: Path | None,
) -> Identification:
    found = identify_bytes(opened(), data, image, near, expand, PIXEL_CEILING)
    if drawing:
        drawing.write_bytes(drawn(opened(), data, found))
    return replace(found, drawing=str(drawing) if drawing else None)
