"""Marks a clip frame by frame, at one shift, so that the reader can add the frames up.

A frame's change is its own amplitude, which follows motion and cuts at once, times a pattern that changes
slowly. The pattern is a running mean of what the DCT loss asks of a few frames a second. What it asks of one
frame alone, to cancel that picture's interference, would flicker; in the mean only the still parts' remains.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ..embed.allocation import allocate
from ..embed.layout import Layout
from ..embed.mark import Mark, signs_of
from ..embed.masking import FLAT, just_noticeable
from ..embed.writer import View, descend, measure, observe
from ..format.constants import TILE
from ..format.pattern import pattern_for
from ..signal.projection import Projection
from ..signal.resample import resample

_INTERVAL = 0.3  # seconds between the frames that are descended on
_HELD, _MOVED = 0.07, 20.0  # seconds for which a change is used again, unless frames differ by these levels
_STEPS = 3
_MEMORY = 0.6  # seconds: the time constant of the mean, and of the pattern's approach to it
_FLOOR, _MOST_LIFT = 0.6, 2.5  # the payload's least mean amplitude, in a flat area's JND, and the most gain
_PRIOR = 0.02  # levels of amplitude, under which a cell has said nothing and takes the plain pattern


class ClipWriter:
    """For frames of one size, as (H, W) luma in levels. `typical` is the one that the shift is chosen on."""

    def __init__(self, typical: Tensor, mark: Mark, strength: float, allowed: Tensor | None = None) -> None:
        self.layout, self._mark, self._strength = Layout((len(typical), typical.shape[1])), mark, strength
        self._shift: Tensor | None = None
        view = self._view(typical)
        self._shift = measure(view, mark, allowed).projection.shift
        self._plain = self._pattern = self._goal = _plain(view, mark, self._shift)
        self._changes = self._amplitudes = torch.zeros_like(self._plain)
        self._glimpse = self._change = typical.new_zeros(())
        self._time = self._solved = -math.inf

    @property
    def shift(self) -> tuple[int, int]:
        """Across and down, in cells."""
        down, across = divmod(int(self._shift if self._shift is not None else 0), TILE)
        return across, down

    def change(self, luma: Tensor, time: float) -> Tensor:
        """The (H, W) levels to add to the next frame, which starts at `time` seconds. Do not alter it."""
        glimpse = luma[::16, ::16].clone()
        if time - self._time >= _HELD or (glimpse - self._glimpse).abs().mean() > _MOVED:
            self._glimpse, self._change = glimpse, self._next(luma, time)
        return self._change

    def _next(self, luma: Tensor, time: float) -> Tensor:
        view = self._view(luma)
        mask, attainable = allocate(view.jnd, observe(view)[1], self._strength)
        amplitude = mask * (self._strength * view.allowance.target(attainable) / attainable)
        if time - self._solved >= _INTERVAL:
            self._aim(view, amplitude, _weight(time - self._solved))
            self._solved = time
        self._pattern, self._time = self._pattern.lerp(self._goal, _weight(time - self._time)), time
        cells = self._lift(amplitude, view.jnd) * amplitude * self._pattern
        return resample(cells, self.layout.pixels, 1 / self.layout.cell)[0]

    def _lift(self, amplitude: Tensor, jnd: Tensor) -> Tensor:
        """A large or smooth picture needs only a very faint mark, but a video encoder would drop that."""
        least = self._strength * _FLOOR * jnd.clamp(max=FLAT).mean()
        return (least / (amplitude.mean() + 1e-9)).clamp(1, _MOST_LIFT)

    def _aim(self, view: View, amplitude: Tensor, weight: float) -> None:
        change = descend(view, self._mark, self._strength)
        for _ in range(_STEPS - 1):
            marked = replace(view, luma=(view.luma + resample(change, self.layout.fine)).clamp(0, 255))
            change = change + descend(marked, self._mark, self._strength)
        self._changes = self._changes.lerp(change, weight)
        self._amplitudes = self._amplitudes.lerp(amplitude, weight)
        self._goal = (self._changes + _PRIOR * self._plain) / (self._amplitudes + _PRIOR)

    def _view(self, luma: Tensor) -> View:
        plane = resample(luma[None], self.layout.fine, self.layout.cell / 2, lobes=2)
        # Not `whole`, so that marking again does not take a lifted mark back down.
        return View(plane, just_noticeable(plane), self.layout.octave, whole=False, shift=self._shift)


def _plain(view: View, mark: Mark, shift: Tensor) -> Tensor:
    """(1, h, w): a payload of unit RMS and its pilot, as an empty picture would take them."""
    device = view.jnd.device
    weights = signs_of(mark, view.octave, device) * view.jnd.new_tensor(view.allowance.weights)
    return Projection(view.jnd, pattern_for(mark.key, device), shift=shift).adjoint(weights[None])


def _weight(elapsed: float) -> float:
    return 1 - math.exp(-max(elapsed, 0) / _MEMORY)
