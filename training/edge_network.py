"""Train the network that moves a coarse mask's edge onto the picture's own. Needs torch."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from training.instance_network import GRID, cell_places, convolution, doubled, overlap_loss, targets
from training.instance_scenes import SIDE

CROP, BATCH, STEPS = 64, 16, 2500


class EdgeNetwork(nn.Module):
    """A small U-Net. Its sides must be multiples of 8."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(
            [
                convolution(8, 8),
                convolution(8, 16, 2),
                convolution(16, 32, 2),
                convolution(32, 32, 2),
            ]
        )
        self.narrow = nn.ModuleList(
            [nn.Conv2d(wide, narrow, 1) for wide, narrow in [(16, 8), (32, 16), (32, 32)]]
        )
        self.up = nn.ModuleList([convolution(width, width) for width in (8, 16, 32)])
        self.out = nn.Conv2d(8, 1, 1)

    def forward(self, pixels, coarse):
        """From batch x rows x columns x RGB, and the coarse log odds, to better log odds."""
        colours, coarse = pixels.permute(0, 3, 1, 2) / 64 - 2, coarse[:, None].clamp(-6, 6)
        probability = coarse.sigmoid()

        def difference(weights):
            """From the nearby mean colour under the weights, as in alpha matting."""
            sums = functional.avg_pool2d(torch.cat([colours * weights, weights], 1), 4)
            sums = functional.avg_pool2d(sums, 5, 1, 2)
            means = sums[:, :3] / (sums[:, 3:] + 1e-4)
            means = functional.interpolate(means, scale_factor=4.0, mode="bilinear")
            return (colours - means).abs().sum(1, keepdim=True)

        inside, outside = difference(probability**3), difference((1 - probability) ** 3)
        cues = [inside / 2, outside / 2, 2 * (outside - inside) / (outside + inside + 0.1)]
        values, skips = torch.cat([colours, coarse / 3, 4 * probability - 2, *cues], 1), []
        for layer in self.down:
            skips.append(values := layer(values))
        for level in (2, 1, 0):
            values = self.up[level](doubled(self.narrow[level](values)) + skips[level])
        return (0.7 * coarse + 2 * self.out(values))[:, 0]


def coarse_maps(network, pictures, features):
    """The instance network's log odds, with its dropout on, as if the pictures were new to it."""
    network.eval().training = True
    for picture, own in zip(pictures, features, strict=True):
        inputs = (torch.tensor(plane[None]).float() for plane in (own, targets(picture)[0]))
        with torch.no_grad():
            yield network(*inputs, cell_places(GRID))[0][0, 0].numpy()


def example(picture, log_odds, random):
    """A crop at the edge of one instance: its pixels, coarse log odds and true mask."""
    truth = picture.labels > 0
    coarse = cv2.resize(log_odds, (SIDE, SIDE))
    if picture.has_instances and picture.labels.max() > 1:
        own = picture.labels == random.choice(picture.labels[truth])
        near = (cv2.blur(mask.astype("f4"), (17, 17)) for mask in (own, truth & ~own))
        share = np.roll(np.subtract(*near), random.integers(-3, 4, 2), (0, 1))
        coarse, truth = (
            np.minimum(
                coarse, 10 * share + 6 * (cv2.blur((truth & ~own).astype("f4"), (17, 17)) == 0)
            ),
            own,
        )
    truth = truth.astype(np.float32)
    if random.random() < 0.25:  # As when an earlier result is enlarged.
        blurred = cv2.GaussianBlur(truth, (0, 0), random.uniform(1, 3))
        coarse = random.uniform(6, 14) * (blurred - 0.5)
    edge = np.argwhere(truth[1:] != truth[:-1])
    y, x = edge[random.integers(len(edge))] if len(edge) else (SIDE // 2,) * 2
    turn = cv2.getRotationMatrix2D(
        (float(x), float(y)), 90 * random.integers(4), random.choice([1, 1, 1.4])
    )
    turn[:, 2] += np.rint(CROP / 2 - np.array([x, y]) + random.uniform(-16, 16, 2))
    rgb, coarse, truth = (
        cv2.warpAffine(plane, turn, (CROP, CROP), borderMode=cv2.BORDER_REPLICATE)
        for plane in (picture.rgb, coarse, truth)
    )
    # The network errs more on pictures that it was not trained on, so errors are added.
    noise = cv2.resize(
        random.normal(size=(5, 5, 3)).astype("f4"), (CROP, CROP), interpolation=cv2.INTER_CUBIC
    )
    places = np.indices((CROP, CROP), np.float32)[::-1].transpose(1, 2, 0)
    moved = places + random.uniform(0, 1.5) * noise[..., :2]
    coarse = cv2.remap(coarse, moved, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    coarse = coarse + random.uniform(0, 1.2) * noise[..., 2]
    return rgb[..., random.permutation(3)] if random.random() < 0.3 else rgb, coarse, truth


def trained(pictures, maps, steps):
    """`maps` are the pictures' `coarse_maps`."""
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), EdgeNetwork().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, steps, pct_start=0.08)
    for step in range(steps):
        chosen = random.integers(len(pictures), size=BATCH // 2).repeat(2)
        batch = [example(pictures[index], maps[index], random) for index in chosen]
        pixels, coarse, truth = (
            torch.tensor(np.array(planes)).float() for planes in zip(*batch, strict=True)
        )
        loss = overlap_loss(network(pixels, coarse).flatten(1), truth.flatten(1)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network.eval()
