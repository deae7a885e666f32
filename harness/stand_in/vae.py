"""The host's own VAE object around other autoencoders, so that cropping, batching and tiling are real."""

import itertools

import comfy.sd
import torch
import torch.nn.functional as F

from .formats import DOWNSCALES, latent_format
from .taef2 import Taef2

RIPPLE = 0.1  # the amplitude of detail within a cell, beside that of its colour


class LinearAutoencoder(torch.nn.Module):
    """Has the shapes and scales of any family, at no cost. It says nothing of that family's real VAE.

    Its channels are a random mix of a cell's lowest frequencies, so encoding undoes decoding.
    """

    def __init__(self, family, cell, planes):
        super().__init__()
        self.format, self.cell, self.video = family, cell, family.latent_dimensions == 3
        self.synthesis = _synthesis(family.latent_channels, cell, planes)
        self.analysis = torch.linalg.pinv(self.synthesis.flatten(1)).T.reshape(self.synthesis.shape)

    def encode(self, pixels):
        frames = pixels[:, :, ::4].movedim(2, 1).flatten(0, 1) if self.video else pixels
        frames = F.pad(frames, (0, 0, 0, 0, 0, self.synthesis.shape[1] - frames.shape[1]), value=1)  # opaque
        latent = F.conv2d(frames, self.analysis.to(frames), stride=self.cell)
        if self.video:
            latent = latent.unflatten(0, (len(pixels), -1)).movedim(1, 2)
        return self.format.process_out(latent)

    def decode(self, latent):
        latent = self.format.process_in(latent)
        frames = latent.movedim(2, 1).flatten(0, 1) if self.video else latent
        pixels = F.conv_transpose2d(frames, self.synthesis.to(frames), stride=self.cell)
        if self.video:  # the first latent frame is one picture, and each later one is four
            return pixels.unflatten(0, (len(latent), -1)).movedim(1, 2).repeat_interleave(4, 2)[:, :, 3:]
        return pixels


def _synthesis(channels, cell, planes):
    """(C, planes, cell, cell): the pixels that a unit of each channel adds to its cell."""
    steps = torch.arange(cell)
    waves = torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / cell)
    orders = sorted(itertools.product(range(cell), repeat=2), key=sum)
    shapes = torch.stack([torch.outer(waves[y], waves[x]) * (RIPPLE if x or y else 1) for y, x in orders])
    basis = torch.einsum("nyx,cp->ncpyx", shapes, torch.eye(planes)).flatten(0, 1)[:channels]
    mix = torch.linalg.qr(torch.randn(channels, channels, generator=torch.Generator().manual_seed(0))).Q
    return torch.tensordot(mix, basis, 1) / 2


def stand_in_vae(name="SD15"):
    downscale, family = DOWNSCALES.get(name, 8), latent_format(name)
    if downscale == 1:
        return _pixel_space_vae()
    planes = 4 if name == "NewRgba" else 3
    vae = _around(LinearAutoencoder(family, downscale, planes), family, downscale)
    vae.output_channels = planes
    return vae


def taef2_vae():
    return _around(Taef2(), latent_format("Flux2"), 16)


def _pixel_space_vae():
    """The real VAE of a pixel-space family."""
    return comfy.sd.VAE({"pixel_space_vae": torch.tensor(1.0)}, dtype=torch.float32)


def _around(autoencoder, family, downscale):
    vae = _pixel_space_vae()
    vae.first_stage_model = autoencoder
    vae.latent_channels, vae.latent_dim = family.latent_channels, family.latent_dimensions
    vae.downscale_ratio = vae.upscale_ratio = downscale
    if family.latent_dimensions == 3:
        vae.downscale_ratio = (lambda frames: (frames + 3) // 4, downscale, downscale)
        vae.upscale_ratio = (lambda frames: max(0, frames * 4 - 3), downscale, downscale)
        vae.downscale_index_formula = vae.upscale_index_formula = (4, downscale, downscale)
    return vae
