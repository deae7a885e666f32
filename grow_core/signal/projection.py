"""Between a map of cells and its projections on a key's carriers. Writing and reading share it."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fft import irfft2, rfft2

from ..format.constants import TILE
from ..format.pattern import Pattern


def project(tiles: Tensor, pattern: Pattern) -> Tensor:
    """(..., TILE²) to (..., 257): each coded bit's signed sum of DCT coefficients, then the pilot."""
    return F.linear(tiles, pattern.basis)


def best_shift(cells: Tensor, template: Tensor, allowed: Tensor | None = None) -> Tensor:
    """(B, 1): the place on the tile at which each (h, w) map is most like `template`, a tile.

    `allowed` is (TILE²,) of booleans. This runs on the CPU, since DirectML has no complex numbers.
    """
    likeness = irfft2(rfft2(_folded(cells).cpu()).conj() * rfft2(template.cpu())).flatten(1)
    if allowed is not None:
        likeness = likeness.masked_fill(~allowed, -torch.inf)
    return likeness.argmax(1, keepdim=True).to(cells.device)


class Projection:
    """`project` for a (B, h, w) batch of maps, each at its `shift`, or else where it is most like `template`.

    That is a tile, and by default the pilot. A shift is a place on the tile: TILE × down + across.
    """

    def __init__(
        self, cells: Tensor, pattern: Pattern, template: Tensor | None = None, shift: Tensor | None = None
    ) -> None:
        if shift is None:
            shift = best_shift(cells, pattern.pilot.view(TILE, TILE) if template is None else template)
        self.pattern, self.size, self.shift = pattern, cells.shape[1:], shift
        rows, columns = _indices(self.size, cells.device)
        self.places = torch.add((columns + shift) % TILE, (rows + shift // TILE) % TILE, alpha=TILE)

    def __call__(self, cells: Tensor) -> Tensor:
        tiles = cells.new_zeros(len(cells), TILE**2).scatter_add_(1, self.places, cells.flatten(1))
        return project(tiles, self.pattern)

    def adjoint(self, weights: Tensor) -> Tensor:
        """(B, 257) to (B, h, w): the weighted sum of the carriers, repeated over the map."""
        return (weights @ self.pattern.basis).gather(1, self.places).view(-1, *self.size)


def _folded(cells: Tensor) -> Tensor:
    """(B, h, w) to (B, TILE, TILE), summing the cells that fall on the same place of the tile."""
    padded = F.pad(cells, (0, -cells.shape[2] % TILE, 0, -cells.shape[1] % TILE))
    return padded.view(len(cells), -1, TILE, padded.shape[2] // TILE, TILE).sum((1, 3))


@lru_cache(maxsize=8)
def _indices(size: torch.Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """(h · w,): each cell's row, and its column."""
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        cells = torch.arange(size.numel(), device=device)
        return cells // size[1], cells % size[1]
