"""TAEF2, Ollin Boer Bohan's tiny autoencoder for Flux 2's latent space, run from its two weight files.

The oldest host cannot load it, and the benchmark needs no host.
"""

import os
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file


def folder():
    """TAEF2_DIR, or else `shared/taef2` beside the checkout."""
    return Path(os.environ.get("TAEF2_DIR") or Path(__file__).resolve().parents[3] / "shared" / "taef2")


def present():
    return (folder() / "taef2_decoder.safetensors").is_file()


class Taef2(torch.nn.Module):
    """As the host's first-stage models are: pixels in -1..1, and latents packed to 128 channels."""

    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = (_Layers(part) for part in ("encoder", "decoder"))

    def encode(self, pixels):
        return F.pixel_unshuffle(self.encoder(pixels / 2 + 0.5), 2)

    def decode(self, latent):
        return self.decoder(3 * (F.pixel_shuffle(latent, 2) / 3).tanh()) * 2 - 1


class _Layers(torch.nn.Module):
    """The names of the weights say what each layer is. A convolution without a bias changes the scale."""

    def __init__(self, part):
        super().__init__()
        weights = load_file(folder() / f"taef2_{part}.safetensors")
        self.weights = torch.nn.ParameterDict(
            {name.replace(".", "_"): w.float() for name, w in weights.items()}
        )
        self.order, self.decodes = sorted({int(name.split(".")[0]) for name in weights}), part == "decoder"
        self.requires_grad_(False)

    def forward(self, maps):
        maps = maps.contiguous(memory_format=torch.channels_last)
        for index in self.order:
            if f"{index}_weight" not in self.weights:
                maps = self._block(maps, index)
            elif f"{index}_bias" in self.weights:
                maps = self._conv(maps, index)
                maps = maps.relu() if self.decodes and index == self.order[0] else maps
            elif self.decodes:
                maps = self._conv(F.interpolate(maps, scale_factor=2), index)
            else:
                maps = self._conv(maps, index, stride=2)
        return maps.contiguous()

    def _block(self, maps, index):
        if f"{index}_pool_0_weight" in self.weights:
            affine = (self.weights[f"{index}_pool_1_{kind}"] for kind in ("weight", "bias"))
            pooled = F.group_norm(self._conv(maps, f"{index}_pool_0"), 4, *affine)
            maps = maps + self._conv(pooled.relu(), f"{index}_pool_3")
        inner = self._conv(self._conv(maps, f"{index}_conv_0").relu_(), f"{index}_conv_2").relu_()
        return self._conv(inner, f"{index}_conv_4").add_(maps).relu_()

    def _conv(self, maps, name, stride=1):
        weight = self.weights[f"{name}_weight"]
        return F.conv2d(maps, weight, self.weights.get(f"{name}_bias"), stride, weight.shape[2] // 2)
