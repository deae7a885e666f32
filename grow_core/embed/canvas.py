"""Adds a change of luma to a picture, and keeps everything else about it."""

import math

import torch
from torch import Tensor

from ..errors import GrowError
from ..signal.pixels import levels_of, store, strips
from .copies import FAINTEST, shrink_factor
from .strips import Enlarged, Interpolated

_THRESHOLDS = {(0, 0): 1 / 8, (1, 1): 3 / 8, (0, 1): 5 / 8, (1, 0): 7 / 8}


class Canvas:
    """`out` is the only thing of the picture's size that is made."""

    def __init__(self, source: Tensor, alpha: Tensor | None, out: Tensor | None) -> None:
        if out is not None and (out.shape != source.shape or out.dtype not in (torch.uint8, torch.float32)):
            raise GrowError(f"`out` must be a {tuple(source.shape)} tensor of bytes or float32.")
        self.source, self.alpha, self.size = source, alpha, (source.shape[1], source.shape[2])
        self.out = torch.empty_like(source, dtype=torch.float32) if out is None else out
        self.faintest = 0 if alpha is None else FAINTEST * float(alpha.amax())
        self.erasure: Interpolated | None = None

    def erase(self, change: Tensor | None) -> None:
        """`change` is luma on the grid of `shrunk`."""
        if change is not None:
            self.erasure = Interpolated(
                change.to(self.source.device), self.size[1], shrink_factor(self.source)
            )

    def erased(self) -> Tensor:
        """The picture without its earlier marks. It lasts until `paint` is called."""
        if self.erasure is None:
            return self.source
        for rows in strips(self.size[0]):
            levels = levels_of(self.source[:, rows])
            store(levels.add_(self.erasure[rows].to(levels)).clamp_(0, 255), self.out[:, rows])
        return self.out

    def paint(self, plane: Tensor, pitch: int) -> float:
        """Writes the source plus a change of `pitch` pixels a sample. Returns the PSNR of what shows."""
        change = Enlarged(plane, self.size, pitch, self.source.device)
        sums = self.source.new_zeros(2, dtype=torch.float32)
        beyond = self.source.is_floating_point() and bool((self.source.amin() < 0) | (self.source.amax() > 1))
        for rows in strips(self.size[0]):
            source = self.source[:, rows]
            before = levels_of(source)
            shown = self._shown(rows)
            added = change[rows].to(before) * shown
            if self.erasure is not None:
                added += self.erasure[rows].to(before)
            # Whole levels, so that the mark is the same whether saving rounds or truncates.
            after = (before + _dithered(added)).clamp_(0, 255)
            if beyond:
                kept = (source < 0) | (source > 1)
                after = before.where(kept, after)
            store(after, out := self.out[:, rows])
            if beyond and out.is_floating_point():
                out.copy_(source.float().where(kept, out))
            sums += torch.stack([after.sub_(before).square_().mul_(shown).sum(), 3.0 * shown.sum()])
        error, count = sums.tolist()
        return 10 * math.log10(255**2 * count / error) if error else math.inf

    def _shown(self, rows: slice) -> Tensor:
        if self.alpha is None:
            return self.source.new_ones(rows.stop - rows.start, self.size[1], dtype=torch.bool)
        return (self.alpha[rows] > self.faintest).to(self.source.device)


def _dithered(levels: Tensor) -> Tensor:
    """Rounded by a 2×2 ordered dither, since much of the mark is under half a level."""
    for (row, column), threshold in _THRESHOLDS.items():
        levels[row::2, column::2] += threshold
    return levels.floor_()
