"""Measure DINOv2's patch tokens on ordinary photos, and write processing/models/looks.npz."""

import numpy as np
from imglean.stages.models import fetch_networks

from processing.networks.dino import dino_grids
from processing.weights import FOLDER
from training.arguments import arguments
from training.pasting import backgrounds

if __name__ == "__main__":
    fetch_networks()
    grids = (dino_grids([it], 224) for it in backgrounds(arguments(__doc__).data, seen=True))
    tokens = np.vstack([it.reshape(-1, it.shape[-1]) for it in grids])
    variances, axes = np.linalg.eigh(np.cov(tokens.T))
    whitening = axes / np.sqrt(variances + variances.mean())
    np.savez_compressed(
        FOLDER / "looks.npz", mean=tokens.mean(axis=0), whitening=whitening.astype(np.float16)
    )
