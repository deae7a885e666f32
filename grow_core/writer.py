"""One gradient step on the DCT loss. The sampler and finished pictures are both marked by it.

The loss acts on the reader's own projections. It has three terms, each zero inside a dead zone:
the coded bits' mean against its target, each bit against that mean, and the pilot against its
target. Everything here is tensor arithmetic, with no branch on a value, so a GPU never waits.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .code import encode
from .errors import GrowError
from .format import CODED_BITS, TILE
from .keys import Key
from .pattern import best_shift, fold, on_pattern, pattern_for, unfold
from .payload import normalise
from .resample import resample
from .score import gather, slopes, soften, trust

# Levels are in standard deviations of what an unmarked picture gives. A known message reads from 7.
READABLE = 7.0
VOUCHED = 10.0  # the least at which a picture is called marked
HOPELESS = 5.0  # a picture that cannot reach this is left alone
LEAST, OVERDRAFT = 12.8, 1.2  # a picture short of room overdraws it by up to this, to reach this level
LAST_RESORT, LAST_OVERDRAFT = 11.6, 2.0  # and further for this, before it is given up as unmarkable
AMPLE = 16.0  # above this, spare room goes mostly to making the mark fainter
SPARE = 0.4  # the exponent of "mostly"
STRETCH = 2.0  # the most by which a busy picture's budget grows
LEAN = 0.45  # the exponent by which the budget follows the evidence that a cell gives for its cost
PILOT = 0.92  # the pilot's level, as a share of the payload's
SLACK = 1.1  # overshoot that is left alone
SCATTER = 1.3  # how far one bit may stray from the mean
WEAR = 0.8  # noise that posting will add to the evidence, so that flat areas are not overrated
RESPONSE = 0.75  # the mean squared slope of a pattern of unit RMS, after resampling
MIN_CELLS = 32 * 32
MIN_SIDE_CELLS = 16
MAX_STRENGTH = 4.0


@dataclass(frozen=True)
class Mark:
    """A key and a message, ready to write."""

    key: Key
    message: str
    word: int


def make_mark(key: Key, message: str) -> Mark:
    """Record the message in the key's ledger, so that no picture ever carries one that is lost."""
    return Mark(key, normalise(message), key.ledger.add(message))


def too_small(rows: int, columns: int) -> bool:
    """Whether a grid of this many cells cannot hold a mark."""
    return rows * columns < MIN_CELLS or min(rows, columns) < MIN_SIDE_CELLS


def check_strength(strength: float) -> None:
    if not 0 <= strength <= MAX_STRENGTH:
        raise GrowError(f"Strength must be between 0 and {MAX_STRENGTH:g}, not {strength}.")


@dataclass(frozen=True)
class View:
    """How a latent or a picture looks to the writer. Maps are (B, h, w), in RMS levels of luma."""

    luma: Tensor  # (B, 2h, 2w) in levels
    room: Tensor  # the change that each cell can hide
    budget: Tensor  # the change that each cell can take at an even cost in fidelity
    octave: int


@dataclass(frozen=True)
class Step:
    change: Tensor  # (B, h, w) in levels of luma
    level: Tensor  # (B,): the payload's level before the change
    target: Tensor  # (B,): the level that the picture can hold


def descend(view: View, mark: Mark, strength: float, share: Tensor | float = 1.0) -> Step:
    """The step to the loss's minimum. A `share` under 1 aims that much lower, and takes nothing back."""
    rows = _rows(mark, view.octave, view.luma.device)
    tile, noise, response = _survey(view)
    order = best_shift(pattern_for(mark.key, tile.device), tile)
    values = on_pattern(tile, order) @ rows.T / noise
    bits, pilot = values[:, :CODED_BITS], values[:, CODED_BITS:]
    level = bits.sum(1, keepdim=True) / math.sqrt(CODED_BITS)

    size, reach = _spend(view, response / noise[:, :, None])
    target = _target(reach, size[0].numel())
    worthwhile = target > HOPELESS
    target = target * strength
    ceiling = target * (SLACK + 1e3 * (share < 1))
    # A pilot without our bits is an earlier message, which must be wiped out, not added to.
    scatter = SCATTER / strength * ((pilot < 6) | (level > 0.5 * pilot))
    stray = bits - level / math.sqrt(CODED_BITS)
    bit_moves = _move(level, share * target, ceiling) / math.sqrt(CODED_BITS)
    bit_moves = bit_moves + share * (stray.clamp(-scatter, scatter) - stray)
    moves = torch.cat([bit_moves, _move(pilot, PILOT * share * target, PILOT * ceiling)], 1)

    limit = 1.6 * target  # more than any honest step needs
    scale = worthwhile * limit / moves.norm(dim=1, keepdim=True).clamp(min=limit) / reach
    field = unfold((moves * scale @ rows).gather(1, order), (size.shape[1], size.shape[2]))
    return Step((field * size).nan_to_num(0, 0, 0), level[:, 0], target[:, 0])


def _move(value: Tensor, target: Tensor, ceiling: Tensor) -> Tensor:
    return value.clamp(target, ceiling) - value


def _target(reach: Tensor, cells: int) -> Tensor:
    """The level to aim at, given the level that the room allows."""
    wanted = torch.minimum(reach, AMPLE * (reach / AMPLE) ** SPARE)
    least = (reach * OVERDRAFT).clamp(max=LEAST)
    # A picture smaller than the tile has fewer cells to spread the mark over.
    last = (reach * LAST_OVERDRAFT * max(1, TILE / math.sqrt(cells)) ** 1.5).clamp(max=LAST_RESORT)
    return wanted.maximum(least).maximum(last)


def _spend(view: View, response: Tensor) -> tuple[Tensor, Tensor]:
    """The payload's RMS in each cell, and the level that it reaches.

    The budget leans to where the reader gains most, and stretches for a busy picture. The room does not.
    """
    worth = (soften(response[:, None])[:, 0].clamp(min=0) * view.budget**2 + 1e-12) ** LEAN
    budget = view.budget * worth / worth.mean((1, 2), keepdim=True)
    for final in (False, True):
        size = (view.room**-2 + budget**-2).rsqrt() / math.hypot(1, PILOT)
        reach = (response * size).sum((1, 2)).clamp(min=1e-9)[:, None]
        if not final:
            budget = budget * ((AMPLE / reach) ** 2).clamp(1, STRETCH)[:, :, None]
    return size, reach


def _survey(view: View) -> tuple[Tensor, Tensor, Tensor]:
    """The folded evidence, its noise, and how far a level of pattern in each cell moves a projection."""
    steps = slopes(view.luma)
    weights = trust(steps)
    flow = steps * weights
    evidence = resample(gather(flow), (view.room.shape[1], view.room.shape[2]))
    wear = F.avg_pool2d(weights.square(), 2).sum(1) * (view.room > 0.1)  # pure white and black do not wear
    power = (evidence.square() + WEAR * wear).sum((1, 2))
    # The score's derivative: a steeper slope is also trusted less.
    response = RESPONSE * F.avg_pool2d(weights * (1 - 2 * flow * soften(steps)), 2).sum(1)
    return fold(evidence), power.sqrt()[:, None] + 1e-9, response


@lru_cache(maxsize=2)
def _rows(mark: Mark, octave: int, device: torch.device) -> Tensor:
    """(257, TILE²): each carrier with the sign that this message gives it, then the pilot."""
    pattern = pattern_for(mark.key, device)
    signs = torch.from_numpy(encode(np.array([mark.word], np.uint64))[0]).to(device) * pattern.signs[octave]
    return torch.cat([pattern.carriers * signs[:, None], pattern.pilot[None]])
