"""Generated charts, maps and text cards, of which the evaluation sets have none."""

import random
import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont


def graphic(seed):
    chance = random.Random(seed)
    size = chance.randint(300, 640), chance.randint(240, 480)
    shade = chance.choice([255, 255, 255, chance.randint(200, 250), None])
    image = Image.new("RGB", size, _colour(chance) if shade is None else (shade,) * 3)
    chance.choice([_bars, _curves, _pie, _map, _card, _symbol])(
        image, ImageDraw.Draw(image), chance
    )
    return image


def _colour(chance, low=0):
    return tuple(chance.randint(low, 255) for _ in range(3))


def _label(pen, chance, place, size, letters=8):
    text = "".join(chance.choices(string.ascii_lowercase + "  0123", k=letters)).title()
    pen.text(
        place,
        text,
        (chance.choice([0, 0, 60, 120]),) * 3,
        ImageFont.load_default(size),
        anchor="mm",
    )


def _axes(image, pen, chance):
    width, height = image.size
    has_grid = chance.random() < 0.6
    for step in range(6):
        y = height - 40 - step * (height - 80) / 5
        pen.line([(45, y), (width - 20 if has_grid else 52, y)], (200,) * 3)
        _label(pen, chance, (25, y), 11, 3)
        _label(pen, chance, (70 + step * (width - 100) / 5, height - 25), 11, 5)
    pen.line(
        [(50, 30), (50, height - 40), (width - 20, height - 40)], "black", chance.randint(1, 2)
    )
    _label(pen, chance, (width / 2, 16), 16, 20)


def _bars(image, pen, chance):
    _axes(image, pen, chance)
    count, colours = chance.randint(3, 16), [_colour(chance) for _ in range(chance.randint(1, 4))]
    step = (image.width - 80) / count
    for n in range(count):
        box = [
            60 + n * step,
            chance.uniform(40, image.height - 50),
            60 + (n + 0.7) * step,
            image.height - 40,
        ]
        pen.rectangle(box, colours[n % len(colours)])


def _curves(image, pen, chance):
    _axes(image, pen, chance)
    xs, is_scatter = np.linspace(55, image.width - 25, chance.randint(8, 80)), chance.random() < 0.3
    for _ in range(chance.randint(1, 5)):
        ys = image.height * chance.uniform(0.3, 0.7) + np.cumsum([chance.gauss(0, 9) for _ in xs])
        points, colour = list(zip(xs, ys, strict=True)), _colour(chance)
        for point in points if is_scatter else ():
            pen.circle(point, 3, colour)
        if not is_scatter:
            pen.line(points, colour, chance.randint(1, 3))


def _pie(image, pen, chance):
    side, cuts = (
        min(image.size) - 30,
        sorted(chance.uniform(0, 360) for _ in range(chance.randint(3, 8))),
    )
    for n, start in enumerate(cuts):
        pen.pieslice(
            [30, 30, side, side], start, cuts[(n + 1) % len(cuts)], _colour(chance), "white"
        )
        _label(pen, chance, (image.width - 50, 40 + 22 * n), 13)


def _map(image, pen, chance):
    noise = np.random.default_rng(chance.getrandbits(32))
    count = chance.randint(3, 9)
    fields = sum(cv2.resize(noise.normal(size=(n, n, count)) / n, image.size) for n in (4, 12, 40))
    regions = fields.argmax(axis=2).astype(np.uint8)
    pixels = np.array([_colour(chance, chance.choice([60, 170])) for _ in range(count)], np.uint8)[
        regions
    ]
    pixels[cv2.morphologyEx(regions, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0] = (
        chance.choice([40, 130, 255])
    )
    image.paste(Image.fromarray(pixels))
    for _ in range(chance.randint(0, 8)):
        road = noise.uniform(0, image.size) + np.cumsum(
            noise.normal(noise.normal(0, 12, 2), 8, (20, 2)), axis=0
        )
        pen.line(road.ravel().tolist(), _colour(chance), chance.randint(1, 3))
    for _ in range(chance.randint(2, 25)):
        _label(pen, chance, tuple(noise.uniform(0, image.size)), chance.randint(9, 15))


def _card(image, pen, chance):
    size = chance.choice([12, 16, 24, 36, 48])
    lines = chance.randint(1, max(1, image.height // (2 * size)))
    for line in range(lines):
        y = image.height / 2 + (line - lines / 2) * size * 1.5
        _label(
            pen,
            chance,
            (image.width / 2, y),
            size,
            chance.randint(5, max(6, int(1.6 * image.width / size))),
        )


def _symbol(image, pen, chance):
    colour = chance.choice([_colour(chance), (chance.randint(0, 190),) * 3])
    for _ in range(chance.randint(1, 5)):
        circle = (
            *(side * chance.uniform(0.35, 0.65) for side in image.size),
            chance.uniform(20, 100),
        )
        fill = chance.choice([colour, _colour(chance), None])
        pen.regular_polygon(
            circle,
            chance.choice([3, 4, 4, 6, 60]),
            chance.choice([0, 30]),
            fill,
            colour,
            chance.randint(2, 9),
        )
    _label(pen, chance, (image.width / 2, image.height * 0.88), chance.randint(16, 36), 14)
