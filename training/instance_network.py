"""Train the head that finds instances from DINOv2's patches, and export it. Needs torch."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from processing.segmentation import grouping
from processing.segmentation.patch_features import TOKEN_CHANNELS

GRID, WIDTH, BATCH, SEEDS = 20, 96, 8, 24


def convolution(inputs, outputs, stride=1):
    layer = nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def doubled(values):
    return functional.interpolate(values, scale_factor=2.0, mode="bilinear")


class Block(nn.Module):
    """A transformer block. A depthwise convolution tells it of positions, on a grid of any size."""

    def __init__(self):
        super().__init__()
        self.local = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * 64))
        self.project = nn.Linear(64, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, grid, places):
        """`grid` is batch x rows x columns x width. `places` holds each cell's (x, y)."""
        grid = grid + self.local(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        tokens = grid.flatten(1, 2)
        heads = self.qkv(tokens).reshape(tokens.shape[0], -1, 3, 2, 32).permute(2, 0, 3, 1, 4)
        # The values carry their places, so a cell learns where those that it attends to lie.
        places = 4 * places.flatten(0, 1)
        values = torch.cat([heads[2][..., 2:], places.expand_as(heads[2][..., :2])], 3)
        attended = functional.scaled_dot_product_attention(
            heads[0], heads[1], values.type_as(heads)
        )
        attended = torch.cat([attended[..., :-2], attended[..., -2:] - places], 3)
        tokens = tokens + self.project(attended.transpose(1, 2).flatten(2))
        return (tokens + self.mlp(tokens)).reshape(grid.shape)


class InstanceNetwork(nn.Module):
    """From patch features and pixels to two foreground maps and an embedding of instances."""

    def __init__(self, channels):
        super().__init__()
        self.tokens = nn.Linear(TOKEN_CHANNELS, WIDTH)
        self.cues = nn.Linear(channels - TOKEN_CHANNELS, WIDTH)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.fine, self.middle = convolution(3, 16, 2), convolution(16, 24, 2)
        self.narrow_middle, self.narrow_fine = nn.Conv2d(WIDTH, 24, 1), nn.Conv2d(32, 16, 1)
        self.up_middle = nn.Sequential(convolution(48, 32), convolution(32, 32))
        self.up_fine = convolution(16, 16)
        self.coarse_out, self.fine_out = nn.Conv2d(WIDTH, 13, 1), nn.Conv2d(16, 2, 1)
        self.middle_out = nn.Conv2d(32, 11, 1)

    def forward(self, features, pixels, places):
        """`pixels` has 8 x 8 for each patch. Gives log odds of "prominent object" and "any object"
        with 4 x 4 cells for each patch, and with 2 x 2 the embedding that `affinities` reads."""
        tokens = features[..., :TOKEN_CHANNELS]
        if self.training:  # The tokens know the training classes, so they are held back.
            tokens = tokens * functional.dropout(torch.ones_like(tokens[:, :1, :1]), 0.3)
        grid = 0.6 * self.tokens(tokens) + self.cues(features[..., TOKEN_CHANNELS:])
        for block in self.blocks:
            grid = block(grid, places)
        grid = grid.permute(0, 3, 1, 2)
        fine = self.fine(pixels.permute(0, 3, 1, 2) / 64 - 2)
        middle = self.up_middle(
            torch.cat([doubled(self.narrow_middle(grid)), self.middle(fine)], 1)
        )
        fine = self.up_fine(doubled(self.narrow_fine(middle)) + fine)
        coarse = doubled(self.coarse_out(grid).float())
        embedding = 0.3 * (coarse[:, 2:] + self.middle_out(middle))
        return doubled(coarse[:, :2]) + self.fine_out(fine), embedding.permute(0, 2, 3, 1)


def cell_places(side):
    return torch.from_numpy(grouping.cell_places(side))


def affinities(embedding, seeds):
    """The torch twin of `processing.segmentation.grouping.affinities`, for batches."""
    places = cell_places(embedding.shape[1])
    centres = (places + 0.3 * embedding[..., :2]).flatten(1, 2)
    sharpness, looks = embedding[..., 2].flatten(1), embedding[..., 3:].flatten(1, 2)
    rows = torch.arange(len(embedding))[:, None]

    def squared_distances(points):
        own = points[rows, seeds]
        return (own**2).sum(2)[..., None] + (points**2).sum(2)[:, None] - 2 * own @ points.mT

    scale = 60 * sharpness[rows, seeds].clamp(-3, 3).exp()[..., None]
    return 4 - scale * squared_distances(centres) - squared_distances(looks)


def overlap_loss(log_odds, truth, weights=1):
    """Cross-entropy and soft IoU, over the last axis."""
    probability = log_odds.sigmoid() * weights
    shared = (probability * truth).sum(-1)
    overlap = (shared + 1) / ((probability + truth).sum(-1) - shared + 1)
    entropy = functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none")
    return (entropy * weights).mean(-1) + 1 - overlap


def targets(picture):
    """The network's pixels, the soft foreground, the labels, and how to draw seeds from them."""
    pixels = cv2.resize(picture.rgb, (8 * GRID,) * 2, interpolation=cv2.INTER_AREA)
    mask = cv2.resize(
        (picture.labels > 0).astype("f4"), (4 * GRID,) * 2, interpolation=cv2.INTER_AREA
    )
    labels = cv2.resize(picture.labels, (2 * GRID,) * 2, interpolation=cv2.INTER_NEAREST_EXACT)
    odds = (labels > 0) / np.sqrt(np.bincount(labels.ravel())[labels]) + 1e-9
    is_known = picture.has_instances and labels.any()
    return pixels, mask, labels, odds, np.array([picture.is_salient, is_known], "f4")


def loss_of(network, features, pixels, mask, labels, odds, kinds):
    with torch.autocast("cpu", torch.bfloat16):
        maps, embedding = network(features, pixels.float(), cell_places(GRID))
    maps, mask, labels = maps.flatten(2), mask.flatten(1), labels.flatten(1)
    is_salient, is_known = kinds.T
    loss = is_salient * overlap_loss(maps[:, 0], mask)
    # Where only prominent objects are labelled, the background may well hold others.
    trust = 1 - 0.85 * is_salient[:, None] * (1 - mask)
    loss = loss + (1 - 0.7 * is_salient) * overlap_loss(maps[:, 1], mask, trust)
    seeds = torch.multinomial(odds.flatten(1), SEEDS, replacement=True)
    is_same = (labels[:, None] == labels.gather(1, seeds)[..., None]).float()
    inside = (labels > 0).float()[:, None]
    apart = overlap_loss(affinities(embedding, seeds), is_same * inside, inside).mean(1)
    return (loss + is_known * apart).mean()


def train(network, pictures, features, steps, rate, report=None):
    """`features` has the `patch_features` of each picture."""
    planes = [
        torch.from_numpy(np.array(plane)) for plane in zip(*map(targets, pictures), strict=True)
    ]
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.08)
    for step in range(steps):
        batch = torch.randint(len(pictures), (BATCH,))
        *grids, kinds = (plane[batch] for plane in planes)
        grids = [
            torch.from_numpy(np.array([features[index] for index in batch])).bfloat16(),
            *grids,
        ]
        if step % 2:
            grids = [grid.flip(2) for grid in grids]
        if step % 7 == 0:
            grids = [grid.transpose(1, 2).contiguous() for grid in grids]
        loss = loss_of(network.train(), *grids, kinds)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            report(step, loss.item(), network) if report else print(
                f"step {step}: loss {loss.item():.3f}", flush=True
            )
    return network.eval()
