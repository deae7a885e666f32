"""The DCT loss of Luo et al. (2026), and its gradient.

The paper's loss is L = ‖M ⊙ (DCT(x0) − W)‖², and its update is x0 ← x0 − η ∇L. Here M ⊙ DCT is
`signal.projection`, which gives 257 projections, signed so that the message makes each positive. W is not
a point but a dead zone: a picture that carries enough of the mark is left alone.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..format.constants import CODED_BITS

_ROOT = math.sqrt(CODED_BITS)


@dataclass(frozen=True)
class DeadZone:
    """Where the loss is zero, in z-scores: standard deviations of what an unmarked picture gives."""

    least: Tensor  # (B, 2): of the payload, and of the pilot
    most: Tensor | None  # (B, 2)
    below: Tensor  # (B, 1): how far one bit may fall under the bits' mean
    above: Tensor  # and rise over it


@dataclass(frozen=True)
class Scores:
    """257 projections, as the loss takes them."""

    totals: Tensor  # (B, 2): the payload's z-score, and the pilot's
    strays: Tensor  # (B, 256): each bit's distance from the bits' mean

    @classmethod
    def of(cls, projections: Tensor) -> "Scores":
        bits, pilot = projections.split(CODED_BITS, 1)
        mean = bits.mean(1, keepdim=True)
        return cls(torch.cat([_ROOT * mean, pilot], 1), bits - mean)


def dct_loss(scores: Scores, zone: DeadZone) -> Tensor:
    """(B,): half the squared distance from the dead zone."""
    return torch.cat(_residuals(scores, zone), 1).square().sum(1) / 2


def dct_loss_gradient(scores: Scores, zone: DeadZone) -> Tensor:
    """(B, 257): ∂L/∂projections in closed form, since a sampler runs without autograd."""
    totals, strays = _residuals(scores, zone)
    payload, pilot = totals.split(1, 1)
    return torch.cat([strays - strays.mean(1, keepdim=True).sub(payload, alpha=1 / _ROOT), pilot], 1)


def _residuals(scores: Scores, zone: DeadZone) -> tuple[Tensor, Tensor]:
    """How far outside the zone the two z-scores lie, and each bit."""
    totals, strays = scores.totals, scores.strays
    return totals - totals.clamp(zone.least, zone.most), strays - strays.clamp(-zone.below, zone.above)
