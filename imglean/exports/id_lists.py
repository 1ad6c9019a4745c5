"""Read a list of image ids from a file."""

import codecs
import csv
import io
import sys
from pathlib import Path

import orjson

from cluster.errors import InputError


def read_ids(path: str) -> list[str]:
    """The ids in a file of one id a line, or in the `id` column of CSV or JSON Lines.

    The path "-" is standard input.
    """
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").strip()
    try:
        if text.startswith("{"):
            ids = [orjson.loads(line)["id"] for line in text.split("\n") if line.strip()]
        else:
            delimiter = max(",;\t", key=text.partition("\n")[0].count)
            rows = list(
                filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
            )
            headings = [cell.strip().lower() for cell in rows[0]] if rows else []
            column = headings.index("id") if "id" in headings else 0
            ids = [row[column].strip() for row in rows["id" in headings :]]
    except (ValueError, LookupError, TypeError, csv.Error):
        raise InputError(
            f"{path} is neither a list of ids nor a table with an id column."
        ) from None
    return [image_id for image_id in ids if image_id]  # A failed download has no id.
