"""What is written: a key's message, at a strength, on a picture large enough for it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..errors import GrowError
from ..format.code import encode
from ..format.constants import CODED_BITS, TILE
from ..format.pattern import pattern_for
from ..format.payload import normalise
from ..keys.key import Key
from ..keys.keystore import KeyStore

MIN_CELLS = 32 * 32
MIN_SIDE_CELLS = 16
MAX_STRENGTH = 4.0


@dataclass(frozen=True)
class Mark:
    """A key and a message, ready to write."""

    key: Key
    message: str
    word: int
    recipient: bool = False  # whether the message names whom the copy is for


def make_mark(key: Key, message: str, recipient: bool = False) -> Mark:
    """Record the message in the key's ledger, so that no picture ever carries one that is lost."""
    key.refuse_secret(message)
    return Mark(key, normalise(message), key.ledger.add(message, recipient), recipient)


def keys_beside(key: Key) -> list[Key]:
    """It, and then the user's other keys."""
    stored = KeyStore(key.folder.parent).load_all()[0] if key.folder else []
    return [key, *(other for other in stored if not other.same_secret(key))]


@lru_cache(maxsize=4)
def signs_of(mark: Mark, octave: int, device: torch.device) -> Tensor:
    """(257,): the sign that this message gives each carrier, then the pilot's."""
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        codeword = torch.from_numpy(encode(np.array([mark.word], np.uint64))[0]).to(device)
        return torch.cat([codeword * pattern_for(mark.key, device).signs[octave], codeword.new_ones(1)])


@lru_cache(maxsize=4)
def tile_of(mark: Mark, octave: int, device: torch.device) -> Tensor:
    """(TILE, TILE): payload and pilot together, each of unit RMS."""
    with torch.inference_mode(False):
        pattern, signs = pattern_for(mark.key, device), signs_of(mark, octave, device)[:CODED_BITS]
        return (signs @ pattern.carriers / CODED_BITS**0.5 + pattern.pilot).view(TILE, TILE)


def too_small(rows: int, columns: int) -> bool:
    """Whether a grid of this many cells cannot hold a mark."""
    return rows * columns < MIN_CELLS or min(rows, columns) < MIN_SIDE_CELLS


def check_strength(strength: float) -> None:
    if not 0 <= strength <= MAX_STRENGTH:
        raise GrowError(f"Strength must be between 0 and {MAX_STRENGTH:g}, not {strength}.")
