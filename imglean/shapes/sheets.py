"""Prepare files for `add`: cut each sheet into its specimens, and give each its scale.

A specimen becomes a picture of its own, with a transparent background. So it has its own id and
row, and can be reviewed, split and exported like any other picture.
"""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError
from cluster.progress import Progress
from cluster.run.rows import Row, current_rows, row_log, tombstone
from cluster.store import Store
from imglean.dataset.scales import MM_PER_PIXEL, own_columns, scale_among
from imglean.inputs.containers import Packed, PictureReader
from imglean.inputs.datasets import LocalFile
from imglean.inputs.pictures import PictureFile, for_each
from imglean.shapes.scaling import Reference, Resolution, Scale, Stated, parse_scale
from processing.reasons import Refusal

_MAX_NAMED = 3  # Files in a remark.


@dataclass(frozen=True)
class _Sheet:
    scale: float | None = None  # Millimetres for each pixel.
    # The file of each specimen, with its left and top in the sheet.
    cutouts: list[tuple[Path, int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Preparation:
    each_object: bool
    scale: object  # As the user gave it, or None.
    max_pixels: int
    workers: int | None
    progress: Progress
    remark: Callable[[str], None]

    @contextmanager
    def of(self, files: list[LocalFile]) -> Iterator[list[LocalFile]]:
        """The files to add in place of these. Those of cut-out specimens last until the exit."""
        if not self.each_object and self.scale is None:
            yield files
            return
        scale = None if self.scale is None else parse_scale(self.scale)
        stated = [scale.of(file.row) if isinstance(scale, Stated) else None for file in files]
        if isinstance(scale, Stated) and not any(stated):
            raise InputError(f"--scale: no image has a value in a column `{scale.amount}`.")
        with TemporaryDirectory(prefix="imglean-specimens-") as folder:
            prepared, empty, unscaled = list[LocalFile](), list[Row](), list[Row]()
            sheets = self._examined(files, scale, Path(folder))
            for file, sheet, value in zip(files, sheets, stated, strict=True):
                if isinstance(sheet, Refusal):  # It is refused again, and gets its row, on adding.
                    prepared.append(file)
                    continue
                value = scale_among(own_columns(file.row)) or value or sheet.scale
                row = _with_columns(file.row, {MM_PER_PIXEL: value}) if value else file.row
                prepared += _specimens(LocalFile(file.path, row), sheet) or [file._replace(row=row)]
                empty += [row] * (self.each_object and not sheet.cutouts)
                unscaled += [row] * (scale is not None and not value)
            self._report(
                empty, "No specimen was found on a plain backdrop, so these are kept whole"
            )
            self._report(unscaled, _lack_of(scale))
            yield prepared

    def _examined(
        self, files: Sequence[LocalFile], scale: Scale | None, folder: Path
    ) -> Sequence[_Sheet | Refusal]:
        if not self.each_object and isinstance(scale, Stated):
            return [_Sheet()] * len(files)
        return for_each(
            partial(_examine, cuts=self.each_object, scale=scale, max_pixels=self.max_pixels),
            [PictureFile(path, path) for path in _on_disk(files, folder)],
            [folder / str(number) for number in range(len(files))],
            seconds_each=0.4 if self.each_object or isinstance(scale, Reference) else 0.002,
            workers=self.workers,
            progress=self.progress,
            stage="finding specimens" if self.each_object else "reading scales",
        )

    def _report(self, rows: Sequence[Row], what: str) -> None:
        if rows:
            names = ", ".join(row["file_name"] for row in rows[:_MAX_NAMED])
            more = f" and {len(rows) - _MAX_NAMED:,} more" * (len(rows) > _MAX_NAMED)
            self.remark(f"{what}: {names}{more}.")


def withdraw_replaced(store: Store, files: Sequence[LocalFile]) -> None:
    """Drop the earlier rows of sheets that are now cut otherwise, or were not cut before.

    Nothing is then counted twice. The rows' bytes and labels stay.
    """
    log, keys = row_log(store), {(row.get("name"), row["source"]) for _, row in files}
    tables = [table.filter(pc.equal(table["provider"], "file")) for table in log.tables()]
    sheets = {(row.get("name"), _sheet_of(row)) for _, row in files}
    earlier = current_rows(pa.concat_tables(tables)).to_pylist() if tables else []
    replaced = [
        row
        for row in earlier
        if (row["name"], row["source"]) not in keys and (row["name"], _sheet_of(row)) in sheets
    ]
    log.append([tombstone(row) for row in replaced])


def _sheet_of(row: Row) -> str:
    """The path of the file that a row came from."""
    path, _, number = str(row["source"]).rpartition("#")
    is_cut = number.isdecimal() and own_columns(row).get("sheet_specimen") == int(number)
    return path if is_cut else str(row["source"])


def _on_disk(files: Sequence[LocalFile], folder: Path) -> Iterator[Path]:
    """Each file's path. Those in archives are unpacked into `folder`, for workers to read."""
    with closing(PictureReader()) as reader:
        for number, (path, _) in enumerate(files):
            if isinstance(path, Packed):
                with suppress(Refusal):
                    (folder / f"{number}.sheet").write_bytes(reader.read(path))
            yield folder / f"{number}.sheet" if isinstance(path, Packed) else path


def _examine(data: bytes, stem: Path, cuts: bool, scale: Scale | None, max_pixels: int) -> _Sheet:
    """Find a picture's scale, and write its specimens to files that begin with `stem`."""
    from processing.images.headers import read_header
    from processing.specimens.cutouts import cutouts_of
    from processing.specimens.references import find_reference
    from processing.specimens.resolution import scanned_mm_per_pixel
    from processing.specimens.scenes import read_scene

    read_header(data, max_pixels)
    value = scanned_mm_per_pixel(data) if isinstance(scale, Resolution) else None
    needs_scene = cuts or isinstance(scale, Reference)
    if not (scene := read_scene(data, part_touching=cuts) if needs_scene else None):
        return _Sheet(value)
    specimens = scene.specimens
    if isinstance(scale, Reference) and (reference := find_reference(scene, scale.kind)):
        value = scale.size / reference.pixels
        specimens = [region for region in specimens if region is not reference.region]
    sheet = _Sheet(value)
    for number, cutout in enumerate(cutouts_of(data, scene, specimens) if cuts else ()):
        (path := stem.with_suffix(f".{number}.png")).write_bytes(cutout.png)
        # `add` tells a changed file by its date, so that is made to follow the content.
        os.utime(path, (zlib.crc32(cutout.png) // 2,) * 2)
        sheet.cutouts.append((path, cutout.left, cutout.top))
    return sheet


def _specimens(file: LocalFile, sheet: _Sheet) -> list[LocalFile]:
    specimens = []
    for number, (path, left, top) in enumerate(sheet.cutouts, 1):
        place = {"sheet": file.row["file_name"], "sheet_specimen": number}
        row = _with_columns(file.row, place | {"sheet_left": left, "sheet_top": top})
        names = {column: f"{row[column]}#{number}" for column in ("source", "file_name")}
        specimens.append(LocalFile(path, row | names))
    return specimens


def _with_columns(row: Row, columns: Row) -> Row:
    return row | {"extra": orjson.dumps(own_columns(row) | columns).decode()}


def _lack_of(scale: Scale | None) -> str:
    if isinstance(scale, Reference):
        return f"These have no scale, since no {scale.kind} was found in them"
    if isinstance(scale, Resolution):
        return "These have no scale, since they record no resolution but a screen's 72 or 96 dpi"
    return "These have no scale, since their cell is empty"
