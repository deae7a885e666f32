"""One gradient step on the DCT loss. The sampler and finished pictures are both marked by it.

All of it is tensor arithmetic, with no branch on a value, so a GPU never waits.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.pattern import pattern_for
from ..signal.projection import Projection
from ..signal.resample import resample
from ..signal.whitening import inverse_variance, slopes, slopes_adjoint, soften
from .allocation import PILOT, allocate, target_for
from .loss import DeadZone, Scores, dct_loss_gradient
from .mark import Mark, signs_of, tile_of

SCATTER = 1.3  # how far one bit may stray from the mean: less reads better without a ledger, and costs PSNR
WEAR = 0.8  # noise that posting will add to the evidence: without it flat areas are overrated, and lost
RESPONSE = 0.75  # the mean squared slope of a pattern of unit RMS, after resampling
_LONGEST = 1.6  # a step, over its target: enough to replace a whole message, and no more


@dataclass(frozen=True)
class View:
    """How a latent or a picture looks to the writer. Maps are (B, h, w), in RMS levels of luma."""

    luma: Tensor  # (B, 2h, 2w) in levels
    jnd: Tensor  # the change that each cell can hide
    octave: int
    whole: bool = True  # whether all of the picture may change
    shift: Tensor | None = None  # (B, 1): where the pattern must lie on the tile, if that is not free

    def confined(self, region: Tensor) -> "View":
        """To a (B, h, w) region, from 0 to 1."""
        return replace(self, jnd=self.jnd * region, whole=False)


@dataclass(frozen=True)
class Step:
    change: Tensor  # (B, h, w) in levels of luma
    projections: Tensor  # (B, 257): before the change, signed so that the mark makes each positive
    z_score: Tensor  # (B, 1): the payload's, before the change
    shift: Tensor  # (B, 1): where the pattern lies on the tile


def descend(view: View, mark: Mark, strength: float, share: Tensor | float = 1.0) -> Step:
    """−η · mask ⊙ ∇L. It adds only until the picture holds `share` of the mark."""
    evidence, response = observe(view)
    projection, signs = _synchronise(evidence, mark, view)
    projections = projection(evidence) * signs
    scores = Scores.of(projections)

    mask, attainable = allocate(view.jnd, response, strength)
    target = strength * target_for(attainable)
    payload, pilot = scores.totals.split(1, 1)
    scatter = SCATTER / max(strength, 1e-6) * _is_ours(payload, pilot)
    gradient = dct_loss_gradient(scores, _dead_zone(target, scatter, share, view.whole))
    eta = _step_size(gradient, attainable, target)
    return Step(mask * projection.adjoint(-eta * gradient * signs), projections, payload, projection.shift)


def observe(view: View) -> tuple[Tensor, Tensor]:
    """The reader's evidence, in units of its noise, and how far a level of pattern in each cell moves it."""
    steps = slopes(view.luma)
    weights = inverse_variance(steps)
    flow = steps * weights
    evidence = resample(slopes_adjoint(flow), (view.jnd.shape[1], view.jnd.shape[2]))
    wear = F.avg_pool2d(weights.square().sum(1), 2) * (view.jnd > 0.1)  # pure white and black do not wear
    scale = (evidence.square().add(wear, alpha=WEAR).sum((1, 2), keepdim=True) + 1e-18).rsqrt()
    # The score's derivative: a steeper slope is also trusted less.
    derivative = weights.addcmul(weights * flow, soften(steps), value=-2).sum(1)
    return evidence * scale, F.avg_pool2d(derivative, 2) * (RESPONSE * scale)


def _synchronise(evidence: Tensor, mark: Mark, view: View) -> tuple[Projection, Tensor]:
    """At the shift where the picture is most like the mark already, which leaves least to add."""
    device, octave = evidence.device, view.octave
    projection = Projection(
        evidence, pattern_for(mark.key, device), tile_of(mark, octave, device), view.shift
    )
    return projection, signs_of(mark, octave, device)


def _is_ours(payload: Tensor, pilot: Tensor) -> Tensor:
    """A pilot without our bits is an earlier message, whose every bit must be wiped out."""
    return pilot <= (2 * payload).clamp(min=6)


def _dead_zone(target: Tensor, scatter: Tensor, share: Tensor | float, whole: bool) -> DeadZone:
    """The kept part of a picture may hold more of the mark than the rest would aim at by itself."""
    both = torch.cat([target, PILOT * target], 1)
    return DeadZone(share * both, both if whole else None, scatter / (share + 1e-6))


def _step_size(gradient: Tensor, attainable: Tensor, target: Tensor) -> Tensor:
    """η: the inverse of the loss's curvature, which reaches the dead zone in one step, but clipped."""
    return (_LONGEST * target / (gradient.norm(dim=1, keepdim=True) + 1e-9)).clamp(max=1) / attainable
