"""A specimen's scale, which is kept among a row's own columns."""

import math
from collections.abc import Mapping
from typing import Any

import orjson

from cluster.run.rows import Row

MM_PER_PIXEL, PIXELS_PER_MM = "mm_per_pixel", "pixels_per_mm"


def own_columns(row: Row) -> dict[str, Any]:
    return dict(orjson.loads(row.get("extra") or "{}"))


def mm_per_pixel(row: Row) -> float | None:
    """The row's scale, or None if it has none."""
    return scale_among(own_columns(row))


def scale_among(columns: Mapping[str, Any]) -> float | None:
    if scale := positive_number(columns.get(MM_PER_PIXEL)):
        return scale
    density = positive_number(columns.get(PIXELS_PER_MM))
    return density and 1 / density


def positive_number(value: object) -> float | None:
    """A finite number above 0, from a number or from text with a decimal point or comma."""
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return number if 0 < number < math.inf else None
