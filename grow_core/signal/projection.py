"""Between a map of cells and its projections on a key's carriers. Writing and reading share it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import TILE
from ..format.pattern import Pattern


def project(tiles: Tensor, pattern: Pattern) -> Tensor:
    """(..., TILE²) to (..., 257): each coded bit's signed sum of DCT coefficients, then the pilot."""
    return F.linear(tiles, pattern.basis)


class Projection:
    """`project` for a (B, h, w) batch of maps, each at the shift where its pilot fits best."""

    def __init__(self, cells: Tensor, pattern: Pattern) -> None:
        self.pattern, self.size = pattern, cells.shape[1:]
        self.places = _places(pattern, fold(cells), self.size)

    def __call__(self, cells: Tensor) -> Tensor:
        tiles = cells.new_zeros(len(cells), TILE**2).scatter_add_(1, self.places, cells.flatten(1))
        return project(tiles, self.pattern)

    def adjoint(self, weights: Tensor) -> Tensor:
        """(B, 257) to (B, h, w): the weighted sum of the carriers, repeated over the map."""
        return (weights @ self.pattern.basis).gather(1, self.places).view(-1, *self.size)


def fold(cells: Tensor) -> Tensor:
    """(B, h, w) to (B, TILE²), summing the cells that fall on the same place of the tile."""
    padded = F.pad(cells, (0, -cells.shape[2] % TILE, 0, -cells.shape[1] % TILE))
    return padded.view(len(cells), -1, TILE, padded.shape[2] // TILE, TILE).sum((1, 3)).flatten(1)


def _places(pattern: Pattern, tiles: Tensor, size: torch.Size) -> Tensor:
    """(B, h · w): where on the tile each cell lies."""
    shift = (F.linear(tiles, pattern.waves) @ pattern.shifts).argmax(1).view(-1, 1, 1)
    rows, columns = _indices(size, tiles.device)
    return torch.add((columns + shift) % TILE, (rows + shift // TILE) % TILE, alpha=TILE).flatten(1)


def _indices(size: torch.Size, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.arange(size[0], device=device)[:, None], torch.arange(size[1], device=device)
