"""What the method needs from a VAE, and a diffusers VAE for use outside ComfyUI."""

from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from .errors import GrowError

HUB_NAMES = {"sd15": "stabilityai/sd-vae-ft-mse", "sdxl": "stabilityai/sdxl-vae"}

_LAYOUT = {  # shared by the VAEs of SD, SDXL, SD3 and Flux 1
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "block_out_channels": (128, 256, 512, 512),
    "layers_per_block": 2,
}
_RENAMED = {".query.": ".to_q.", ".key.": ".to_k.", ".value.": ".to_v.", ".proj_attn.": ".to_out.0."}
_UNSUPPORTED = "it is not a VAE of the SD, SDXL, SD3 or Flux 1 kind. Use any other in ComfyUI."


class Vae(Protocol):
    """An encoder. Any scale or shift of the latent's channels reads the same."""

    def encode(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) in 0..1, sides a multiple of 32, to (B, C, H/8, W/8) or coarser."""


class Autoencoder(Vae, Protocol):
    """What guidance needs. Latents are in model space, with whatever dimensions the model gives them."""

    def decode(self, latent: Tensor) -> Tensor:
        """To (frames, 3 or 4, H, W) in 0..1. A batch of stills gives one frame each."""


class DiffusersVae:
    """`sd15`, `sdxl`, a diffusers folder or a safetensors file.

    Latents are in model space. A lone file does not state its scale, and gets SD's.
    """

    def __init__(self, name: str, dtype: torch.dtype = torch.float32) -> None:
        if name not in HUB_NAMES and not (name and Path(name).exists()):
            raise GrowError(f"No VAE at '{name}'. Give sd15, sdxl, or the path of a VAE.")
        try:
            self.model = _load(name, dtype)
        except ImportError as error:
            raise GrowError(f"A VAE needs diffusers: install grow-watermark[cli] ({error}).") from error
        except (OSError, ValueError, SafetensorError) as error:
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


def _load(name: str, dtype: torch.dtype) -> Any:
    from diffusers import AutoencoderKL

    if name in HUB_NAMES or Path(name).is_dir():
        # Diffusers would fill whatever does not fit with random weights.
        if name not in HUB_NAMES and AutoencoderKL.load_config(name).get("_class_name") != "AutoencoderKL":
            raise ValueError(_UNSUPPORTED)
        return AutoencoderKL.from_pretrained(HUB_NAMES.get(name, name), torch_dtype=dtype)
    # Not `from_single_file`, which downloads a config by guessing the family, and guesses 4 channels.
    weights = _weights_in(name)
    try:
        with torch.device("meta"):
            model = AutoencoderKL(
                **_LAYOUT,
                latent_channels=weights["decoder.conv_in.weight"].shape[1],
                use_quant_conv="quant_conv.weight" in weights,
                use_post_quant_conv="post_quant_conv.weight" in weights,
            )
        model.load_state_dict({key: weights[key].to(dtype) for key in model.state_dict()}, assign=True)
    except (KeyError, RuntimeError) as error:
        raise ValueError(_UNSUPPORTED) from error
    return model.eval()


def _weights_in(path: str) -> dict[str, Tensor]:
    """The VAE in a safetensors file, alone or in a checkpoint, under diffusers' present names."""
    from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint

    weights = load_file(path)
    if any("encoder.down.0." in key for key in weights):
        return convert_ldm_vae_checkpoint(weights, _LAYOUT)
    for old, new in _RENAMED.items():
        weights = {key.replace(old, new): tensor for key, tensor in weights.items()}
    return weights
