"""Score maps: a picture with its own edges silenced, which leaves the mark. No key is needed to make them.

They are computed on the reader's device. What follows is many small steps, which are quicker on the CPU.
"""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..signal.frame import Frame, frame_of
from ..signal.geometry import Array, Box, Geometry
from ..signal.resample import resample
from ..signal.whitening import luma, score
from .reader import load_reader
from .tones import quietened, without_moire

FINEST_SIDE = 1500  # samples: enough for a megapixel's cells in 3% of the frame
_SAMPLES_PER_CELL = 2
_MOIRE_SIDE = 800  # samples, up to which a whole picture's moiré is worth the time to take out


@dataclass(frozen=True)
class Patch:
    evidence: Tensor  # (rows, columns), on the CPU
    box: Box  # what it fills
    warp: Array | None = None  # a homography that pixels went through first


class Scores:
    """Of one (3, H, W) picture, or the mean over the lumas of a frame, which holds several of a clip's."""

    def __init__(self, pixels: Tensor | Frame, device: torch.device) -> None:
        self._pixels, self._device = pixels, device
        self.frame = pixels if isinstance(pixels, Frame) else frame_of(pixels, device)
        self.box = Box(0, 0, self.frame.width, self.frame.height)
        self.size = (
            (pixels.width, pixels.height) if isinstance(pixels, Frame) else (pixels.shape[2], pixels.shape[1])
        )
        self._last: tuple[object, Patch] | None = None

    @cached_property
    def fine(self) -> Frame:
        """A larger frame, for a small part of a large picture."""
        whole = self.frame.side < 2 * FINEST_SIDE and self.frame.luma.shape[1] == self.frame.height
        if whole or isinstance(self._pixels, Frame):
            return self.frame
        return frame_of(self._pixels, self._device, FINEST_SIDE)

    def pyramid(self, sides: list[float], fine: bool = False, moire: bool = False) -> list[Patch]:
        """The whole picture at each of these falling numbers of samples a side. `moire` takes that out."""
        frame = self.fine if fine else self.frame
        box, planes, maps = Box(0, 0, frame.width, frame.height), [frame.luma], []
        for side in sides:
            shape = _shape(box, np.full(2, frame.side / side))
            source = next((each for each in planes[::-1] if each.shape[1] >= 1.9 * shape[0]), planes[0])
            planes.append(source if source.shape[1:] == shape else resample(source, shape, lobes=2))
            plane = _clear(planes[-1], None) if moire and side <= _MOIRE_SIDE else planes[-1]
            maps.append(_plain(plane))
        # Fetched together, since each fetch waits for the device.
        flat = torch.cat([each.flatten().to(self._device) for each in maps]).cpu() if maps else torch.empty(0)
        parts = flat.split([each.numel() for each in maps])
        return [Patch(part.view(each.shape), box) for part, each in zip(parts, maps, strict=True)]

    def at(self, geometry: Geometry, box: Box, reader: Path | None = None) -> Patch:
        """This box, at the sampling that suits the geometry's cells."""
        return self.patch(box, _spacing(geometry, box), reader)

    def patch(self, box: Box, spacing: Array, reader: Path | None = None) -> Patch:
        """With about `spacing` pixels between samples, across and down. The last is kept for the next key."""
        label = (box, _shape(box, spacing), reader)
        if self._last is None or self._last[0] != label:
            planes, box = self._cut(box, spacing, reader)
            self._last = (label, Patch(_scored(planes, reader), box))
        return self._last[1]

    def cleaned(self, geometry: Geometry, box: Box, reader: Path | None = None) -> Patch:
        """As `at`, without moiré and other tones."""
        planes, box = self._cut(box, _spacing(geometry, box), reader)
        return Patch(quietened(_scored(_clear(planes, reader).to(self._device), reader)), box)

    def _cut(self, box: Box, spacing: Array, reader: Path | None) -> tuple[Tensor, Box]:
        """Luma, or colour for a reader, and the box of whole samples that it fills."""
        frame = self.frame if spacing.min() >= _factor(self.frame) else self.fine
        factor = _factor(frame)
        left, top, right, bottom = (round(edge / factor) for edge in box.within(self.box))
        box = Box(left * factor, top * factor, right * factor, bottom * factor)
        planes = (frame.rgb if reader else frame.luma)[:, top:bottom, left:right]
        return resample(planes, _shape(box, spacing), lobes=2), box


def _spacing(geometry: Geometry, box: Box) -> Array:
    return np.asarray(1 / _SAMPLES_PER_CELL / np.linalg.norm(geometry.jacobian(box.centre), axis=0))


def _scored(planes: Tensor, reader: Path | None) -> Tensor:
    return (_learned(planes[None], reader) if reader else _plain(planes)).cpu()


def _plain(planes: Tensor) -> Tensor:
    """Luma by luma, which keeps each in the processor's cache."""
    return reduce(torch.add, map(score, planes.split(1)))[0] / len(planes)


def _clear(planes: Tensor, reader: Path | None) -> Tensor:
    """Without moiré, on the CPU."""
    return torch.cat([without_moire(each) for each in planes.cpu().split(3 if reader else 1)])


def _learned(rgb: Tensor, reader: Path) -> Tensor:
    """A share of the plain score steadies the network on pictures unlike those that it learned from."""
    learned, plain = load_reader(reader, rgb.device)(rgb)[0], score(luma(rgb))[0]
    mixed: Tensor = 3 * learned * (plain.std() / (learned.std() + 1e-9)) + plain
    return mixed / 4


def _factor(frame: Frame) -> int:
    return frame.height // frame.luma.shape[1]


def _shape(box: Box, spacing: Array) -> tuple[int, int]:
    columns, rows = (max(4, math.floor(count + 0.5)) for count in box.size / spacing)
    return rows, columns
