"""The compiled inner loops of k-means.

Values are cast to 32 bits and indices to unsigned numbers, which lets the compiler use vectors.
"""

import numpy as np

from processing.arrays import Flags, Floats, Integers
from processing.compiling import compiled, prefetch

CHUNK = 64  # Centres are padded to a multiple of this, and scanned so many at once.
FAR = 2**31 - 1  # The score of the padding.
ZERO = 128  # The level that stands for 0.
_CACHE_LINE = 64
_SLACK = 1e-4  # Of a length, for the rounding of floats.
_BIT_NUMBERS = np.zeros(67, np.int64)  # By a power of two's remainder, which is unique to it.
_BIT_NUMBERS[[2**bit % 67 for bit in range(CHUNK)]] = range(CHUNK)


@compiled
def quantise(
    values: Floats, levels: Integers, norms: Integers, errors: Floats, is_clipped: Flags
) -> None:
    """Round rows to levels. Clipping brings no two rows farther apart, so it counts as no error."""
    for row in range(len(values)):
        norm, error, length = np.int32(0), np.float32(0), np.float32(0)
        clipped = np.int32(0)
        for axis in range(values.shape[1]):
            value = values[row, axis]
            within = min(max(value, np.float32(1 - ZERO)), np.float32(ZERO - 1))
            level = np.rint(within)
            levels[row, axis] = np.int32(level) + ZERO
            norm = np.int32(norm + np.int32(level) * np.int32(level))
            error += (within - level) * (within - level)
            length += value * value
            clipped = np.int32(clipped | (within != value))
        norms[row], is_clipped[row] = norm, clipped
        errors[row] = np.sqrt(error) + _SLACK * np.sqrt(length)


@compiled
def nearest_centres(
    products: Integers,
    norms: Integers,
    errors: Floats,
    is_clipped: Flags,
    points: Floats,
    centres: Floats,
    biases: Integers,
    centre_error: float,
    is_centre_clipped: Flags,
    scale: float,
    labels: Integers,
) -> None:
    """Label a block of points, from the products of their levels with those of the centres."""
    rows, chunks = len(products), len(biases) // CHUNK
    # Each step is a loop of its own, without branches, so that the processor overlaps the rows.
    limits, reaches = np.empty(rows, np.int32), np.empty(rows, np.float32)
    for row in range(rows):
        least = np.int32(FAR)
        for chunk in range(chunks):
            for offset in range(CHUNK):
                least = min(least, _score(products, row, biases, chunk, offset))
        limits[row] = least
    for row in range(rows):
        error = errors[row] + centre_error
        reaches[row] = np.sqrt(np.float32(limits[row] + norms[row])) + error
        limits[row] = _limit(reaches[row] + error, norms[row])
    masks, doubtful, count = np.empty((rows, chunks), np.uint64), np.empty(rows, np.int64), 0
    for row in range(rows):
        for chunk in range(chunks):
            masks[row, chunk] = _mask_within(products, row, biases, chunk, limits[row])
    for row in range(rows):
        label, found = 0, 0
        for chunk in range(chunks):
            mask = masks[row, chunk]
            label = chunk * CHUNK + _lowest_bit(mask) if mask else label
            found += (mask != 0) + (mask & mask - np.uint64(1) != 0)
        labels[row], doubtful[count] = label, row
        count += (found > 1) | is_clipped[row] | is_centre_clipped[label]
    distances = _measure(points, centres, doubtful[:count], masks, labels)
    again = 0
    for row in doubtful[:count]:
        reach = np.sqrt(distances[row]) * scale
        if reach > reaches[row]:  # Only clipping can do that.
            limit = _limit(reach + errors[row] + centre_error, norms[row])
            for chunk in range(chunks):
                masks[row, chunk] = _mask_within(products, row, biases, chunk, limit)
            doubtful[again], again = row, again + 1
    _measure(points, centres, doubtful[:again], masks, labels)


@compiled
def _score(products: Integers, row: int, biases: Integers, chunk: int, offset: int) -> np.int32:
    centre = np.uint64(chunk * CHUNK) + np.uint64(offset)
    return np.int32(biases[centre] - 2 * products[row, centre])


@compiled
def _limit(distance: float, norm: int) -> np.int32:
    """The highest score of a centre that lies within a distance on the grid."""
    return np.int32(min(distance * distance * (1 + _SLACK) - norm + 1, FAR - 1))


@compiled
def _mask_within(
    products: Integers, row: int, biases: Integers, chunk: int, limit: np.int32
) -> np.uint64:
    """A bit for each of a chunk's centres whose score is within the limit."""
    low, high, half = np.uint32(0), np.uint32(0), CHUNK // 2
    for offset in range(half):
        bit = np.uint32(1 << offset)
        is_low = _score(products, row, biases, chunk, offset) <= limit
        is_high = _score(products, row, biases, chunk, offset + half) <= limit
        low, high = np.uint32(low | bit * is_low), np.uint32(high | bit * is_high)
    return np.uint64(low) | np.uint64(high) << np.uint64(half)


@compiled
def _lowest_bit(mask: np.uint64) -> int:
    return int(_BIT_NUMBERS[(mask & -mask) % np.uint64(67)])


@compiled
def _measure(
    points: Floats, centres: Floats, rows: Integers, masks: Integers, labels: Integers
) -> Floats:
    """Label rows with the nearest of the centres in their masks, and give the squared distances."""
    pairs, count = np.empty((len(rows) * len(centres), 2), np.uint32), 0
    for row in rows:
        _prefetch_row(points, row)
        for chunk in range(masks.shape[1]):
            mask = masks[row, chunk]
            while mask:
                pairs[count, 0], pairs[count, 1] = row, chunk * CHUNK + _lowest_bit(mask)
                mask, count = mask & mask - np.uint64(1), count + 1
    distances = np.empty(count, np.float32)
    for at in range(count):
        distances[at] = _squared_distance(points, pairs[at, 0], centres, pairs[at, 1])
    # A float's bits keep its order, so one minimum of whole numbers finds the centre too.
    bits, least = distances.view(np.int32), np.full(len(points), FAR << 32)
    for at in range(count):
        row = pairs[at, 0]
        least[row] = min(least[row], bits[at] << 32 | pairs[at, 1])
    for row in rows:
        labels[row] = least[row] & 0xFFFFFFFF
    return (least >> 32).astype(np.int32).view(np.float32)


@compiled
def _prefetch_row(points: Floats, row: int) -> None:
    """Waiting for scattered rows would take five times as long as measuring them."""
    start = points.ctypes.data + row * points.strides[0]
    for offset in range(0, points.strides[0] + _CACHE_LINE - 1, _CACHE_LINE):
        prefetch(np.int64(start + offset))


@compiled
def _squared_distance(points: Floats, row: int, centres: Floats, centre: int) -> np.float32:
    total = np.float32(0)
    for axis in range(points.shape[1]):
        difference = points[row, axis] - centres[centre, axis]
        total += difference * difference
    return total


@compiled
def labelled_distances(points: Floats, centres: Floats, labels: Integers) -> Floats:
    distances = np.empty(len(points), np.float32)
    for row in range(len(points)):
        distances[row] = _squared_distance(points, row, centres, labels[row])
    return distances


@compiled
def spread_about(points: Floats, origin: Floats) -> tuple[float, float]:
    """The sum and the largest of the points' squared distances from the origin."""
    total, largest, centres = 0.0, 0.0, origin.reshape(1, -1)
    for row in range(len(points)):
        distance = np.float64(_squared_distance(points, row, centres, 0))
        total, largest = total + distance, max(largest, distance)
    return total, largest


@compiled
def move_points(
    points: Floats,
    old: Integers,
    new: Integers,
    origin: Floats,
    scale: float,
    sums: Integers,
    counts: Integers,
) -> None:
    """Move each point whose label has changed between the sums. One labelled -1 is in none."""
    rows = np.flatnonzero(old != new)
    for at, row in enumerate(rows):
        _prefetch_row(points, rows[min(at + 8, len(rows) - 1)])
        for centre, sign in ((new[row], 1), (old[row], -1)):
            if centre >= 0:
                counts[centre] += sign
                for axis in range(points.shape[1]):
                    value = np.int32((points[row, axis] - origin[axis]) * np.float32(scale))
                    sums[centre, axis] += np.int32(sign * value)
