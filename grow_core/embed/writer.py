"""One gradient step on the DCT loss. The sampler and finished pictures are both marked by it.

All of it is tensor arithmetic, with no branch on a value, so a GPU never waits.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.pattern import pattern_for
from ..signal.projection import Projection
from ..signal.resample import resample
from ..signal.whitening import inverse_variance, slopes, slopes_adjoint, soften
from . import allocation
from .allocation import allocate, target_for
from .loss import DeadZone, dct_loss_gradient, z_scores
from .mark import Mark, signs_of

READABLE = 7.0
VOUCHED = 10.0
SLACK = 1.1  # overshoot that is left alone
SCATTER = 1.3  # how far one bit may stray from the mean
WEAR = 0.8  # noise that posting will add to the evidence, so that flat areas are not overrated
RESPONSE = 0.75  # the mean squared slope of a pattern of unit RMS, after resampling
LIMIT = 1.6
CURVE = 2.0


@dataclass(frozen=True)
class View:
    """How a latent or a picture looks to the writer. Maps are (B, h, w), in RMS levels of luma."""

    luma: Tensor  # (B, 2h, 2w) in levels
    jnd: Tensor  # the change that each cell can hide
    budget: Tensor  # the change that each cell can take at an even cost in fidelity
    octave: int


@dataclass(frozen=True)
class Step:
    change: Tensor  # (B, h, w) in levels of luma
    z_score: Tensor  # (B,): the payload's, before the change
    target: Tensor  # (B,): the z-score aimed at


def descend(view: View, mark: Mark, strength: float, share: Tensor | float = 1.0) -> Step:
    """−η · mask ⊙ ∇L. A `share` under 1 aims that much lower, and takes nothing back."""
    evidence, response = _observe(view)
    signs = signs_of(mark, view.octave, evidence.device)
    projection = Projection(evidence, pattern_for(mark.key, evidence.device))
    projections = projection(evidence) * signs
    totals = z_scores(projections)

    mask, attainable = allocate(view.jnd, view.budget, response)
    target = strength * target_for(attainable, mask[0].numel())
    gradient = dct_loss_gradient(projections, _dead_zone(totals, target, strength, share))
    eta = _step_size(gradient, attainable, target)
    change = mask * projection.adjoint(-eta * gradient * signs)
    return Step(change.nan_to_num(0, 0, 0), totals[:, 0], target[:, 0])


def _observe(view: View) -> tuple[Tensor, Tensor]:
    """The reader's evidence, in units of its noise, and how far a level of pattern in each cell moves it."""
    steps = slopes(view.luma)
    weights = inverse_variance(steps)
    flow = steps * weights
    evidence = resample(slopes_adjoint(flow), (view.jnd.shape[1], view.jnd.shape[2]))
    wear = F.avg_pool2d(weights.square(), 2).sum(1) * (view.jnd > 0.1)  # pure white and black do not wear
    noise = (evidence.square() + WEAR * wear).sum((1, 2), keepdim=True).sqrt() + 1e-9
    # The score's derivative: a steeper slope is also trusted less.
    response = RESPONSE * F.avg_pool2d(weights * (1 - CURVE * flow * soften(steps)), 2).sum(1)
    return evidence / noise, response / noise


def _dead_zone(totals: Tensor, target: Tensor, strength: float, share: Tensor | float) -> DeadZone:
    both = torch.cat([target, allocation.PILOT * target], 1)
    payload, pilot = totals.split(1, 1)
    # A pilot without our bits is an earlier message, which must be wiped out, not added to.
    ours = (pilot < 6) | (payload > 0.5 * pilot)
    return DeadZone(
        share * both, both * (SLACK + 1e3 * (share < 1)), SCATTER * ours / (strength * share + 1e-6)
    )


def _step_size(gradient: Tensor, attainable: Tensor, target: Tensor) -> Tensor:
    """η: the inverse of the loss's curvature, which reaches the dead zone in one step."""
    limit = LIMIT * target  # more than any honest step needs
    return limit / gradient.norm(dim=1, keepdim=True).clamp(min=limit + 1e-9) / attainable
