"""Fits guidance to a model: through its VAE, or for SD and SDXL through the networks that we ship."""

import re
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from comfy.model_management import throw_exception_if_processing_interrupted
from torch import Tensor

from ..grow_core import GrowError
from ..grow_core.guidance import INSTEAD, EstimateFinisher, Finisher, Profile, VaeFinisher, profile_vae
from .images import HostVae

_NETWORKS = {"SD15": "sd15", "SDXL": "sdxl"}  # by the name of the host's latent format
_CONNECT = (
    "To mark this model's pictures, connect the VAE: draw a wire to this node's 'vae' input from the same "
    "VAE that goes to VAE Decode."
)

# For as long as a VAE is loaded.
_profiles: WeakKeyDictionary[Any, dict[tuple, Profile]] = WeakKeyDictionary()


@dataclass(frozen=True)
class HostAutoencoder:
    """The host's VAE, in a model's latent space. Each pass is a chance to cancel."""

    vae: Any
    latent_format: Any

    def encode(self, pixels: Tensor) -> Tensor:
        throw_exception_if_processing_interrupted()
        latent = HostVae(self.vae).encode(pixels)
        return self.latent_format.process_in(latent.to(pixels.device, torch.float32))

    def decode(self, latent: Tensor) -> Tensor:
        throw_exception_if_processing_interrupted()
        frames = self.vae.decode(self.latent_format.process_out(latent))
        return frames.flatten(0, -4).movedim(-1, 1).to(latent.device, torch.float32)


def out_of_memory(error: Exception) -> bool:
    """Only CUDA has a type for it. The CPU, MPS and DirectML say so in a RuntimeError."""
    words = "out of memory|not enough memory|allocate (memory|tensor)"
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(re.search(words, str(error), re.I))


def finisher_for(model: Any, vae: Any) -> Finisher | None:
    """None if there is too little memory to measure the VAE just now."""
    latent_format = model.get_model_object("latent_format")
    network = _NETWORKS.get(type(latent_format).__name__)
    if vae is None:
        if network is None:
            raise GrowError(_CONNECT)
        return EstimateFinisher(network)
    autoencoder = HostAutoencoder(vae, latent_format)
    known, space = _profiles.setdefault(vae, {}), (type(latent_format), latent_format.scale_factor)
    if space not in known:
        try:
            known[space] = profile_vae(autoencoder, network)
        except (RuntimeError, ValueError, IndexError, MemoryError) as error:  # as a VAE for sound would raise
            if out_of_memory(error):
                return None
            raise GrowError(
                f"The connected VAE could not encode and decode a still picture for this model ({error}). "
                f"Connect the one that VAE Decode uses. If that is the one: {INSTEAD}"
            ) from error
    return VaeFinisher(autoencoder, known[space])
