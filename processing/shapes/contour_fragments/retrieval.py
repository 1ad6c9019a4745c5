"""Re-rank by diffusion, so that shapes joined by a chain of look-alikes come close."""

import numpy as np

from processing.arrays import Floats
from processing.numeric import unit

_SHARPNESS = 4
_NEAR_RANKS = 15


def diffused(likeness: Floats, neighbours: int = 9, keep: float = 0.3, rounds: int = 20) -> Floats:
    """From the cosines between all pairs, by a walk on the graph of pairs (Bai et al. 2017)."""
    from scipy import sparse

    gaps = np.sqrt(np.maximum(2 - likeness - _shared_neighbours(likeness), 0))
    ordered = np.sort(gaps, axis=1)[:, : min(3 * neighbours, len(gaps))]
    widths = ordered.mean(axis=1) + 1e-9
    affinity = np.exp(-_SHARPNESS * gaps**2 / np.outer(widths, widths))
    links = affinity * (gaps <= ordered[:, min(neighbours, len(gaps)) - 1, None])
    links = (links + links.T) / 2
    np.fill_diagonal(links, 0)
    np.fill_diagonal(links, links.max(axis=1) + 1e-12)
    degrees = np.sqrt(links.sum(axis=1))
    step = sparse.csr_array(links / np.outer(degrees, degrees))
    result = start = step.toarray()
    for _ in range(rounds):
        result = (1 - keep) * (step @ (step @ result).T) + keep * start
    scale = np.sqrt(result.diagonal())
    return result / np.outer(scale, scale)


def _shared_neighbours(likeness: Floats) -> Floats:
    """Cosines between the shapes' sets of mutual neighbours, which a chance likeness lacks."""
    ranks = np.argsort(np.argsort(-likeness, axis=1, kind="stable"), axis=1)
    mutual = unit(np.exp(-(ranks + ranks.T) / _NEAR_RANKS))
    return mutual @ mutual.T
