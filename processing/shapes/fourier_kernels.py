"""The compiled inner loops of `fourier`. Terms are in the order 1, -1, 2, -2, ..."""

import numpy as np

from processing.arrays import Floats
from processing.compiling import compiled


@compiled
def coefficients(points: Floats, terms: Floats) -> complex:
    """Fills `terms`, and gives the centre.

    Exact for the polygon, so corners alone and a dense trace of them give the same terms: the
    second derivative is a spike at each corner, of the size of the change of direction.
    """
    count = len(points)
    bend_x, bend_y, along = np.empty(count), np.empty(count), np.empty(count)
    corners, perimeter, centre, last = 0, 0.0, 0j, 0j
    for n in range(count):
        step = points[n + 1 if n + 1 < count else 0] - points[n]
        if step != 0:
            length = np.sqrt(step.real**2 + step.imag**2)
            direction = step * (1 / length)
            if direction != last:
                bend = direction - last
                bend_x[corners], bend_y[corners], along[corners] = bend.real, bend.imag, perimeter
                corners += 1
            centre += (points[n] + step * 0.5) * length
            perimeter, last = perimeter + length, direction
    bend_x[0] -= last.real
    bend_y[0] -= last.imag

    step_cos, step_sin = np.empty(corners), np.empty(corners)
    for n in range(corners):
        angle = 2 * np.pi * along[n] / perimeter
        step_cos[n], step_sin[n] = np.cos(angle), np.sin(angle)
    cos, sin = step_cos.copy(), step_sin.copy()
    for harmonic in range(len(terms) // 2):
        x_cos = x_sin = y_cos = y_sin = 0.0
        for n in range(corners):
            c, s = cos[n], sin[n]
            x_cos, x_sin = x_cos + bend_x[n] * c, x_sin + bend_x[n] * s
            y_cos, y_sin = y_cos + bend_y[n] * c, y_sin + bend_y[n] * s
            cos[n], sin[n] = c * step_cos[n] - s * step_sin[n], s * step_cos[n] + c * step_sin[n]
        scale = -perimeter / (2 * np.pi * (harmonic + 1)) ** 2
        terms[2 * harmonic] = complex(x_cos + y_sin, y_cos - x_sin) * scale
        terms[2 * harmonic + 1] = complex(x_cos - y_sin, y_cos + x_sin) * scale
    return centre / perimeter


@compiled
def move_to_best_start(turned: Floats, relative: Floats, start: float) -> float:
    """Newton steps to where the terms line up best with the first. Moves `turned` there too."""
    total, step = 0.0, start
    for _ in range(6):
        total += step
        slope = curvature = 0.0
        for n in range(len(turned)):
            turned[n] *= complex(np.cos(relative[n] * step), np.sin(relative[n] * step))
            slope += relative[n] * turned[n].imag
            curvature += relative[n] ** 2 * turned[n].real
        step = -min(max(slope / curvature, -0.02), 0.02) if curvature > 1e-12 else 0.0
        if abs(step) < 1e-9:
            break
    return total
