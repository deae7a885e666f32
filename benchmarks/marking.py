"""The ways in: a key and message for each picture, the stand-in sampler, and Mark Image."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from grow_core import Guide, Key, Mark, Settings, TooPlainError, make_mark, mark_picture, measure
from grow_core.format.payload import to_word
from harness.stand_in.posterior import posterior_mean

from .cached_vae import CachedVae
from .settings import SETTINGS

STRONG = 1.7
LEDGER = 1000


@dataclass(frozen=True)
class Variant:
    title: str
    sampler: bool
    strength: float = 1.0
    plain: bool = False  # nothing learned for this VAE, as for every other family


VARIANTS = {
    "sampler": Variant("Sampler", True),
    "image": Variant("Mark Image", False),
    "sampler-strong": Variant("Sampler, strong", True, STRONG),
    "image-strong": Variant("Mark Image, strong", False, STRONG),
    "plain": Variant("Sampler, plain path", True, plain=True),
}


@dataclass(frozen=True)
class Pair:
    reference: Tensor  # (3, H, W) bytes
    marked: Tensor
    margin: float = math.nan  # times the least that reads


def secret_for(seed: str) -> bytes:
    return hashlib.sha256(seed.encode()).digest()


def mark_for(seed: str, ledger: int = LEDGER) -> Mark:
    """A key and message of the seed's own. The ledger's other messages are its neighbours."""
    key = Key("bench", secret_for(seed))
    first = Random(seed).randrange(10**8)
    fill_ledger(key, [f"@{first + index:09}" for index in range(1, ledger)])
    return make_mark(key, f"@{first:09}")


def fill_ledger(key: Key, texts: list[str]) -> None:
    lines = (f'{to_word(key, text):016x} 2026-01-01T00:00:00Z "{text}"\n' for text in texts)
    key.ledger.merge("".join(lines).encode())


@cache
def vae_for(name: str) -> CachedVae:
    return CachedVae(name)


def latent_of(vae: str, picture: Path) -> Tensor:
    return vae_for(vae).encode(SETTINGS[vae].load(picture)[None] / 255)


def decoded(vae: str, latent: Tensor) -> Tensor:
    return to_bytes(vae_for(vae).decode(latent)[0])


def to_bytes(pixels: Tensor) -> Tensor:
    return (pixels * 255).round_().clamp_(0, 255).byte()


def schedule(steps: int) -> list[float]:
    """Stable Diffusion's sigmas at evenly spaced timesteps, then zero."""
    kept = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2).cumprod(0)
    return [*(1 / kept - 1).sqrt()[torch.linspace(999, 0, steps).long()].tolist(), 0.0]


def sample(
    centre: Tensor, sigmas: list[float], guide: Guide | None = None, spread: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Euler on the stand-in denoiser: the final latent, and what the last step and the top-up added."""
    x = sigmas[0] * torch.randn(centre.shape, generator=torch.Generator().manual_seed(0)).to(centre)
    for sigma, following in pairwise(sigmas):
        predicted = posterior_mean(x, sigma, centre, spread)
        x0 = guide.correct(predicted, x.new_full((1,), sigma)) if guide else predicted
        x = x0 + (x - x0) * (following / sigma)
    x = guide.finish(x) if guide else x
    return x, x - predicted


def guided(vae: str, variant: str, centre: Tensor, mark: Mark) -> tuple[Tensor, float, bool]:
    """The worst case's latent, its margin, and whether the sampler vouches for it."""
    family = SETTINGS[vae].family
    if VARIANTS[variant].plain:
        family = replace(family, previewer=None)
    sigmas = schedule(4)  # at zero spread, more steps give the same latent
    latent, _ = sample(centre, sigmas, Guide(mark, family, Settings(VARIANTS[variant].strength), sigmas))
    margin = measure(latent, mark, family)[0]
    return latent, margin.ratio, margin.marked


def pair_for(vae: str, variant: str, picture: Path, mark: Mark) -> Pair | None:
    """None if the picture is refused."""
    if not VARIANTS[variant].sampler:
        return finished(SETTINGS[vae].load(picture), mark, VARIANTS[variant].strength)
    centre = latent_of(vae, picture)
    latent, margin, vouched = guided(vae, variant, centre, mark)
    return Pair(decoded(vae, centre), decoded(vae, latent), margin) if vouched else None


def finished(pixels: Tensor, mark: Mark, strength: float = 1.0) -> Pair | None:
    try:
        marked = mark_picture(pixels, mark, strength)
    except TooPlainError:
        return None
    return Pair(pixels, to_bytes(marked.pixels), marked.margin)
