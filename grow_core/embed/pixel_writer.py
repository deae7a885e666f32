"""Descends the DCT loss on a picture's own luma, with a change that is shaped to the picture."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.frame import Frame, frame_of
from ..signal.resample import resample
from ..signal.whitening import luma
from .copies import FAINTEST
from .layout import Layout
from .mark import Mark
from .masking import evenness, just_noticeable, on_fills
from .shaping import Plain, Shaper, Shaping
from .verification import READABLE
from .writer import Measurement, View, descent, measure

_STEPS = 3
_CLIPS = 2.0  # levels from either end of the range, within which a change begins to clip


@dataclass(frozen=True)
class Aim:
    """What a picture should come to hold."""

    mark: Mark
    strength: float
    shaper: Shaper | Plain
    target: Tensor  # (1, 1): the payload's z-score
    curvature: Tensor  # (1, 1): the z-score that a shaped pattern of unit RMS adds


@dataclass(frozen=True)
class Solution:
    change: Tensor  # levels of luma: (1, 2h, 2w), or (1, h, w) if it is plain
    aim: Aim
    before: Measurement
    after: Measurement

    @property
    def z_score(self) -> float:
        """The payload's after the change, by the writer's own measure."""
        return float(self.after.z_score)

    def progress(self, now: Measurement) -> float:
        """How far a version of the picture has come: 0 as it was, and 1 as this would leave it."""
        before, after = self.before, self.after
        way, come = after.projections - before.projections, now.projections - before.projections
        overall = float((come * way).sum() / way.square().sum().clamp(min=1e-9))
        # A decoder can pass more of the pilot than of the payload, and it is the payload that must last.
        rise = float(after.z_score - before.z_score)
        return min(overall, float(now.z_score - before.z_score) / rise) if rise > 1 else overall


class PixelWriter:
    """For one (3, H, W) picture, of bytes or of floats from 0 to 1.

    `alpha` and `region` cover the picture, at any size and from 0 to 1. The region says where it may change.
    Pure white and black stay pure, unless `on_pure` is set.
    """

    def __init__(
        self,
        pixels: Tensor,
        device: torch.device,
        alpha: Tensor | None = None,
        region: Tensor | None = None,
        on_pure: bool = False,
    ) -> None:
        self.layout, self.device = Layout((pixels.shape[1], pixels.shape[2])), device
        frame = frame_of(pixels, device)
        self._step = self.layout.cell / 2 * frame.rgb.shape[1] / frame.height
        self._alpha = frame.luma.new_ones(()) if alpha is None else self._covering(alpha, self.layout.fine)
        plane = self._shown(frame)
        # The shares of a rise and of a fall that show and do not clip. In screentone each is about a half.
        self._rise, self._fall = (
            self._alpha * self._sampled(luma(room.clamp(max=_CLIPS))[None] / _CLIPS)
            for room in (255 - frame.rgb, frame.rgb)
        )
        jnd = just_noticeable(plane.clamp(_CLIPS, 255 - _CLIPS) if on_pure else plane)
        even = self._covering(evenness(frame.luma)[0], self.layout.cells)
        self.view = View(plane, on_fills(jnd, even), self.layout.octave)
        if alpha is not None:
            shown = self._alpha > FAINTEST * self._alpha.amax()
            self.view = self.view.confined(F.avg_pool2d(shown[None].float(), 2))
        if region is not None:
            self.view = self.view.confined(self._covering(region, self.layout.cells))

    @property
    def blank(self) -> bool:
        """Whether all that shows is pure white or black."""
        return bool(((self.view.luma - 127.5).abs().amin() > 127) & (self.view.luma.std() < 0.5))

    def solve(
        self, mark: Mark, strength: float, shaping: Shaping, gain: float = 1.0, allowed: Tensor | None = None
    ) -> Solution:
        """Clipping and the ceiling are part of the loop. `gain` raises the target, and not the ceiling.

        A picture that holds this mark keeps its shift. Any other takes one that is `allowed`.
        """
        before = measure(self.view, mark)
        if before.z_score > READABLE:  # taking a strong mark down would not undo it, and would show more
            before = replace(before, view=replace(self.view, whole=False))
        elif allowed is not None:
            before = measure(self.view, mark, allowed)
        now = before
        aim = self._aim(before, mark, strength, shaping, gain)
        wanted = change = self.view.luma.new_zeros(())
        for _ in range(_STEPS):
            wanted = wanted + self._descent(now, aim)
            change = aim.shaper.limited(wanted)
            now = self._measure(self.view.luma + self._unclipped(change), mark, before)
        return Solution(change, aim, before, now)

    def view_of(self, pixels: Tensor) -> View:
        """Of another version of the picture."""
        return replace(self.view, luma=self._shown(frame_of(pixels, self.device)))

    def step_from(self, pixels: Tensor, solution: Solution) -> Tensor:
        """The change that a version of the picture still needs."""
        aim = replace(solution.aim, target=solution.aim.target.minimum(solution.after.z_score))
        return self._descent(self.version(pixels, solution), aim)

    def _aim(self, before: Measurement, mark: Mark, strength: float, shaping: Shaping, gain: float) -> Aim:
        """Tries the whole mark at the size that the budget allows."""
        allowance, shaper = self.view.allowance, shaping(self.view, strength)
        weights = torch.tensor([allowance.weights], device=self.device)
        trial = self._unclipped(shaper(before.pattern(weights)))
        size = shaper.affordable(trial)
        after = self._measure(self.view.luma + size * trial, mark, before)
        attainable = (after.z_score - before.z_score).clamp(min=1e-3)
        target = gain * strength * allowance.target(attainable, shaper.thrift)
        return Aim(mark, strength, shaper, target, attainable / size)

    def _descent(self, now: Measurement, aim: Aim) -> Tensor:
        return aim.shaper(descent(now, aim.target, aim.strength, aim.curvature))

    def _unclipped(self, change: Tensor) -> Tensor:
        change = resample(change, self.layout.fine, change.shape[1] / self.layout.fine[0])
        return change * torch.where(change > 0, self._rise, self._fall)

    def version(self, pixels: Tensor, solution: Solution) -> Measurement:
        return self._measure(self.view_of(pixels).luma, solution.aim.mark, solution.before)

    def _measure(self, plane: Tensor, mark: Mark, before: Measurement) -> Measurement:
        return measure(replace(before.view, luma=plane, shift=before.projection.shift), mark)

    def _shown(self, frame: Frame) -> Tensor:
        """Luma, on a white page."""
        return 255 + (self._sampled(frame.luma) - 255) * self._alpha

    def _covering(self, plane: Tensor, size: tuple[int, int]) -> Tensor:
        step = self.layout.pitch_of(size) * len(plane) / self.layout.pixels[0]
        return resample(plane.to(self.device, torch.float32), size, step, lobes=1)

    def _sampled(self, plane: Tensor) -> Tensor:
        return resample(plane, self.layout.fine, self._step, lobes=2)
