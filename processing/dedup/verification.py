"""Decide whether two pictures are copies of one exposure, by comparing them pixel for pixel.

Each measure of `Agreement` rules out one kind of picture that lines up and yet is no copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from processing.arrays import Flags, Floats, Pixels
from processing.dedup.alignment import high_pass, overlaps
from processing.dedup.colour import in_common_colours, tone_matched_gap


@dataclass(frozen=True)
class VerificationParameters:
    """Chosen on the tuning half of `benchmarks.copies`, between its copies and its look-alikes."""

    block: int = 8  # Lengths are in pixels, at the size of the alignment.
    fine_sigma: float = 2  # Fine detail is what a blur of this size removes,
    coarse_sigmas: tuple[float, float] = (1.5, 4.8)  # and shading lies between these two.
    texture: tuple[float, float] = (0.3, 4.0)  # Mean square detail, for faint and bold pictures.
    noise: float = 0.5  # The mean square detail that a thumbnail's own compression adds.
    residual_noise: float = 0.3  # In grey levels.
    block_similarity: float = 0.8  # Above which a block matches.
    min_blocks: int = 8
    min_matching: float = 0.4
    max_conflicting: float = 0.15
    min_similarity: float = 0.9

    max_hue_gap: float = 16
    hue_percentile: float = 90
    profile_shift: float = 0.15  # The share of a colour's chroma that a lost ICC profile moves.

    change: float = 9  # Grey levels by which a pixel must differ to have changed,
    change_at_edges: float = 0.2  # with this share of the local contrast added.
    chroma_weight: float = 0.6  # JPEG keeps chroma less exactly than luma.
    window: float = 0.22  # Its side, as a share of the square root of the picture's area.
    max_solidity: float = 0.6
    caption_depth: float = 0.25  # How far in from an edge a caption's bar may reach,
    caption_fill: float = 0.6  # and how much of a row it changes.

    # A plain outline is easily matched by another view, so fewer blocks allow less shading.
    shading_blocks: tuple[int, int] = (110, 170)
    max_shading: tuple[float, float] = (0.41, 0.8)
    close_similarity: float = 0.98  # Above this the residuals are small and their ratio unsure,
    close_allowance: float = 0.12  # so this much more shading is allowed.


VERIFICATION = VerificationParameters()


@dataclass(frozen=True)
class Agreement:
    """How two aligned pictures compare. Blocks with no detail in either are not counted."""

    blocks: int  # Those with the same detail in both.
    matching: float  # Their share.
    conflicting: float  # The share whose detail differs in a way that no overlay explains.
    similarity: float  # The median over matching blocks, from -1 to 1.
    hue_gap: float  # In grey levels. High for a product's twin in another colour.
    solidity: float  # The changed share of the most changed window. High for another subject.
    shading: float  # Coarse over fine residual. High for another view of a round object.

    @property
    def is_copy(self) -> bool:
        limits = VERIFICATION
        max_shading = float(np.interp(self.blocks, limits.shading_blocks, limits.max_shading))
        if self.similarity >= limits.close_similarity:
            max_shading += limits.close_allowance
        return (
            self.matching >= limits.min_matching
            and self.conflicting <= limits.max_conflicting
            and self.similarity >= limits.min_similarity
            and self.hue_gap <= limits.max_hue_gap
            and self.solidity <= limits.max_solidity
            and self.shading <= max_shading
        )


def are_copies(first: Pixels, second: Pixels) -> bool:
    """Whether two RGB pictures, of any sizes, are copies of one exposure."""
    agreements = (compare(*overlap) for overlap in overlaps(first, second))
    return any(agreement and agreement.is_copy for agreement in agreements)


def compare(first: Pixels, second: Pixels) -> Agreement | None:
    """Measure two aligned RGB pictures of one size. None if they share hardly any detail."""
    limits = VERIFICATION
    pictures = in_common_colours(first, second)
    greys = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) for rgb in pictures]
    fine = _moments(*(high_pass(grey, limits.fine_sigma) for grey in greys))
    energies, shared = fine[:2], fine[2]
    texture = np.clip(np.percentile(energies.min(axis=0), 80) / 2, *limits.texture)
    is_textured = energies.max(axis=0) > texture
    similarity = (2 * shared + limits.noise) / (energies.sum(axis=0) + limits.noise)
    is_matching = is_textured & (similarity > limits.block_similarity)
    if is_matching.sum() < limits.min_blocks:
        return None
    # Compression may wipe out faint detail, and an overlay adds detail to one of the two pictures.
    is_lost = (energies.max(axis=0) > 2 * texture) & ~is_matching
    is_overlaid = energies > 2 * energies[::-1]
    conflicts = (is_lost & ~is_overlaid).sum(axis=(1, 2)).min()
    gaps = _gaps(pictures, is_matching)
    return Agreement(
        blocks=int(is_matching.sum()),
        matching=float(is_matching.sum() / is_textured.sum()),
        conflicting=float(conflicts / is_textured.sum()),
        similarity=float(np.median(similarity[is_matching])),
        hue_gap=_hue_gap(pictures, gaps, is_matching),
        solidity=_solidity(_changed_pixels(greys, gaps)),
        shading=_shading(greys, fine, is_matching),
    )


def _gaps(pictures: tuple[Pixels, Pixels], is_matching: Flags) -> list[Floats]:
    """The RGB difference as it is, and with the tones of the matching blocks made equal."""
    first, second = pictures
    matching = is_matching.repeat(VERIFICATION.block, axis=0).repeat(VERIFICATION.block, axis=1)
    mask = np.zeros(first.shape[:2], np.uint8)
    mask[: matching.shape[0], : matching.shape[1]] = matching
    return [cv2.subtract(first, second, dtype=cv2.CV_32F), tone_matched_gap(first, second, mask)]


def _hue_gap(pictures: Sequence[Pixels], gaps: Sequence[Floats], is_matching: Flags) -> float:
    """How far apart the colours of matching blocks are, near the worst."""

    def least_chroma(images: Sequence[Pixels] | Sequence[Floats]) -> Floats:
        chromas = [np.ptp(_block_means(rgb)[is_matching], axis=1) for rgb in images]
        return np.asarray(np.min(chromas, axis=0), np.float32)

    excess = least_chroma(gaps) - VERIFICATION.profile_shift * least_chroma(pictures)
    return float(np.percentile(excess, VERIFICATION.hue_percentile))


def _changed_pixels(greys: Sequence[Floats], gaps: Sequence[Floats]) -> Floats:
    """1 where every one of the RGB differences is too large to come from resampling, or else 0."""
    limits, square = VERIFICATION, np.ones((3, 3), np.uint8)
    contrast = np.minimum(*(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square) for grey in greys))
    allowed = limits.change + limits.change_at_edges * contrast
    changed = np.ones(contrast.shape, np.float32)
    for gap in gaps:
        luma = cv2.cvtColor(gap, cv2.COLOR_RGB2GRAY)
        chroma = np.maximum(abs(gap[..., 0] - luma), abs(gap[..., 2] - luma))
        changed *= np.maximum(abs(luma), limits.chroma_weight * chroma) > allowed
    return changed


def _solidity(changed: Floats) -> float:
    """The changed share of the most changed window. Text is thin, and a subject is solid."""
    for quarter_turns in range(4):
        from_edge = np.rot90(changed, quarter_turns)  # A view, so this erases a caption's bar.
        fills = from_edge[: int(len(from_edge) * VERIFICATION.caption_depth) + 1].mean(axis=1)
        bar = np.flatnonzero(fills > VERIFICATION.caption_fill)
        if len(bar) and fills[-1] < VERIFICATION.caption_fill / 2:
            from_edge[: bar[-1] + 2] = 0
    side = round(VERIFICATION.window * changed.size**0.5)
    return float(cv2.blur(changed, (side, side), borderType=cv2.BORDER_CONSTANT).max())


def _shading(greys: Sequence[Floats], fine: Floats, is_matching: Flags) -> float:
    """Compression and resampling leave fine residuals. Another view changes the shading too."""
    low, high = VERIFICATION.coarse_sigmas
    coarse = _moments(*(high_pass(cv2.GaussianBlur(grey, (0, 0), low), high) for grey in greys))
    coarse_residual, fine_residual = (
        # The root mean square difference, once both blocks have the same contrast.
        np.median(np.sqrt(2 * np.maximum(np.sqrt(ours * theirs) - shared, 0)))
        for ours, theirs, shared in (coarse[:, is_matching], fine[:, is_matching])
    )
    return float(coarse_residual / (fine_residual + VERIFICATION.residual_noise))


def _moments(ours: Floats, theirs: Floats) -> Floats:
    """(3, rows, columns) of blocks: the mean square of each picture, and their mean product."""
    return np.stack([_block_means(values) for values in (ours**2, theirs**2, ours * theirs)])


def _block_means(values: Floats | Pixels) -> Floats:
    side = VERIFICATION.block
    rows, columns = len(values) // side, values.shape[1] // side
    whole = values[: rows * side, : columns * side]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
