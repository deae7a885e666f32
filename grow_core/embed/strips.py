"""Arithmetic on a picture strip by strip, so that a large one is never copied whole."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.resample import widened

_BAND = 1024  # rows that are fetched from the device at once: a whole number of strips


class Enlarged:
    """A plane resampled to `size`, with `pitch` pixels to each sample. Index it by a strip."""

    def __init__(self, plane: Tensor, size: tuple[int, int], pitch: int, device: torch.device) -> None:
        self.width, self.step, self.device = size[1], 1 / pitch, device
        self.tall = widened(plane.T, size[0], self.step, lobes=3).T.contiguous()  # only the rows, for now
        self._top, self._band = -1, plane

    def __getitem__(self, rows: slice) -> Tensor:
        if (top := rows.start // _BAND * _BAND) != self._top:
            band = widened(self.tall[top : top + _BAND], self.width, self.step, lobes=3)
            self._top, self._band = top, band.to(self.device)
        return self._band[rows.start - top : rows.stop - top]


class Interpolated:
    """The same for a map that is smooth already, and too large for `resample`'s matrices."""

    def __init__(self, plane: Tensor, width: int, factor: int) -> None:
        self.padded = F.pad(plane[None, None], (1, 2, 1, 2), mode="replicate")
        self.width, self.factor = width, factor

    def __getitem__(self, rows: slice) -> Tensor:
        part = self.padded[:, :, rows.start // self.factor : rows.stop // self.factor + 3]
        large = F.interpolate(part, scale_factor=self.factor, mode="bilinear")[0, 0]
        return large[self.factor :, self.factor :][: rows.stop - rows.start, : self.width]
