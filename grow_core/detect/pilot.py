"""A key's pilot, in the forms that the search needs."""

import math
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from ..format.constants import PILOT_WAVES, TILE
from ..format.pattern import pattern_for
from ..format.secret import Secret
from .hypotheses import Hypotheses, Span
from .spectrum import Lattice, phasors

FINE = 4  # points to a cell, in a tile on which samples are placed by rounding
_HALVES = 2 * TILE  # whole shifts are not enough: half a cell off, the true peak can be under a side lobe


class Pilot:
    def __init__(self, secret: Secret) -> None:
        self.pattern = pattern_for(secret, torch.device("cpu"))
        self.waves = self.pattern.frequencies / TILE  # (waves, 2) in cycles a cell
        self.curvature = (
            (2 * math.pi) ** 2 * self.waves.T @ self.waves / PILOT_WAVES
        )  # of its fit, over shifts
        self._phases = self.pattern.phases / (2 * math.pi)
        self._to_frequencies = torch.kron(self.waves.T.contiguous(), torch.eye(2))
        shifts = torch.arange(_HALVES)[:, None] / 2
        self._down = phasors(shifts * self.waves[:, 1] + self._phases)
        self._across = torch.view_as_real(phasors(-shifts * self.waves[:, 0])).flatten(1).T
        self._indices: dict[object, Tensor] = {}

    def frequencies(self, matrices: Tensor) -> Tensor:
        """(N, 2, 2) in cells a side, to (N, waves, 2) in cycles a side."""
        return (matrices.flatten(1) @ self._to_frequencies).view(-1, PILOT_WAVES, 2)

    def points(self, matrices: Tensor, lattice: Lattice) -> Tensor:
        """(N, 2, 2) in cells a side, to the (N, waves) nearest points of the lattice."""
        across, down = (matrices[:, :, axis].contiguous() @ self.waves.T for axis in range(2))
        return lattice.indices(across, down)

    def indices(self, hypotheses: Hypotheses, size: int, span: Span, lattice: Lattice) -> Tensor:
        """`points` for all of a kind. Kept, since every picture's windows have the same lattice."""
        label = (hypotheses, size, span, lattice)
        if label not in self._indices:
            self._indices[label] = self.points(hypotheses(size, span), lattice).short()
        return self._indices[label]

    def fits(self, amplitudes: Tensor) -> Tensor:
        """(N, waves) complex amplitudes to the fit at every half-cell shift, flattened."""
        return (torch.view_as_real(amplitudes[:, None] * self._down).flatten(2) @ self._across).flatten(1)

    def best_shifts(self, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
        """The (N, 2) shifts of the best fits, and those fits, which are negative for a negative."""
        fits = self.fits(amplitudes)
        index = fits.abs().argmax(1)
        return torch.stack([index % _HALVES, index // _HALVES], 1) / 2, fits.gather(1, index[:, None])[:, 0]

    def aligned(self, amplitudes: Tensor, shifts: Tensor) -> Tensor:
        """(..., N, waves), turned so that the pilot at these (N, 2) shifts is real and positive."""
        return amplitudes * phasors(shifts @ self.waves.T + self._phases)

    @cached_property
    def table(self) -> Tensor:
        """((FINE · TILE)², 3): the pilot, and its slopes across and down in cells."""
        places = (torch.arange(FINE * TILE)[:, None] + 0.5) / FINE
        across, down = phasors(-places * self.waves[:, 0]), phasors(-places * self.waves[:, 1] - self._phases)
        factors = torch.cat([torch.ones(1, PILOT_WAVES), 2j * math.pi * self.waves.T])
        table = ((down * factors[:, None]) @ across.T).real * math.sqrt(2 / PILOT_WAVES)
        return table.flatten(1).T.contiguous()


@lru_cache(maxsize=16)
def pilot_for(secret: Secret) -> Pilot:
    return Pilot(secret)


def places_on_tile(cells: Tensor) -> Tensor:
    """(2, ...) positions in cells to their flat indices in the fine tile."""
    x, y = (cells * FINE).floor_().int().bitwise_and_(FINE * TILE - 1)
    return x.add_(y, alpha=FINE * TILE).flatten()
