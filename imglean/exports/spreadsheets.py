"""CSV files that are safe to open in a spreadsheet."""

import codecs
import csv
from collections.abc import Callable, Iterable
from typing import IO

import orjson

_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def csv_writer(file: IO[bytes], headings: Iterable[str]) -> Callable[[Iterable[object]], None]:
    """Write the headings as UTF-8, and return a function that writes one row.

    Lists and mappings become JSON. Text that would run as a formula gets an apostrophe in front.
    """
    writer = csv.writer(codecs.getwriter("utf-8")(file))

    def write_row(values: Iterable[object]) -> None:
        writer.writerow(map(_cell, values))

    write_row(headings)
    return write_row


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return orjson.dumps(value).decode()
    return f"'{value}" if _is_formula(value) else value


def _is_formula(value: object) -> bool:
    if not isinstance(value, str) or not value.lstrip(" \n").startswith(_FORMULA_SIGNS):
        return False
    is_signed_number = value[0] in "+-" and value[1:].replace(".", "", 1).isdigit()
    return not is_signed_number
