"""Pictures with known masks: real ones moved about, and real objects pasted on backgrounds."""

import cv2
import numpy as np

from processing.images.decoding import decode
from processing.segmentation.backdrop import against_backdrop
from training import splits

SIDE, REAL_SHARE = 192, 0.55


class Scenes:
    def __init__(self, data, seed=0):
        self.random = np.random.default_rng(seed)
        self.real = [
            (decode(image.read_bytes()).rgb, cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE))
            for image, mask in splits.outlines(data, seen=True)
        ]
        self.photos = [
            decode(file.read_bytes(), 400).rgb for file in splits.photos(data, seen=True)
        ]
        products = (decode(file.read_bytes()).rgb for file in splits.products(data, seen=True)[::3])
        self.products = [
            (rgb, _filled(found.mask))
            for rgb in products
            if (found := against_backdrop(rgb)) and found.mask.mean() > 0.15
        ]
        self.shapes = [
            cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
            for file in splits.mpeg7(data, seen=True)[::4]
        ]

    def scene(self):
        rgb, mask = self._moved() if self.random.random() < REAL_SHARE else self._pasted()
        if self.random.random() < 0.1:
            width, colour = self.random.integers(1, 14), self._plain_colour().tolist()
            rgb = cv2.copyMakeBorder(rgb, *[width] * 4, cv2.BORDER_CONSTANT, value=colour)
            mask = np.pad(mask, width)
        return self._recoloured(rgb), mask

    def _moved(self):
        """Part of a real picture, or it and more background, so that the object is anywhere."""
        rgb, mask = self._pick(self.real)
        if self.random.random() < 0.35:
            hole = cv2.dilate(cv2.resize(mask, (64, 64)), np.ones((7, 7), np.uint8))
            empty = cv2.inpaint(cv2.resize(rgb, (64, 64)), hole, 2, cv2.INPAINT_TELEA)
            near = cv2.resize(hole, mask.shape[::-1])[..., None] > 0
            empty = np.where(near, cv2.resize(empty, mask.shape[::-1]), rgb)
            top, left = (int(self.random.uniform(0, 0.7) * side) for side in mask.shape)
            wider = cv2.copyMakeBorder(empty, top, 0, left, 0, cv2.BORDER_REFLECT)
            wider[top:, left:] = rgb
            rgb, mask = wider, np.pad(mask, [(top, 0), (left, 0)])
        angle = self.random.normal(0, 8) * self.random.integers(2)
        turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, self.random.uniform(0.97, 1.15))
        turn[:, 2] += self.random.normal(0, 5, 2)
        both = cv2.resize(np.dstack([rgb, mask]), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        both = cv2.warpAffine(both, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
        both = np.rot90(both, self.random.choice(4, p=[0.7, 0.1, 0.1, 0.1]))
        both = both[:, :: self.random.choice([1, -1])]
        return both[..., :3].copy(), both[..., 3].copy()

    def _pasted(self):
        is_plain = self.random.random() < 0.55
        rgb = self._backdrop() if is_plain else self._crop(0.15, 0.6).astype(np.float32)
        mask = np.zeros((SIDE, SIDE), np.float32)
        count = self.random.choice([1, 1, 1, 1, 2, 3])
        for _ in range(count):
            placed = self._placed(*self._object(), self.random.uniform(0.3, 0.95) / count**0.6)
            alpha = placed[..., 3] / 255
            if self.random.random() < 0.4:
                shift = [[1, 0, self.random.normal(0, 7)], [0, 1, self.random.uniform(2, 12)]]
                shadow = cv2.warpAffine(alpha, np.array(shift), (SIDE, SIDE))
                shadow = cv2.GaussianBlur(shadow, (0, 0), self.random.uniform(2, 7))
                rgb *= 1 - self.random.uniform(0.15, 0.6) * shadow[..., None]
            rgb += alpha[..., None] * (placed[..., :3] - rgb)
            mask = np.maximum(mask, placed[..., 3])
        return rgb.clip(0, 255).astype(np.uint8), mask.astype(np.uint8)

    def _object(self):
        kind = self.random.random()
        if kind < 0.5:
            rgb, mask = self._pick(self.real)
            mask = cv2.erode(mask, np.ones((5, 5), np.uint8))
        elif kind < 0.75:
            rgb, mask = self._pick(self.products)
        else:
            mask = self._pick(self.shapes)
            rgb = cv2.resize(self._crop(0.05, 0.4), mask.shape[::-1])
        if self.random.random() < 0.1:  # A white object.
            rgb = 255 - (255 - cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[..., None].repeat(3, 2) // 5
        return rgb, mask

    def _placed(self, rgb, mask, share):
        x, y, width, height = cv2.boundingRect(mask | (not mask.any()))
        both = np.dstack([rgb, mask])[y : y + height, x : x + width]
        both = np.rot90(both, self.random.integers(4))[:, :: self.random.choice([1, -1])]
        size = np.array(both.shape[1::-1], float) ** 0.7
        width, height = np.maximum(size / size.max() * share * SIDE, 8).astype(int)
        x, y = self.random.integers(SIDE - width + 1), self.random.integers(SIDE - height + 1)
        placed = np.zeros((SIDE, SIDE, 4), np.float32)
        placed[y : y + height, x : x + width] = cv2.resize(
            both.copy(), (width, height), interpolation=cv2.INTER_AREA
        )
        return placed

    def _backdrop(self):
        lighting = self.random.normal(0, self.random.choice([0, 0, 8, 25]), (3, 3, 1))
        corners = (self._plain_colour() + lighting).astype(np.float32)
        smooth = cv2.resize(corners, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        return smooth + self.random.normal(0, self.random.choice([0, 2, 5]), (SIDE, SIDE, 1))

    def _plain_colour(self):
        colours = [[255] * 3] * 3 + [[0] * 3, [self.random.integers(256)] * 3]
        return np.array(self._pick([*colours, self.random.integers(0, 256, 3)]), float)

    def _crop(self, least, most):
        photo = self._pick(self.photos)
        side = max(8, int(min(photo.shape[:2]) * self.random.uniform(least, most)))
        y, x = (self.random.integers(length - side + 1) for length in photo.shape[:2])
        return cv2.resize(photo[y : y + side, x : x + side], (SIDE, SIDE))

    def _recoloured(self, rgb):
        if self.random.random() < 0.3:
            rgb = rgb[..., self.random.permutation(3)]
        grey = rgb.mean(axis=2, keepdims=True)
        values = grey + (rgb - grey) * self.random.choice([0, 0.6, 1, 1, 1, 1, 1.4])
        values = 255 * (values.clip(0, 255) / 255) ** np.exp(self.random.normal(0, 0.2))
        return values.astype(np.uint8)

    def _pick(self, items):
        return items[self.random.integers(len(items))]


def _filled(mask):
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.fillPoly(np.zeros_like(mask), [max(contours, key=cv2.contourArea)], 255)
    return cv2.erode(filled, np.ones((3, 3), np.uint8))
