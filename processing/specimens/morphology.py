"""Morphology with a disc of a given diameter in pixels, on masks or on grey values."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from processing.arrays import Integers, Pixels

Image = NDArray[Any]


def dilated(image: Image, diameter: int) -> Image:
    return cv2.dilate(image, _disc(diameter))


def eroded(image: Image, diameter: int) -> Image:
    return cv2.erode(image, _disc(diameter))


def opened(image: Image, diameter: int) -> Image:
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, _disc(diameter))


def closed(image: Image, diameter: int) -> Image:
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, _disc(diameter))


def filled(mask: Pixels) -> Pixels:
    """The mask with its holes filled."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros_like(mask), contours, -1, (1,), cv2.FILLED)


def labelled(mask: Pixels) -> Integers:
    """A number from 1 for each connected component, and 0 elsewhere."""
    return np.asarray(cv2.connectedComponents(mask)[1], np.int32)


def _disc(diameter: int) -> Image:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
