"""How plain a change is to the eye, against a ceiling."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import LUMA
from ..signal.resample import resample
from ..signal.whitening import luma, soften

RMS_CEILING = 8.0  # levels: a PSNR of 30 dB
BLOTCH_CEILING = 8.5  # levels: a CIEDE2000 of about 2.5
_PITCH = 4  # pixels: finer changes blend at arm's length
_SMOOTH = 1.5  # RMS levels of detail, under which a blotch has nothing to hide in
_OPPONENT = (LUMA, (-0.2, -0.4, 0.6), (1.0, -1.0, 0.0))  # scaled as CIEDE2000 weighs them near grey


@dataclass(frozen=True)
class Distortion:
    """In levels."""

    rms: float
    blotch: float  # the 99th percentile of the difference in colour, where the picture is smooth
    blotches: Tensor  # (h, w): that difference at each place, and 0 where it is not smooth

    @property
    def share(self) -> float:
        """Of the ceiling at strength 1."""
        return max(self.rms / RMS_CEILING, self.blotch / BLOTCH_CEILING)

    def damping(self, share: float, size: tuple[int, int]) -> Tensor:
        """Factors on a coarser grid, which bring each blotch down to this share of the ceiling."""
        excess = F.adaptive_max_pool2d(self.blotches.cpu()[None], size) / (share * BLOTCH_CEILING)
        # A latent sample reaches into its neighbours' pixels.
        return soften(1 / F.max_pool2d(excess, 3, 1, 1).clamp(min=1))[0].to(self.blotches.device)


def distortion(before: Tensor, after: Tensor) -> Distortion:
    """Both are (3, H, W), from 0 to 1."""
    size = (before.shape[1] // _PITCH, before.shape[2] // _PITCH)
    difference = 255 * (after - before)
    colour = torch.tensordot(difference.new_tensor(_OPPONENT), resample(difference, size, lobes=1), 1).norm(
        dim=0
    )
    plane = resample(255 * luma(before), size, lobes=1)[None]
    smooth = soften(soften((plane - soften(plane)).square()))[0] < _SMOOTH**2
    blotch = float(colour[smooth].cpu().quantile(0.99)) if smooth.float().mean() > 0.02 else 0.0
    return Distortion(float(difference.square().mean().sqrt()), blotch, colour * smooth)
