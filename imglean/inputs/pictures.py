"""Image files that a command is pointed at, and work on each of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeVar

from cluster.engine import open_engine
from cluster.errors import InputError
from cluster.progress import Progress
from imglean.inputs.folders import as_text, files_under, read_file
from imglean.paths import Location
from processing.reasons import Refusal

T = TypeVar("T")
Paths = Location | Iterable[Location]

_WORKER_SECONDS = 1.5  # What it takes to start one.


@dataclass(frozen=True)
class PictureFile:
    path: Path
    stem: Path  # Where its outputs go within a folder of them.

    @property
    def text(self) -> str:
        return as_text(str(self.path))


def picture_files(paths: Paths) -> list[PictureFile]:
    """List the given files, and all those under the given folders."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if path.is_dir():
            found = files_under(path)
            files += [PictureFile(file, file.relative_to(path).with_suffix("")) for file in found]
        elif path.exists():
            files.append(PictureFile(path, Path(path.stem)))
        else:
            raise InputError(f"{path} does not exist.")
    if not files:
        raise InputError("No images were given.")
    return files


def output_paths(
    files: Sequence[PictureFile], folder: Location | None, suffix: str
) -> Sequence[Path | None]:
    """Choose an output path for each file, and refuse any that would replace another file."""
    if folder is None:
        return [None] * len(files)
    outputs = [Path(folder) / f"{file.stem}{suffix}" for file in files]
    inputs = {str(file.path.resolve()).casefold() for file in files}
    owners: dict[str, Path] = {}
    for file, output in zip(files, outputs, strict=True):
        key = str(output.resolve()).casefold()
        if key in inputs:
            raise InputError(f"{output} is one of the images. Choose another folder.")
        if (owner := owners.setdefault(key, file.path)) != file.path:
            raise InputError(f"{owner} and {file.path} would both be written to {output}.")
    try:
        for parent in {output.parent for output in outputs}:
            parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return outputs


def for_each(
    work: Callable[..., T],
    files: Sequence[PictureFile],
    *more: Sequence[object],
    seconds_each: float,
    workers: int | None,
    progress: Progress,
    stage: str,
) -> list[T | Refusal]:
    """Call `work` with each file's bytes and its item of each of `more`, on workers if it pays."""
    items = list(zip((file.path for file in files), *more, strict=True))
    size = max(1, round(0.3 / seconds_each))
    tasks = [(work, items[start : start + size]) for start in range(0, len(items), size)]

    def report(done: int) -> None:
        progress.update(stage, min(done * size, len(items)), len(items))

    report(0)
    if workers == 1 or len(items) * seconds_each < 2 * _WORKER_SECONDS:
        batches = []
        for task in tasks:
            batches.append(_work_on(task))
            report(len(batches))
    else:
        with open_engine(workers) as engine:
            batches = engine.map(_work_on, tasks, on_done=report)
    return [result for batch in batches for result in batch]


def _work_on(task: tuple[Callable[..., T], list[tuple[Path, ...]]]) -> list[T | Refusal]:
    work, items = task
    results: list[T | Refusal] = []
    for path, *more in items:
        try:
            results.append(work(read_file(path), *more))
        except Refusal as refusal:
            results.append(refusal)
    return results
