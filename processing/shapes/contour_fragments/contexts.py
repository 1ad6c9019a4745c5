"""Cut an outline into fragments, and describe each by the shape contexts of five of its points.

The paper measures angles from the image's axes. Here they are measured from the fragment's own
direction, so that a turned shape has the same fragments.
"""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats, Integers, Points
from processing.compiling import compiled
from processing.shapes.contour_fragments.evolution import salient_vertices
from processing.shapes.contour_fragments.parameters import PARAMETERS
from processing.shapes.polygons import centred, resample

_CONTOUR_POINTS = 400
_FRAGMENT_POINTS = 65
_REFERENCES, _RINGS, _SECTORS = 5, 5, 12
_GRID, _GRID_REACH = 128, 4.0
LENGTH = _REFERENCES * _RINGS * _SECTORS

# A table of the bin at each offset, in place of a logarithm and an arctangent for each point.
_STEPS = ((np.arange(_GRID) + 0.5) * 2 / _GRID - 1) * _GRID_REACH
_OFFSETS = _STEPS + 1j * _STEPS[:, None]
_BINS = (
    np.digitize(np.abs(_OFFSETS), PARAMETERS.ring_edges) * _SECTORS
    + np.floor(np.angle(_OFFSETS) / (2 * np.pi) * _SECTORS + 0.5) % _SECTORS
).astype(np.uint8)
# A mirrored fragment is walked from its other end, with left and right exchanged.
MIRRORED = (
    np.arange(LENGTH)
    .reshape(_REFERENCES, _RINGS, _SECTORS)[::-1, :, _SECTORS // 2 - np.arange(_SECTORS)]
    .ravel()
)


@dataclass(frozen=True)
class Fragments:
    contexts: Floats  # A row of `LENGTH` for each.
    shares: Floats  # Of the outline's length.
    directions: Floats  # Radians.


def fragments_of(outline: Points) -> Fragments:
    """Describe the arc between each ordered pair of DCE vertices. Raises `DegenerateOutline`."""
    points = centred(outline)[0]
    # From the farthest point, so that the samples do not depend on the start.
    points = np.roll(points, -int(np.abs(points).argmax()))
    samples = resample(np.stack([points.real, points.imag], axis=1), _CONTOUR_POINTS)
    samples -= samples.mean(axis=0)
    corners = salient_vertices(samples, PARAMETERS.vertices)
    starts, ends = (corners[indices] for indices in np.nonzero(1 - np.eye(PARAMETERS.vertices)))
    lengths = (ends - starts) % _CONTOUR_POINTS
    places = samples[:, 0] + 1j * samples[:, 1]
    contexts, directions = _contexts(
        np.tile(places, 3).astype(np.complex64), starts, lengths, _BINS
    )
    return Fragments(contexts, lengths / _CONTOUR_POINTS, directions)


@compiled
def _contexts(
    places: Floats, starts: Integers, lengths: Integers, bins: Integers
) -> tuple[Floats, Floats]:
    contexts = np.zeros((len(starts), LENGTH), np.float32)
    directions = np.zeros(len(starts))
    fractions = np.linspace(0, 1, _FRAGMENT_POINTS)
    along = -np.cos(np.pi * fractions)
    points = np.empty(_FRAGMENT_POINTS, np.complex64)
    for row in range(len(starts)):
        centre = direction = 0j
        for n in range(_FRAGMENT_POINTS):
            at = starts[row] + lengths[row] * fractions[n]
            points[n] = places[int(at)] + (at - int(at)) * (places[int(at) + 1] - places[int(at)])
            centre += points[n] / _FRAGMENT_POINTS
            direction += points[n] * along[n]  # Steadier than the chord, whose ends may meet.
        squares = 1e-20
        for point in points:
            squares += (point - centre).real ** 2 + (point - centre).imag ** 2
        scale = _GRID / 2 / _GRID_REACH / np.sqrt(squares / _FRAGMENT_POINTS)
        directions[row] = np.angle(direction)
        points *= np.complex64(scale * np.exp(-1j * directions[row]))
        for reference in range(_REFERENCES):
            own = reference * (_FRAGMENT_POINTS - 1) // (_REFERENCES - 1)
            for n in range(_FRAGMENT_POINTS):
                offset = points[n] - points[own]
                x = min(max(int(offset.real + _GRID // 2), 0), _GRID - 1)
                y = min(max(int(offset.imag + _GRID // 2), 0), _GRID - 1)
                contexts[row, reference * _RINGS * _SECTORS + bins[y, x]] += n != own
    return np.sqrt(contexts / np.float32(_REFERENCES * (_FRAGMENT_POINTS - 1))), directions
