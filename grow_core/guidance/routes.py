"""Ways back from a change of pixels to a change of the latent. No one of them suits every VAE."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..embed.layout import Layout
from ..embed.shaping import FOR_ENCODER, Plain, Shaping
from ..signal.resample import resample
from ..vae import Autoencoder
from .network import load_adapter

REACH = 0.8  # the encoder is shown a change of this RMS, in levels: its gain depends on the size
OUTLIER = 3.0  # times the RMS. On a few samples an encoder answers wildly, which decodes to coloured streaks


class Route(Protocol):
    @property
    def passes(self) -> int:
        """Of the VAE."""

    @property
    def shaping(self) -> Shaping:
        """Of the change that it carries best."""

    def __call__(
        self, vae: Autoencoder, latent: Tensor, pixels: Tensor, change: Tensor, strength: float = 1.0
    ) -> Tensor:
        """For one latent, its decoded (3 or 4, H, W) picture, and a (1, h, w) change of luma."""


@dataclass(frozen=True)
class ThroughNetwork:
    name: str
    passes = 0
    shaping = Plain

    def __call__(
        self, vae: Autoencoder, latent: Tensor, pixels: Tensor, change: Tensor, strength: float = 1.0
    ) -> Tensor:
        return load_adapter(self.name, latent.device).change(latent, change)


class ThroughEncoder:
    """encode(y + c) − encode(y), in which the encoder's own error cancels."""

    passes = 2
    shaping = staticmethod(FOR_ENCODER)

    def __call__(
        self, vae: Autoencoder, latent: Tensor, pixels: Tensor, change: Tensor, strength: float = 1.0
    ) -> Tensor:
        # A strong change is shown near its own size too: scaled up from a small one, it mottles a sky.
        size = change.square().mean().sqrt() / (REACH * max(1, strength) ** 2) + 1e-6
        moved = vae.encode(changed(pixels, change / size)[None]) - vae.encode(pixels[None])
        lengths = moved.square().mean(1, keepdim=True).sqrt() + 1e-12
        return size * moved * (OUTLIER * lengths.square().mean().sqrt() / lengths).clamp(max=1)


def confined(change: Tensor, painted: Tensor | None) -> Tensor:
    """A (B, C, h, w) change, less what falls on the area that inpainting keeps."""
    return change if painted is None else change * (painted[:, None] > 0).to(change)


def changed(pixels: Tensor, change: Tensor) -> Tensor:
    """A (3 or 4, H, W) picture plus a (1, h, w) change of luma."""
    return torch.cat([(pixels[:3] + on_pixels(change, pixels) / 255).clamp(0, 1), pixels[3:]])


def on_pixels(change: Tensor, pixels: Tensor) -> Tensor:
    layout = Layout((pixels.shape[1], pixels.shape[2]))
    return resample(change, layout.pixels, 1 / layout.pitch_of(change.shape))
