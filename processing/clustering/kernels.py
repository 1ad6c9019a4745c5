"""The compiled inner loops of `pruning`.

Lower bounds on squared distances are compared by their bits, as integers, which keeps their order
and lets the compiler use vector minimums.
"""

from typing import Any

import numpy as np

from processing.arrays import Floats, Integers
from processing.compiling import compiled

VECTOR_WIDTH = 64  # Centres are padded to a multiple of this, and scanned so many at once.
_FAR = np.int32(0x7F000000)  # The bits of a huge float.


@compiled
def unpruned_rows(
    labels: Integers, upper: Floats, lower: Floats, moves: Floats, rival_moves: Floats
) -> Integers:
    """Loosen Hamerly's bounds by how far the centres moved, and list the points they leave open."""
    rows = np.empty(len(labels), np.int64)
    count = 0
    for row in range(len(labels)):
        upper[row] += moves[labels[row]]
        lower[row] -= rival_moves[labels[row]]
        rows[count] = row
        count += upper[row] >= lower[row]
    return rows[:count]


@compiled
def assign_rows(
    rows: Integers,
    lower_bounds: Floats,
    points: Floats,
    centres: Floats,
    labels: Integers,
    upper: Floats,
    lower: Floats,
    origin: Floats,
    scale: float,
    sums: Integers,
    counts: Integers,
) -> None:
    """Find each row's nearest centre, skipping those whose lower bound passes the best so far.

    `lower_bounds` is rows x centres. A label of -1 marks a point that is in no sum yet.
    """
    bits = lower_bounds.view(np.int32)
    box = np.empty(1, np.float32)
    box_bits = box.view(np.int32)
    # A loop of its own, without branches, so that the processor overlaps the rows.
    own, firsts = np.empty(len(rows), np.float32), np.empty(len(rows), np.int64)
    for at in range(len(rows)):
        first = labels[rows[at]] if labels[rows[at]] >= 0 else _lowest(bits, at)
        bits[at, first] = _FAR
        own[at], firsts[at] = _squared_distance(points, rows[at], centres, first), first
    for at in range(len(rows)):
        row, best, best_distance = rows[at], firsts[at], own[at]
        old, box[0] = labels[row], best_distance
        limit, second_bits, second = box_bits[0], _FAR, np.float32(np.inf)
        for chunk in range(bits.shape[1] // VECTOR_WIDTH):
            while True:  # Through the chunk's centres, from the lowest bound up.
                least = _least_in_chunk(bits, at, chunk)
                bound = np.int32(least & -VECTOR_WIDTH)
                if bound > limit or bound == _FAR:
                    second_bits = min(second_bits, bound)
                    break
                centre = chunk * VECTOR_WIDTH + int(least & VECTOR_WIDTH - 1)
                bits[at, centre] = _FAR
                distance = _squared_distance(points, row, centres, centre)
                if distance < best_distance or (distance == best_distance and centre < best):
                    second, best_distance, best = best_distance, distance, centre
                    box[0] = distance
                    limit = box_bits[0]
                else:
                    second = min(second, distance)
        box_bits[0] = second_bits
        labels[row], upper[row], lower[row] = (
            best,
            np.sqrt(best_distance),
            np.sqrt(min(second, box[0])),
        )
        if best != old:
            _add_to_sums(points, row, best, 1, origin, scale, sums, counts)
            if old >= 0:
                _add_to_sums(points, row, old, -1, origin, scale, sums, counts)


@compiled
def _least_in_chunk(bits: Integers, at: int, chunk: int) -> np.int32:
    """The lowest bound in a chunk, with its place in the lowest bits."""
    start = np.uint64(chunk * VECTOR_WIDTH)  # Unsigned, so that no negative index is checked for.
    least = _FAR
    for offset in range(VECTOR_WIDTH):
        least = min(least, np.int32(bits[at, start + np.uint64(offset)] & -VECTOR_WIDTH | offset))
    return least


@compiled
def _lowest(bits: Integers, at: int) -> Any:
    least = np.int64(_FAR) << 32
    for centre in range(bits.shape[1]):
        least = min(least, np.int64(bits[at, centre]) << 32 | centre)
    return least & 0xFFFFFFFF


@compiled
def _squared_distance(points: Floats, row: int, centres: Floats, centre: int) -> np.float32:
    total = np.float32(0)
    for axis in range(points.shape[1]):
        difference = points[row, axis] - centres[centre, axis]
        total += difference * difference
    return total


@compiled
def _add_to_sums(
    points: Floats,
    row: int,
    centre: int,
    sign: int,
    origin: Floats,
    scale: float,
    sums: Integers,
    counts: Integers,
) -> None:
    counts[centre] += sign
    for axis in range(points.shape[1]):
        sums[centre, axis] += sign * np.int64(np.int32((points[row, axis] - origin[axis]) * scale))
