"""What the method needs from a VAE, and a diffusers VAE for use outside ComfyUI."""

from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from .errors import GrowError

HUB_NAMES = {"sd15": "stabilityai/sd-vae-ft-mse", "sdxl": "stabilityai/sdxl-vae"}


class Vae(Protocol):
    """An encoder. Any scale or shift of the latent's channels reads the same."""

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) in 0..1, sides a multiple of 32, to (B, C, H/8, W/8) or coarser."""


class DiffusersVae:
    """`sd15`, `sdxl`, a diffusers folder or a single file. Latents are in model space."""

    def __init__(self, name: str, dtype: torch.dtype = torch.float32) -> None:
        try:
            from diffusers import AutoencoderKL
        except ImportError as error:
            raise GrowError("A VAE needs diffusers: install grow-watermark[cli].") from error
        if name not in HUB_NAMES and not Path(name).exists():
            raise GrowError(f"No VAE at {name}. Give sd15, sdxl, or the path of a VAE.")
        load = AutoencoderKL.from_single_file if Path(name).is_file() else AutoencoderKL.from_pretrained
        try:
            self.model = load(HUB_NAMES.get(name, name), torch_dtype=dtype)
        except (OSError, ValueError) as error:
            raise GrowError(f"Could not load the VAE {name}: {error}") from error
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model.to(self.device, memory_format=torch.channels_last)
        self.dtype = dtype
        self.scale: float = self.model.config.scaling_factor

    def _prepare(self, batch: Tensor) -> Tensor:
        return batch.to(self.device, self.dtype, memory_format=torch.channels_last)

    @torch.no_grad()
    def encode(self, pixels: Tensor) -> Tensor:
        latent = self.model.encode(self._prepare(pixels * 2 - 1)).latent_dist.mean
        return latent.to(pixels.device, torch.float32).contiguous() * self.scale

    @torch.no_grad()
    def decode(self, latent: Tensor) -> Tensor:
        pixels = self.model.decode(self._prepare(latent / self.scale)).sample
        return (pixels.to(latent.device, torch.float32).contiguous() / 2 + 0.5).clamp(0, 1)
