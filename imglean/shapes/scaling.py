"""Read the value of `add --scale`: where the size of a pixel is to come from."""

import re
from dataclasses import dataclass

from cluster.errors import InputError
from cluster.run.rows import Row
from imglean.dataset.scales import own_columns, positive_number
from imglean.inputs.tables import column_key

REFERENCES = ("square", "disc", "rectangle", "bar")
_MILLIMETRES = {"um": 1e-3, "mm": 1, "cm": 10, "m": 1000, "in": 25.4}
_UNIT = "|".join(_MILLIMETRES)
_EXAMPLES = '0.05mm/px, 300dpi, "COLUMN px/mm", resolution, or "square 20mm"'


@dataclass(frozen=True)
class Stated:
    """A number, or the heading of a column of numbers, with their unit."""

    amount: float | str
    unit: float  # In millimetres.
    is_density: bool  # Pixels for each unit, and not units for each pixel.

    def of(self, row: Row) -> float | None:
        """Millimetres for each pixel. None if the row's column is empty."""
        number = self.amount if isinstance(self.amount, float) else _cell(row, self.amount)
        if number is None:
            return None
        return self.unit / number if self.is_density else self.unit * number


@dataclass(frozen=True)
class Resolution:
    """The resolution that each file records."""


@dataclass(frozen=True)
class Reference:
    """An object in each picture."""

    kind: str
    size: float  # In millimetres: a side, the diameter, or the length.


Scale = Stated | Resolution | Reference


def parse_scale(scale: object) -> Scale:
    """Raises `InputError`."""
    text = re.sub(r"pixels?$|pixels?(?= ?/)", "px", str(scale).strip().casefold())
    text = re.sub(r"[dp]pi$", "px/in", text.replace("\N{GREEK SMALL LETTER MU}m", "um"))
    if text in ("resolution", "px/in"):
        return Resolution()
    found = re.fullmatch(rf"({'|'.join(REFERENCES)})[ :=]+([\d.,]+) ?({_UNIT})", text)
    if found and (size := positive_number(found[2])):
        return Reference(found[1], size * _MILLIMETRES[found[3]])
    if found := re.fullmatch(rf"(.*?[\d ]) *(?:({_UNIT}) ?/ ?px|px ?/ ?({_UNIT}))", text):
        amount = found[1].strip()
        if (number := positive_number(amount)) or not re.fullmatch(r"[-+\d.,]*", amount):
            return Stated(number or amount, _MILLIMETRES[found[2] or found[3]], bool(found[3]))
    raise InputError(f"--scale {scale} is not understood. Give a unit too, as in {_EXAMPLES}.")


def _cell(row: Row, heading: str) -> float | None:
    for column, value in own_columns(row).items():
        if column_key(column) == column_key(heading) and str(value).strip().upper() != "NA":
            if not (number := positive_number(value)):
                raise InputError(f"{row['source']}: {column} is {value!r}, not a number above 0.")
            return number
    return None
