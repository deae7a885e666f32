"""Networks that were trained through the decoders of SD and SDXL. The format depends on none of them."""

from functools import cache
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..embed.layout import Layout
from ..format.constants import CELL
from ..signal.networks import WEIGHTS, Trunk, loaded
from ..signal.resample import resample

NETWORKS = ("sd15", "sdxl")
CHANNELS = 4
_GATES = 32
_UNIT = 0.03  # about the change of the latent that adds a level of grey


class Adapter(nn.Module):
    """A trunk sees the latent, and gives luma and gates. The gates steer a filter from pattern to latent."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk(2 * CHANNELS, 64, 3, 4 + 2 * _GATES)
        self.linear = nn.Conv2d(CHANNELS, 4, 3, padding=1, padding_mode="replicate")
        self.filters = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 5 if inputs == 1 else 3, padding="same", bias=False)
            for inputs, outputs in pairwise([1, _GATES, _GATES, CHANNELS])
        )

    def luma(self, latent: Tensor) -> Tensor:
        """What the decoder will make of a (B, 4, h, w) latent: (B, 2h, 2w) levels."""
        detail = self._heads(latent)[0].add(self.linear(latent), alpha=2)
        return F.pixel_shuffle(32 * detail + 128, 2)[:, 0]

    def change(self, latent: Tensor, luma: Tensor) -> Tensor:
        """The change of the latent that gives a change of luma, on a layout's `cells` or `fine`."""
        step = CELL / Layout.of(latent.shape, CELL).pitch_of(luma.shape)
        maps = resample(luma, (latent.shape[2], latent.shape[3]), step)[:, None] * _UNIT
        for layer, gate in zip(self.filters, self._heads(latent)[1:], strict=False):
            maps = layer(maps)
            maps = maps.addcmul(maps, gate)
        return self.filters[-1](maps).nan_to_num(0, 0, 0)

    def _heads(self, latent: Tensor) -> list[Tensor]:
        # The decoder normalises over the whole picture, so its gain follows the picture's contrast.
        contrast = latent.std((2, 3), keepdim=True).expand_as(latent)
        return self.trunk(torch.cat([latent, contrast], 1)).split([4, _GATES, _GATES], 1)


@cache
def load_adapter(name: str, device: torch.device) -> Adapter:
    with torch.inference_mode(False):
        return loaded(Adapter(), WEIGHTS / f"adapter-{name}.safetensors").to(device)
