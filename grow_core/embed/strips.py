"""Arithmetic on a picture strip by strip, so that a large one is never copied whole."""

import torch.nn.functional as F
from torch import Tensor

from ..signal.resample import widened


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
