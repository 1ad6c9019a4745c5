"""List the pictures of a local dataset in any of its forms, with the row that each will have."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson

from cluster.errors import InputError
from cluster.run.rows import Row
from imglean.inputs.archives import is_archive
from imglean.inputs.catalogues import (
    PATHS,
    Remark,
    catalogue_entries,
    merge_repeat,
    remark_if_nameless,
)
from imglean.inputs.columns import ColumnMap, as_json
from imglean.inputs.containers import (
    METADATA_FILES,
    Listing,
    Packed,
    is_container,
    list_container,
)
from imglean.inputs.folders import absolute, as_text, file_row, files_under, may_be_picture
from imglean.inputs.layouts import NOT_NAMES, Place, places_of, split_named, split_within
from imglean.inputs.metadata import Metadata
from imglean.inputs.tables import PICTURE_NAME, table_suffix

_NOWHERE = Place(None, None, ())
_NUMBERED = re.compile(r"(.*[ _-])?\d+")  # The stem of a shard, as in train-00012.


class LocalFile(NamedTuple):
    path: Path | Packed
    row: Row  # The candidate columns of the row that it will have.


def read_dataset(
    path: Path, columns: Mapping[str, str] | None = None, remark: Remark = lambda _: None
) -> list[LocalFile]:
    """List a folder, an archive, a Parquet file of images or a table of paths.

    `columns` maps fields to headings. `remark` is told of anything guessed, merged or passed over.
    No picture is read, and `InputError` is raised before a hostile archive can do harm.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    root, columns = absolute(path), columns or {}
    if root.is_dir():
        files = _folder(root, columns, remark)
    elif is_container(root, columns.get("image")):
        files = list(_containers(root, [root], columns, remark))
    elif PICTURE_NAME.fullmatch(root.name):
        files = [LocalFile(root, file_row(str(root), root.name, _NOWHERE))]
    else:
        files = _catalogued_files(root, columns, remark)
    if not files:
        raise InputError(f"{path} holds no images.")
    return files


def _folder(root: Path, columns: Mapping[str, str], remark: Remark) -> list[LocalFile]:
    everything = list(files_under(root, lambda _: True))
    tables = {
        file.relative_to(root).parts: file
        for file in everything
        if file.name.lower() in METADATA_FILES
    }
    loose = {file.relative_to(root).parts: file for file in everything if may_be_picture(file)}
    containers = [file for file in everything if is_container(file, columns.get("image"))]
    is_unpacked = any(PICTURE_NAME.fullmatch(parts[-1]) for parts in loose)
    # Beside pictures, a zip file is most often the download that they were unpacked from.
    if is_unpacked and (zips := [file for file in containers if file.suffix.lower() == ".zip"]):
        containers = [file for file in containers if file not in zips]
        remark(f"Passed over {_some([as_text(file.name) for file in zips])}. Add each by itself.")
    if columns and not (tables or containers):
        raise InputError(f"--column needs a table, and {root} has no metadata.csv or the like.")

    metadata = Metadata.read(tables if loose else {}, columns, remark)
    loose = {parts: file for parts, file in loose.items() if not metadata.is_mask(parts)}
    places = places_of([parts[:-1] for parts in loose])
    has_names = len({place.name for place in places.values()}) > 1 and "name" not in columns
    files = []
    for parts, file in loose.items():
        row = file_row(str(file), file.name, places[parts[:-1]])
        row = _described(row, metadata.row_of(parts), has_names)
        # A plain folder's own rows are known by their paths, as they were in format 1.
        if Path(root, row["name"] or "", *places[parts[:-1]].below) != file.parent:
            row["catalogue"] = as_text(str(root))
        files.append(LocalFile(file, row))
    if absent := metadata.by_path.keys() - set(map("/".join, loose)):
        remark(f"The metadata lists files that are not there: {_some(sorted(absent))}.")
    if files and not any(row["name"] for _, row in files):
        lists = [file for file in everything if table_suffix(file) in (".csv", ".tsv", ".xlsx")]
        if lists and not metadata.by_stem:
            table = as_text(lists[0].name)
            remark(f"No picture lies in a name's folder. If {table} has the names, add that file.")
    return [*files, *_containers(root, containers, columns, remark)]


def _containers(
    root: Path, containers: list[Path], columns: Mapping[str, str], remark: Remark
) -> Iterator[LocalFile]:
    outer = _container_places(root, containers)
    mapping = ColumnMap((), {key: columns[key] for key in columns.keys() - {"image", "source"}})
    headings: dict[str, None] = {}
    is_nameless = True
    for container in containers:
        listing = list_container(container, columns.get("image"))
        if listing.passed_over:
            inner = _some(listing.passed_over)
            remark(f"Passed over {inner} inside {container.name}. Unpack it to add them.")
        metadata = _packed_metadata(container, listing, columns, remark)
        pictures = [picture for picture in listing.pictures if not metadata.is_mask(picture.parts)]
        places = places_of([picture.parts[:-1] for picture in pictures], may_be_wrapped=True)
        has_names = len({place.name for place in places.values()}) > 1 and "name" not in columns
        for packed, source, parts, record in pictures:
            name, split, below = places[parts[:-1]]
            place = Place(name or outer[container].name, split or outer[container].split, below)
            said = mapping.row(record, source) | metadata.row_of(parts)
            row = _described(file_row(source, parts[-1], place), said, has_names)
            headings |= dict.fromkeys(record)
            is_nameless &= not (row["name"] or "copy_group" in record)
            yield LocalFile(packed, row | {"catalogue": as_text(str(root))})
    if headings:
        mapping.check_chosen(headings, root)
        if is_nameless:
            written = tuple(headings)
            remark_if_nameless(root.name, written, mapping.fields_of(written), remark)


def _container_places(root: Path, containers: list[Path]) -> dict[Path, Place]:
    """Read a split from each container's folders or file name, and a name from one like cat.zip."""
    stems = {file: file.name.partition(".")[0] for file in containers}
    are_several = len({split_within(stem) for stem in stems.values()} - {None}) > 1
    places = {}
    for file, stem in stems.items():
        folders = file.relative_to(root).parts[:-1]
        is_shard = bool(_NUMBERED.fullmatch(stem))
        splits = [
            *map(split_named, folders),
            split_within(stem) if is_shard or are_several else None,
        ]
        is_name = len(containers) > 1 and is_archive(file.name) and not (is_shard or splits[-1])
        places[file] = Place(stem if is_name else None, next(filter(None, splits), None), ())
    return places


def _packed_metadata(
    container: Path, listing: Listing, columns: Mapping[str, str], remark: Remark
) -> Metadata:
    with TemporaryDirectory(prefix="imglean-metadata-") as folder:
        copies = {}
        for number, (parts, data) in enumerate(listing.tables.items()):
            copies[parts] = Path(folder, f"{number}-{parts[-1]}")
            copies[parts].write_bytes(data)
        try:
            return Metadata.read(copies, columns, remark)
        except InputError as error:
            message = re.sub(rf"{re.escape(folder)}.\d+-", "", str(error))
            raise InputError(f"In {container}, {message}") from None


def _described(row: Row, said: Row, has_names: bool) -> Row:
    """Lay what a table says over a row. A class's number gives way to its folder's name."""
    if said and (row["name"] or "").lower() in NOT_NAMES:
        row = row | {"name": None}
    if has_names and row["name"] and (number := said.get("name") or "").isdigit():
        extra = orjson.loads(said.get("extra", "{}")) | {"class": number}
        said = said | (
            {} if row["name"].isdigit() else {"name": row["name"], "extra": as_json(extra)}
        )
    return row | said | {"source": row["source"]}


def _catalogued_files(table: Path, columns: Mapping[str, str], remark: Remark) -> list[LocalFile]:
    """Read a table of paths. A run has one row for each name and file, so repeats are merged."""
    files: dict[tuple[str | None, Path], LocalFile] = {}
    repeats = []
    for place, said in catalogue_entries(table, PATHS, columns, remark):
        file = table.parent / os.path.expanduser(said["source"])  # noqa: PTH111 (never raises)
        if not os.path.exists(file):  # noqa: PTH110 (never raises)
            file = table.parent / said["source"].replace("\\", "/")  # Written on Windows.
        normal = Path(os.path.normpath(file))
        row = _described(file_row(str(normal), normal.name, _NOWHERE), said, has_names=False)
        row["catalogue"] = as_text(str(table))
        first = files.setdefault((row["name"], normal), LocalFile(file, row))
        if first.row is not row:
            merge_repeat(first.row, row)
            repeats.append(f"{place.rpartition(', ')[2]} ({row['file_name']})")
    if repeats:
        remark(
            f"{as_text(table.name)} lists the same path twice under one name: {_some(repeats)}. "
            "Each was merged into the first row, and any values that differ are in the column "
            "`also_listed`."
        )
    return list(files.values())


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3:,} more" if len(items) > 3 else "")
