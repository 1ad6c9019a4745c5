"""Decode the outline columns of result rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cluster.run.rows import Row
from processing.arrays import Floats, Points


@dataclass(frozen=True)
class StoredInstance:
    """One object. Points are (x, y) in the pixels of the upright original."""

    outline: Points
    holes: list[Points]
    pieces: list[Points]  # Further parts, which something in front has cut off.
    flaw: str | None
    confidence: float | None  # The expected IoU with the true mask, from the neural models.


def terms_of(rows: Iterable[Row]) -> Floats:
    """The complex Fourier terms of each row's outline, as rows x 48."""
    return np.array([np.frombuffer(row["terms"], "<c8") for row in rows])


def outline_loops(row: Row) -> list[Points]:
    """A row's outline and then its holes, in the pixels of the upright original."""
    return _unpacked(row["outline"], row)


def stored_instances(row: Row) -> list[StoredInstance]:
    """Each object that the row's name means, the main one first. Format 1 stored only that one."""
    if row.get("instances") is None:
        loops = outline_loops(row) if row["outline"] else []
        return [StoredInstance(loops[0], loops[1:], [], row["outline_flaw"], None)] if loops else []
    found = []
    for stored in row["instances"]:
        outline, *holes = _unpacked(stored["loops"], row)
        pieces = _unpacked(stored["pieces"], row)
        found.append(StoredInstance(outline, holes, pieces, stored["flaw"], stored["confidence"]))
    return found


def has_all_instances(row: Row) -> bool:
    """Whether every object that was seen has a sound outline of its own."""
    if row.get("all_instances") is None:
        return bool(row["has_outline"] and (row["objects"] or 0) <= 1)
    return bool(row["all_instances"])


def _unpacked(loops: list[bytes], row: Row) -> list[Points]:
    size = np.array([row["width"], row["height"]], float)
    return [np.frombuffer(loop, "<f4").reshape(-1, 2) * size for loop in loops]
