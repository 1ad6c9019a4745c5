"""Improve masks with SAM 2.1 (Ravi et al., 2024), prompted by their boxes. Needs torch."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers

from processing.arrays import Floats, Pixels
from processing.segmentation.edges import refine_edges

_SIDE = 512  # A quarter of the work of the 1,024 px that it was trained at.
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406], "f4"), np.array([0.229, 0.224, 0.225], "f4")


@dataclass(frozen=True)
class SamParameters:
    """Chosen on the tuning part of DUTS."""

    weight: float = 0.6  # Of SAM's log odds, in their mean with the given ones.
    limit: float = 6  # Both are first clipped to this.
    min_agreement: float = 0.6  # With a lower IoU, SAM has outlined something else.


PARAMETERS = SamParameters()


def improve_with_sam(rgb: Pixels, maps: list[Floats], folder: Path) -> list[Floats]:
    """Better log odds for each object, at the picture's size. `folder` holds SAM's weights."""
    shown = [index for index, log_odds in enumerate(maps) if (log_odds > 0).any()]
    improved = list(maps)
    if shown:
        for index, options in zip(
            shown, proposals(rgb, [maps[i] > 0 for i in shown], folder), strict=True
        ):
            improved[index] = combined(rgb, maps[index], options)
    return improved


def combined(rgb: Pixels, log_odds: Floats, options: Floats) -> Floats:
    """Average the log odds with the one of SAM's proposals that agrees with them best."""
    mask, limit = log_odds > 0, PARAMETERS.limit
    enlarged = [cv2.resize(option, mask.shape[::-1]) for option in options]
    overlaps = [((option > 0) & mask).sum() / ((option > 0) | mask).sum() for option in enlarged]
    if max(overlaps) < PARAMETERS.min_agreement:
        return log_odds
    own, best = log_odds.clip(-limit, limit), enlarged[np.argmax(overlaps)].clip(-limit, limit)
    return refine_edges(rgb, own + PARAMETERS.weight * (best - own))


def proposals(rgb: Pixels, masks: list[Pixels], folder: Path) -> Floats:
    """SAM's log odds from each mask's box, as masks x 3 x side x side, over the whole picture."""
    network, scale = _network(folder), _SIDE / np.array(rgb.shape[1::-1])
    method = cv2.INTER_AREA if scale.max() < 1 else cv2.INTER_CUBIC
    square = (
        cv2.resize(rgb, (_SIDE, _SIDE), interpolation=method) / np.float32(255) - _MEAN
    ) / _SPREAD
    boxes = np.array([cv2.boundingRect(mask.view(np.uint8)) for mask in masks])
    corners = np.c_[boxes[:, :2] * scale, (boxes[:, :2] + boxes[:, 2:]) * scale].astype("f4")
    with torch.inference_mode():
        output = network(
            torch.from_numpy(square).permute(2, 0, 1)[None].to(network.device),
            input_boxes=torch.from_numpy(corners)[None].to(network.device),
            multimask_output=True,
        )
    return np.asarray(output.pred_masks[0].cpu())


@cache
def _network(folder: Path) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.Sam2Config.from_pretrained(folder)
    config.prompt_encoder_config.image_size = _SIDE
    config.vision_config.backbone_feature_sizes = [[_SIDE // step] * 2 for step in (4, 8, 16)]
    network = transformers.Sam2Model.from_pretrained(folder, config=config, use_safetensors=True)
    return network.eval().to("cuda" if torch.cuda.is_available() else "cpu")
