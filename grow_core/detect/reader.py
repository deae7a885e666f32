"""The small reader: a network that scores a picture for the mark. The format does not depend on it."""

from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..format.constants import LUMA
from ..signal.networks import WEIGHTS, Trunk, loaded
from ..signal.whitening import FLOOR, inverse_variance, slopes, slopes_adjoint, soften

BUILT_IN = tuple(sorted(WEIGHTS.glob("reader*.safetensors")))
_YCC = (LUMA, (-0.169, -0.331, 0.5), (0.5, -0.419, -0.081))


class Reader(nn.Module):
    """`score`, with a learned guess at the picture's own slopes and at how far to trust each."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk(4 * 11, 40, 3, 4 * 4)

    def forward(self, rgb: Tensor) -> Tensor:
        """(B, 3, H, W) in levels, about two samples a cell, to (B, H, W)."""
        batch, _, height, width = rgb.shape
        rgb = F.pad(rgb, (0, width % 2, 0, height % 2), mode="replicate")
        planes = (rgb[:, None] * rgb.new_tensor(_YCC)[:, :, None, None]).sum(2)
        steps = slopes(planes.flatten(0, 1)).unflatten(0, (batch, 3))
        weights = inverse_variance(steps[:, 0])
        scale = weights.sqrt()
        colour = steps[:, 1:].flatten(1, 2)
        colour = colour * (soften(colour * colour) + 0.1 / weights.repeat(1, 2, 1, 1)).rsqrt()
        unit = steps[:, 0] * scale
        features = torch.cat(
            [unit, colour, (scale * FLOOR).log() / 2 + 0.5, scale * FLOOR, planes[:, :1] / 128 - 1], 1
        )
        guess, doubt = F.pixel_shuffle(self.trunk(F.pixel_unshuffle(features, 2)), 2).chunk(2, 1)
        return slopes_adjoint((unit - guess) * scale * 2 * doubt.sigmoid())[:, :height, :width]


@cache
def load_reader(path: Path, device: torch.device) -> Reader:
    with torch.inference_mode(False):
        return loaded(Reader(), path).to(device)
