"""Fit PCA to DINOv2's patch tokens, and write processing/weights/patch_whitening.npz."""

import numpy as np

from cluster.progress import Progress
from imglean.models.dino import Dino
from processing.networks.dino import dino_grids
from processing.weights import FOLDER
from training.arguments import arguments
from training.pasting import backgrounds

if __name__ == "__main__":
    Dino().fetch(Progress())
    grids = (dino_grids([rgb], 224) for rgb in backgrounds(arguments(__doc__).data, seen=True))
    tokens = np.vstack([grid.reshape(-1, grid.shape[-1]) for grid in grids])
    variances, axes = np.linalg.eigh(np.cov(tokens.T))
    whitening = axes / np.sqrt(variances + variances.mean())
    np.savez_compressed(
        FOLDER / "patch_whitening.npz",
        mean=tokens.mean(axis=0),
        whitening=whitening.astype(np.float16),
    )
