"""Training pictures with instance masks: views of real ones, and copy-paste groups of objects."""

import cv2
import numpy as np

from processing.shapes.tracing import trace
from training import object_sets, splits
from training.object_sets import Labelled

SIDE = 320


class InstanceScenes:
    def __init__(self, data, seed=0):
        self.random = np.random.default_rng(seed)
        self.salient = [
            object_sets.read_salient(*pair) for pair in object_sets.saliency(data, "train")
        ]
        self.coarse = [object_sets.read_salient(*pair) for pair in splits.outlines(data, seen=True)]
        for picture in self.coarse:
            picture.is_fine = False
        self.crowded = [_crowded(image) for image in object_sets.scenes(data, seen=True)]
        self.plain = [group for group in _plain_groups(data) if group]
        self.lone = [picture for picture in self.salient if _is_whole(picture)]

    def all(self, pasted_count):
        """Each picture at `SIDE` x `SIDE`."""
        for picture in self.salient:
            yield _squared(picture)
            yield self._view(picture, around_object=True)
            yield self._view(picture, around_object=False)
        yield from map(_squared, self.coarse)
        for picture in self.crowded:
            yield _squared(picture)
            yield from (self._view(picture, around_object=True) for _ in range(4))
        for group in self.plain:
            yield from map(_squared, group[:14])
        yield from (self._pasted() for _ in range(pasted_count))

    def harder(self, count):
        """For a second round: more views, and shop photos with white parts, shadows and rows."""
        yield from (
            self._view(one, around_object=self.random.random() < 0.3) for one in self.salient
        )
        yield from (self._shop_photo() for _ in range(count))

    def _shop_photo(self):
        random = self.random
        count = random.choice([1, 2, 3, 4, 5, 14], p=[0.3, 0.3, 0.14, 0.14, 0.05, 0.07])
        tall = [
            [one for one in group if np.divide(*cv2.boundingRect(one.labels)[2:]) < 0.8]
            for group in self.plain
        ]
        groups = (
            [group for group in tall if group]
            if 1 < count < 6 and random.random() < 0.6
            else self.plain
        )
        group = self._pick(groups) if random.random() < 0.75 else [self._pick(self.lone)]
        cutouts = [self._cutout(self._pick(group), 60 * (count > 5)) for _ in range(count)]
        if random.random() < 0.55:
            cutouts = [self._whitened(cutout) for cutout in cutouts]
        sizes = np.array([[cutout.shape[1] / len(cutout), 1] for cutout in cutouts])
        sizes *= random.uniform(0.94, 1, (count, 1))
        centres = np.c_[np.cumsum(sizes[:, 0]) - sizes[:, 0] / 2, -sizes[:, 1] / 2]
        centres[:, 0] *= random.uniform(0.6, 1.05)
        if count > 5:
            centres = np.c_[np.divmod(random.permutation(16)[:count], 4)] * sizes.max(axis=0) * 1.15
        rgb, labels = self._background(random.uniform(0, 0.5))
        low, high = (centres - sizes / 2).min(axis=0), (centres + sizes / 2).max(axis=0)
        zoom = SIDE * random.uniform(0.75, 0.98, 2) / (high - low)
        zoom = np.minimum(zoom, 1.5 * zoom.min())
        origin = (SIDE - zoom * (high - low)) * random.uniform(0.2, 0.6, 2)
        layers = [
            _placed(
                cutouts[index],
                sizes[index] * zoom,
                origin + (centres[index] - sizes[index] / 2 - low) * zoom,
            )
            for index in random.permutation(count)
        ]
        if count < 6 and random.random() < 0.7:
            rgb = self._on_a_floor(rgb, layers)
        for number, layer in enumerate(layers, 1):
            rgb = rgb * (1 - layer[..., 3:] / 255) + layer[..., :3]
            labels[layer[..., 3] > 127] = number
        return Labelled(self._photographed(rgb), labels)

    def _on_a_floor(self, rgb, layers):
        """The backdrop with each object's contact shadow, or its reflection."""
        random, rows = self.random, np.arange(SIDE)[:, None, None]
        strength, height, lean = random.uniform((0.25, 0.1, -0.3), (0.85, 0.3, 0.3))
        is_glossy, blur = random.random() < 0.3, random.uniform(2, 6)
        for layer in layers:
            floor = np.flatnonzero(layer[..., 3].any(axis=1)).max(initial=0)
            if is_glossy:
                mirrored = cv2.warpAffine(
                    layer, np.array([[1.0, 0, 0], [0, -1, 2 * floor]]), (SIDE, SIDE)
                )
                mirrored *= 0.6 * strength * np.exp(-abs(rows - floor) / (150 * height))
                rgb = rgb * (1 - mirrored[..., 3:] / 255) + mirrored[..., :3]
            else:
                flat = np.array([[1, lean, -lean * floor], [0, height, (1 - height) * floor + 5]])
                shadow = cv2.GaussianBlur(
                    cv2.warpAffine(layer[..., 3], flat, (SIDE, SIDE)), (0, 0), blur
                )
                rgb = rgb * (1 - strength * shadow[..., None] / 255)
        return rgb

    def _whitened(self, cutout):
        """The cutout with some patches, or a band, nearly white."""
        random = self.random
        cells = random.random((random.integers(3, 7), random.choice([1, 3, 5]))).astype("f4")
        field = cv2.resize(cells, cutout.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
        shading = random.uniform(0, 0.12) * (cutout[..., 3:] - cutout[..., :3])
        white = cutout[..., 3:] * random.uniform(0.95, 1) - shading
        is_white = field > np.quantile(field, random.uniform(0.3, 0.8))
        return np.dstack([np.where(is_white, white, cutout[..., :3]), cutout[..., 3]]).astype("f4")

    def _view(self, picture, *, around_object):
        """A crop, turned a little and recoloured."""
        random, size = self.random, np.array(picture.rgb.shape[1::-1])
        extent = size * random.uniform(0.65, 1, 2)
        start = random.uniform(0, size - extent)
        if around_object and picture.labels.any():
            mask = picture.labels > 0
            if not picture.is_salient:
                mask = picture.labels == random.choice(np.unique(picture.labels)[1:])
            box = np.array(cv2.boundingRect(mask.view(np.uint8)))
            extent = np.maximum(box[2:], 0.6 * box[2:].max()) * random.uniform(1.25, 1.9)
            extent = extent.clip(size / 3.5, size)
            start = box[:2] + box[2:] / 2 - extent * random.uniform(0.43, 0.57, 2)
            start = start.clip(0, size - extent)
        (x, y), (right, bottom) = start.astype(int), (start + extent).astype(int)
        angle = random.normal(0, 7) * (not around_object)
        turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, 1 + abs(angle) / 70)
        rgb, labels = (
            cv2.warpAffine(
                cv2.resize(plane[y:bottom, x:right], (SIDE, SIDE), interpolation=method),
                turn,
                (SIDE, SIDE),
                flags=cv2.INTER_LINEAR if plane.ndim == 3 else cv2.INTER_NEAREST,
                borderMode=cv2.BORDER_REFLECT,
            )[:, ::-1].copy()
            for plane, method in _planes(picture)
        )
        return Labelled(self._recoloured(rgb), labels, *_qualities(picture))

    def _pasted(self):
        """Objects, mostly of one kind, in a row or a heap, which touch and hide one another."""
        random = self.random
        rgb, labels = self._background(random.random())
        count = random.choice([1, 2, 3, 4, 5, 8], p=[0.1, 0.35, 0.25, 0.15, 0.1, 0.05])
        group = self._pick(self.plain) if random.random() < 0.62 else [self._pick(self.lone)]
        if random.random() < 0.3:
            group = [self._pick(group)]
        is_mixed, is_row = random.random() < 0.22, random.random() < 0.45
        tilt = random.choice([0, 0, 6, 20, 90])
        cutouts = [
            self._cutout(
                self._pick(self._pick([*self.plain, *[self.lone] * 9]) if is_mixed else group), tilt
            )
            for _ in range(count)
        ]
        sizes = np.array([cutout.shape[1::-1] for cutout in cutouts], float)
        sizes *= (random.uniform(0.7, 1, count) / np.sqrt(sizes.prod(axis=1)))[:, None]
        centres = self._arranged(sizes, is_row)
        low, high = (centres - sizes / 2).min(axis=0), (centres + sizes / 2).max(axis=0)
        zoom = SIDE * random.uniform(0.4 if labels.any() else 0.6, 1.02) / (high - low).max()
        zoom = np.minimum(zoom * random.uniform(1, 1.3, 2), 1.02 * SIDE / (high - low))
        origin = (SIDE - zoom * (high - low)) * random.uniform(0.1, 0.9, 2)
        shade = random.choice([0, random.uniform(0.1, 0.5)])
        for index in np.argsort(centres[:, 1] + random.normal(0, 0.1, count)):
            corner = origin + (centres[index] - sizes[index] / 2 - low) * zoom
            placed = _placed(cutouts[index], sizes[index] * zoom, corner)
            alpha = placed[..., 3:] / 255
            if shade:
                shadow = cv2.GaussianBlur(np.roll(alpha, 5, axis=0), (0, 0), random.uniform(3, 8))
                rgb *= 1 - shade * shadow[..., None]
            rgb = rgb * (1 - alpha) + placed[..., :3] * random.uniform(0.9, 1.05)
            labels[alpha[..., 0] > 0.5] = labels.max() + 1
        return Labelled(self._photographed(rgb), labels)

    def _photographed(self, rgb):
        """With a little blur and JPEG compression, which hide the marks of pasting."""
        random = self.random
        rgb = cv2.GaussianBlur(rgb, (3, 3), random.uniform(0.3, 0.7)).clip(0, 255).astype(np.uint8)
        jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, random.integers(70, 96)])[1]
        return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)

    def _arranged(self, sizes, is_row):
        """Centres at which each box meets an earlier one, and hides little of any."""
        random, centres = self.random, np.zeros_like(sizes)
        spacing = random.uniform(0.62, 1.12)
        for index in range(1, len(sizes)):
            reach = (sizes[:index] + sizes[index]) / 2
            for _ in range(20):
                angle = random.normal(0, 0.1) if is_row else random.uniform(0, 2 * np.pi)
                beside = index - 1 if is_row else random.integers(index)
                step = reach[beside] * spacing * [np.cos(angle), np.sin(angle)]
                centres[index] = centres[beside] + step
                apart = np.linalg.norm((centres[:index] - centres[index]) / reach, axis=1)
                if apart.min() > 0.9 * spacing:
                    break
        return centres

    def _background(self, kind):
        """As `kind` goes from 0 to 1: a plain backdrop, a real background, a whole picture."""
        random, labels = self.random, np.zeros((SIDE, SIDE), np.uint8)
        if kind < 0.42:
            colour = self._pick([255, 255, 255, random.integers(256), random.integers(60, 256, 3)])
            lighting = random.normal(0, random.choice([0, 0, 10]), (3, 3, 1)) + np.zeros(3) + colour
            return cv2.resize(lighting.astype("f4"), (SIDE, SIDE)).clip(0, 255), labels
        while True:
            picture = self._pick(self.salient)
            if kind > 0.85 and picture.has_instances:
                picture = _squared(picture)
                return picture.rgb.astype(np.float32), picture.labels
            side = int(min(picture.labels.shape) * random.uniform(0.4, 0.9))
            y, x = (random.integers(length - side) for length in picture.labels.shape)
            if not picture.labels[y : y + side, x : x + side].any():
                crop = picture.rgb[y : y + side, x : x + side]
                return cv2.resize(crop, (SIDE, SIDE)).astype(np.float32), labels

    def _cutout(self, picture, tilt):
        """The object as premultiplied RGBA, turned and cropped to its box."""
        alpha = cv2.erode(picture.labels, np.ones((2, 2), np.uint8))[..., None]
        x, y, width, height = cv2.boundingRect(picture.labels)
        rgba = (np.dstack([picture.rgb, alpha * 255]) * alpha)[y : y + height, x : x + width]
        side = int(np.hypot(width, height))
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), self.random.normal(0, tilt), 1)
        turn[:, 2] += (side - width) / 2, (side - height) / 2
        rgba = cv2.warpAffine(rgba[:, :: self.random.choice([1, -1])].copy(), turn, (side, side))
        x, y, width, height = cv2.boundingRect(rgba[..., 3].copy())
        return rgba[y : y + height, x : x + width].astype(np.float32)

    def _recoloured(self, rgb):
        grey = rgb.mean(axis=2, keepdims=True, dtype=np.float32)
        values = grey + (rgb - grey) * self.random.choice([0, 0.6, 1, 1, 1, 1, 1.3])
        values = 255 * (values.clip(0, 255) / 255) ** np.exp(self.random.normal(0, 0.2))
        return values.astype(np.uint8)

    def _pick(self, items):
        return items[self.random.integers(len(items))]


def _placed(cutout, size, corner):
    scaled = cv2.resize(cutout, np.maximum(size, 6).astype(int), interpolation=cv2.INTER_AREA)
    return cv2.warpAffine(scaled, np.c_[np.eye(2), corner].round(), (SIDE, SIDE))


def _planes(picture):
    return (picture.rgb, cv2.INTER_AREA), (picture.labels, cv2.INTER_NEAREST_EXACT)


def _qualities(picture):
    return picture.has_instances, picture.is_salient, picture.is_fine


def _squared(picture):
    planes = (cv2.resize(plane, (SIDE, SIDE), interpolation=how) for plane, how in _planes(picture))
    return Labelled(*planes, *_qualities(picture))


def _is_whole(picture):
    labels = picture.labels
    is_inside = labels.sum() == labels[2:-2, 2:-2].sum()
    return picture.has_instances and labels.max() == 1 and is_inside and labels.mean() > 0.04


def _crowded(image):
    rgb, instances = object_sets.read_scene(image)
    masks = [mask for name, mask in instances if name not in object_sets.SURFACES]
    labels = np.zeros(rgb.shape[:2], np.uint8)
    for number, mask in enumerate(sorted(masks, key=lambda mask: -mask.sum()), 1):
        labels[mask] = number
    return Labelled(rgb, labels, is_salient=False, is_fine=False)


def _plain_groups(data):
    """For each training class, its single objects on plain backdrops, by the classic method."""
    pools, products = splits.pools(data, seen=True), splits.products(data, seen=True)
    groups = [
        [file for file, own, is_right in pools if is_right and own == name] for name in splits.POOLS
    ]
    groups += [[file for file in products if file.parent.name == name] for name in splits.PRODUCTS]
    groups += [
        sorted(name.iterdir()) for name in splits.names(data / "depictions/photo", seen=True)
    ]
    for files in groups:
        yield [picture for file in files[:45] if (picture := _on_backdrop(file))]
    # Searches often show several objects, but a convex outline is that of one.
    for name in splits.names(data / "searches", seen=True):
        yield [found for file in sorted(name.iterdir()) if (found := _on_backdrop(file, True))]


def _on_backdrop(file, must_be_convex=False):
    tracing = trace(file.read_bytes())
    if len(tracing.outlines) != 1 or tracing.outlines[0].flaw not in (None, "box"):
        return None
    [outline], rgb = tracing.outlines, tracing.picture.rgb
    solidity = cv2.contourArea(outline.points) / cv2.contourArea(cv2.convexHull(outline.points))
    mask = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [outline.points, *outline.holes], 1)
    is_plain = np.ptp(np.percentile(rgb[mask == 0], [20, 90])) < 12 if mask.mean() < 0.9 else False
    if not is_plain or (must_be_convex and (solidity < 0.965 or _has_waist(outline.points))):
        return None
    return Labelled(rgb, mask, is_fine=False)


def _has_waist(points):
    """Whether the outline has notches far apart, as two objects side by side do."""
    defects = cv2.convexityDefects(points, cv2.convexHull(points, returnPoints=False)).reshape(
        -1, 4
    )
    extent = np.ptp(points, axis=0).min()
    notches = points[defects[defects[:, 3] / 256 > 0.02 * extent, 2]]
    return len(notches) > 1 and np.ptp(notches, axis=0).max() > 0.7 * extent
