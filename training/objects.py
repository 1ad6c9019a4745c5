"""Train the U-Net that finds objects, and write processing/weights/objects.npz. Needs torch."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from processing.segmentation.cues import SIDE, cues
from processing.segmentation.unet import WIDTHS
from processing.weights import FOLDER
from training.arguments import arguments
from training.scenes import Scenes

SCENES, STEPS, BATCH = 14_000, 4000, 16


class Network(nn.ModuleDict):
    """What `object_log_odds` computes, before the batch norms are folded in."""

    def __init__(self, cue_count):
        def layer(inputs, outputs):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

        super().__init__({"middle": layer(WIDTHS[-1], WIDTHS[-1])})
        for level, width in enumerate(WIDTHS):
            self[f"down{level}"] = layer((cue_count, *WIDTHS)[level], width)
            if level < len(WIDTHS) - 1:
                self[f"narrow{level}"] = nn.Conv2d(WIDTHS[level + 1], width, 1, bias=False)
                self[f"up{level}"] = layer(width, width)
        self["out"] = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, values):
        skips = []
        for level in range(len(WIDTHS)):
            values = self[f"down{level}"](functional.max_pool2d(values, 2) if level else values)
            skips.append(values)
        values = self["middle"](values)
        for level in reversed(range(len(WIDTHS) - 1)):
            narrowed = self[f"narrow{level}"](values)
            doubled = functional.interpolate(narrowed, scale_factor=2, mode="bilinear")
            values = self[f"up{level}"](doubled + skips[level])
        return self["out"](values)[:, 0]

    def arrays(self):
        arrays = {}
        for name, module in self.eval().items():
            if isinstance(module, nn.Sequential):
                module = nn.utils.fuse_conv_bn_eval(module[0], module[1])
            arrays[name] = module.weight.permute(2, 3, 1, 0).squeeze()
            if module.bias is not None:
                arrays[f"{name}_bias"] = module.bias
        return {name: array.detach().numpy().astype(np.float16) for name, array in arrays.items()}


def trained(scenes, steps):
    """`scenes` are pictures and masks."""
    planes, masks = zip(*map(_on_grid, scenes), strict=True)
    planes, masks = torch.from_numpy(np.array(planes)), torch.from_numpy(np.array(masks))
    torch.manual_seed(0)
    network = Network(planes.shape[-1])
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, steps, pct_start=0.1)
    for step in range(steps):
        batch = torch.randint(len(masks), (BATCH,))
        values, truth = planes[batch].float(), masks[batch] / 255
        if step % 2:
            values, truth = values.flip(2), truth.flip(2)
        log_odds = network(values.permute(0, 3, 1, 2))
        probability = log_odds.sigmoid()
        shared = (probability * truth).sum((1, 2))
        overlap = (shared / ((probability + truth).sum((1, 2)) - shared + 1)).mean()
        loss = functional.binary_cross_entropy_with_logits(log_odds, truth) + 0.5 * (1 - overlap)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network


def _on_grid(scene):
    rgb, mask = scene
    return cues(rgb).astype(np.float16), cv2.resize(
        mask, (SIDE, SIDE), interpolation=cv2.INTER_AREA
    )


if __name__ == "__main__":
    scenes = Scenes(arguments(__doc__).data)
    network = trained((scenes.scene() for _ in range(SCENES)), STEPS)
    np.savez_compressed(FOLDER / "objects.npz", **network.arrays())
