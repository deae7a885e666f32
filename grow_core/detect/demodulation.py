"""From a score map and a geometry to soft bits, and back from bits to the pattern at each sample."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from scipy.fft import fft2, ifft2
from scipy.ndimage import gaussian_filter
from torch import Tensor

from ..format.code import Floats
from ..format.constants import CODED_BITS, TILE
from ..format.pattern import Pattern
from ..signal.geometry import Geometry
from ..signal.projection import project
from ..signal.resample import lanczos
from .pilot import FINE, places_on_tile
from .scores import Patch

_SMOOTHING = 2  # frequency bins over which the noise's power is averaged


@dataclass(frozen=True)
class Alignment:
    """A patch laid on the pattern."""

    patch: Patch
    geometry: Geometry
    presence: Tensor | float = 1.0  # the weight of each sample
    folds: Tensor | None = None  # (2, rows, columns): cells to add to the geometry's

    @cached_property
    def cells(self) -> Tensor:
        cells = self.geometry.grid(self.patch.box, self.patch.evidence.shape)
        return cells if self.folds is None else cells + self.folds

    @cached_property
    def _places(self) -> Tensor:
        return places_on_tile(self.cells).long()

    def demodulate(self, pattern: Pattern) -> Floats:
        """(256,) soft values."""
        return project(self.folded(pattern), pattern)[:CODED_BITS].numpy()

    def folded(self, pattern: Pattern) -> Tensor:
        """(TILE²,): the patch summed onto one tile, without the pilot."""
        weighted = (self.patch.evidence * self.presence).flatten()
        tile = torch.zeros((TILE * FINE) ** 2).scatter_add_(0, self._places, weighted)
        cells = _shrinker() @ tile.view(TILE * FINE, -1) @ _shrinker().T
        return self.geometry.sign * _equalised(cells, pattern)

    def modulate(self, tile: Tensor) -> Tensor:
        """A flattened tile of cells, at each of the patch's samples."""
        fine = _shrinker().T @ (self.geometry.sign * tile.view(TILE, TILE)) @ _shrinker()
        return fine.take(self._places).view_as(self.patch.evidence)


def _equalised(cells: Tensor, pattern: Pattern) -> Tensor:
    """A tile without the pilot, which shares the carriers' band, and with noisy frequencies turned down.

    Only half of the way to white, since a band that an edit has emptied holds no mark either.
    """
    spectrum = fft2(cells.numpy())
    across, down = pattern.frequencies.long().numpy().T
    spectrum[down, across] = spectrum[-down, -across] = 0  # the pilot, at this shift or any other
    power = gaussian_filter(np.abs(spectrum) ** 2, _SMOOTHING, mode="wrap")
    return torch.from_numpy(ifft2(spectrum / (power + 1e-9) ** 0.25).real).flatten()


@cache
def _shrinker() -> Tensor:
    """(TILE, TILE · FINE): a low-pass filter that wraps around the tile."""
    distance = (torch.arange(TILE * FINE) + 0.5) / FINE - (torch.arange(TILE)[:, None] + 0.5)
    return lanczos((distance + TILE / 2) % TILE - TILE / 2, 5)
