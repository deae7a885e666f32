"""The perceptual mask: the just-noticeable difference (JND) in each part of a picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.whitening import soften

FLAT = 0.63  # RMS levels that stay unseen on a clear sky
MASKING = 0.84  # further levels hidden by each level of detail
HEADROOM = 0.7  # the share of the distance to pure white or black that may be used


def just_noticeable(luma: Tensor) -> Tensor:
    """(B, 2h, 2w) of luma to (B, h, w) of RMS levels."""
    detail = soften((luma - soften(luma)).square())
    # A harmonic mean follows the smoothest part nearby, so that an edge earns its sky no halo.
    hidden = soften(F.avg_pool2d((FLAT**2 + MASKING**2 * detail).reciprocal(), 2))
    # Pure white and black stay pure: a mark would clip there, and a tinted ground spoils a cut-out.
    mean = F.avg_pool2d(luma, 2)
    return hidden.rsqrt().minimum(HEADROOM * torch.minimum(mean, 255 - mean).clamp(min=0))
