"""A k-means codebook of fragments, and locality-constrained linear coding (LLC) with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from processing.arrays import Floats, Integers, Points
from processing.clustering.kmeans import kmeans
from processing.compiling import compiled
from processing.shapes.contour_fragments.contexts import MIRRORED, Fragments, fragments_of
from processing.shapes.contour_fragments.parameters import PARAMETERS, TRAINING

NEIGHBOURS = 5
_MAX_SHAPES = 1500  # To learn from.
_RIDGE = PARAMETERS.coding_ridge  # Compiled code reads plain numbers only.


@dataclass(frozen=True)
class Codes:
    """The LLC codes of an outline. Rows are its fragments, and then the same mirrored."""

    words: Integers  # The nearest few,
    weights: Floats  # and how to mix them to come closest to the fragment.
    shares: Floats  # Of the outline's length.
    directions: Floats  # Radians.
    gaps: Floats  # For each word, the squared distance to the nearest fragment.


@dataclass(frozen=True)
class Codebook:
    mean: Floats
    axes: Floats  # Shape contexts are coded along their main principal axes.
    words: Floats

    @classmethod
    def learn(cls, outlines: Sequence[Points], size: int, seed: int) -> "Codebook":
        """Cluster a sample of the outlines' fragments into at most `size` words."""
        random = np.random.default_rng(seed)
        chosen = random.permutation(len(outlines))[:_MAX_SHAPES]
        each = -(-size * TRAINING.samples_for_each_word // len(chosen))
        sample = np.vstack(
            [random.permutation(fragments_of(outlines[index]).contexts)[:each] for index in chosen]
        )
        sample[::2] = sample[::2][:, MIRRORED]
        mean = sample.mean(axis=0)
        sample -= mean
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        main = slice(-TRAINING.dimensions, None)
        axes = axes[:, main] / (variances[main] + 1e-5) ** TRAINING.whitening
        points = random.permutation(sample @ axes)
        start = points[: min(size, len(points) // 4)]
        return cls(mean, axes, kmeans(points, len(start), start=start, max_rounds=6).centres)

    def code(self, fragments: Fragments) -> Codes:
        points = self.projected(fragments)
        words, weights, gaps = _code(points, points @ self.words.T, self.words)
        directions = np.concatenate([fragments.directions, -fragments.directions])
        return Codes(words, weights, np.tile(fragments.shares, 2), directions, gaps)

    def projected(self, fragments: Fragments) -> Floats:
        """The shape contexts along the principal axes: plain rows, and then mirrored ones."""
        plain, mirrored = np.hsplit(fragments.contexts @ self._plain_and_mirrored_axes, 2)
        return np.vstack([plain, mirrored]) - self.mean @ self.axes

    @cached_property
    def _plain_and_mirrored_axes(self) -> Floats:
        return np.hstack([self.axes, self.axes[MIRRORED]])


@compiled
def _code(points: Floats, products: Floats, centres: Floats) -> tuple[Integers, Floats, Floats]:
    count, size = products.shape
    norms = (centres * centres).sum(axis=1)
    words = np.zeros((count, NEIGHBOURS), np.int32)
    weights = np.empty((count, NEIGHBOURS), np.float32)
    gaps = np.full(size, np.inf, np.float32)
    squares, best = np.empty(size, np.float32), np.empty(NEIGHBOURS, np.float32)
    for row in range(count):
        own = (points[row] * points[row]).sum()
        for word in range(size):
            squares[word] = own + norms[word] - np.float32(2) * products[row, word]
            gaps[word] = min(gaps[word], squares[word])
        best[:] = np.inf
        worst = best[-1]
        for word in range(size):
            if squares[word] < worst:
                at = NEIGHBOURS - 1
                while at and best[at - 1] > squares[word]:
                    best[at], words[row, at] = best[at - 1], words[row, at - 1]
                    at -= 1
                best[at], words[row, at] = squares[word], word
                worst = best[-1]
        _reconstruction_weights(points[row], centres, words[row], weights[row])
    return words, weights, gaps


@compiled
def _reconstruction_weights(
    point: Floats, centres: Floats, words: Integers, weights: Floats
) -> None:
    """Least squares with weights that sum to one, by elimination: LAPACK is slow at this size."""
    system = np.ones((NEIGHBOURS, NEIGHBOURS + 1))
    trace = 1e-9
    for a in range(NEIGHBOURS):
        for b in range(a + 1):
            total = np.float32(0)
            for n in range(len(point)):
                total += (centres[words[a], n] - point[n]) * (centres[words[b], n] - point[n])
            system[a, b] = system[b, a] = total
        trace += system[a, a]
    for a in range(NEIGHBOURS):
        system[a, a] += _RIDGE * trace
    for a in range(NEIGHBOURS):
        for b in range(NEIGHBOURS):
            factor = system[b, a] / system[a, a] * (a != b)
            for n in range(a, NEIGHBOURS + 1):
                system[b, n] -= factor * system[a, n]
    for a in range(NEIGHBOURS):
        weights[a] = system[a, NEIGHBOURS] / system[a, a]
    weights /= weights.sum()
