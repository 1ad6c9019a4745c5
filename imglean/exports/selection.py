"""Which images an export holds, and the split of each."""

import os
import re
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, ValidationError, field_validator

from cluster.errors import InputError
from cluster.store import Store
from crawler.config import Section
from crawler.licences import LicenceFilter, permits
from imglean.dataset.results import name_tables

SPLITS = ("train", "validation", "test")


class Selection(Section):
    best: int | None = Field(None, ge=1)  # Of each name.
    min_score: float | None = Field(None, ge=0, le=1)
    licence: LicenceFilter = "any"
    min_side: int | None = Field(None, ge=1)
    resize: int | None = Field(None, ge=1)
    split: tuple[float, float, float] | None = None  # Shares that sum to 1.

    @classmethod
    def checked(cls, **options: object) -> Self:
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            why = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{first['loc'][0]}: {why} (got {first['input']!r}).") from None

    @field_validator("split", mode="before")
    @classmethod
    def _shares(cls, value: str | list[float] | None) -> tuple[float, ...] | None:
        if value is None:
            return None
        parts = re.split(r"[\s,/:%]+", value.strip(" %")) if isinstance(value, str) else value
        shares = [float(it) for it in parts]
        if len(shares) not in (2, 3) or min(shares) < 0 or not sum(shares):
            raise ValueError("give the shares of train, validation and test, as in 80/10/10")
        return tuple(it / sum(shares) for it in [*shares, 0][:3])


def selected_rows(
    run: Store, selection: Selection, columns: list[str], *, outlined: bool
) -> pa.Table:
    """Name by name and best first, with the columns `split` and `class`, the name's number."""
    tables: list[pa.Table] = []
    for table in name_tables(run, [*columns, "has_outline"], min_score=selection.min_score):
        wanted = pc.equal(table["status"], "kept")
        if selection.min_side:
            shorter = pc.min_element_wise(table["width"], table["height"])
            wanted = pc.and_(wanted, pc.greater_equal(shorter, selection.min_side))
        table = table.filter(pc.and_(wanted, table["has_outline"]) if outlined else wanted)
        # Before `process`, exact copies are still marked as kept.
        firsts = np.sort(np.unique(table["id"].to_pylist(), return_index=True)[1])
        licences = table["licence"].to_pylist()
        allowed = [it for it in firsts if permits(licences[it], selection.licence)]
        if allowed:
            table = _without_home(table.take(allowed[: selection.best]).select(columns))
            table = table.append_column("class", pa.array([len(tables)] * len(table)))
            tables.append(table.append_column("split", _splits(table, selection)))
    return pa.concat_tables(tables) if tables else pa.table({})


def _without_home(table: pa.Table) -> pa.Table:
    """Exports get published, and a path into the home folder would name the user's account."""
    home = os.path.expanduser("~") + os.sep  # noqa: PTH111 (Path.home fails where there is none.)

    def hidden(source: str) -> str:
        return f"~{os.sep}{source.removeprefix(home)}" if source.startswith(home) else source

    columns = {
        "source": list(map(hidden, table["source"].to_pylist())),
        "copies": [
            copies and [it | {"source": hidden(it["source"])} for it in copies]
            for copies in table["copies"].to_pylist()
        ],
    }
    for name, values in columns.items():
        field = table.field(name)
        table = table.set_column(
            table.column_names.index(name), field, pa.array(values, field.type)
        )
    return table


def _splits(table: pa.Table, selection: Selection) -> pa.Array:
    """By the digest that all copies of an image share, which no later image changes."""
    if selection.split is None:
        return pa.nulls(len(table), pa.string())
    if table["copy_group"].null_count:
        raise InputError(
            "Splits need to know which images are copies. Run `imglean process` first."
        )
    places = [int(group[-8:], 16) / 2**32 for group in table["copy_group"].to_pylist()]
    return pa.array(
        np.take(SPLITS, np.searchsorted(np.cumsum(selection.split[:2]), places, "right"))
    )
