"""What each part of a picture hides: the just-noticeable difference (JND), and SSIM's sensitivity."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.resample import blur
from ..signal.whitening import slopes, soften

FLAT = 0.63  # RMS levels that stay unseen on a clear sky
MASKING = 0.84  # further levels hidden by each level of detail
HEADROOM = 0.7  # the share of the distance to pure white or black that may be used
_FILL = (0.78, 0.88)  # the evenness over which small print and screentone give way to a fill
_UNMASKED = 40.0  # the variance under which SSIM lets a picture hide nothing: half its constant C2
_WINDOWS = (4.0, 8.0)  # spreads of the blurs that stand for SSIM's window, at the mark's two scales


def just_noticeable(luma: Tensor) -> Tensor:
    """(B, 2h, 2w) of luma to (B, h, w) of RMS levels."""
    detail = soften((luma - soften(luma)).square())
    # A harmonic mean follows the smoothest part nearby, so that an edge earns its sky no halo.
    hidden = soften(F.avg_pool2d((FLAT**2 + MASKING**2 * detail).reciprocal(), 2))
    # Pure white and black stay pure: a mark would clip there, and a tinted ground spoils a cut-out.
    mean = F.avg_pool2d(luma, 2)
    return hidden.rsqrt().minimum(HEADROOM * torch.minimum(mean, 255 - mean).clamp(min=0))


def evenness(luma: Tensor) -> Tensor:
    """(B, H, W) of pixels' luma to the share, from 0 to 1, of their steps to a neighbour that are nil."""
    return slopes(luma).abs_().lt_(0.3).mean(1)


def on_fills(jnd: Tensor, even: Tensor) -> Tensor:
    """An outline passes for detail, but the fill within it hides nothing. `even` is `evenness` by cells."""
    return jnd.lerp(jnd.clamp(max=FLAT), ((even - _FILL[0]) / (_FILL[1] - _FILL[0])).clamp(0, 1))


def sensitivity(luma: Tensor) -> Tensor:
    """SSIM's loss for a squared level of change at each sample: 1 on flat colour, and less near contrast."""
    variances = (blur(luma.square(), spread) - blur(luma, spread).square() for spread in _WINDOWS)
    near, far = (1 / (1 + variance.clamp(min=0) / _UNMASKED) for variance in variances)
    return (near + far) / 2
