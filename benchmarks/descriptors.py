"""Descriptors for k-means: Fourier terms of perturbed real outlines, and SIFT of real photos."""

import cv2
import numpy as np

from processing.shapes.fourier import FREQUENCIES, describe


def fourier_terms(data, count=1_000_000):
    """Each outline's 24 lowest complex terms, as 48 numbers, under random stretches and noise."""
    shapes = []
    for file in sorted((data / "silhouettes").rglob("*.png")):
        mask = (cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) > 127).astype(np.uint8)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        shapes.append(describe(max(contours, key=cv2.contourArea)[:, 0]).terms[:24])
    random = np.random.default_rng(0)

    def noise(*shape):
        return random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    terms = np.array(shapes, np.complex64)[random.integers(len(shapes), size=count)]
    opposite = terms[:, np.arange(24) ^ 1].conj()  # z + e * conj(z) is a stretch.
    terms += 0.05 * noise(count, 1) * opposite + noise(count, 24) * (
        0.02 / np.abs(FREQUENCIES[:24])
    ).astype("f4")
    return (
        (terms / np.linalg.norm(terms, axis=1, keepdims=True))
        .astype(np.complex64, order="C")
        .view(np.float32)
    )


def sift(data, count=300_000):
    found, detector = [], cv2.SIFT_create()
    for file in sorted([*(data / "photos").glob("*.jpg"), *(data / "pools").rglob("*.jpg")]):
        found.append(
            detector.detectAndCompute(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), None)[1]
        )
        if sum(map(len, found)) >= count:
            break
    return np.random.default_rng(0).permutation(np.vstack([part for part in found if len(part)]))[
        :count
    ]
