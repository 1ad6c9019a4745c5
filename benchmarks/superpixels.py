"""The segmentation of Arandjelovic and Zisserman, as a peer: a linear SVM on superpixels."""

import cv2
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from processing.clustering.kmeans import kmeans
from processing.clustering.nearest import nearest
from processing.images.decoding import decode
from processing.segmentation.masks import filled

SIDE, SUPERPIXELS, WORDS = 128, 120, 32


class SuperpixelClassifier:
    """Each has its median gradient, its colour and texture words, and its place."""

    def __init__(self, pairs):
        """From files of images and masks."""
        planes = [_planes(image) for image, _ in pairs]
        self._words = [
            kmeans(np.vstack(values)[::40], WORDS).centres
            for values in list(zip(*planes, strict=True))[:2]
        ]
        features, labels = [], []
        for (_, mask), own in zip(pairs, planes, strict=True):
            regions, described = self._described(*own)
            truth = cv2.resize(cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE), (SIDE, SIDE)).ravel()
            features.append(described)
            labels.append(np.bincount(regions, truth) / np.bincount(regions) > 127)
        self._svm = make_pipeline(StandardScaler(), LinearSVC(C=0.01))
        self._svm.fit(np.vstack(features), np.concatenate(labels))

    def mask(self, file):
        regions, described = self._described(*_planes(file))
        mask = filled(self._svm.predict(described)[regions].reshape(SIDE, SIDE).view(np.uint8))
        return cv2.resize(mask * 255, cv2.imread(str(file)).shape[1::-1]) > 127

    def _described(self, colours, textures, gradients):
        places = np.indices((SIDE, SIDE), np.float32).reshape(2, -1).T
        points = np.c_[colours, 2 * places]  # k-means on colour and place, as in SLIC.
        regions = nearest(points, kmeans(points, SUPERPIXELS, max_rounds=8).centres)[0]
        regions = np.unique(regions, return_inverse=True)[1]
        words = [
            nearest(values, centres)[0]
            for values, centres in zip((colours, textures), self._words, strict=True)
        ]

        def describe(inside):
            shares = [
                np.sqrt(np.bincount(plane[inside], minlength=WORDS) / inside.sum())
                for plane in words
            ]
            place = places[inside].mean(axis=0) / SIDE - 0.5
            return np.r_[np.log1p(np.median(gradients[inside])), *shares, place, place**2]

        return regions, np.array(
            [describe(regions == region) for region in range(regions.max() + 1)]
        )


def _planes(file):
    rgb = cv2.resize(decode(file.read_bytes()).rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
    responses = [
        np.abs(cv2.Sobel(cv2.GaussianBlur(lab[..., 0], (0, 0), blur), -1, *order)).ravel()
        for blur in (0.7, 1.5, 3)
        for order in ((1, 0), (0, 1), (2, 0), (0, 2))
    ]
    return lab.reshape(-1, 3), np.log1p(np.stack(responses, axis=1)), np.hypot(*responses[:2])
