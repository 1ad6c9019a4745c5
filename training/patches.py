"""Fit the probe that finds objects with DINOv2, and write processing/models/patches.npz."""

import cv2
import numpy as np
from sklearn.linear_model import Ridge

from benchmarks.harness import arguments
from imglean.stages.models import fetch_networks
from processing.models import FOLDER
from processing.neural.encoders import PATCH_GRID
from processing.neural.objects import CELLS, patch_features
from training.scenes import Scenes

if __name__ == "__main__":
    fetch_networks()
    scenes, features, targets = Scenes(arguments(__doc__).data), [], []
    mirrored = [(rgb[:, ::-1].copy(), mask[:, ::-1].copy()) for rgb, mask in scenes.real]
    for rgb, mask in [*scenes.real, *mirrored]:
        features.append(patch_features(rgb))
        grid = cv2.resize(mask, (PATCH_GRID * CELLS,) * 2, interpolation=cv2.INTER_AREA)
        cells = grid.reshape(PATCH_GRID, CELLS, PATCH_GRID, CELLS).transpose(0, 2, 1, 3)
        targets.append(cells.reshape(-1, CELLS**2) / 127.5 - 1)
    features = np.vstack(features)[:, :-1]
    scales = features.std(axis=0)
    scales[-768:] *= 3.3  # The tokens know the training classes, so they are held back.
    fit = Ridge(1500).fit(features / scales, np.vstack(targets))
    weights = np.vstack([fit.coef_.T / scales[:, None], fit.intercept_]).astype(np.float32)
    np.savez_compressed(FOLDER / "patches.npz", weights=weights)
