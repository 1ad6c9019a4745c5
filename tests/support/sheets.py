"""Generated photographs of specimens, with the polygons that they were drawn from."""

import io

import cv2
import numpy as np
from PIL import Image

PAPER, GREEN, BROWN, BLACK = (236, 235, 230), (70, 115, 45), (150, 95, 50), (15, 15, 15)
_ZOOM = 3  # Drawn larger and then shrunk, so that edges lie between pixels.


def placed(path, centre, turn=0.0):
    path = path * np.exp(1j * turn) + complex(*centre)
    return np.stack([path.real, path.imag], axis=1)


def leaf(centre, length, turn=0.0, width=0.3, skew=0.1):
    """Pointed and lopsided. A negative `skew` gives the mirror image."""
    t = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    across = np.sin(t) * (1 - 0.45 * np.cos(t)) * (0.8 + skew * np.sin(t)) * abs(np.sin(t)) ** 0.4
    return placed(length * (np.cos(t) / 2 + 1j * width * across), centre, turn)


def ellipse(centre, length, width, turn=0.0):
    t = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    return placed((length * np.cos(t) + 1j * width * np.sin(t)) / 2, centre, turn)


def rectangle(centre, length, width, turn=0.0):
    corners = np.array([-1, 1, 1, -1]) * length + 1j * np.array([-1, -1, 1, 1]) * width
    return placed(corners / 2, centre, turn)


def area(polygon):
    return cv2.contourArea(polygon.astype(np.float32))


class Sheet:
    def __init__(self, size=(640, 480), colour=PAPER):
        self.size = size
        self.pixels = np.full((size[1] * _ZOOM, size[0] * _ZOOM, 3), colour, np.uint8)

    def draw(self, polygon, colour=GREEN):
        corners = np.rint((polygon * _ZOOM - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(self.pixels, [corners], colour, shift=4)
        return polygon

    def write(self, text, place, height):
        scale, corner = height * _ZOOM / 22, [side * _ZOOM for side in place]
        cv2.putText(self.pixels, text, corner, 0, scale, BLACK, round(2 * scale))

    def ruler(self, centre, length, colour=(200, 170, 110)):
        self.draw(rectangle(centre, length, 50), colour)
        for x in np.arange(centre[0] - length / 2 + 8, centre[0] + length / 2 - 4, 8):
            self.draw(rectangle((x, centre[1] - 17), 1.2, 16), BLACK)

    def shadow(self, polygon, offset=(7, 7), depth=0.4):
        shade = np.zeros(self.size[::-1], np.float32)
        cv2.fillPoly(shade, [(polygon + offset).astype(np.int32)], depth)
        shade = cv2.resize(cv2.GaussianBlur(shade, (0, 0), 4), None, fx=_ZOOM, fy=_ZOOM)
        self.pixels = (self.pixels * (1 - shade[..., None])).astype(np.uint8)

    def photo(self, falloff=0.0, noise=2.0, format="JPEG", **options):
        """The encoded picture. `falloff` is the light that is lost in its darkest corner."""
        pixels = cv2.resize(self.pixels, self.size, interpolation=cv2.INTER_AREA)
        x, y = np.meshgrid(*(np.linspace(0, 1, side) for side in self.size))
        light = 1 - falloff * (1 - np.exp(-4 * ((x - 0.3) ** 2 + (y - 0.25) ** 2)))
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.6) * light[..., None]
        pixels += np.random.default_rng(0).normal(0, noise, (*light.shape, 1))
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        image.save(file := io.BytesIO(), format, quality=90, **options)
        return file.getvalue()


def scattered(sheet, count, length, width, seed, margin=40):
    """Draw seeds, of which about half touch another. Gives their centres."""
    random, seeds = np.random.default_rng(seed), []

    def overlaps(polygon):
        near = (s for s in seeds if np.linalg.norm(s.mean(0) - polygon.mean(0)) < 1.3 * length)
        return any(
            np.linalg.norm(polygon[::2, None] - s[::2], axis=2).min() < 0.9
            or np.linalg.norm(s.mean(0) - polygon.mean(0)) < 0.6 * width
            for s in near
        )

    while len(seeds) < count:
        size = random.uniform(0.85, 1.15)
        shape = ellipse((0, 0), length * size, width * size, random.uniform(0, np.pi))
        centre = random.uniform(margin, np.subtract(sheet.size, margin))
        if overlaps(shape + centre) or any(
            np.linalg.norm(s.mean(0) - centre) < 1.1 * length for s in seeds
        ):
            continue
        if seeds and len(seeds) % 3 == 0:
            target = min((s.mean(0) for s in seeds), key=lambda c: np.linalg.norm(c - centre))
            step = (target - centre) / np.linalg.norm(target - centre) * 0.7
            while not overlaps(shape + centre):
                centre += step
        seeds.append(sheet.draw(shape + centre, BROWN))
    return np.array([seed.mean(axis=0) for seed in seeds])
