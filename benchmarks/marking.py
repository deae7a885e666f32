"""The ways in: a key and message for each picture, the stand-in sampler, and Mark Image."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from random import Random

from torch import Tensor

from grow_core import Key, Mark, TooPlainError, make_mark, mark_picture
from grow_core.format.payload import to_word
from grow_core.guidance.growth import Settings

from .sampling import finisher_for, guided, unguided
from .settings import SETTINGS
from .vaes import vae_for

STRONG = 1.7
LEDGER = 1000


@dataclass(frozen=True)
class Variant:
    title: str
    sampler: bool
    strength: float = 1.0
    known: bool = True  # or else nothing shipped for this VAE is used, as for every other family
    connected: bool = True  # whether the sampler has the VAE
    spread: float = 0.0


VARIANTS = {
    "sampler": Variant("Sampler", True),
    "image": Variant("Mark Image", False),
    "sampler-strong": Variant("Sampler, strong", True, STRONG),
    "image-strong": Variant("Mark Image, strong", False, STRONG),
    "spread": Variant("Sampler, spread 0.2", True, spread=0.2),
    "unknown": Variant("Sampler, VAE unknown", True, known=False),
    "estimate": Variant("Sampler, no VAE", True, connected=False),
}


@dataclass(frozen=True)
class Pair:
    reference: Tensor  # (3, H, W) bytes
    marked: Tensor
    margin: float = math.nan  # as the user is told it
    passes: int = 0  # of the VAE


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


def latent_of(setting: str, picture: Path) -> Tensor:
    return vae_for(SETTINGS[setting].vae).encode(SETTINGS[setting].load(picture)[None] / 255)


def decoded(setting: str, latent: Tensor) -> Tensor:
    """Truncated, as Save Image does."""
    return (255 * vae_for(SETTINGS[setting].vae).decode(latent)[0]).byte()


def to_bytes(pixels: Tensor) -> Tensor:
    return (pixels * 255).round_().clamp_(0, 255).byte()


def pair_for(setting: str, variant: str, picture: Path, mark: Mark) -> Pair | None:
    """None if the picture is refused, or is said not to be marked."""
    kind, vae = VARIANTS[variant], SETTINGS[setting].vae
    if not kind.sampler:
        return finished(SETTINGS[setting].load(picture), mark, kind.strength)
    centre, finisher = latent_of(setting, picture), finisher_for(vae, kind.connected, kind.known)
    run = guided(vae, finisher, centre, mark, Settings(kind.strength), kind.spread)
    if run.outcome.problem:
        return None
    reference = decoded(setting, unguided(centre, kind.spread))
    return Pair(reference, decoded(setting, run.latent), run.outcome.margin, run.passes)


def finished(pixels: Tensor, mark: Mark, strength: float = 1.0) -> Pair | None:
    try:
        marked = mark_picture(pixels, mark, strength)
    except TooPlainError:
        return None
    return Pair(pixels, to_bytes(marked.pixels), marked.margin)
