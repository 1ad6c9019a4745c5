"""The papers' methods, which need no download."""

from collections.abc import Sequence

import numpy as np

from imglean.models.base import Models, PictureEmbedder, StyleJudge
from imglean.models.segmenters import UNetSegmenter
from processing.arrays import Floats, Pixels
from processing.weights import weights_digest


class HistogramEmbedder(PictureEmbedder):
    """HOG, a bag of visual words and a colour histogram, whitened."""

    side = 128

    @property
    def fingerprint(self) -> str:
        return f"histograms 3 {weights_digest('words')} {weights_digest('negatives')}"

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        from processing.ranking.features import appearance

        return np.array([appearance(rgb) for rgb in pictures])

    def general_embeddings(self) -> Floats:
        from processing.ranking.whitening import generic_negatives

        return generic_negatives()


class HistogramStyleJudge(StyleJudge):
    """An SVM on histograms of colour, gradient and texture."""

    reads_embeddings = False

    @property
    def fingerprint(self) -> str:
        return f"histogram style 2 {weights_digest('drawings')}"

    def drawing_probability(self, evidence: Pixels) -> float:
        from processing.filtering.drawings import drawing_probability

        return drawing_probability(evidence)


def build() -> Models:
    return Models("classic", HistogramEmbedder(), HistogramStyleJudge(), UNetSegmenter())
