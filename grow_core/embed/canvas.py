"""Adds a change of luma to a picture, and keeps everything else about it."""

import math

import torch
from torch import Tensor

from ..errors import GrowError
from ..format.constants import CELL
from .copies import shrink_factor
from .strips import Enlarged, Interpolated, levels_of, store, strips

_FAINTEST = 0.3  # of the highest alpha. Fainter parts, such as a matte's haze, count as hidden


class Canvas:
    """`out` is the only thing of the picture's size that is made."""

    def __init__(
        self, source: Tensor, alpha: Tensor | None, erasure: Tensor | None, out: Tensor | None
    ) -> None:
        if out is not None and (out.shape != source.shape or out.dtype not in (torch.uint8, torch.float32)):
            raise GrowError(f"`out` must be a {tuple(source.shape)} tensor of bytes or float32.")
        self.source, self.alpha, self.size = source, alpha, (source.shape[1], source.shape[2])
        self.out = torch.empty_like(source, dtype=torch.float32) if out is None else out
        self.faintest = 0 if alpha is None else _FAINTEST * float(alpha.amax())
        self.erasure = None if erasure is None else Interpolated(erasure, self.size[1], shrink_factor(source))

    def for_writer(self) -> Tensor:
        """The picture without its earlier marks, and with noise where it is hidden: that draws no mark."""
        if self.alpha is None and self.erasure is None:
            return self.source
        noise = _Noise(self.source)
        for rows in strips(self.source):
            levels = levels_of(self.source[:, rows])
            if self.erasure is not None:
                levels.add_(self.erasure[rows].to(levels)).clamp_(0, 255)
            if self.alpha is not None:
                levels = levels.where(self._shown(rows), noise[rows])
            store(levels, self.out[:, rows])
        return self.out

    def paint(self, cells: Tensor, cell: int) -> float:
        """Writes the source plus an (h, w) change to `out`, and returns the PSNR of what shows."""
        change, error, count = Enlarged(cells, self.size, cell), 0.0, 0.0
        for rows in strips(self.source):
            source = self.source[:, rows]
            before = levels_of(source)
            shown = self._shown(rows)
            added = change[rows].to(before) * shown
            if self.erasure is not None:
                added += self.erasure[rows].to(before)
            # Whole levels, so that the mark is the same whether saving rounds or truncates.
            after = (before + added.round_()).clamp_(0, 255)
            if beyond := source.is_floating_point() and (source.amin() < 0 or source.amax() > 1):
                kept = (source < 0) | (source > 1)
                after = before.where(kept, after)
            store(after, out := self.out[:, rows])
            if beyond and out.is_floating_point():
                out.copy_(source.float().where(kept, out))
            error += float(after.sub_(before).square_().mul_(shown).sum())
            count += 3 * float(shown.sum())
        return 10 * math.log10(255**2 * count / error) if error else math.inf

    def _shown(self, rows: slice) -> Tensor:
        if self.alpha is None:
            return self.source.new_ones(rows.stop - rows.start, self.size[1], dtype=torch.bool)
        return (self.alpha[rows] > self.faintest).to(self.source.device)


class _Noise:
    """Levels in grains of half a cell, which is the detail that the reader sees. Index it by a strip."""

    def __init__(self, pixels: Tensor) -> None:
        grain = CELL * shrink_factor(pixels) // 2
        self.rows, self.columns = (
            torch.arange(size, device=pixels.device) // grain for size in pixels.shape[1:]
        )
        shape = (3, int(self.rows[-1]) + 1, int(self.columns[-1]) + 1)
        self.grains = 255 * torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(pixels.device)

    def __getitem__(self, rows: slice) -> Tensor:
        return self.grains[:, self.rows[rows]][:, :, self.columns]
