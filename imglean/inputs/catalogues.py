"""Tables of images, by `url` or by `path`, as rows of a run."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import orjson

from cluster.errors import InputError
from cluster.run.rows import Row
from cluster.store.strays import is_stray
from imglean.inputs.columns import PATH_COLUMNS, URL_COLUMNS, ColumnMap
from imglean.inputs.tables import PICTURE_NAME, Record, read_records, table_suffix

Remark = Callable[[str], None]

LIST_SUFFIXES = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"}
_SAMPLE_ROWS = 1000


class NoSourceColumnError(InputError):
    """No column of the table holds URLs, or paths."""


class SourceKind(NamedTuple):
    """How the column that locates each picture is found."""

    field: str
    headings: tuple[str, ...]
    value: re.Pattern[str]  # For tables without a known heading.
    companion: str  # The field of the other column, where there are two and no header.


URLS = SourceKind("url", URL_COLUMNS, re.compile(r"(?i)https?://\S+"), "caption")
PATHS = SourceKind("path", PATH_COLUMNS, PICTURE_NAME, "name")


def read_url_list(
    path: Path, columns: Mapping[str, str], remark: Remark = lambda _: None
) -> Iterator[Row]:
    """Yield the rows of a list, or of a folder of lists. `columns` maps fields to headings."""
    files = [path]
    if path.is_dir():
        files = [
            file
            for file in sorted(path.iterdir())
            if table_suffix(file) in LIST_SUFFIXES and not is_stray(file.name)
        ]
    has_url = False
    for file in files:
        skipped: list[Row] = []
        for _, row in catalogue_entries(file, URLS, columns, remark):
            is_url = "://" in row["source"][:12]
            if has_url or is_url:
                has_url = True
                yield from skipped
                skipped = []
                yield row
            elif len(skipped) > _SAMPLE_ROWS:
                break
            elif len(row) > 1 or "/" in row["source"]:  # Bare words above a plain list are a title.
                skipped.append(row)
    if not has_url:
        raise InputError(
            f"{path} holds no URLs. Give one on each line, or a table with a column `url`; "
            "--column url=HEADING names another."
        )


def catalogue_entries(
    path: Path, kind: SourceKind, columns: Mapping[str, str], remark: Remark
) -> Iterator[tuple[str, Row]]:
    """Yield each row of a table with its place. `remark` hears of any column that was guessed."""
    records = read_records(path, ColumnMap(kind.headings, columns).header_marks, kind.value)
    if not (sample := list(islice(records, _SAMPLE_ROWS))):
        return
    mapping = _fitted_map(path, [record for _, record in sample], kind, columns, remark)
    for place, record in chain(sample, records):
        row = {"source": ""} | mapping.row(record, place)
        if "" in record and ("\t" in row["source"] or _has_later_url(row["source"])):
            raise NoSourceColumnError(
                f"{place}: this looks like a table, but no column is headed `{kind.field}`."
            )
        yield place, row


def _fitted_map(
    path: Path, sample: list[Record], kind: SourceKind, columns: Mapping[str, str], remark: Remark
) -> ColumnMap:
    """Find the source column by its heading, or else as the only one with such values."""
    headings = tuple(dict.fromkeys(heading for record in sample for heading in record))
    mapping = ColumnMap(kind.headings, columns)
    mapping.check_chosen(headings, path)
    guessed = {}
    if "source" not in mapping.fields_of(headings).values():
        found = [
            heading
            for heading in headings
            if heading not in mapping.fields_of(headings)
            and 2 * sum(bool(kind.value.fullmatch(str(row.get(heading)))) for row in sample)
            >= len(sample)
        ]
        if len(found) != 1:
            raise NoSourceColumnError(
                f"{path}: no column `{kind.field}` among {', '.join(headings)}. "
                f"Choose one with --column {kind.field}=HEADING."
            )
        guessed["source"] = found[0]
    if headings == ("1", "2") and kind.companion not in columns:
        for free in set(headings) - {*columns.values(), *guessed.values()}:
            guessed[kind.companion] = free
    if guessed:
        readings = (
            f"column {heading} as the {kind.field if field == 'source' else field}"
            for field, heading in guessed.items()
        )
        remark(f"{path.name}: read {', and '.join(readings)}. --column FIELD=HEADING changes that.")
    mapping = ColumnMap(kind.headings, {**columns, **guessed})
    fields = mapping.fields_of(headings)
    if kind is PATHS or not {"caption", "title"} & set(fields.values()):
        remark_if_nameless(path.name, headings, fields, remark)
    return mapping


def remark_if_nameless(
    table: str, headings: tuple[str, ...], fields: Mapping[str, str], remark: Remark
) -> None:
    """Say so if a table has no column of names, but has others that could be one."""
    if "name" not in fields.values() and (others := [h for h in headings if h not in fields]):
        remark(
            f"{table} has no column `name`, `label` or `class`, so its pictures have no name. "
            f"If one of its other columns ({', '.join(others[:8])}) holds the names, give "
            "--column name=HEADING."
        )


def merge_repeat(first: Row, repeat: Row) -> None:
    """Fill the gaps of `first` from a later row for the same file, and lose no value of either.

    Values that disagree go into the user's column `also_listed`, as in "title: Rain; room: 4".
    """
    extra, differing = orjson.loads(first.get("extra", "{}")), []
    later_extra = orjson.loads(repeat.pop("extra", "{}"))
    for kept, later in ((first, repeat), (extra, later_extra)):
        for column, value in later.items():
            if kept.get(column) is None:
                kept[column] = value
            elif value not in (None, kept[column]):
                differing.append(f"{column}: {value}")
    if differing:
        earlier = [str(extra["also_listed"])] if "also_listed" in extra else []
        extra["also_listed"] = " | ".join([*earlier, "; ".join(differing)])
    if extra:
        first["extra"] = orjson.dumps(extra).decode()


def _has_later_url(line: str) -> bool:
    return not line.lower().startswith("http") and (",http" in line or ";http" in line)
