"""The stand-in denoiser under an Euler sampler, with guidance and its finish, on a real VAE."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor

from grow_core import Mark
from grow_core.guidance.estimate import EstimateFinisher
from grow_core.guidance.finish import Finisher, Outcome, VaeFinisher
from grow_core.guidance.growth import Guide, Settings
from grow_core.guidance.network_adapter import NETWORKS, load_networks
from grow_core.guidance.profile import profile_vae
from harness.stand_in.posterior import posterior_mean

from .vaes import vae_for

STEPS = 20
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Run:
    grown: Tensor  # the latent before the finish
    latent: Tensor
    outcome: Outcome
    passes: int  # of the VAE


@cache
def finisher_for(vae: str, connected: bool = True, known: bool = True) -> Finisher:
    """Unless the VAE is `known`, nothing shipped for it is used."""
    networks = load_networks(vae, _CPU) if known and vae in NETWORKS else None
    if networks and not connected:
        return EstimateFinisher(networks)
    return VaeFinisher(vae_for(vae), profile_vae(vae_for(vae), _CPU, networks))


def schedule(steps: int) -> list[float]:
    """Stable Diffusion's sigmas at evenly spaced timesteps, then zero."""
    kept = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2).cumprod(0)
    return [*(1 / kept - 1).sqrt()[torch.linspace(999, 0, steps).long()].tolist(), 0.0]


def sample(centre: Tensor, sigmas: list[float], guide: Guide | None = None, spread: float = 0.0) -> Tensor:
    x = sigmas[0] * torch.randn(centre.shape, generator=torch.Generator().manual_seed(0)).to(centre)
    for sigma, following in pairwise(sigmas):
        x0 = posterior_mean(x, sigma, centre, spread)
        x0 = guide.correct(x0, x.new_full((1,), sigma)) if guide else x0
        x = x0 + (x - x0) * (following / sigma)
    return x


def unguided(centre: Tensor, spread: float) -> Tensor:
    return sample(centre, _sigmas(spread), spread=spread)


def guided(
    vae: str, finisher: Finisher, centre: Tensor, mark: Mark, settings: Settings, spread: float
) -> Run:
    sigmas = _sigmas(spread)
    guide = Guide(mark, finisher.adapter, settings, sigmas, growth=finisher.growth)
    grown, before = sample(centre, sigmas, guide, spread), vae_for(vae).passes
    latent, outcomes = (
        finisher.finish(grown, guide) if guide.finishes else (grown, finisher.check(grown, mark))
    )
    return Run(grown, latent, outcomes[0], vae_for(vae).passes - before)


def _sigmas(spread: float) -> list[float]:
    return schedule(STEPS if spread else 2)  # at zero spread, more steps give the same latent
