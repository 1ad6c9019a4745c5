"""Image files that a command is pointed at, and work on each of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from cluster.engine import open_engine
from cluster.errors import InputError
from cluster.progress import Progress
from imglean.inputs.folders import as_text, files_under, read_file
from imglean.paths import Location
from processing.reasons import Refusal

if TYPE_CHECKING:
    from numpy import ndarray
    from PIL.Image import Image

T = TypeVar("T")
Picture: TypeAlias = "Location | Image | ndarray"  # An array is grey, RGB or RGBA.
Paths: TypeAlias = "Picture | Iterable[Picture]"

_WORKER_SECONDS = 1.5  # What it takes to start one.


@dataclass(frozen=True)
class PictureFile:
    path: Path
    stem: Path  # Where its outputs go within a folder of them.
    held: Any = field(default=None, compare=False)  # A PIL image or an array, in place of a file.

    @property
    def text(self) -> str:
        return as_text(str(self.path))

    def read(self) -> bytes:
        """Raises `Refusal`."""
        from processing.images.in_memory import encode_losslessly

        return read_file(self.path) if self.held is None else encode_losslessly(self.held)


def picture_file(picture: Picture, number: int = 0) -> PictureFile:
    """A path, or a picture in memory, which is called `image-<number>`."""
    if isinstance(picture, str | PathLike):
        return PictureFile(Path(picture), Path(Path(picture).stem))
    if not _is_in_memory(picture):
        raise InputError(f"Give a path, a PIL image or an array, not {type(picture).__name__}.")
    return PictureFile(name := Path(f"image-{number}"), name, picture)


def _is_in_memory(picture: object) -> bool:
    from PIL.Image import Image

    return isinstance(picture, Image) or hasattr(picture, "__array__")


def _is_several(given: Any) -> bool:
    """An array of paths or objects is a list of them, and one with four axes is a batch."""
    if hasattr(given, "__array__"):
        return len(given.shape) in (1, 4)
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def picture_files(paths: Paths) -> list[PictureFile]:
    """List the given files and pictures in memory, and all files under the given folders."""
    files = []
    given: Any = paths if _is_several(paths) else [paths]
    for number, picture in enumerate(given):
        path = (single := picture_file(picture, number)).path
        if single.held is None and path.is_dir():
            found = files_under(path)
            files += [PictureFile(file, file.relative_to(path).with_suffix("")) for file in found]
        elif single.held is not None or path.exists():
            files.append(single)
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
    items = list(zip(files, *more, strict=True))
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


def _work_on(task: tuple[Callable[..., T], list[tuple[Any, ...]]]) -> list[T | Refusal]:
    work, items = task
    results: list[T | Refusal] = []
    for file, *more in items:
        try:
            results.append(work(file.read(), *more))
        except Refusal as refusal:
            results.append(refusal)
    return results
