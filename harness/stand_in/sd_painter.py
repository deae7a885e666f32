"""A small diffusion model on SD's latent. Its prompt is a tiny thumbnail, and it invents everything finer.

`benchmarks.training.painter` trains it. It needs no ComfyUI.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

WEIGHTS = Path(__file__).with_suffix(".safetensors")
CHANNELS, PROMPT_PLANES, EMBEDDING = 4, 4, 96


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.RMSNorm(width, eps=1e-4)  # over channels alone, so that any size behaves alike
        self.modulation = nn.Linear(EMBEDDING, 2 * width)
        self.convolutions = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        nn.init.zeros_(self.convolutions[1].weight)

    def forward(self, maps, level):
        gain, bias = self.modulation(level)[..., None, None].chunk(2, 1)
        inner = self.convolutions[0](self.norm(maps.movedim(1, -1)).movedim(-1, 1))
        return maps + self.convolutions[1](F.silu(torch.addcmul(inner + bias, inner, gain)))


class UNet(nn.Module):
    """Two blocks, then a U-Net of the remaining widths at half the size, then two more."""

    def __init__(self, width, *coarser):
        super().__init__()
        self.before, self.after = (nn.ModuleList(Residual(width) for _ in range(2)) for _ in range(2))
        self.inner = UNet(*coarser) if coarser else None
        if coarser:
            self.shrink = nn.Conv2d(width, coarser[0], 3, stride=2, padding=1)
            self.enlarge = nn.Conv2d(coarser[0], width, 1)

    def forward(self, maps, level):
        for block in self.before:
            maps = block(maps, level)
        if self.inner:
            coarse = self.enlarge(self.inner(self.shrink(maps), level))
            maps = maps + F.interpolate(coarse, maps.shape[2:], mode="bilinear")
        for block in self.after:
            maps = block(maps, level)
        return maps


class SdPainter(nn.Module):
    def __init__(self, widths=(32, 56, 80)):
        super().__init__()
        self.level = nn.Sequential(nn.Linear(16, EMBEDDING), nn.SiLU())
        self.first = nn.Conv2d(CHANNELS + PROMPT_PLANES, widths[0], 3, padding=1)
        self.body = UNet(*widths)
        self.last = nn.Conv2d(widths[0], CHANNELS, 3, padding=1)
        nn.init.zeros_(self.last.weight)

    def forward(self, x, sigma, prompt):
        """x0, for x = x0 + sigma · noise, with the preconditioning of Karras et al. (2022)."""
        level = self.level((sigma.atan()[:, None] * torch.arange(1, 17, device=x.device)).cos())
        sigma = sigma.view(-1, 1, 1, 1)
        scale = (1 + sigma**2).rsqrt()
        maps = torch.cat([scale * x, prompt], 1).contiguous(memory_format=torch.channels_last)
        return scale**2 * x + sigma * scale * self.last(self.body(self.first(maps), level))


def prompt_for(pixels, size, cells=4):
    """(B, 3, H, W) from 0 to 1, as one colour to every `cells` samples of a latent of `size`.

    The last plane says that there is a prompt: all zeros stand for none.
    """
    thumbnail = F.interpolate(pixels, [-(-side // cells) for side in size], mode="area")
    colours = F.interpolate(3 * (thumbnail - 0.5), size, mode="bilinear")
    return torch.cat([colours, torch.ones_like(colours[:, :1])], 1)
