"""Names from the command line, a plain list, or a table with a column `name`."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from cluster.errors import InputError, check_choice
from crawler.keywords.names import Kind, Name
from imglean.inputs.columns import position_in
from imglean.inputs.folders import absolute
from imglean.inputs.tables import column_key, read_records

_MAX_LENGTH = 200
_MAX_KEYWORDS = 10
_NAME_COLUMNS = ("name", "names")


def read_names(path: Path) -> Iterator[Name]:
    """Yield the names of a file, with what its other columns say about each."""
    for place, record in read_records(path, _NAME_COLUMNS):
        values = {
            column_key(heading): value
            for heading, value in record.items()
            if value not in (None, "")
        }
        text = next((str(values[key]).strip() for key in (*_NAME_COLUMNS, "") if key in values), "")
        if not text:
            raise InputError(
                f"{place}: no name. A table needs a column `name`, filled in each row."
            )
        if "" in values and ("\t" in text or (path.suffix.lower() == ".csv" and _is_row(text))):
            raise InputError(f"{place}: this looks like a table, but no column is headed `name`.")
        keywords = values.get("keywords") or values.get("keyword") or ()
        if isinstance(keywords, str):
            keywords = re.split(r"[;,|\n]", keywords)
        keywords = tuple(dict.fromkeys(filter(None, (str(word).strip() for word in keywords))))
        if len(keywords) > _MAX_KEYWORDS:
            raise InputError(f"{place}: {len(keywords)} keywords. The most is {_MAX_KEYWORDS}.")
        sense = str(values.get("sense", "")).strip() or None
        examples = _items(values.get("examples") or values.get("example"))
        yield Name(
            text,
            sense,
            keywords,
            position=position_in(values, place),
            description=" ".join(str(values.get("description", "")).split()) or None,
            exclusions=_items(values.get("not")),
            examples=tuple(_example_path(path.parent, example, place) for example in examples),
        )


def checked_names(names: Iterable[str | Name], kind: Kind = "object") -> list[Name]:
    """Check names, and return each once, in order. Those of no other kind become `kind`."""
    check_choice("kind", kind, get_args(Kind))
    unique: dict[str, Name] = {}
    for given in [names] if isinstance(names, str) else names:
        name = Name(given.strip()) if isinstance(given, str) else given
        if not name.text or len(name.text) > _MAX_LENGTH:
            raise InputError(
                f"A name has 1 to {_MAX_LENGTH} characters, unlike {name.text[:60]!r}."
            )
        if re.search("[\ud800-\udfff]", name.text):
            raise InputError(f"The name {name.text!r} is not valid UTF-8.")
        earlier = unique.get(name.text, Name(name.text))
        if Name(name.text) not in (earlier, name) and earlier != name:
            raise InputError(f"{name.text!r} is given twice, with different details.")
        unique[name.text] = name if earlier == Name(name.text) else earlier
    if not unique:
        raise InputError("Give at least one name, or --names FILE.")
    return [replace(name, kind=kind) if name.kind == "object" else name for name in unique.values()]


def _items(cell: object) -> tuple[str, ...]:
    """Split a cell at semicolons and line breaks. JSON and Parquet may hold a list already."""
    items = cell if isinstance(cell, list) else re.split(r"[;\n]", str(cell or ""))
    return tuple(dict.fromkeys(filter(None, (str(item).strip() for item in items))))


def _example_path(folder: Path, written: str, place: str) -> str:
    for spelling in (written, written.replace("\\", "/")):  # It may be written on Windows.
        path = absolute(folder / os.path.expanduser(spelling))  # noqa: PTH111 (never raises)
        if os.path.exists(path):  # noqa: PTH110 (never raises)
            return str(path)
    raise InputError(
        f"{place}: the example {written!r} does not exist. Paths are relative to the names file, "
        "and separated by semicolons."
    )


def _is_row(text: str) -> bool:
    return bool(re.search(r";|,\S", text))  # "Moore, Henry" is a name.
