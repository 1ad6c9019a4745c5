"""Train the U-Net with DINOv2's hints, and write processing/models/hinted_objects.npz."""

import numpy as np
from imglean.stages.models import fetch_networks

from processing.segmentation.hints import patch_features
from processing.weights import FOLDER
from training.arguments import arguments
from training.objects import trained
from training.scenes import Scenes

SCENES, STEPS = 4000, 3000

if __name__ == "__main__":
    fetch_networks()
    maker = Scenes(arguments(__doc__).data)
    scenes = [*maker.real, *(maker.scene(real_share=0.8) for _ in range(SCENES))]
    hints = np.array([patch_features(rgb) for rgb, _ in scenes])
    scales = hints[::10].std(axis=(0, 1, 2))
    scales[-768:] *= 3.3  # The tokens know the training classes, so they are held back.
    hints /= scales
    arrays = trained(scenes, STEPS, hints).arrays()
    arrays["hints"] = arrays["hints"] / scales[:, None]
    np.savez_compressed(FOLDER / "hinted_objects.npz", **arrays)
