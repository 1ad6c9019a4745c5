"""Photos restyled as cartoons and as studio shots, so that the two differ in style alone."""

import cv2
import numpy as np
from PIL import Image, ImageFilter, ImageOps


def cut_out(picture, mask, rng):
    """A photo on a plain backdrop, with the soft edge that a studio shot has."""
    soft = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.5, 2.5))
    return _on_backdrop(picture, soft, rng)


def soft_portrait(photo, rng):
    """A close-up with a shallow focus and bright, smooth tones, as pets and food are shot."""
    photo = ImageOps.fit(photo.convert("RGB"), (260, 260), bleed=rng.uniform(0, 0.25))
    focus = Image.radial_gradient("L").resize(photo.size).point(lambda level: 500 - 3 * level)
    sharp = photo.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.2)))
    photo = Image.composite(
        sharp, photo.filter(ImageFilter.GaussianBlur(rng.uniform(3, 20))), focus
    )
    gamma = rng.uniform(0.4, 1)
    return photo.point(lambda level: 255 * (level / 255) ** gamma)


def cartoon(picture, mask, rng):
    """The photo's regions in a few flat colours, mostly with ink lines around them."""
    size = tuple(round(side * 450 / max(mask.shape)) for side in mask.shape[::-1])
    mask = cv2.GaussianBlur(cv2.resize(mask, size), (0, 0), 4) > 127
    grey = cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(3, 9))
    if rng.random() < 0.5:  # Patterns and small parts, in place of broad shading.
        grey -= cv2.GaussianBlur(grey, (0, 0), rng.uniform(10, 20))
    cuts = sorted(rng.uniform(0.1, 0.9) for _ in range(rng.randint(1, 3)))
    regions = np.digitize(grey, np.quantile(grey[mask], cuts)).astype(np.uint8)
    base = np.array([rng.randint(90, 255) for _ in range(3)])
    palette = [
        base * rng.uniform(0.4, 1.2) + [rng.gauss(0, 25) for _ in range(3)] for _ in range(4)
    ]
    paint = np.clip(palette, 0, 255).astype(np.uint8)[regions]
    if rng.random() < 0.6:  # Airbrushed shading.
        light = cv2.GaussianBlur((mask * (1 + regions)).astype(np.float32), (0, 0), 12)
        light = np.roll(light / light.max(), (-10, 10), (0, 1))[..., None]
        paint = (paint * (1 + rng.uniform(0.2, 0.7) * (light - 0.6))).clip(0, 255).astype("u1")
    if rng.random() < 0.55:
        lined = (regions + 1) * mask if rng.random() < 0.5 else mask.astype(np.uint8)
        pen = np.ones((rng.randint(2, 5),) * 2, np.uint8)
        is_ink = cv2.morphologyEx(lined, cv2.MORPH_GRADIENT, pen) > 0
        paint[is_ink], mask = base * rng.uniform(0, 0.4), mask | is_ink
    return _on_backdrop(paint, mask.astype(np.uint8) * 255, rng)


def _on_backdrop(picture, mask, rng):
    colour = rng.choice(["white", "white", tuple(rng.choices(range(256), k=3))])
    margin = rng.randint(2, 50)
    backdrop = Image.new("RGB", [side + 2 * margin for side in mask.shape[::-1]], colour)
    backdrop.paste(Image.fromarray(picture), (margin, margin), Image.fromarray(mask))
    return backdrop
