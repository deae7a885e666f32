"""Score maps: a picture with its own edges silenced, which leaves the mark. No key is needed to make them.

They are computed on the reader's device. What follows is many small steps, which are quicker on the CPU.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..signal.frame import Frame, frame_of
from ..signal.geometry import Array, Box, Geometry
from ..signal.resample import blur, resample
from ..signal.whitening import luma, score
from .reader import load_reader

FINEST_SIDE = 1500  # samples: enough for a megapixel's cells in 3% of the frame
_SAMPLES_PER_CELL = 2
_LOUDEST = 3.0  # times its surroundings' power, past which a frequency is interference


@dataclass(frozen=True)
class Patch:
    evidence: Tensor  # (rows, columns), on the CPU
    box: Box  # what it fills


class Scores:
    """Of one (3, H, W) picture."""

    def __init__(self, pixels: Tensor, device: torch.device) -> None:
        self._pixels, self._device = pixels, device
        self.frame = frame_of(pixels, device)
        self.box = Box(0, 0, self.frame.width, self.frame.height)
        self.size = (pixels.shape[2], pixels.shape[1])
        self._last: tuple[object, Patch] | None = None

    @cached_property
    def fine(self) -> Frame:
        """A larger frame, for a small part of a large picture."""
        if self.frame.side < 2 * FINEST_SIDE and self.frame.luma.shape[1] == self.frame.height:
            return self.frame
        return frame_of(self._pixels, self._device, FINEST_SIDE)

    def pyramid(self, sides: list[float], fine: bool = False) -> list[Patch]:
        """The whole picture at each of these numbers of samples a side, which must fall."""
        frame = self.fine if fine else self.frame
        planes, patches = [frame.luma], []
        for side in sides:
            shape = _shape(self.box, np.full(2, frame.side / side))
            source = next((each for each in planes[::-1] if each.shape[1] >= 1.9 * shape[0]), planes[0])
            planes.append(source if source.shape[1:] == shape else resample(source, shape, lobes=2))
            patches.append(Patch(score(planes[-1])[0].cpu(), Box(0, 0, frame.width, frame.height)))
        return patches

    def at(self, geometry: Geometry, box: Box, reader: Path | None = None) -> Patch:
        """This box, at the sampling that suits the geometry's cells."""
        pitch = 1 / np.linalg.norm(geometry.jacobian(box.centre), axis=0)
        return self.patch(box, pitch / _SAMPLES_PER_CELL, reader)

    def patch(self, box: Box, spacing: Array, reader: Path | None = None) -> Patch:
        """With about `spacing` pixels between samples, across and down. The last is kept for the next key."""
        label = (box, _shape(box, spacing), reader)
        if self._last is None or self._last[0] != label:
            self._last = (label, self._patch(box, spacing, reader))
        return self._last[1]

    def _patch(self, box: Box, spacing: Array, reader: Path | None) -> Patch:
        frame = self.frame if spacing.min() >= _factor(self.frame) else self.fine
        factor = _factor(frame)
        left, top, right, bottom = (round(edge / factor) for edge in box.within(self.box))
        box = Box(left * factor, top * factor, right * factor, bottom * factor)
        planes = (frame.rgb if reader else frame.luma)[:, top:bottom, left:right]
        planes = resample(planes, _shape(box, spacing), lobes=2)
        return Patch((_learned(planes[None], reader) if reader else score(planes)[0]).cpu(), box)


def without_tones(patch: Patch) -> Patch:
    """Turns down narrow peaks of the spectrum, such as moiré and halftone. The mark's own is broad."""
    spectrum = torch.fft.rfft2(patch.evidence)
    power = blur(torch.view_as_real(spectrum).square().sum(2), 2.5) + 1e-12
    coarse = resample(power.log(), (12, 6), spread=1.5, lobes=1)
    usual = resample(coarse, (power.shape[0], power.shape[1]), lobes=1).exp()
    gain = (_LOUDEST * usual / power).clamp_(max=1)
    return Patch(torch.fft.irfft2(spectrum * gain, patch.evidence.shape), patch.box)


def _learned(rgb: Tensor, reader: Path) -> Tensor:
    """A share of the plain score steadies the network on pictures unlike those that it learned from."""
    learned, plain = load_reader(reader, rgb.device)(rgb)[0], score(luma(rgb))[0]
    mixed: Tensor = 2 * learned * (plain.std() / (learned.std() + 1e-9)) + plain
    return mixed / 3


def _factor(frame: Frame) -> int:
    return frame.height // frame.luma.shape[1]


def _shape(box: Box, spacing: Array) -> tuple[int, int]:
    columns, rows = (max(4, math.floor(count + 0.5)) for count in box.size / spacing)
    return rows, columns
