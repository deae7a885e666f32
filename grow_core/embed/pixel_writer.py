"""Descends the DCT loss on a picture's own luma."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..format.constants import CELL, octave_for
from ..signal.frame import frame_of
from ..signal.resample import resample
from ..signal.whitening import luma
from .mark import Mark
from .masking import just_noticeable
from .writer import View, descend

EXACT = 1.4  # more room than in a latent, since no decoder adds grain or colour to the change
BUDGET = 1.6  # RMS levels. With more, one busy picture's mark would stand out of an average of many
_STEPS = 6


@dataclass(frozen=True)
class Solution:
    change: Tensor  # (1, h, w): levels of luma for each cell
    start: float  # the payload's z-score before the change
    z_score: float  # and after it, by the writer's own measure
    target: float


class PixelWriter:
    """For one (3, H, W) picture, of bytes or of floats from 0 to 1."""

    def __init__(self, pixels: Tensor, device: torch.device) -> None:
        self.size = (pixels.shape[1], pixels.shape[2])
        self.octave = octave_for(*self.size)
        self.cell = CELL << self.octave
        self.fine = (2 * -(-self.size[0] // self.cell), 2 * -(-self.size[1] // self.cell))
        frame = frame_of(pixels, device)
        self.rgb = resample(frame.rgb, self.fine, self.cell / 2 * frame.rgb.shape[1] / frame.height, lobes=2)
        self.jnd = EXACT * just_noticeable(luma(self.rgb)[None])

    def solve(self, mark: Mark, strength: float) -> Solution:
        """Clipping is part of the loop."""
        budget = torch.full_like(self.jnd, BUDGET * max(1, strength) ** 2)  # a strong mark enters busy areas
        change, steps = torch.zeros_like(self.jnd), []
        for done in range(_STEPS + 1):
            shown = luma((self.rgb + resample(change, self.fine)).clamp(0, 255))[None]
            steps.append(descend(View(shown, self.jnd, budget, self.octave), mark, strength))
            if done < _STEPS:
                change = change + steps[-1].change
        return Solution(change, float(steps[0].z_score), float(steps[-1].z_score), float(steps[-1].target))

    def to_pixels(self, change: Tensor) -> Tensor:
        """(1, h, w) cells to (1, H, W)."""
        return resample(change, self.size, 1 / self.cell)
