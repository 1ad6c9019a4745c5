"""Train a shape classifier on a folder, store it, and apply it to pictures."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.store import open_store
from cluster.store.arrays import write_arrays
from imglean.inputs.folders import as_text
from imglean.inputs.pictures import Paths, PictureFile, for_each, picture_files
from imglean.models import load_models
from imglean.models.base import Segmenter
from imglean.models.specimens import is_silhouette, main_specimen
from imglean.paths import Location
from processing.arrays import Points
from processing.reasons import Reason, Refusal
from processing.shapes.contour_fragments.ensemble import ShapeEnsemble
from processing.shapes.polygons import smoothed

FORMAT_VERSION = 2  # Format 1 has no curvature, and its photos had the general outline.
_MARK = "imglean_shape_model"


class StoredModel(NamedTuple):
    ensemble: ShapeEnsemble
    classes: list[Any]
    format: int = FORMAT_VERSION


@dataclass(frozen=True)
class Trained:
    model: str
    classes: dict[str, int]  # The number of shapes of each.
    skipped: dict[str, str]  # Each unusable file, with the cause.


@dataclass(frozen=True)
class Classified:
    image: str
    label: str | None
    score: float | None  # From 0 to 1. A shape like no training shape scores low.
    error: str | None = None


def train_shapes(
    folder: Location,
    model: Location,
    *,
    seed: int = 0,
    models: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Learn from a folder whose subfolders are classes, and write the file `model`."""
    progress = progress or Progress()
    files = [file for file in picture_files(folder) if len(file.stem.parts) > 1]
    _check_classes([_class_of(file) for file in files], folder)
    _check_replaceable(Path(model))
    (segmenter := load_models(models).segmenter).fetch(progress)
    work = partial(main_outline, segmenter=segmenter)
    found = for_each(
        work, files, seconds_each=0.03, workers=workers, progress=progress, stage="finding outlines"
    )
    results = list(zip(files, found, strict=True))
    usable = [
        (_class_of(file), result) for file, result in results if not isinstance(result, Refusal)
    ]
    _check_classes([label for label, _ in usable], folder)
    classes, labels, counts = np.unique(
        [label for label, _ in usable], return_inverse=True, return_counts=True
    )
    progress.update("training", 0, len(usable))
    outlines = [outline for _, outline in usable]
    trained = ShapeEnsemble.train(outlines, labels, seed=seed, workers=workers)
    save_model(StoredModel(trained, classes.tolist()), model)
    progress.update("training", len(usable), len(usable))
    skipped = {file.text: str(result) for file, result in results if isinstance(result, Refusal)}
    return Trained(str(model), dict(zip(classes.tolist(), counts.tolist(), strict=True)), skipped)


def classify_shapes(
    model: Location,
    images: Paths,
    *,
    models: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Classified]:
    """Give each picture's main object the best class of a model from `train_shapes`."""
    files = picture_files(images)
    load_model(model)
    (segmenter := load_models(models).segmenter).fetch(progress := progress or Progress())
    results = for_each(
        partial(_classify, model=Path(model).resolve(), segmenter=segmenter),
        files,
        seconds_each=0.03,
        workers=workers,
        progress=progress,
        stage="classifying",
    )
    return [
        Classified(file.text, None, None, str(result))
        if isinstance(result, Refusal)
        else Classified(file.text, *result)
        for file, result in zip(files, results, strict=True)
    ]


def main_outline(data: bytes, segmenter: Segmenter, format: int = FORMAT_VERSION) -> Points:
    """An encoded image's main outline, as a model of this format expects it. Raises `Refusal`."""
    if format > 1 and not is_silhouette(data) and (specimen := main_specimen(data, segmenter)):
        return specimen.loops[0]
    if not (outlines := segmenter.trace(data).outlines):
        raise Refusal(Reason.BLANK, "no object was found")
    return smoothed(outlines[0].points)


def save_model(model: StoredModel, path: Location) -> None:
    arrays = model.ensemble.arrays()
    arrays["weights"] = arrays["weights"].astype(np.float16)
    arrays |= {"classes": np.array(model.classes), _MARK: np.array(model.format)}
    write_arrays(open_store(Path(path).parent), Path(path).name, arrays)


def load_model(path: Location) -> StoredModel:
    try:
        return _load(Path(path).resolve(), Path(path).stat().st_mtime_ns)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a model from `imglean shapes train`.") from None


@lru_cache(maxsize=1)
def _load(path: Path, written: int) -> StoredModel:
    with np.load(path, allow_pickle=False) as stored:
        if stored[_MARK] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer imglean. Upgrade to open it.")
        arrays = {key: stored[key].astype(np.float32) for key in stored if key != "classes"}
        ensemble = ShapeEnsemble.from_arrays(arrays)
        return StoredModel(ensemble, stored["classes"].tolist(), int(stored[_MARK]))


def _classify(data: bytes, model: Path, segmenter: Segmenter) -> tuple[str, float]:
    ensemble, classes, format = load_model(model)
    scores = ensemble.scores(main_outline(data, segmenter, format))
    return classes[scores.argmax()], round(float(scores.max().clip(0, 1)), 4)


def _class_of(file: PictureFile) -> str:
    return as_text(file.stem.parts[0])


def _check_classes(labels: Sequence[str], folder: Location) -> None:
    if len(set(labels)) < 2:
        raise InputError(
            f"{folder} needs two or more subfolders of usable images, one for each class."
        )


def _check_replaceable(path: Path) -> None:
    if path.exists():
        try:
            load_model(path)
        except InputError:
            raise InputError(f"{path} exists and is not a model. Choose another file.") from None
