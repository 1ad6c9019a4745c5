"""Undo the changes of colour that copies undergo: conversion to grey, and a change of tone."""

import cv2
import numpy as np

from processing.arrays import Floats, Pixels

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # BT.601.
_ROUNDING = 2  # Grey levels by which JPEG and WebP may part the channels of a grey pixel.


def is_grey(rgb: Pixels) -> bool:
    """Whether an RGB picture has no colour at all."""
    red, green, blue = cv2.split(np.ascontiguousarray(rgb[::2, ::2]))
    return bool(max(cv2.absdiff(red, green).max(), cv2.absdiff(blue, green).max()) <= _ROUNDING)


def in_common_colours(first: Pixels, second: Pixels) -> tuple[Pixels, Pixels]:
    """Of two aligned RGB pictures, if only one is grey, make the other grey in the same way."""
    if (is_first_grey := is_grey(first)) == is_grey(second):
        return first, second
    if is_first_grey:
        return first, _grey_like(first, second)
    return _grey_like(second, first), second


def tone_matched_gap(first: Pixels, second: Pixels, mask: Pixels) -> Floats:
    """The difference of two aligned RGB pictures after histogram matching within a mask."""
    ours, theirs = (
        cv2.calcHist([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)], [0], mask, [256], [0, 256]).ravel()
        for rgb in (first, second)
    )
    if ours[250:].sum() + ours[:5].sum() < theirs[250:].sum() + theirs[:5].sum():
        # Clipped tones cannot be brought back, so the picture with fewer of them is the one mapped.
        first, second, ours, theirs = second, first, theirs, ours
    levels = np.flatnonzero(theirs)
    matched = ours.cumsum().searchsorted((theirs.cumsum() - theirs / 2)[levels])
    curve = np.arange(256) + np.interp(np.arange(256), levels, matched - levels)
    return first - cv2.LUT(second, curve.clip(0, 255).astype(np.float32))


def _grey_like(grey: Pixels, coloured: Pixels) -> Pixels:
    """Programs weigh the channels differently, so the weights are fitted by ridge regression."""
    samples, wanted = coloured[::3, ::3].reshape(-1, 3).astype(float), grey[::3, ::3, 1].ravel()
    chroma = samples[:, [0, 2]] - samples[:, 1:2]
    normal = chroma.T @ chroma + 4 * len(chroma) * np.eye(2)
    # The limits span BT.709 and the plain mean, and shut out a twin that is really black or white.
    red, blue = np.linalg.solve(normal, chroma.T @ (wanted - samples @ _LUMA)).clip(-0.1, 0.25)
    weights = _LUMA + np.array([red, -red - blue, blue])
    return cv2.transform(coloured, np.tile(weights, (3, 1)))
