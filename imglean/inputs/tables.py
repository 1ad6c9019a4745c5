"""Read a table as people save it: any common separator, letter case, title rows or empty rows."""

import csv
import gzip
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from cluster.errors import InputError

Record = dict[str, Any]

_SEPARATORS = "\t,;|"
_HEADER_WITHIN = 30  # Lines.
_MAX_TITLES = 3  # Lines above a table of one column.
_MAX_CELL = 1 << 20


def column_key(heading: object) -> str:
    """Normalise a heading, so that "Image URL " and "image_url" are one column."""
    return re.sub(r"[\s_-]+", "_", str(heading).strip().casefold())


def read_records(path: Path, main: Collection[str]) -> Iterator[tuple[str, Record]]:
    """Yield each row that is not empty, by its headings as written, with its place for messages.

    The header is the first line with one of the `main` columns. A text file that has none is a
    plain list, whose lines come under the heading "".
    """
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    with _explained(path):
        if kind == ".parquet":
            rows = _parquet_rows(path)
        elif kind in (".json", ".jsonl", ".ndjson"):
            rows = _json_rows(path)
        elif kind in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(f"{path} is a spreadsheet. Save it as CSV.")
        else:
            rows = _text_rows(path, main)
        for place, record in rows:
            if any(value not in (None, "") for value in record.values()):
                yield f"{path}, {place}", record


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, ValueError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from None


def _open_text(path: Path) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")  # type: ignore[no-any-return]


def _parquet_rows(path: Path) -> Iterator[tuple[str, Record]]:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
    batches = file.iter_batches(5000, use_threads=False)
    for number, row in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
        yield f"row {number}", row


def _json_rows(path: Path) -> Iterator[tuple[str, Record]]:
    with _open_text(path) as file:
        is_array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        for number, item in enumerate(json.load(file) if is_array else file, 1):
            place = f"{'item' if is_array else 'line'} {number}"
            try:
                record = item if is_array else json.loads(item.strip() or "{}")
            except json.JSONDecodeError as error:
                raise InputError(f"{path}, {place}: not JSON ({error.msg}).") from None
            yield place, record if isinstance(record, dict) else {"": record}


def _text_rows(path: Path, main: Collection[str]) -> Iterator[tuple[str, Record]]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    with _open_text(path) as file:
        opening = list(islice(file, _HEADER_WITHIN))
        if (header := _find_header(path, opening, main)) is None:
            yield from _plain_lines(path, chain(opening, file))
            return
        skipped, separator, headings = header
        if len(headings) == 1:  # Its values may hold any separator, unquoted.
            lines = islice(_plain_lines(path, chain(opening, file)), skipped, None)
            yield from ((place, {headings[0]: line[""]}) for place, line in lines)
            return
        keys = [column_key(heading) for heading in headings if heading]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise InputError(f"{path} has the column {repeated[0]!r} twice.")
        for number, cells in _cells(path, chain(opening[skipped:], file), separator, skipped):
            if any(cells[len(headings) :]):
                raise InputError(
                    f"{path}, line {number}: {len(cells)} values under {len(headings)} columns. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            # Joined files repeat their header, and pasted ones end in a code fence.
            if cells not in (headings, ["```"]):
                pairs = zip(headings, cells, strict=False)
                yield f"line {number}", {heading: cell for heading, cell in pairs if heading}


def _cells(
    path: Path, lines: Iterator[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    if separator == "\t":
        # Captions in such files hold stray quotes, so a row never runs past its line.
        for number, line in enumerate(lines, skipped + 1):
            yield number, [_unquoted(cell) for cell in line.split("\t")]
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield skipped + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {skipped + reader.line_num}: bad quotes ({error})."
        ) from None


def _find_header(
    path: Path, lines: list[str], main: Collection[str]
) -> tuple[int, str, list[str]] | None:
    """Return the number of lines up to and with the header, its separator, and its headings."""
    for number, line in enumerate(lines, 1):
        splits = [
            (
                separator,
                next(
                    csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True), []
                ),
            )
            for separator in _SEPARATORS
        ]
        for separator, cells in sorted(splits, key=lambda split: -len(split[1])):
            if any(column_key(cell) in main for cell in cells):
                headings = [cell.strip() for cell in cells]
                if _is_header(path, lines, number, separator, headings):
                    return number, separator, headings
                break
    return None


def _is_header(
    path: Path, lines: list[str], number: int, separator: str, headings: list[str]
) -> bool:
    """Tell a header under title rows from a line of a plain list that reads like one.

    Taking it for a header would drop every line above it, as in chair, table, name, lamp.
    """
    above = [line.strip(f' "\r\n{_SEPARATORS}') for line in lines[: number - 1]]
    titles = [line for line in above if line and not line.startswith(("#", "```", "sep="))]
    below = [line for line in lines[number:] if line.strip()]
    is_text = Path(path.name.lower().removesuffix(".gz")).suffix not in (".csv", ".tsv")
    filled = [heading for heading in headings if heading]
    if len(filled) > 1:
        may_be_entry = titles or headings[0].startswith("# ")
        rows = sum(separator in line for line in below)
        return not (is_text and may_be_entry) or 2 * rows > len(below)
    if not titles:
        return True
    if not column_key(filled[0]).startswith("name"):  # Titles do not look like paths or URLs.
        return not any(re.fullmatch(r"\S+://\S+|.*\.[A-Za-z]{3,4}", line) for line in titles)
    if above[-1]:
        return False
    if is_text or len(titles) > _MAX_TITLES:
        raise InputError(
            f"{path}, line {number}: {filled[0]!r} could be a heading or a name. If it is a "
            "heading, start the lines above it with #. If not, remove the empty line above it."
        )
    return True


def _plain_lines(path: Path, lines: Iterator[str]) -> Iterator[tuple[str, Record]]:
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
        # A spreadsheet pads a single column with separators.
        text = _unquoted(line.strip().rstrip(",;\t"))
        yield f"line {number}", {"": "" if text.startswith(("#", "```")) else text}


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    is_quoted = (
        len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")
    )
    return cell[1:-1].replace('""', '"').strip() if is_quoted else cell
