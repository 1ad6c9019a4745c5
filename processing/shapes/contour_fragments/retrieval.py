"""Re-rank by diffusion, so that shapes joined by a chain of look-alikes come close."""

from dataclasses import dataclass

import numpy as np

from processing.arrays import Floats
from processing.numeric import unit


@dataclass(frozen=True)
class DiffusionParameters:
    """Chosen for the bull's-eye score on the first 35 classes of MPEG-7."""

    neighbours: int = 9
    sharpness: float = 4  # Of the Gaussian affinity.
    restart: float = 0.3  # The weight of the first affinities in each round.
    rounds: int = 20
    reciprocal_ranks: float = 15  # The scale over which a reciprocal neighbour's weight falls.


PARAMETERS = DiffusionParameters()


def diffused(likeness: Floats, neighbours: int = PARAMETERS.neighbours) -> Floats:
    """New similarities from n x n cosines, by regularised diffusion (Bai et al. 2017)."""
    from scipy import sparse

    gaps = np.sqrt(np.maximum(2 - likeness - _reciprocal_similarity(likeness), 0))
    ordered = np.sort(gaps, axis=1)[:, : min(3 * neighbours, len(gaps))]
    widths = ordered.mean(axis=1) + 1e-9
    affinity = np.exp(-PARAMETERS.sharpness * gaps**2 / np.outer(widths, widths))
    links = affinity * (gaps <= ordered[:, min(neighbours, len(gaps)) - 1, None])
    links = (links + links.T) / 2
    np.fill_diagonal(links, 0)
    np.fill_diagonal(links, links.max(axis=1) + 1e-12)
    degrees = np.sqrt(links.sum(axis=1))
    step = sparse.csr_array(links / np.outer(degrees, degrees))
    result = start = step.toarray()
    for _ in range(PARAMETERS.rounds):
        result = (1 - PARAMETERS.restart) * (step @ (step @ result).T) + PARAMETERS.restart * start
    scale = np.sqrt(result.diagonal())
    return result / np.outer(scale, scale)


def _reciprocal_similarity(likeness: Floats) -> Floats:
    """Cosines between the shapes' soft sets of k-reciprocal nearest neighbours."""
    ranks = np.argsort(np.argsort(-likeness, axis=1, kind="stable"), axis=1)
    mutual = unit(np.exp(-(ranks + ranks.T) / PARAMETERS.reciprocal_ranks))
    return mutual @ mutual.T
