"""The two small networks that are trained for a VAE. The format depends on neither."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ..format.constants import LUMA
from .resample import resample
from .whitening import FLOOR, inverse_variance, slopes, slopes_adjoint, soften

WEIGHTS = Path(__file__).parents[1] / "weights"
YCC = (LUMA, (-0.169, -0.331, 0.5), (0.5, -0.419, -0.081))


class _Trunk(nn.Module):
    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for _ in range(blocks)
        )
        self.last = nn.Conv2d(width, outputs, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.first(maps.contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            maps = maps + block(maps)
        return self.last(maps).float().contiguous()


class Reader(nn.Module):
    """`score`, with a learned guess at the picture's own slopes and at how far to trust each."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = _Trunk(4 * 11, 40, 3, 4 * 4)

    def forward(self, rgb: Tensor) -> Tensor:
        """(B, 3, H, W) in levels, about two samples a cell, to (B, H, W)."""
        batch, _, height, width = rgb.shape
        rgb = F.pad(rgb, (0, width % 2, 0, height % 2), mode="replicate")
        planes = (rgb[:, None] * rgb.new_tensor(YCC)[:, :, None, None]).sum(2)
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


@dataclass(frozen=True)
class Preview:
    """What the decoder will make of a latent, and of a small change to it."""

    luma: Tensor  # (B, 2H, 2W) in levels
    gains: Tensor  # (B, 3, C, H, W): levels of Y, Cb and Cr for a unit of each channel
    jitter: (
        Tensor  # (B, C, C, H, W): a change's product with this has the norm of the RMS error that it causes
    )
    direction: (
        Tensor  # (B, C, H, W): the unit change that moves brightness most for that error, and not colour
    )

    def hedged(self) -> "Preview":
        """Turned halfway to the steepest direction, since a model of error flatters its own optimum."""
        return replace(self, direction=F.normalize(self.direction + F.normalize(self.gains[:, 0])))

    def gain(self) -> Tensor:
        """(B, H, W): levels of luma for a unit along `direction`."""
        return (self.gains[:, 0] * self.direction).sum(1)

    def error(self, change: Tensor) -> Tensor:
        """(B, H, W): squared levels of error, shifted detail included. No change is taken to be free."""
        shaped = (self.jitter * change[:, None]).sum(2).square().sum(1)
        return shaped + 0.03 * self.jitter.square().sum((1, 2)) * change.square().sum(1)


class Previewer(nn.Module):
    """Stands in for the decoder, which a sampler does not have and could not afford."""

    base: Tensor

    def __init__(self, channels: int = 4) -> None:
        super().__init__()
        self.heads = [4, 1, 1, 3 * channels, channels * channels, channels]
        self.trunk = _Trunk(channels, 48, 2, sum(self.heads))
        self.linear = nn.Conv2d(channels, 1, 1)
        self.register_buffer("base", torch.zeros(3, channels))  # the mean gains

    def forward(self, latent: Tensor) -> Preview:
        channels = latent.shape[1]
        detail, size, cost, gains, jitter, turn = self.trunk(latent).split(self.heads, 1)
        even = torch.eye(channels, device=latent.device)[:, :, None, None]
        coarse = resample(
            self.linear(latent)[:, 0].float(), (2 * latent.shape[2], 2 * latent.shape[3]), lobes=1
        )
        base = self.base[:, :, None, None]
        return Preview(
            luma=128 + 64 * coarse + 32 * F.pixel_shuffle(detail, 2)[:, 0],
            gains=(base + 4 * gains.unflatten(1, (3, channels))) * size[:, None].exp(),
            jitter=(even + jitter.unflatten(1, (channels, channels))) * (24 * cost[:, None].exp()),
            direction=F.normalize(F.normalize(base[0], dim=0) + turn / 2, dim=1),
        )


@cache
def load_reader(path: Path, device: torch.device) -> Reader:
    with torch.inference_mode(False):
        return _loaded(Reader(), path).to(device)


@cache
def load_previewer(name: str, device: torch.device) -> Previewer:
    with torch.inference_mode(False):
        return _loaded(Previewer(), WEIGHTS / f"previewer-{name}.safetensors").to(device)


Net = TypeVar("Net", bound=nn.Module)


def _loaded(net: Net, path: Path) -> Net:
    net.load_state_dict(load_file(path))
    return net.requires_grad_(False).eval()
