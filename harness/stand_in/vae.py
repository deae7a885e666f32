"""A linear VAE with the shapes and scales of any picture family, for testing wiring at no cost.

It says nothing of how a mark survives that family's real VAE.
"""

import itertools

import comfy.latent_formats
import comfy.sd
import torch
import torch.nn.functional as F

DOWNSCALES = {"Flux2": 16, "Wan22": 16, "HunyuanImage21": 32, "ChromaRadiance": 1}  # the rest are 8
RIPPLE = 0.05  # pixel amplitude, on a range of -1..1, of a unit of a colourless latent direction


class LinearAutoencoder(torch.nn.Module):
    """A latent cell's colour is the host's preview of it; what has no colour becomes ripples in the cell.

    So encoding undoes decoding in every channel, except where pixels clip.
    """

    def __init__(self, latent_format, downscale):
        super().__init__()
        self.format = latent_format
        self.video = latent_format.latent_dimensions == 3
        factors = torch.tensor(latent_format.latent_rgb_factors)  # (C, 3)
        self.packing = round((latent_format.latent_channels / len(factors)) ** 0.5)  # 2 for Flux 2
        self.cell = downscale // self.packing
        self.bias = torch.tensor(latent_format.latent_rgb_factors_bias or [0.0] * 3).view(3, 1, 1)
        self.synthesis = _synthesis(factors, self.cell)
        self.analysis = torch.linalg.pinv(self.synthesis.flatten(1)).T.reshape(self.synthesis.shape)

    def encode(self, pixels):
        frames = pixels[:, :, ::4].movedim(2, 1).flatten(0, 1) if self.video else pixels
        latent = F.conv2d(frames - self.bias.to(frames), self.analysis.to(frames), stride=self.cell)
        latent = F.pixel_unshuffle(latent, self.packing)
        if self.video:
            latent = latent.unflatten(0, (len(pixels), -1)).movedim(1, 2)
        return self.format.process_out(latent)

    def decode(self, latent):
        latent = self.format.process_in(latent)
        frames = F.pixel_shuffle(latent.movedim(2, 1).flatten(0, 1) if self.video else latent, self.packing)
        pixels = F.conv_transpose2d(frames, self.synthesis.to(frames), stride=self.cell) + self.bias.to(
            frames
        )
        if self.video:  # the first latent frame is one picture, and each later one is four
            return pixels.unflatten(0, (len(latent), -1)).movedim(1, 2).repeat_interleave(4, 2)[:, :, 3:]
        return pixels


def _synthesis(factors, cell):
    """(C, 3, cell, cell): the pixels that a unit of each channel adds to its cell."""
    colourless = torch.linalg.svd(factors).U[:, 3:]  # (C, C - 3)
    ripples = torch.einsum("ck,kpyx->cpyx", colourless, _ripples(cell)[: len(factors) - 3])
    return factors[:, :, None, None] + RIPPLE * ripples


def _ripples(cell):
    """(N, 3, cell, cell): the DCT basis without its constant, in each colour, lowest frequency first."""
    steps = torch.arange(cell)
    waves = torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / cell)
    orders = sorted(itertools.product(range(cell), repeat=2), key=sum)[1:]
    planes = torch.stack([torch.outer(waves[down], waves[across]) for down, across in orders])
    return torch.einsum("nyx,cp->ncpyx", planes, torch.eye(3)).flatten(0, 1)


def stand_in_vae(latent_format="SD15"):
    """The host's own VAE object, so its cropping, batching and tiling are the real ones."""
    vae = comfy.sd.VAE({"pixel_space_vae": torch.tensor(1.0)}, dtype=torch.float32)
    downscale = DOWNSCALES.get(latent_format, 8)
    if downscale == 1:  # that is already the real VAE of a pixel-space family
        return vae
    family = getattr(comfy.latent_formats, latent_format)()
    vae.first_stage_model = LinearAutoencoder(family, downscale)
    vae.latent_channels, vae.latent_dim = family.latent_channels, family.latent_dimensions
    vae.downscale_ratio = vae.upscale_ratio = downscale
    if family.latent_dimensions == 3:
        vae.downscale_ratio = (lambda frames: (frames + 3) // 4, downscale, downscale)
        vae.upscale_ratio = (lambda frames: max(0, frames * 4 - 3), downscale, downscale)
        vae.downscale_index_formula = vae.upscale_index_formula = (4, downscale, downscale)
    return vae
