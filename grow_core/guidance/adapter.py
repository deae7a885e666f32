"""Adapters stand in for the decoder inside the sampling loop, where the VAE cannot run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor


@dataclass(frozen=True)
class Preview:
    """What the decoder will make of a (B, C, h, w) latent, and how to change that."""

    luma: Tensor  # (B, H, W) in levels, at any whole number of samples to the latent's
    direction: Callable[[Tensor], Tensor]  # linear: a change of luma to the change of latent that gives it


class Adapter(Protocol):
    @property
    def downscale(self) -> int:
        """Pixels to a latent sample."""

    def __call__(self, latent: Tensor) -> Preview:
        """The direction takes luma at the latent's samples, or at every CELL pixels if that is finer."""


@dataclass(frozen=True)
class Compensated:
    """An adapter whose changes are enlarged, for a decoder that passes only `gain` of them."""

    adapter: Adapter
    gain: float

    @property
    def downscale(self) -> int:
        return self.adapter.downscale

    def __call__(self, latent: Tensor) -> Preview:
        preview = self.adapter(latent)
        return Preview(preview.luma, lambda change: preview.direction(change / self.gain))
