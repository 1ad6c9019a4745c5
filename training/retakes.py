"""Queries made by script from indexed things."""

import cv2
import numpy as np

from processing.segmentation.masks import filled

TEXTURELESS = ("obj2", "obj4", "obj14", "obj35", "obj47")  # Model-labelled.


def recoloured(rgb, photos, random):
    """The object's shading in a new colour, on a lit backdrop or on part of a photo."""
    rgb = cv2.resize(rgb, (192, 192), interpolation=cv2.INTER_CUBIC)
    light = rgb.max(axis=2).astype(np.float32)
    mask = filled(
        cv2.morphologyEx((light > 48).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    )
    colour = random.uniform(50, 255, 3)
    subject = (light / np.percentile(light[mask > 0], 90))[..., None] ** random.uniform(
        0.6, 1.4
    ) * colour
    if random.random() < 0.5:
        shade = 255 - colour + random.normal(0, 15, (2, 2, 1))
        scene = cv2.resize(shade, (288, 288))
    else:
        photo = photos[random.integers(len(photos))]
        y, x = (random.integers(side - min(photo.shape[:2]) // 4) for side in photo.shape[:2])
        side = min(photo.shape[:2]) // 4
        scene = cv2.resize(photo[y : y + side, x : x + side], (288, 288)).astype(float)
    x, y = random.integers(20, 76, 2)
    place = scene[y : y + 192, x : x + 192]
    place += cv2.GaussianBlur(mask.astype(float), (0, 0), 0.8)[..., None] * (subject - place)
    return scene.clip(0, 255).astype(np.uint8)


def retaken(rgb, random):
    """As if photographed askew, a little out of focus and in other light."""
    size = rgb.shape[1::-1]
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.float32(size)
    moved = corners + np.float32(random.uniform(-0.12, 0.12, (4, 2)) * size)
    warp = cv2.getPerspectiveTransform(corners, moved)
    rgb = cv2.warpPerspective(rgb, warp, size, borderMode=cv2.BORDER_REPLICATE)
    light = (cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.6, 1.2)) / 255) ** random.uniform(
        0.7, 1.4
    )
    rgb = 255 * light * random.uniform(0.8, 1, 3) + random.normal(0, 3, rgb.shape)
    return rgb.clip(0, 255).astype(np.uint8)
