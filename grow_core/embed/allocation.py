"""How much of the mark goes where, and what z-score to aim at.

docs/benchmark.md has what becomes of fidelity and survival without each constant.
"""

import math

import torch
from torch import Tensor

from ..signal.whitening import soften

PILOT = 0.92  # its z-score over the payload's: more finds smaller crops, and less is fainter
BUDGET = 1.6  # RMS levels a cell: more lasts longer, and stands out of an average of many pictures
LEAN = 0.45  # the exponent by which the budget follows the reader's gain: more PSNR, but weaker crops
STRETCH = 2.0  # the most by which a busy picture's budget grows, trading PSNR for survival
AMPLE, SPARE = 16.0, 0.4  # past this z-score the target rises only by this exponent, and the mark fades
LEAST, OVERDRAFT = 12.5, 2.0  # to reach this z-score a plain picture may exceed its mask by this factor


def allocate(jnd: Tensor, response: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """The payload's RMS in each cell, and the (B, 1) z-score that this attains.

    Limits combine as inverse squares. The budget leans and stretches, and the JND does not.
    """
    weight = soften(response).clamp(min=1e-12) ** LEAN
    budget = BUDGET * max(1, strength) ** 2  # a strong mark enters busy areas too
    unseen, affordable = jnd**-2, (weight.mean((1, 2), keepdim=True) / budget / weight).square()
    both = math.hypot(1, PILOT)
    first = (response * (unseen + affordable).rsqrt()).sum((1, 2), keepdim=True)
    stretch = ((first / (both * AMPLE)) ** 4).clamp(STRETCH**-2, 1)
    amplitude = unseen.addcmul(affordable, stretch).rsqrt() / both
    return amplitude, (response * amplitude).sum((1, 2)).clamp(min=1e-9)[:, None]


def target_for(attainable: Tensor) -> Tensor:
    """The z-score to aim at."""
    wanted = torch.minimum(attainable, AMPLE ** (1 - SPARE) * attainable**SPARE)
    return wanted.maximum((OVERDRAFT * attainable).clamp(max=LEAST))
