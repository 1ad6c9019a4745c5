"""CSV files that are safe to open in a spreadsheet."""

import codecs
import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from cluster.store import Store

_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def csv_writer(
    store: Store, key: str, headings: Iterable[str]
) -> Iterator[Callable[[Iterable[object]], None]]:
    with store.writing(key) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file))

        def write_row(values: Iterable[object]) -> None:
            writer.writerow(f"'{it}" if _is_formula(it) else it for it in values)

        write_row(headings)
        yield write_row


def _is_formula(value: object) -> bool:
    if not isinstance(value, str) or not value.lstrip(" ").startswith(_FORMULA_SIGNS):
        return False
    return not value[1:].replace(".", "", 1).isdigit() or value[0] not in "+-"
