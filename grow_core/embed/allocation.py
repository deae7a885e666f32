"""How much of the mark goes where, and what z-score to aim at."""

import math

import torch
from torch import Tensor

from ..format.constants import TILE
from ..signal.whitening import soften

HOPELESS = 5.0  # a picture that cannot reach this is left alone
LEAST, OVERDRAFT = 12.8, 1.2  # a picture short of room overdraws it by up to this, to reach this level
LAST_RESORT, LAST_OVERDRAFT = 11.6, 2.0  # and further for this, before it is given up as unmarkable
AMPLE = 16.0  # above this, spare room goes mostly to making the mark fainter
SPARE = 0.4  # the exponent of "mostly"
STRETCH = 2.0  # the most by which a busy picture's budget grows
LEAN = 0.45  # the exponent by which the budget follows the evidence that a cell gives for its cost
PILOT = 0.92  # the pilot's level, as a share of the payload's


def allocate(jnd: Tensor, budget: Tensor, response: Tensor) -> tuple[Tensor, Tensor]:
    """The payload's RMS in each cell, and the (B, 1) z-score that this attains.

    The budget leans to where the reader gains most, and stretches for a busy picture. The JND does not.
    """
    weight = (soften(response[:, None])[:, 0].clamp(min=0) * budget**2 + 1e-12) ** LEAN
    budget = budget * weight / weight.mean((1, 2), keepdim=True)
    for final in (False, True):
        amplitude = (jnd**-2 + budget**-2).rsqrt() / math.hypot(1, PILOT)
        attainable = (response * amplitude).sum((1, 2)).clamp(min=1e-9)[:, None]
        if not final:
            budget = budget * ((AMPLE / attainable) ** 2).clamp(1, STRETCH)[:, :, None]
    return amplitude, attainable


def target_for(attainable: Tensor, cells: int) -> Tensor:
    """The z-score to aim at."""
    wanted = torch.minimum(attainable, AMPLE * (attainable / AMPLE) ** SPARE)
    least = (attainable * OVERDRAFT).clamp(max=LEAST)
    # A picture smaller than the tile has fewer cells to spread the mark over.
    last = (attainable * LAST_OVERDRAFT * max(1, TILE / math.sqrt(cells)) ** 1.5).clamp(max=LAST_RESORT)
    target = wanted.maximum(least).maximum(last)
    return target * (target > HOPELESS)
