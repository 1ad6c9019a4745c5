"""Generated charts, maps and text cards, of which the evaluation sets have none."""

import random
import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont


def graphic(seed):
    rng = random.Random(seed)
    size = rng.randint(300, 640), rng.randint(240, 480)
    shade = rng.choice([255, 255, 255, rng.randint(200, 250), None])
    image = Image.new("RGB", size, _colour(rng) if shade is None else (shade,) * 3)
    rng.choice([_bars, _curves, _pie, _map, _card, _symbol])(image, ImageDraw.Draw(image), rng)
    return image


def _colour(rng, low=0):
    return tuple(rng.randint(low, 255) for _ in range(3))


def _label(pen, rng, place, size, letters=8):
    text = "".join(rng.choices(string.ascii_lowercase + "  0123", k=letters)).title()
    pen.text(
        place,
        text,
        (rng.choice([0, 0, 60, 120]),) * 3,
        ImageFont.load_default(size),
        anchor="mm",
    )


def _axes(image, pen, rng):
    width, height = image.size
    has_grid = rng.random() < 0.6
    for step in range(6):
        y = height - 40 - step * (height - 80) / 5
        pen.line([(45, y), (width - 20 if has_grid else 52, y)], (200,) * 3)
        _label(pen, rng, (25, y), 11, 3)
        _label(pen, rng, (70 + step * (width - 100) / 5, height - 25), 11, 5)
    pen.line([(50, 30), (50, height - 40), (width - 20, height - 40)], "black", rng.randint(1, 2))
    _label(pen, rng, (width / 2, 16), 16, 20)


def _bars(image, pen, rng):
    _axes(image, pen, rng)
    count, colours = rng.randint(3, 16), [_colour(rng) for _ in range(rng.randint(1, 4))]
    step = (image.width - 80) / count
    for n in range(count):
        box = [
            60 + n * step,
            rng.uniform(40, image.height - 50),
            60 + (n + 0.7) * step,
            image.height - 40,
        ]
        pen.rectangle(box, colours[n % len(colours)])


def _curves(image, pen, rng):
    _axes(image, pen, rng)
    xs, is_scatter = np.linspace(55, image.width - 25, rng.randint(8, 80)), rng.random() < 0.3
    for _ in range(rng.randint(1, 5)):
        ys = image.height * rng.uniform(0.3, 0.7) + np.cumsum([rng.gauss(0, 9) for _ in xs])
        points, colour = list(zip(xs, ys, strict=True)), _colour(rng)
        for point in points if is_scatter else ():
            pen.circle(point, 3, colour)
        if not is_scatter:
            pen.line(points, colour, rng.randint(1, 3))


def _pie(image, pen, rng):
    side, cuts = (
        min(image.size) - 30,
        sorted(rng.uniform(0, 360) for _ in range(rng.randint(3, 8))),
    )
    for n, start in enumerate(cuts):
        pen.pieslice([30, 30, side, side], start, cuts[(n + 1) % len(cuts)], _colour(rng), "white")
        _label(pen, rng, (image.width - 50, 40 + 22 * n), 13)


def _map(image, pen, rng):
    noise = np.random.default_rng(rng.getrandbits(32))
    count = rng.randint(3, 9)
    fields = sum(cv2.resize(noise.normal(size=(n, n, count)) / n, image.size) for n in (4, 12, 40))
    regions = fields.argmax(axis=2).astype(np.uint8)
    pixels = np.array([_colour(rng, rng.choice([60, 170])) for _ in range(count)], np.uint8)[
        regions
    ]
    pixels[cv2.morphologyEx(regions, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0] = (
        rng.choice([40, 130, 255])
    )
    image.paste(Image.fromarray(pixels))
    for _ in range(rng.randint(0, 8)):
        road = noise.uniform(0, image.size) + np.cumsum(
            noise.normal(noise.normal(0, 12, 2), 8, (20, 2)), axis=0
        )
        pen.line(road.ravel().tolist(), _colour(rng), rng.randint(1, 3))
    for _ in range(rng.randint(2, 25)):
        _label(pen, rng, tuple(noise.uniform(0, image.size)), rng.randint(9, 15))


def _card(image, pen, rng):
    size = rng.choice([12, 16, 24, 36, 48])
    lines = rng.randint(1, max(1, image.height // (2 * size)))
    for line in range(lines):
        y = image.height / 2 + (line - lines / 2) * size * 1.5
        _label(
            pen,
            rng,
            (image.width / 2, y),
            size,
            rng.randint(5, max(6, int(1.6 * image.width / size))),
        )


def _symbol(image, pen, rng):
    colour = rng.choice([_colour(rng), (rng.randint(0, 190),) * 3])
    for _ in range(rng.randint(1, 5)):
        circle = (
            *(side * rng.uniform(0.35, 0.65) for side in image.size),
            rng.uniform(20, 100),
        )
        fill = rng.choice([colour, _colour(rng), None])
        pen.regular_polygon(
            circle,
            rng.choice([3, 4, 4, 6, 60]),
            rng.choice([0, 30]),
            fill,
            colour,
            rng.randint(2, 9),
        )
    _label(pen, rng, (image.width / 2, image.height * 0.88), rng.randint(16, 36), 14)
