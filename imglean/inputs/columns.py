"""Map the columns of a table, under the headings that it was published with, to a run's fields."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import orjson

from cluster.errors import InputError, check_choice
from cluster.run.rows import Row
from imglean.inputs.layouts import split_named
from imglean.inputs.tables import Record, column_key

# The first heading present fills a field. Underscores and letter case do not count.
URL_COLUMNS = (
    *("image_url", "url", "urls", "image_link", "img_url", "photo_url", "download_url"),
    *("original_url", "coco_url", "thumbnail_url"),
)
PATH_COLUMNS = (
    *("path", "file", "file_name", "file_path", "file_paths"),
    *("image_path", "img_path", "image_file"),
)
_HEADINGS = {
    "name": (
        *("name", "label", "class_name", "label_name", "class", "labels", "fine_label"),
        *("species", "scientific_name"),
    ),
    "caption": ("caption", "text"),  # `text` is img2dataset's and Hugging Face's.
    "creator": ("creator", "artist", "artist_name", "artist_display_name"),
    "author": ("author", "photographer", "rights_holder"),
    "licence": ("licence", "license"),
    "licence_url": ("licence_url", "license_url"),
    "page_url": ("page_url", "original_landing_url", "foreign_landing_url"),
    "lat": ("lat", "latitude", "decimal_latitude"),
    "lon": ("lon", "longitude", "lng", "decimal_longitude"),
    "split": ("split", "subset", "set", "partition"),
    "title": ("title",),
    "tags": ("tags",),
}
# In Darwin Core, which GBIF publishes, the creator of a picture is its photographer.
_GBIF_MARK = "gbifid"
_GBIF = {
    "source": ("identifier",),
    "page_url": ("references",),
    "author": ("creator", "rights_holder"),
    "caption": ("description",),
}
_SOURCE_FIELDS = ("url", "path")
FIELDS = (*_SOURCE_FIELDS, "image", *_HEADINGS)
# What an export of imglean says of itself, which a run works out again.
_DERIVED = ("id", "class", "score", "width", "height", "provider", "copy_group", "is_copy")
_UNKNOWN = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}


def checked_columns(columns: Mapping[str, str | None] | None) -> dict[str, str]:
    """Check a mapping of fields to headings. `url` and `path` both become `source`."""
    checked = {}
    for written, heading in (columns or {}).items():
        field = written.strip().lower().replace("license", "licence")
        check_choice("field", field, FIELDS)
        if heading:
            checked["source" if field in _SOURCE_FIELDS else field] = str(heading)
    return checked


def heading_key(heading: object) -> str:
    return column_key(heading).replace("_", "")


class ColumnMap:
    """Turns records into rows. `main` are the source's headings, and `chosen` the user's own."""

    def __init__(self, main: tuple[str, ...], chosen: Mapping[str, str]) -> None:
        self.main, self.chosen = main, dict(chosen)
        self._layouts: dict[tuple[str, ...], dict[str, str]] = {}

    @property
    def header_marks(self) -> set[str]:
        """The `heading_key`s by which a table's header is found."""
        if "source" in self.chosen:
            return {heading_key(self.chosen["source"])}
        return {*map(heading_key, self.main), *[_GBIF_MARK] * (self.main == URL_COLUMNS)}

    def fields_of(self, written: tuple[str, ...]) -> dict[str, str]:
        """Map each heading that fills a field to that field."""
        if written not in self._layouts:
            present = {heading_key(heading): heading for heading in written}
            usual = {"source": (*self.main, ""), **_HEADINGS}
            chosen = {field: (heading,) for field, heading in self.chosen.items()}
            found: dict[str, str] = {}
            for headings in (chosen, _GBIF if _GBIF_MARK in present else {}, usual):
                for field, choices in headings.items():
                    free = [present[key] for key in map(heading_key, choices) if key in present]
                    free = [heading for heading in free if heading not in found]
                    is_open = headings is chosen or field not in chosen
                    if free and is_open and field not in found.values():
                        found[free[0]] = field
            self._layouts[written] = found
        return self._layouts[written]

    def check_chosen(self, headings: Iterable[str], table: object) -> None:
        """Raise `InputError` if one of the user's headings is not among `headings`."""
        present = {heading_key(heading): heading for heading in headings}
        for heading in self.chosen.values():
            if heading_key(heading) not in present:
                have = ", ".join(filter(None, present.values())) or "no headings"
                raise InputError(f"{table}: no column `{heading}` among {have}.")

    def row(self, record: Record, place: str) -> Row:
        """Fill the fields that the record has. Its other values go into `extra`, as JSON."""
        row: Row = {}
        extra: Record = {}
        if is_exported := "copy_group" in record and "licence_url" in record:
            record, extra = _from_export(record)
            row["name"] = None
        fields = self.fields_of(tuple(record))
        for heading, value in record.items():
            field = fields.get(heading)
            if value in (None, "", []) or value != value:  # NaN is pandas' empty cell.
                continue
            if field in ("lat", "lon"):
                is_unknown = str(value).strip().lower() in _UNKNOWN
                row[field] = None if is_unknown else _degrees(value, field, place)
            elif field == "split" and (split := self._split(heading, _text(value))):
                row[field] = split
            elif field in (None, "split"):
                extra[heading] = value
            elif text := _text(value):
                row[str(field)] = text
        if is_exported and re.match("https?://", origin := str(extra.get("source"))):
            row.setdefault("page_url", origin)  # The file's own path takes the place of `source`.
        if extra:
            row["extra"] = as_json(extra)
        return row

    def _split(self, heading: str, text: str) -> str | None:
        """Under a heading such as `set`, only the usual spellings are splits."""
        is_certain = "split" in self.chosen or heading_key(heading) == "split"
        return split_named(text) or (text if is_certain and text.lower() not in _UNKNOWN else None)


def as_json(values: Record) -> str:
    try:
        return orjson.dumps(values, default=str).decode()
    except orjson.JSONEncodeError:  # A number over 64 bits, or half of a surrogate pair.
        return orjson.dumps({_text(key): _text(value) for key, value in values.items()}).decode()


def position_in(values: Mapping[str, Any], place: str) -> tuple[float, float] | None:
    """Read the latitude and longitude of a record whose headings are `column_key`s."""
    found = [
        _degrees(values[key], column, place)
        for column in ("lat", "lon")
        for key in [heading for heading in _HEADINGS[column] if heading in values][:1]
        if str(values[key]).strip().lower() not in _UNKNOWN
    ]
    return (found[0], found[1]) if len(found) == 2 else None


def _from_export(record: Record) -> tuple[Record, Record]:
    """Split a record of an export into what describes the picture, and the user's own columns."""
    own = {}
    with suppress(orjson.JSONDecodeError, TypeError, ValueError):
        own = dict(orjson.loads(record.get("extra") or "{}"))
    kept = {key: value for key, value in record.items() if key not in (*_DERIVED, "extra")}
    return kept, own


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, float) and value.is_integer():  # pandas' integers, in a column with gaps.
        value = int(value)
    return str(value).encode(errors="replace").decode().strip()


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
