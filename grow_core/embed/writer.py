"""One gradient step on the DCT loss. Pictures, clips and the sampler's finish are all marked by it."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.pattern import pattern_for
from ..signal.projection import Projection, best_shift
from ..signal.resample import resample
from ..signal.whitening import inverse_variance, slopes, slopes_adjoint, soften
from .allocation import Allowance, allocate
from .loss import DeadZone, Scores, dct_loss_gradient
from .mark import Mark, signs_of, tile_of

SCATTER = 0.8  # how far one bit may stray from the mean: less reads better without a ledger, and costs PSNR
WEAR = 0.8  # noise that posting will add to the evidence: without it flat areas are overrated, and lost
RESPONSE = 0.75  # the mean squared slope of a pattern of unit RMS, after resampling
_SURPLUS = 4.0  # z-scores beyond the target, for which a bit may stray by one more
_LONGEST = 1.6  # a step, over its target: enough to replace a whole message, and no more


@dataclass(frozen=True)
class View:
    """How a latent or a picture looks to the writer. Maps are (B, h, w), in RMS levels of luma."""

    luma: Tensor  # (B, 2h, 2w) in levels
    jnd: Tensor  # the change that each cell can hide
    octave: int
    whole: bool = True  # whether all of the mark is the writer's to set, so that it may take some back
    shift: Tensor | None = None  # (B, 1): where the pattern must lie on the tile, if that is not free

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.jnd.shape[1:].numel())

    def confined(self, region: Tensor) -> "View":
        """To a (B, h, w) region, from 0 to 1."""
        return replace(self, jnd=self.jnd * region, whole=False)


@dataclass(frozen=True)
class Measurement:
    """What a batch holds of a mark."""

    projection: Projection
    signs: Tensor  # (257,): those that the mark gives the carriers and the pilot
    projections: Tensor  # (B, 257): signed so that the mark makes each positive
    scores: Scores
    response: Tensor  # as from `observe`
    view: View

    @property
    def z_score(self) -> Tensor:
        """(B, 1): the payload's."""
        return self.scores.totals[:, :1]

    def pattern(self, weights: Tensor) -> Tensor:
        """(B, 257) weights of the signed carriers to (B, h, w)."""
        return self.projection.adjoint(weights * self.signs)


def descend(view: View, mark: Mark, strength: float) -> Tensor:
    """−η · mask ⊙ ∇L, in (B, h, w) levels of luma."""
    now = measure(view, mark)
    mask, attainable = allocate(view.jnd, now.response, strength)
    return mask * descent(now, strength * view.allowance.target(attainable), strength, attainable)


def measure(view: View, mark: Mark, allowed: Tensor | None = None) -> Measurement:
    """At the `allowed` shift where the picture is most like the mark already, which leaves least to add."""
    evidence, response = observe(view)
    device, octave = evidence.device, view.octave
    shift = best_shift(evidence, tile_of(mark, octave, device), allowed) if view.shift is None else view.shift
    projection = Projection(evidence, pattern_for(mark.key, device), shift=shift)
    signs = signs_of(mark, octave, device)
    projections = projection(evidence) * signs
    return Measurement(projection, signs, projections, Scores.of(projections), response, view)


def descent(now: Measurement, target: Tensor, strength: float, curvature: Tensor) -> Tensor:
    """(B, h, w): −η ∇L as a pattern. `curvature` is the z-score that a pattern of unit RMS adds."""
    gradient = dct_loss_gradient(now.scores, _dead_zone(now, target, strength))
    return now.pattern(-_step_size(gradient, curvature, target) * gradient)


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


def _is_ours(payload: Tensor, pilot: Tensor) -> Tensor:
    """A pilot without our bits is an earlier message, whose every bit must be wiped out."""
    return pilot <= (2 * payload).clamp(min=6)


def _dead_zone(now: Measurement, target: Tensor, strength: float) -> DeadZone:
    """A mark that is there already, as one that grew, is never taken down: only its weak bits are raised."""
    both, ours = (
        torch.cat([target, now.view.allowance.pilot * target], 1),
        _is_ours(*now.scores.totals.split(1, 1)),
    )
    scatter = ours * (SCATTER / max(strength, 1e-6) + (now.z_score - target).clamp(min=0) / _SURPLUS)
    if now.view.whole:
        return DeadZone(both, both, scatter, scatter)
    return DeadZone(both, None, scatter, scatter.masked_fill(ours, torch.inf))


def _step_size(gradient: Tensor, curvature: Tensor, target: Tensor) -> Tensor:
    """η: the inverse of the loss's curvature, which reaches the dead zone in one step, but clipped."""
    return (_LONGEST * target / (gradient.norm(dim=1, keepdim=True) + 1e-9)).clamp(max=1) / curvature
