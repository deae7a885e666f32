"""Descends the DCT loss on a picture's own luma."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..signal.frame import frame_of
from ..signal.resample import resample
from ..signal.whitening import luma
from .layout import Layout
from .mark import Mark
from .masking import just_noticeable
from .writer import Step, View, descend

_STEPS = 6


@dataclass(frozen=True)
class Solution:
    change: Tensor  # (1, h, w): levels of luma for each cell
    before: Step
    after: Step

    @property
    def z_score(self) -> float:
        """The payload's after the change, by the writer's own measure."""
        return float(self.after.z_score)


class PixelWriter:
    """For one (3, H, W) picture, of bytes or of floats from 0 to 1.

    A `region` that covers the picture, at any size and from 0 to 1, says where it may change.
    """

    def __init__(self, pixels: Tensor, device: torch.device, region: Tensor | None = None) -> None:
        self.layout, self.device = Layout((pixels.shape[1], pixels.shape[2])), device
        self.rgb = self._sampled(pixels)
        plane = luma(self.rgb)[None]
        self.view = View(plane, just_noticeable(plane), self.layout.octave)
        if region is not None:
            step = self.layout.cell * len(region) / pixels.shape[1]
            self.view = self.view.confined(resample(region.to(device), self.layout.cells, step, lobes=1))

    def solve(self, mark: Mark, strength: float) -> Solution:
        """Clipping is part of the loop."""
        before = step = descend(self.view, mark, strength)
        change = torch.zeros_like(step.change)
        for _ in range(_STEPS):
            change = change + step.change
            step = self._step((self.rgb + resample(change, self.layout.fine)).clamp(0, 255), mark, strength)
        return Solution(change, before, step)

    def progress(self, pixels: Tensor, solution: Solution, mark: Mark) -> float:
        """How far a version of the picture has come: 0 as it was, and 1 as `solution` would leave it."""
        before, now = solution.before, self.step_from(pixels, mark, 1)
        way, come = solution.after.projections - before.projections, now.projections - before.projections
        overall = float((come * way).sum() / way.square().sum().clamp(min=1e-9))
        # A decoder can pass more of the pilot than of the payload, and it is the payload that must last.
        rise = float(solution.after.z_score - before.z_score)
        return min(overall, float(now.z_score - before.z_score) / rise) if rise > 1 else overall

    def step_from(self, pixels: Tensor, mark: Mark, strength: float) -> Step:
        """One step from a version of the picture, under the original's mask."""
        return self._step(self._sampled(pixels), mark, strength)

    def _step(self, rgb: Tensor, mark: Mark, strength: float) -> Step:
        return descend(replace(self.view, luma=luma(rgb)[None]), mark, strength)

    def _sampled(self, pixels: Tensor) -> Tensor:
        frame = frame_of(pixels, self.device)
        step = self.layout.cell / 2 * frame.rgb.shape[1] / frame.height
        return resample(frame.rgb, self.layout.fine, step, lobes=2)
