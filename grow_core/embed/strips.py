"""Arithmetic on a picture strip by strip, so that a large one is never copied whole."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.resample import widened


def levels_of(pixels: Tensor) -> Tensor:
    """Bytes or floats as new float32 levels from 0 to 255.

    Half precision cannot hold k/255, and Save Image truncates: what was a whole level is made so again.
    """
    if not pixels.is_floating_point():
        return pixels.float()
    levels = pixels.float().clamp(0, 1).mul_(255)
    if pixels.element_size() > 2:
        return levels
    whole = levels.round()
    return whole.where((whole - levels).abs() <= 128 * torch.finfo(pixels.dtype).eps, levels)


def store(levels: Tensor, out: Tensor) -> None:
    """Into bytes, or floats from 0 to 1."""
    out.copy_(levels / 255 if out.is_floating_point() else levels.round())


class Enlarged:
    """A plane resampled to `size`, with `pitch` pixels to each sample. Index it by a strip."""

    def __init__(self, plane: Tensor, size: tuple[int, int], pitch: int) -> None:
        self.width, self.step = size[1], 1 / pitch
        self.tall = widened(plane.T, size[0], self.step, lobes=3).T.contiguous()  # only the rows, for now

    def __getitem__(self, rows: slice) -> Tensor:
        return widened(self.tall[rows], self.width, self.step, lobes=3)


class Interpolated:
    """The same for a map that is smooth already, and too large for `resample`'s matrices."""

    def __init__(self, plane: Tensor, width: int, factor: int) -> None:
        self.padded = F.pad(plane[None, None], (1, 2, 1, 2), mode="replicate")
        self.width, self.factor = width, factor

    def __getitem__(self, rows: slice) -> Tensor:
        part = self.padded[:, :, rows.start // self.factor : rows.stop // self.factor + 3]
        large = F.interpolate(part, scale_factor=self.factor, mode="bilinear")[0, 0]
        return large[self.factor :, self.factor :][: rows.stop - rows.start, : self.width]
