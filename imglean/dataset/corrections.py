"""The user's corrections of outlines. Like labels, they are only ever appended, and need no lease.

A correction holds the clicks and the outline that they gave, so it stays as the user saw it
whatever models the run uses later.
"""

import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field, ValidationError

from cluster.errors import DamageError
from cluster.store import Store
from imglean.dataset.columns import updated
from imglean.dataset.keys import timed_key

Loop = list[tuple[float, float]]  # Points as shares of the picture's width and height.

_FOLDER = "corrections"
_OF_THE_MODELS_OUTLINE = ("outline_flaw", "outline_confidence", "instances", "all_instances")
_KEY = re.compile(rf"{_FOLDER}/(\d+)-.*\.json")


class Correction(BaseModel, frozen=True):
    clicks: list[tuple[float, float, bool]]  # x and y as shares, and whether it is inside.
    loops: list[Loop] = Field(min_length=1)  # The outline, and then its holes.

    def packed_loops(self) -> list[bytes]:
        """Give the value of the column `outline`."""
        return [np.array(loop, "<f4").tobytes() for loop in self.loops]


class _Entry(BaseModel):
    name: str | None
    id: str
    correction: Correction | None


def append_correction(
    store: Store, name: str | None, image: str, correction: Correction | None
) -> None:
    """Store a picture's correction in place of any earlier one. None takes it back."""
    last = max(correction_files(store).values(), default=0)
    key = timed_key(_FOLDER, max(time.time_ns(), last + 1))
    store.write(key, _Entry(name=name, id=image, correction=correction).model_dump_json().encode())


def read_corrections(store: Store) -> dict[str | None, dict[str, Correction]]:
    """Give the latest correction of each picture, by name and then by id."""
    with ThreadPoolExecutor(16) as threads:
        entries = threads.map(partial(_read_entry, store), correction_files(store))
        latest = {(entry.name, entry.id): entry.correction for entry in entries}
    corrections: dict[str | None, dict[str, Correction]] = {}
    for (name, image), correction in latest.items():
        if correction:
            corrections.setdefault(name, {})[image] = correction
    return corrections


def correction_files(store: Store) -> dict[str, int]:
    """Give the time in each correction file's name, by key and in order."""
    return {key: int(match[1]) for key in store.list(_FOLDER) if (match := _KEY.fullmatch(key))}


def with_corrections(table: pa.Table, corrections: Mapping[str, Correction]) -> pa.Table:
    """Put corrected outlines into one name's rows. Gives `table` itself if none is corrected."""
    ids = table["id"].to_pylist() if corrections else []
    if not (places := [place for place, image in enumerate(ids) if image in corrections]):
        return table
    from processing.shapes.fourier import describe

    outlines: list[list[bytes] | None] = [None] * len(table)
    terms: list[bytes | None] = [None] * len(table)
    for place in places:
        correction = corrections[ids[place]]
        size = [table[side][place].as_py() for side in ("width", "height")]
        outlines[place] = correction.packed_loops()
        shape = describe(np.multiply(correction.loops[0], size))
        terms[place] = shape.terms.astype("<c8").tobytes()
    is_corrected = np.isin(np.arange(len(table)), places)
    outdated = dict.fromkeys(_OF_THE_MODELS_OUTLINE)
    objects = pc.max_element_wise(table["objects"], 1)
    return updated(
        table,
        is_corrected,
        outline=outlines,
        terms=terms,
        has_outline=True,
        objects=objects,
        **outdated,
    )


@lru_cache(maxsize=10_000)  # A file never changes.
def _read_entry(store: Store, key: str) -> _Entry:
    try:
        return _Entry.model_validate_json(store.read(key))
    except ValidationError:
        raise DamageError(store.location, key, "is damaged (it is not a correction)") from None
