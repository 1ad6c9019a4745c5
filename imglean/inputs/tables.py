"""Read a table as people save it: any common separator, letter case, title rows or empty rows."""

import csv
import gzip
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

from cluster.errors import InputError
from imglean.inputs.archives import archive_members, check_unpacked_size

Record = dict[str, Any]

PICTURE_NAME = re.compile(r"(?i).+\.(jpe?g|jfif|png|gif|webp|avif|hei[cf]|tiff?|bmp|ico)")

_SEPARATORS = "\t,;|"
_HEADER_WITHIN = 30  # Lines.
_MAX_TITLES = 3  # Lines above a table of one column.
_MAX_CELL, _MAX_CELL_LINES, _MAX_LINE = 1 << 20, 50, 1 << 24
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum:?")
_NUMBER = re.compile(r"[-+]?[\d., ]+%?")


class _Header(NamedTuple):
    skipped: int  # The lines above the first row of values.
    separator: str
    headings: list[str]


def column_key(heading: object) -> str:
    """Normalise a heading, so that "Image URL " and "image_url" are one column."""
    return re.sub(r"[\s_-]+", "_", str(heading).strip().casefold())


def table_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_records(
    path: Path, main: Collection[str], value: re.Pattern[str] | None = None
) -> Iterator[tuple[str, Record]]:
    """Yield each row that is not empty, by its headings as written, with its place for messages.

    The header is the first line with one of the `main` columns, less their underscores. Failing
    that, a table is known by a column that matches `value`, and without any header its columns
    are "1", "2" and so on. Any other text file is a plain list, whose heading is "".
    """
    kind = table_suffix(path)
    with _explained(path):
        if kind == ".parquet":
            rows = parquet_records(path)
        elif kind in (".json", ".jsonl", ".ndjson"):
            rows = _json_rows(path)
        elif kind in (".xlsx", ".xlsm"):
            rows = _sheet_rows(path, main, value)
        elif kind in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path} is a spreadsheet of another kind. Save it as .xlsx or CSV.")
        else:
            rows = _text_rows(path, main, value)
        filled = (row for row in rows if any(cell not in (None, "") for cell in row[1].values()))
        for place, record in _without_total(filled):
            yield f"{path}, {place}", record


def _without_total(rows: Iterator[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    """Leave out a spreadsheet's last row if it holds only the word "Total" and sums."""
    if (last := next(rows, None)) is None:
        return
    for row in rows:
        yield last
        last = row
    cells = [str(cell) for cell in last[1].values() if cell not in (None, "")]
    is_total = _TOTAL.fullmatch(cells[0]) and all(map(_NUMBER.fullmatch, cells[1:]))
    # Typed in lower case and alone, the word is a name like any other.
    if not (is_total and len(last[1]) > 1 and (cells[1:] or not cells[0].islower())):
        yield last


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, ValueError, RecursionError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from None


def _open_text(path: Path) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")  # type: ignore[no-any-return]


def _lines(path: Path, file: IO[str]) -> Iterator[str]:
    """Yield a file's lines, and refuse an endless one before it fills the memory."""
    for line in _pieces(path, file):
        if len(line) == _MAX_LINE:
            raise InputError(f"{path} has a line of over {len(line):,} characters.")
        yield line


def _pieces(path: Path, file: IO[str]) -> Iterator[str]:
    """Yield a file line by line, with long lines in pieces. A gzip bomb is refused."""
    packed, length = path.stat().st_size if path.suffix.lower() == ".gz" else None, 0
    while piece := file.readline(_MAX_LINE):
        if packed:
            check_unpacked_size(path, length := length + len(piece), packed)
        yield piece


def parquet_records(path: Path, columns: list[str] | None = None) -> Iterator[tuple[str, Record]]:
    """Yield each row. Numbers that Hugging Face declares as class labels become their names."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        classes = _class_names(file.schema_arrow.metadata or {})
        batches = file.iter_batches(5000, columns=columns, use_threads=False)
        rows = chain.from_iterable(batch.to_pylist() for batch in batches)
        for number, row in enumerate(rows, 1):
            for column, names in classes.items():
                if isinstance(row.get(column), int):
                    row[column] = names.get(row[column])  # A hidden label is -1.
            yield f"row {number}", row


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    match json.loads(metadata.get(b"huggingface", "{}")):
        case {"info": {"features": dict(features)}}:
            return {
                column: dict(enumerate(feature["names"]))
                for column, feature in features.items()
                if isinstance(feature, dict) and isinstance(feature.get("names"), list)
            }
    return {}


def _json_rows(path: Path) -> Iterator[tuple[str, Record]]:
    with _open_text(path) as file:
        is_array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        items = json.loads("".join(_pieces(path, file))) if is_array else _lines(path, file)
        for number, item in enumerate(items, 1):
            place = f"{'item' if is_array else 'line'} {number}"
            try:
                record = item if is_array else json.loads(item.strip() or "{}")
            except json.JSONDecodeError as error:
                raise InputError(f"{path}, {place}: not JSON ({error.msg}).") from None
            yield place, record if isinstance(record, dict) else {"": record}


def _sheet_rows(
    path: Path, main: Collection[str], value: re.Pattern[str] | None
) -> Iterator[tuple[str, Record]]:
    """Read the first sheet that has a header, or else the first, as if it were saved as text."""
    import openpyxl

    def lines(sheet: Any) -> Iterator[str]:
        sheet.reset_dimensions()  # Some programs record a wrong size.
        for cells in sheet.iter_rows(values_only=True):
            texts = ("" if cell is None else str(cell) for cell in cells)
            quoted = (text.replace('"', '""').replace("\t", " ") for text in texts)
            yield "\t".join(f'"{text}"' if text else "" for text in quoted)

    deque(archive_members(path), 0)  # A workbook is a zip archive, and may be a bomb.
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = [
                sheet
                for sheet in book.worksheets
                if _find_header(path, list(islice(lines(sheet), _HEADER_WITHIN)), main, value)
            ]
            for place, record in _rows(path, lines([*sheets, *book.worksheets][0]), main, value):
                yield place.replace("line", "row"), record
    except (LookupError, SyntaxError, TypeError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from None


def _text_rows(
    path: Path, main: Collection[str], value: re.Pattern[str] | None
) -> Iterator[tuple[str, Record]]:
    with _open_text(path) as file:
        yield from _rows(path, _lines(path, file), main, value)


def _rows(
    path: Path, lines: Iterator[str], main: Collection[str], value: re.Pattern[str] | None
) -> Iterator[tuple[str, Record]]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    opening = list(islice(lines, _HEADER_WITHIN))
    header = _find_header(path, opening, main, value) or _find_by_values(opening, value)
    skipped, separator, headings = header or _Header(0, "", [""])
    lines = chain(opening[skipped:], lines)
    if len(headings) == 1:  # Its values may hold any separator, unquoted.
        for number, text in _plain_lines(path, lines, skipped):
            yield f"line {number}", {headings[0]: text}
        return
    keys = [column_key(heading) for heading in headings if heading]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{path} has the column {repeated[0]!r} twice.")
    for number, cells in _cells(path, lines, separator, skipped):
        if any(cells[len(headings) :]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values under {len(headings)} columns. "
                f"Put quotes around a value that holds {separator!r}."
            )
        # Joined files repeat their header, and pasted ones end in a code fence.
        if cells not in (headings, ["```"]):
            pairs = zip_longest(headings, cells, fillvalue="")
            yield f"line {number}", {heading: cell for heading, cell in pairs if heading}


def _cells(
    path: Path, lines: Iterator[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    if separator == "\t":
        for number, line in _whole_rows(lines, skipped):
            yield number, _split(line, separator)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield skipped + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {skipped + reader.line_num}: bad quotes ({error})."
        ) from None


def _whole_rows(lines: Iterator[str], skipped: int) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell that has line breaks, and number each row by its first line.

    Captions in tab-separated files hold stray quotes, so the cell must close before the next tab.
    """
    ahead: deque[tuple[int, str]] = deque()
    numbered = enumerate(lines, skipped + 1)
    while row := (ahead.popleft() if ahead else next(numbered, None)):
        number, line = row
        while (cell := line.rpartition("\t")[2]).startswith('"') and cell.count('"') % 2:
            ahead += islice(numbered, _MAX_CELL_LINES - len(ahead))
            if not (count := _closing_lines(cell, (later for _, later in ahead))):
                break
            line += "".join(ahead.popleft()[1] for _ in range(count))
        yield number, line


def _closing_lines(cell: str, later: Iterable[str]) -> int:
    """Count the lines that complete an open quoted cell, or return 0 if none do."""
    for count, line in enumerate(later, 1):
        part, tab, _ = line.partition("\t")
        if tab or '"' in part.replace('""', ""):
            return count if _is_quoted((cell + part).strip()) else 0
        cell += part
    return 0


def _split(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return [_unquoted(cell) for cell in line.split("\t")]
    reader = csv.reader([" ".join(line.splitlines())], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _find_header(
    path: Path, lines: list[str], main: Collection[str], value: re.Pattern[str] | None
) -> _Header | None:
    for number, line in enumerate(lines, 1):
        if line.count('"') % 2 and number < len(lines) and lines[number].count('"') % 2:
            number, line = number + 1, line + lines[number]  # A heading with a line break.
        splits = [(separator, _split(line, separator)) for separator in _SEPARATORS]
        if value and any(
            len(cells) > 1 and any(map(value.fullmatch, cells)) for _, cells in splits
        ):
            return None  # The rows have begun, and one may hold a word such as "file".
        for separator, cells in sorted(splits, key=lambda split: -len(split[1])):
            if any(column_key(cell).replace("_", "") in main for cell in cells):
                if _is_header(path, lines, number, separator, cells):
                    return _Header(number, separator, [" ".join(cell.split()) for cell in cells])
                break
    return None


def _find_by_values(lines: list[str], value: re.Pattern[str] | None) -> _Header | None:
    """Recognise a table with no known heading, by a column whose cells match `value`."""
    for separator in _SEPARATORS if value else "":
        rows = [_split(line.strip("\r\n"), separator) for line in lines]
        matching = [
            number
            for number, cells in enumerate(rows)
            if value and sum(map(bool, cells)) > 1 and any(map(value.fullmatch, cells))
        ]
        if not matching or 2 * len(matching) < sum(map(any, rows[matching[0] :])):
            continue
        first = matching[0]
        width = max(place + 1 for n in matching for place, cell in enumerate(rows[n]) if cell)
        above = next((cells for cells in reversed(rows[:first]) if any(cells)), [])
        if len(above) >= width and all(above[1:width]):
            return _Header(first, separator, above)
        # A lone URL or path may hold commas and the like, and then the whole line matches too.
        is_divided = separator == "\t" or all(
            PICTURE_NAME.fullmatch(rows[number][0])
            or not (value and value.fullmatch(_unquoted(lines[number])))
            for number in matching
        )
        if is_divided:
            return _Header(first, separator, [str(number + 1) for number in range(width)])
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
    is_text = table_suffix(path) not in (".csv", ".tsv", ".xlsx", ".xlsm")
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


def _plain_lines(path: Path, lines: Iterator[str], skipped: int) -> Iterator[tuple[int, str]]:
    for number, line in _whole_rows(lines, skipped):
        if "\0" in line:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
        # A spreadsheet pads a single column with separators.
        text = _unquoted(line.strip().rstrip(",;\t"))
        yield number, "" if text.startswith(("#", "```")) else text


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if _is_quoted(cell) else cell
