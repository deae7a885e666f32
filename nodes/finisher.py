"""Fits guidance to a model: through its VAE, or for SD and SDXL through the networks that we ship."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from comfy.model_management import throw_exception_if_processing_interrupted
from torch import Tensor

from ..grow_core import GrowError
from ..grow_core.guidance.estimate import EstimateFinisher
from ..grow_core.guidance.finish import Finisher, VaeFinisher
from ..grow_core.guidance.network_adapter import load_networks
from ..grow_core.guidance.profile import INSTEAD, Profile, profile_vae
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
    device: torch.device

    def encode(self, pixels: Tensor) -> Tensor:
        throw_exception_if_processing_interrupted()
        latent = HostVae(self.vae).encode(pixels)
        return self.latent_format.process_in(latent.to(self.device, torch.float32))

    def decode(self, latent: Tensor) -> Tensor:
        throw_exception_if_processing_interrupted()
        frames = self.vae.decode(self.latent_format.process_out(latent))
        return frames.flatten(0, -4).movedim(-1, 1).to(self.device, torch.float32)


def finisher_for(model: Any, vae: Any) -> Finisher:
    latent_format, device = model.get_model_object("latent_format"), model.load_device
    name = _NETWORKS.get(type(latent_format).__name__)
    networks = load_networks(name, device) if name else None
    if vae is None:
        if networks is None:
            raise GrowError(_CONNECT)
        return EstimateFinisher(networks)
    autoencoder = HostAutoencoder(vae, latent_format, device)
    known, space = _profiles.setdefault(vae, {}), (type(latent_format), latent_format.scale_factor, device)
    if space not in known:
        try:
            known[space] = profile_vae(autoencoder, device, networks)
        except (RuntimeError, ValueError, IndexError) as error:  # as a VAE for sound or shapes would raise
            raise GrowError(
                f"The connected VAE could not encode and decode a still picture for this model ({error}). "
                f"Connect the one that VAE Decode uses. If that is the one: {INSTEAD}"
            ) from error
    return VaeFinisher(autoencoder, known[space])
