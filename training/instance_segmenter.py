"""Train the neural segmenter, and write instances.onnx and edges.onnx in processing/weights/.

It needs torch, and takes about a quarter of an hour on one core.
"""

import numpy as np
import torch

from cluster.progress import Progress
from imglean.models.dino import Dino
from processing.segmentation import edges, instances
from processing.segmentation.patch_features import patch_features
from training import edge_network, instance_network
from training.arguments import arguments
from training.instance_network import GRID, cell_places
from training.instance_scenes import InstanceScenes

PASTED, SHOP_PHOTOS = 1000, 600


def features_of(pictures):
    return [patch_features(picture.rgb, GRID).astype(np.float16) for picture in pictures]


def export(network, file, **inputs):
    """Write the network as an ONNX graph that takes grids of any size."""
    axes = {
        name: {axis + (name != "places"): f"{name}_{axis}" for axis in (0, 1)} for name in inputs
    }
    torch.onnx.export(
        network,
        tuple(inputs.values()),
        file,
        input_names=[*inputs],
        dynamic_axes=axes,
        dynamo=False,
    )


def export_instances(network, file):
    channels = network.tokens.in_features + network.cues.in_features
    features, pixels = torch.zeros(1, GRID, GRID, channels), torch.zeros(1, 8 * GRID, 8 * GRID, 3)
    export(network, file, features=features, pixels=pixels, places=cell_places(GRID))


def export_edges(network, file):
    export(network, file, pixels=torch.zeros(1, 64, 64, 3), coarse=torch.zeros(1, 64, 64))


def train_edges(network, pictures, features):
    fine = [
        index for index, picture in enumerate(pictures) if picture.is_fine and picture.labels.any()
    ]
    pictures = [pictures[index] for index in fine]
    maps = edge_network.coarse_maps(network, pictures, (features[index] for index in fine))
    return edge_network.trained(pictures, list(maps), edge_network.STEPS)


if __name__ == "__main__":
    Dino().fetch(Progress())
    scenes = InstanceScenes(arguments(__doc__).data)
    pictures = list(scenes.all(PASTED))
    features = features_of(pictures)
    torch.manual_seed(0)
    network = instance_network.InstanceNetwork(features[0].shape[-1])
    instance_network.train(network, pictures, features, steps=3200, rate=2.5e-3)
    export_edges(train_edges(network, pictures, features), edges.GRAPH)
    harder = list(scenes.harder(SHOP_PHOTOS))
    features += features_of(harder)
    instance_network.train(network, pictures + harder, features, steps=2200, rate=1.5e-3)
    export_instances(network, instances.GRAPH)
