"""How much of the mark a picture gets, and what z-score to aim at.

Figures are for a picture of one tile, and each has the exponent by which it follows a larger area.
docs/benchmark.md has what becomes of fidelity and survival without each constant.
"""

import math
from dataclasses import dataclass

from torch import Tensor

from ..format.constants import CODED_BITS, TILE
from ..signal.whitening import soften

BUDGET, SPARE = 0.475, -0.45  # the mark's perceived RMS, in levels. At −½, area would add no evidence
LEAST, GROWTH = 15.5, 0.16  # the payload's z-score, which rises so that smaller crops read
OVERDRAFT = 1.7  # to reach that, a busy picture may exceed its budget by this factor
PILOT, SCENES = 0.78, 0.24  # its z-score over the payload's. In a scene it must show in a part of the picture
LEAN = 0.45  # the exponent by which a cell's amplitude follows the reader's gain
_PILOT_RESPONSE = 0.72  # what a level of pilot gives the reader, over the payload: its periods are longer
_IN_TEXTURE = 1.7  # RMS levels a cell, where the JND is no limit
_MOST_TILES = 4  # past which more area only makes the mark fainter


@dataclass(frozen=True)
class Allowance:
    """For a picture of this many cells."""

    cells: int

    @property
    def spare(self) -> float:
        """The share of one tile's amplitude that it needs."""
        return float(max(1, self.cells / TILE**2) ** SPARE)

    @property
    def budget(self) -> float:
        return BUDGET * self.spare

    @property
    def pilot(self) -> float:
        return PILOT * self._grown(SCENES)

    @property
    def weights(self) -> list[float]:
        """Of the 257 signed carriers, for a payload of unit RMS and its pilot."""
        return [CODED_BITS**-0.5] * CODED_BITS + [self.pilot / _PILOT_RESPONSE]

    def target(self, attainable: Tensor, thrift: float = 1.0) -> Tensor:
        """The z-score to aim at, given what the budget attains. An easy picture takes `thrift` of that."""
        least = (OVERDRAFT * attainable).clamp(max=LEAST * self._grown(GROWTH))
        return least.maximum(thrift * attainable)

    def _grown(self, exponent: float) -> float:
        return float(min(max(1, self.cells / TILE**2), _MOST_TILES) ** exponent)


def allocate(jnd: Tensor, response: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """The payload's RMS in each cell, and the (B, 1) z-score that this attains.

    This is the quick way to spend the budget, for a sampler's steps and a clip's frames. A finished picture
    has time for `shaping`. Limits combine as inverse squares.
    """
    allowance = Allowance(jnd.shape[1:].numel())
    weight = soften(response).clamp(min=1e-12) ** LEAN
    most = _IN_TEXTURE * max(1, strength) ** 2  # a strong mark enters busy areas too
    affordable = (weight.mean((1, 2), keepdim=True) / most / weight).square()
    amplitude = (jnd**-2 + affordable).rsqrt() * (allowance.spare / math.hypot(*allowance.weights))
    return amplitude, (response * amplitude).sum((1, 2)).clamp(min=1e-9)[:, None]
