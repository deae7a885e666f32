"""Learns a VAE's geometry and response from the VAE itself, on a calm made-up picture and a busy one."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..embed.allocation import OVERDRAFT
from ..errors import GrowError
from ..format.constants import CELL
from ..vae import Autoencoder
from .carriers import Direction
from .network import CHANNELS
from .probes import dead_leaves
from .routes import Route, ThroughEncoder, ThroughNetwork
from .trials import GainCurve, Probe, Trial

INSTEAD = "Sample without GROW, and put GROW Mark Image after VAE Decode."
_SIDE = 256  # pixels: the least of a made-up picture
_SAMPLES = 24  # and its least side in latent samples
_KINDS = ({"contrast": 0.15}, {"grain": 0.03})
_SIZES = (0.85, OVERDRAFT)  # of the change that each would get, over the budget
_HANDICAP = 1.2  # a network learned on small crops like the made-up ones, and does worse on whole pictures


@dataclass(frozen=True)
class Profile:
    """It holds nothing on a GPU, so it serves a model on any device."""

    channels: tuple[int, ...]  # the latent's dimensions between batch and height
    direction: Direction  # for growth
    route: Route  # for the finish
    gain: GainCurve  # of that route


@torch.no_grad()
def profile_vae(vae: Autoencoder, network: str | None = None) -> Profile:
    """`network` is the one shipped for the model's latent space. It is used only if it suits this VAE."""
    first = vae.encode(dead_leaves(_SIDE, 0, **_KINDS[0])[None])
    channels, downscale = tuple(first.shape[1:-2]), _SIDE // first.shape[-1]
    side = max(_SIDE, _SAMPLES * downscale)
    latents = [
        first if (kind, side) == (_KINDS[0], _SIDE) else vae.encode(dead_leaves(side, 0, **kind)[None])
        for kind in _KINDS
    ]
    pictures = [_still(vae, latent, side) for latent in latents]

    def tried(route: Route) -> list[Trial]:
        return [
            Probe(pixels, route.shaping, size).through(route, vae, latent)
            for latent, pixels, size in zip(latents, pictures, _SIZES, strict=True)
        ]

    best = encoder = tried(ThroughEncoder())
    if network and (channels, downscale) == ((CHANNELS,), CELL):
        shipped = tried(ThroughNetwork(network))
        best = shipped if _HANDICAP * _cost(shipped) < _cost(encoder) else encoder
    if all(math.isinf(trial.cost) for trial in best):
        raise GrowError(
            f"This VAE does not keep the fine changes of brightness that carry the mark. {INSTEAD}"
        )
    changes = torch.cat([trial.probe.on_pixels for trial in encoder])
    direction = Direction.fitted(
        changes, torch.cat([trial.moved.flatten(1, -3) for trial in encoder]), downscale
    )
    return Profile(channels, direction, best[0].route, GainCurve.through(*best))


def _cost(trials: list[Trial]) -> float:
    return math.prod(trial.cost for trial in trials) ** (1 / len(trials))


def _still(vae: Autoencoder, latent: Tensor, side: int) -> Tensor:
    frames = vae.decode(latent)
    if latent.ndim < 4 or frames.shape not in [(1, channels, side, side) for channels in (3, 4)]:
        raise GrowError(f"This VAE does not give a still picture back as one still picture. {INSTEAD}")
    if not frames.isfinite().all():
        raise GrowError("This VAE gives NaN or infinite pixels. Try it in float32 or bfloat16.")
    return frames[0]
