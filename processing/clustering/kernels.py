"""The compiled inner loops of `pruning`.

Floors are lower bounds on squared distances. They are compared by their bits, as integers, which
keeps their order and lets the compiler use vector minimums.
"""

from typing import Any

import numpy as np

from processing.arrays import Floats, Integers
from processing.compiling import compiled

LANE = 16  # Centres are padded to a multiple of this, and scanned that many at a time.
_FAR = np.int32(0x7F000000)  # The bits of a huge float.


@compiled
def doubtful_rows(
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
def settle(
    rows: Integers,
    floors: Floats,
    points: Floats,
    centres: Floats,
    labels: Integers,
    upper: Floats,
    lower: Floats,
    scale: float,
    sums: Integers,
    counts: Integers,
) -> None:
    """Find each row's nearest centre, measuring only those whose floor is under the best so far.

    `floors` has a row for each row. A label of -1 marks a point that is in no sum yet.
    """
    bits = floors.view(np.int32)
    box = np.empty(1, np.float32)
    box_bits = box.view(np.int32)
    for at in range(len(rows)):
        row = rows[at]
        old = labels[row]
        best = old if old >= 0 else _lowest(bits, at)
        bits[at, best] = _FAR
        box[0] = best_gap = _gap(points, row, centres, best)
        limit, second_bits, second = box_bits[0], _FAR, np.float32(np.inf)
        for lane in range(bits.shape[1] // LANE):
            start = np.uint64(lane * LANE)  # Unsigned, so that no check for wrapping is compiled.
            least = _FAR
            for place in range(LANE):
                least = min(least, bits[at, start + np.uint64(place)])
            if least > limit:
                second_bits = min(second_bits, least)
                continue
            for centre in range(lane * LANE, (lane + 1) * LANE):
                floor = bits[at, np.uint64(centre)]
                if floor > limit:
                    second_bits = min(second_bits, floor)
                    continue
                gap = _gap(points, row, centres, centre)
                if gap < best_gap or (gap == best_gap and centre < best):
                    second, best_gap, best = best_gap, gap, centre
                    box[0] = gap
                    limit = box_bits[0]
                else:
                    second = min(second, gap)
        box_bits[0] = second_bits
        labels[row], upper[row], lower[row] = best, np.sqrt(best_gap), np.sqrt(min(second, box[0]))
        if best != old:
            _tally(points, row, best, 1, scale, sums, counts)
            if old >= 0:
                _tally(points, row, old, -1, scale, sums, counts)


@compiled
def _lowest(bits: Integers, at: int) -> Any:
    least = np.int64(_FAR) << 32
    for centre in range(bits.shape[1]):
        least = min(least, np.int64(bits[at, centre]) << 32 | centre)
    return least & 0xFFFFFFFF


@compiled
def _gap(points: Floats, row: int, centres: Floats, centre: int) -> np.float32:
    total = np.float32(0)
    for axis in range(points.shape[1]):
        difference = points[row, axis] - centres[centre, axis]
        total += difference * difference
    return total


@compiled
def _tally(
    points: Floats, row: int, centre: int, sign: int, scale: float, sums: Integers, counts: Integers
) -> None:
    counts[centre] += sign
    for axis in range(points.shape[1]):
        sums[centre, axis] += sign * np.int64(np.int32(points[row, axis] * scale))
