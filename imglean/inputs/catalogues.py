"""Tables of images, by `url` or by `path`, as rows of a run."""

import math
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from cluster.errors import InputError
from cluster.run.rows import Row
from imglean.inputs.tables import column_key, read_records

URL_COLUMNS = ("url", "urls", "image_url", "image_link", "img_url", "photo_url", "downloadurl")
PATH_COLUMNS = ("path", "file", "filename", "file_name", "file_path")
# The first heading present fills a column. `text` is the caption of img2dataset's usual lists.
_HEADINGS = {
    "caption": ("caption", "text"),
    "licence": ("licence", "license"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng"),
    **{name: (name,) for name in ("name", "title", "creator", "author", "page_url", "tags")},
}
_UNKNOWN = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}
_LIST_SUFFIXES = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet"}


def read_url_list(path: Path, columns: Mapping[str, str]) -> Iterator[Row]:
    """Yield the rows of a list, or of a folder of lists.

    `columns` may give the headings of the `source` and `caption` columns.
    """
    files = [path]
    if path.is_dir():
        files = [
            file
            for file in sorted(path.iterdir())
            if Path(file.name.lower().removesuffix(".gz")).suffix in _LIST_SUFFIXES
        ]
    has_url = False
    for file in files:
        skipped: list[Row] = []
        for _, row in catalogue_entries(file, URL_COLUMNS, columns):
            is_url = "://" in row["source"][:12]
            if has_url or is_url:
                has_url = True
                yield from skipped
                skipped = []
                yield row
            elif len(skipped) > 1000:
                break
            elif len(row) > 1 or "/" in row["source"]:  # Bare words above a plain list are a title.
                skipped.append(row)
    if not has_url:
        raise InputError(
            f"{path} holds no URLs. Give one on each line, or a table with a column `url`; "
            "--url-column names another."
        )


def catalogue_entries(
    path: Path, main: tuple[str, ...], columns: Mapping[str, str]
) -> Iterator[tuple[str, Row]]:
    """Yield each row of a table with its place. The first of `main` that it has is the source."""
    headings = {"source": (*main, ""), **_HEADINGS}
    headings |= {column: (column_key(heading),) for column, heading in columns.items()}

    @cache
    def layout(written: tuple[str, ...]) -> dict[str, str]:
        """Map each heading that fills a known column to that column."""
        present = {column_key(heading): heading for heading in written}
        found = {}
        for column, keys in headings.items():
            if (key := next((key for key in keys if key in present), None)) is not None:
                found[present[key]] = column
        return found

    for place, record in read_records(path, set(headings["source"]) - {""}):
        known = layout(tuple(record))
        if "source" not in known.values():
            wanted, have = headings["source"][0], ", ".join(record)
            raise InputError(f"{place}: no column `{wanted}` among {have}.")
        row: Row = {"source": ""}
        extra = {}
        for heading, value in record.items():
            column = known.get(heading)
            if value is None or value == "" or value != value:  # NaN is pandas' empty cell.
                continue
            if column is None:
                extra[heading] = value
            elif column in ("lat", "lon"):
                is_unknown = str(value).strip().lower() in _UNKNOWN
                row[column] = None if is_unknown else _degrees(value, column, place)
            else:
                row[column] = str(value).strip()
        if "" in known and ("\t" in row["source"] or _has_later_url(row["source"])):
            raise InputError(
                f"{place}: this looks like a table, but no column is headed `{main[0]}`."
            )
        if extra:
            row["extra"] = orjson.dumps(extra, default=str).decode()
        yield place, row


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


def position_in(values: Mapping[str, Any], place: str) -> tuple[float, float] | None:
    """Read the latitude and longitude of a record whose headings are `column_key`s."""
    found = [
        _degrees(values[key], column, place)
        for column in ("lat", "lon")
        for key in [heading for heading in _HEADINGS[column] if heading in values][:1]
        if str(values[key]).strip().lower() not in _UNKNOWN
    ]
    return (found[0], found[1]) if len(found) == 2 else None


def _has_later_url(line: str) -> bool:
    return not line.lower().startswith("http") and (",http" in line or ";http" in line)


def _degrees(value: Any, column: str, place: str) -> float:
    text = unicodedata.normalize("NFKC", str(value))  # Full-width signs and digits.
    try:
        degrees = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("°"))
    except ValueError:
        degrees = math.nan
    limit = 90 if column == "lat" else 180
    if not abs(degrees) <= limit:
        raise InputError(f"{place}: {column} is {value!r}, not degrees from -{limit} to {limit}.")
    return degrees
