"""What an entry shows. Pictures of one subject support each other, and subjects are rivals."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from cluster.run.rows import Row
from processing.arrays import Integers
from processing.retrieval.naming.cleaning import is_noisy
from processing.retrieval.places.distances import group_positions

SUBJECT_COLUMNS = ("name", "title", "creator", "tags", "file_name", "source", "lat", "lon")


def name_of(row: Row) -> str:
    """A row's name, or else its title, creator, first tag or file name."""
    title, creator = row["title"], row["creator"]
    return str(
        row["name"]
        or (title if title and not is_noisy(title, creator) else creator or title)
        or (row["tags"] or "").partition(",")[0]
        or PurePath(row["file_name"] or row["source"]).stem
    )


def number_subjects(rows: Sequence[Row]) -> Integers:
    """Number each row's subject, from 0 and in the order in which the subjects first occur.

    Rows of one name share a subject. Without a name, two creators' works of one title differ, and
    photos that have nothing but a position share a subject with those nearby.
    """
    keys: list[object] = [(name_of(row), None if row["name"] else row["creator"]) for row in rows]
    bare = [number for number, row in enumerate(rows) if _has_only_a_position(row)]
    degrees = np.array([(rows[number]["lat"], rows[number]["lon"]) for number in bare], float)
    groups, _ = group_positions(degrees.reshape(-1, 2), np.empty((0, 2)))
    for number, group in zip(bare, groups.tolist(), strict=True):
        keys[number] = group
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)


def _has_only_a_position(row: Row) -> bool:
    is_described = any(map(row.get, ("name", "title", "creator", "tags")))
    return not is_described and None not in (row["lat"], row["lon"])
