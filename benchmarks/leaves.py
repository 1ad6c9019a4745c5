"""Generated leaves of look-alike species, which differ in blade, lobes, teeth and stalk."""

import cv2
import numpy as np

from processing.shapes.polygons import resample, smoothed


def generated_leaves(species, each, seed):
    """The traced outlines of `each` leaves of every species, and their labels."""
    random = np.random.default_rng(seed)
    traits = random.uniform(size=(species, 12))
    leaves = [_leaf(own, random) for own in traits for _ in range(each)]
    return leaves, np.repeat(np.arange(species), each)


def _leaf(traits, random):
    is_lobed, is_toothed = traits[4] > 0.75, traits[6] > 0.45
    varied = (traits + random.normal(0, 0.06, len(traits))).clip(0, 1)
    width, widest, tip, base, depth, lobes, teeth, height, lean, stalk, wave, _ = varied
    along = (1 - np.cos(np.linspace(0, np.pi, 900))) / 2
    blade = along ** (0.35 + 0.6 * base) * (1 - along) ** (0.45 + 0.9 * tip)
    blade *= np.exp((widest - 0.5) * along)
    sides = []
    for side in (1, -1):
        half = blade / blade.max() * (0.1 + 0.3 * width) * random.normal(1, 0.05)
        phase = np.pi * (3 + 3 * lobes) * along + random.normal(0, 0.4)
        half *= 1 - is_lobed * (depth - 0.6) * 1.4 * np.sin(phase) ** 2
        half *= 1 + sum(random.normal(0, 0.015) * np.sin(np.pi * n * along) for n in range(2, 6))
        sides.append((along + 1j * side * half)[::side])
    path = resample(np.concatenate(sides).view(float).reshape(-1, 2), 2400) @ [1, 1j]
    normals = -1j * np.gradient(path) / abs(np.gradient(path))
    steps = np.exp(cv2.GaussianBlur(random.normal(0, 2, (2400, 1)), (1, 0), 0, sigmaY=12).ravel())
    position = np.cumsum(steps) / steps.sum()
    tooth, peak = (
        position * (20 + 140 * (teeth - 0.4)) % 1,
        0.5 + 0.4 * (lean - 0.2) * np.sign(path.imag),
    )
    saw = np.where(tooth < peak, tooth / peak, (1 - tooth) / (1 - peak))
    ripple = np.sin(2 * np.pi * 11 * position + random.uniform(0, 7))
    path -= normals * (is_toothed * (0.003 + 0.012 * height) * saw + 0.004 * wave * ripple)
    stem = np.linspace(0.02, -0.25 * max(stalk - 0.3, 0) * random.uniform(0.6, 1), 9) + 0j
    size, bend = random.uniform(350, 650), random.normal(0, 0.12)
    turn = np.exp(1j * (random.normal(0, 0.25) + np.pi / 2 * random.integers(4)))
    mask = np.zeros((1100, 1100), np.uint8)

    def drawn(points):
        points = (points + 1j * bend * (points.real - 0.5) ** 2 - 0.45) * turn * size + 550 + 550j
        return [np.rint(points.view(float).reshape(-1, 2)).astype(np.int32)]

    cv2.polylines(cv2.fillPoly(mask, drawn(path), 1), drawn(stem), False, 1, int(size / 80))
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return smoothed(max(contours, key=len)[:, 0])
