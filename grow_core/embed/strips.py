"""Arithmetic on a picture strip by strip, so that a large one is never copied whole."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import OCTAVES
from ..signal.resample import resample

_STRIP_PIXELS = 1 << 19
_ROWS = 1 << OCTAVES - 1  # a strip has a multiple of this many, so that it shrinks evenly


def strips(pixels: Tensor) -> Iterator[slice]:
    height, width = pixels.shape[-2:]
    count = max(1, _STRIP_PIXELS // width // _ROWS) * _ROWS
    return (slice(top, min(top + count, height)) for top in range(0, height, count))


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
    """An (h, w) map of cells resampled to `size`, with `cell` pixels to each. Index it by a strip."""

    def __init__(self, cells: Tensor, size: tuple[int, int], cell: int) -> None:
        self.width, self.step = size[1], 1 / cell
        # Only the rows, for now: each column is a picture one sample wide.
        self.tall = resample(cells.T[:, :, None], (size[0], 1), self.step)[:, :, 0].T.contiguous()

    def __getitem__(self, rows: slice) -> Tensor:
        return resample(self.tall[rows, None], (1, self.width), self.step)[:, 0]


class Interpolated:
    """The same for a map that is smooth already, and too large for `resample`'s matrices."""

    def __init__(self, plane: Tensor, width: int, factor: int) -> None:
        self.padded = F.pad(plane[None, None], (1, 2, 1, 2), mode="replicate")
        self.width, self.factor = width, factor

    def __getitem__(self, rows: slice) -> Tensor:
        part = self.padded[:, :, rows.start // self.factor : rows.stop // self.factor + 3]
        large = F.interpolate(part, scale_factor=self.factor, mode="bilinear")[0, 0]
        return large[self.factor :, self.factor :][: rows.stop - rows.start, : self.width]
