"""The perceptual mask: the just-noticeable difference (JND) in each part of a picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.whitening import soften

FLAT = 0.45  # RMS levels that stay unseen on a clear sky
MASKING = 0.6  # further levels hidden by each level of detail
MOST = 6.0


def just_noticeable(luma: Tensor) -> Tensor:
    """(B, 2h, 2w) of luma to (B, h, w) of RMS levels."""
    plane = luma[:, None]
    detail = soften((plane - soften(plane)).square())
    # A harmonic mean follows the smoothest part nearby, so that an edge earns its sky no halo.
    hidden = soften(F.avg_pool2d((FLAT**2 + MASKING**2 * detail).reciprocal(), 2))
    threshold = (hidden + MOST**-2).rsqrt()
    # Pure white and black stay pure: a mark would clip there, and a tinted ground spoils a cut-out.
    mean = F.avg_pool2d(plane, 2)
    return torch.minimum(threshold, (127.5 - (mean - 127.5).abs()).clamp(min=0) / 2)[:, 0]
