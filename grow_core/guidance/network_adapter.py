"""Adapters that were trained through the decoders of SD and SDXL. The format depends on none of them."""

from functools import cache, partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..signal.networks import WEIGHTS, Trunk, loaded
from .adapter import Preview

NETWORKS = ("sd15", "sdxl")
CHANNELS = 4
_UNIT = 0.03  # about the change of the latent that adds a level of grey


class NetworkAdapter(nn.Module):
    """A trunk sees the latent, and gives luma and gates. The gates steer a filter from pattern to latent."""

    downscale = 8

    def __init__(self, width: int, blocks: int, gates: int, stages: int) -> None:
        super().__init__()
        self.heads = [4, *[gates] * stages]
        self.trunk = Trunk(2 * CHANNELS, width, blocks, sum(self.heads))
        self.linear = nn.Conv2d(CHANNELS, 4, 3, padding=1, padding_mode="replicate")
        sizes = [1, *self.heads[1:], CHANNELS]
        self.filters = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 5 if inputs == 1 else 3, padding="same", bias=False)
            for inputs, outputs in pairwise(sizes)
        )

    def forward(self, latent: Tensor) -> Preview:
        # The decoder normalises over the whole picture, so its gain follows the picture's contrast.
        contrast = latent.std((2, 3), keepdim=True).expand_as(latent)
        detail, *gates = self.trunk(torch.cat([latent, contrast], 1)).split(self.heads, 1)
        luma = F.pixel_shuffle(32 * detail.add(self.linear(latent), alpha=2) + 128, 2)[:, 0]
        return Preview(luma, partial(self._direction, gates))

    def _direction(self, gates: list[Tensor], change: Tensor) -> Tensor:
        maps = change[:, None] * _UNIT
        for layer, gate in zip(self.filters, gates, strict=False):
            maps = layer(maps)
            maps = maps.addcmul(maps, gate)
        return self.filters[-1](maps)


class Networks(nn.Module):
    """One VAE's pair: a quick adapter for every step, and a fine one for the finish."""

    def __init__(self) -> None:
        super().__init__()
        self.quick = NetworkAdapter(width=32, blocks=1, gates=16, stages=1)
        self.fine = NetworkAdapter(width=64, blocks=3, gates=32, stages=2)


@cache
def load_networks(name: str, device: torch.device) -> Networks:
    with torch.inference_mode(False):
        return loaded(Networks(), WEIGHTS / f"adapter-{name}.safetensors").to(device)
