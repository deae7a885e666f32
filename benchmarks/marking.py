"""The ways in: a key and message for each picture, the sampler, and Mark Image."""

import math
from dataclasses import dataclass
from pathlib import Path
from random import Random

from torch import Tensor

from grow_core import Key, Mark, TooPlainError, make_mark, mark_picture
from grow_core.format.payload import to_word

from .hosting import secret_for, to_bytes
from .sampling import Painter
from .settings import SETTINGS
from .vaes import vae_for

STRONG = 1.7
LEDGER = 1000


@dataclass(frozen=True)
class Variant:
    title: str
    sampler: bool
    strength: float = 1.0
    connected: bool = True  # whether the sampler has the VAE
    grows: bool = True  # or else the denoiser is the stand-in, and the finish writes all of the mark


VARIANTS = {
    "sampler": Variant("Sampler", True),
    "image": Variant("Mark Image", False),
    "sampler-strong": Variant("Sampler, strong", True, STRONG),
    "image-strong": Variant("Mark Image, strong", False, STRONG),
    "ungrown": Variant("Sampler, nothing grown", True, grows=False),
    "estimate": Variant("Sampler, no VAE", True, connected=False),
}


@dataclass(frozen=True)
class Pair:
    reference: Tensor  # (3, H, W) bytes: the picture before Mark Image, or before the sampler's finish
    marked: Tensor
    margin: float = math.nan  # as the user is told it
    passes: int = 0  # of the VAE


def mark_for(seed: str, ledger: int = LEDGER) -> Mark:
    """A key and message of the seed's own. The ledger's other messages are its neighbours."""
    key = Key("bench", secret_for(seed))
    first = Random(seed).randrange(10**8)
    fill_ledger(key, [f"@{first + index:09}" for index in range(1, ledger)])
    return make_mark(key, f"@{first:09}")


def fill_ledger(key: Key, texts: list[str]) -> None:
    lines = (f'{to_word(key, text):016x} 2026-01-01T00:00:00Z "{text}"\n' for text in texts)
    key.ledger.merge("".join(lines).encode())


def decoded(setting: str, latent: Tensor) -> Tensor:
    """Truncated, as Save Image does."""
    return (255 * vae_for(SETTINGS[setting].vae).decode(latent)[0]).byte()


def pair_for(setting: str, variant: str, picture: Path, mark: Mark) -> Pair | None:
    """None if the picture is refused, or is said not to be marked."""
    kind = VARIANTS[variant]
    if not kind.sampler:
        return finished(SETTINGS[setting].load(picture), mark, kind.strength)
    painter = Painter(setting, picture)
    if not kind.grows:
        painter.stand_in()
    painting = painter.guided(mark, kind.connected, strength=kind.strength)
    if painting.notice["level"] != "ok":
        return None
    return Pair(painting.grown, painting.pixels, painting.notice["margin"], painting.passes)


def finished(pixels: Tensor, mark: Mark, strength: float = 1.0) -> Pair | None:
    try:
        marked = mark_picture(pixels, mark, strength)
    except TooPlainError:
        return None
    return Pair(pixels, to_bytes(marked.pixels), marked.margin)
