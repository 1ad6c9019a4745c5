"""Sort what lies in a picture into specimens and props, and leave out dust and lettering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from processing.arrays import Floats, Points
from processing.images.decoding import Picture, decode
from processing.segmentation.masks import exact_mask
from processing.specimens.backdrop import find_backdrop, gradient_of, to_lab
from processing.specimens.cutting import depth_of
from processing.specimens.foreground import Foreground, foreground_of
from processing.specimens.holders import on_holders
from processing.specimens.morphology import dilated
from processing.specimens.parting import parted, without_props
from processing.specimens.props import is_disc, is_prop
from processing.specimens.regions import Region, loops_of, regions_of


@dataclass(frozen=True)
class SceneParameters:
    """Chosen by eye on the tuning half of `specimens`."""

    side: int = 1024  # Pixels, at which a picture is first looked at.
    max_side: int = 3072  # At which it is looked at again, if its specimens are small:
    min_diameter: int = 60  # narrower than this,
    good_diameter: int = 100  # and until they are this wide.
    cut_off: float = 0.25  # The share of an outline along the border from which it is no specimen.
    margin: float = 0.025  # Of the longer side. Edges of sheets and scanner lids lie in it.
    min_size: float = 0.012  # Of the typical specimen's area. Anything smaller is dust,
    min_contrast: float = 0.3  # and so is anything fainter and well under that area.
    max_elongation: float = 8  # The typical specimen's area, in inscribed discs.
    lettering_reach: float = 0.4  # From a scale bar, as a share of its length.
    max_stroke: float = 0.2  # Half the width of a letter's lines, as a share of its height.
    ink_tolerance: float = 60  # In each of R, G and B.
    min_hole: float = 0.01  # Of its specimen.
    min_prop: float = 0.01  # Of the picture, for a region in which a touching ruler is sought.


PARAMETERS = SceneParameters()


@dataclass(frozen=True)
class Scene:
    picture: Picture
    specimens: list[Region]  # In reading order.
    props: list[Region]  # Rulers, cards and labels.
    foreground: Foreground

    @property
    def zoom(self) -> Floats:
        """The original's pixels for each of the picture's, along x and y."""
        return np.divide((self.picture.width, self.picture.height), self.picture.rgb.shape[1::-1])

    @property
    def main(self) -> Region:
        """The largest specimen. A true disc is taken for a coin if there is anything else."""
        return max(self.specimens, key=lambda region: (not is_disc(region), region.area))

    def coverage_of(self, region: Region) -> Floats:
        """The share of each pixel in the region's box that it covers."""
        coverage = self.foreground.coverage[region.window]
        fringe = dilated(region.mask, 3) & (coverage < 0.5)
        return np.where(region.mask, np.maximum(coverage, np.float32(0.51)), coverage * fringe)

    def loops(self, region: Region) -> list[Points]:
        """A region's outline and then its holes, in the pixels of the upright original."""
        loops = loops_of(np.pad(self.coverage_of(region), 1), PARAMETERS.min_hole)
        return [(loop + np.array([region.left, region.top]) - 1) * self.zoom for loop in loops]


def read_scene(data: bytes, *, part_touching: bool) -> Scene | None:
    """Find the specimens in an encoded image, or None if none lies on a plain backdrop.

    Raises `Refusal`.
    """
    limits = PARAMETERS
    scene = scene_of(decode(data, limits.side), part_touching=part_touching)
    if not scene or scene.zoom.max() < 1.3:
        return scene
    sizes = [region.area for region in scene.specimens] if part_touching else [scene.main.area]
    diameter = 2 * np.sqrt(np.median(sizes) / np.pi)
    if diameter >= limits.min_diameter:
        return scene
    side = min(int(limits.side * limits.good_diameter / diameter), limits.max_side)
    closer = scene_of(decode(data, side), part_touching=part_touching)
    # Texture that shows only now may hide the backdrop, and the first look is then the better.
    return closer if closer and 0.5 < _cover(closer) / _cover(scene) < 2 else scene


def _cover(scene: Scene) -> float:
    return float(sum(region.area for region in scene.specimens) * scene.zoom.prod())


def scene_of(picture: Picture, *, part_touching: bool) -> Scene | None:
    """The scene in a decoded picture, or None if no specimen is found."""
    scene = _exact_scene(picture) or _photographed_scene(picture)
    if not scene or not scene.specimens:
        return None
    specimens = parted(scene.specimens) if part_touching else scene.specimens
    return replace(scene, specimens=reading_order(specimens))


def reading_order(regions: Sequence[Region]) -> list[Region]:
    """Row by row from the top, and from left to right in each. Rows may be ragged or slanted."""
    left, top, width, height = np.array([cv2.boundingRect(r.contour) for r in regions], float).T
    x, y = left + width / 2, top + height / 2
    waiting, order = np.argsort(y, kind="stable"), list[int]()
    while len(waiting):
        row = [first := waiting[0]]
        for new in waiting[y[waiting] - y[first] < height[first] + height[waiting]][1:]:
            near = row[np.abs(x[row] - x[new]).argmin()]
            is_level = abs(y[new] - y[near]) < 0.4 * (height[new] + height[near])
            if is_level and abs(x[new] - x[near]) > max(width[new], width[near]) / 2:
                row.append(new)
        order += sorted(row, key=lambda index: x[index])
        waiting = waiting[~np.isin(waiting, row)]
    return [regions[index] for index in order]


def _exact_scene(picture: Picture) -> Scene | None:
    """That of a picture with transparency, or of a binary image."""
    if not (exact := exact_mask(picture.rgb, picture.alpha)):
        return None
    coverage: Floats = exact.mask.astype(np.float32)
    if picture.alpha is not None and ((picture.alpha >= 128) == exact.mask).all():
        coverage = picture.alpha / np.float32(255)
    return _sorted_out(
        picture,
        Foreground(list(regions_of(exact.mask, 4)), coverage, coverage, 1 - exact.mask, True),
    )


def _photographed_scene(picture: Picture) -> Scene | None:
    if min(picture.rgb.shape[:2]) < 32:
        return None
    gradient = gradient_of(lab := to_lab(picture.rgb))
    backdrop = find_backdrop(lab, gradient)
    outer = _sorted_out(picture, foreground_of(lab, gradient, backdrop)) if backdrop else None
    if not (held := on_holders(lab, gradient, backdrop.seen if backdrop else None)):
        return outer
    inner, holders = _sorted_out(picture, held[0]), held[1]
    if not outer or not inner.specimens:
        return inner if inner.specimens else outer
    # Beside a specimen that lies free, a plain rectangle with things on it is a label.
    free = [r.area for r in outer.specimens if not (holders[r.window] & r.mask).any()]
    if max(free, default=0) > max(region.area for region in inner.specimens) / 2:
        return outer
    return inner


def _sorted_out(picture: Picture, found: Foreground) -> Scene:
    limits, shape = PARAMETERS, found.coverage.shape
    props, others = list[Region](), list[Region]()
    for region in found.regions:
        is_large = region.area > limits.min_prop * found.coverage.size
        for part in without_props(region) if is_large and not found.is_exact else [region]:
            if is_prop(part):
                props.append(part)
            elif not _is_surrounding(part, shape):
                others.append(part)
    others = [
        region for region in others if not any(_belongs_to(region, prop, picture) for prop in props)
    ]
    return Scene(picture, _without_dust(others, found.contrast), props, found)


def _is_surrounding(region: Region, shape: tuple[int, ...]) -> bool:
    """Whether a region is the table beyond the sheet, the sheet's edge, or something half seen."""
    on_border = region.share_on_border(shape)
    in_margin = region.share_on_border(shape, PARAMETERS.margin * max(shape))
    is_line = region.area < len(region.contour) ** 2 / 200
    return on_border >= PARAMETERS.cut_off or (in_margin > 0.9 and (on_border > 0 or is_line))


def _belongs_to(region: Region, prop: Region, picture: Picture) -> bool:
    """Whether a region lies on a prop, or is the lettering of a scale bar, in the same ink."""
    if region.area > prop.area:
        return False
    gap = -cv2.pointPolygonTest(prop.contour, region.contour.mean(axis=0).tolist(), True)
    short, long = sorted(cv2.minAreaRect(prop.contour)[1])
    if gap < 0 or long < 5 * short or gap > PARAMETERS.lettering_reach * long:
        return gap < 0
    ink = np.array(cv2.mean(picture.rgb[prop.window], prop.mask)[:3])
    is_ink = np.abs(picture.rgb[region.window] - ink).max(axis=2) < PARAMETERS.ink_tolerance
    strokes, extent = is_ink & region.mask, np.ptp(region.contour, axis=0).max()
    is_grey = np.ptp(ink) < PARAMETERS.ink_tolerance / 2
    if not is_grey or strokes.sum() < 0.4 * region.area or not gap / 3 < extent < long / 2:
        return False
    return bool(depth_of(replace(region, mask=strokes)).max() < PARAMETERS.max_stroke * extent)


def _without_dust(regions: list[Region], contrast: Floats) -> list[Region]:
    """The regions that are not far smaller or fainter than the typical one."""
    if not regions:
        return []
    areas = np.array([region.area for region in regions])
    contrasts = np.array([np.median(contrast[r.window][r.mask > 0]) for r in regions])
    # Weighted by area, so that no number of specks can outvote the specimens.
    order = np.argsort(areas)
    weights = np.cumsum((areas * contrasts)[order])
    typical = order[np.searchsorted(weights, weights[-1] / 2)]
    is_faint = contrasts < PARAMETERS.min_contrast * contrasts[typical]
    # It may be a clump of hundreds, so its width limits the area that it stands for.
    usual = min(
        areas[typical], PARAMETERS.max_elongation * np.pi * depth_of(regions[typical]).max() ** 2
    )
    is_kept = (areas >= PARAMETERS.min_size * usual) & (~is_faint | (areas > usual / 2))
    return [region for region, kept in zip(regions, is_kept, strict=True) if kept]
