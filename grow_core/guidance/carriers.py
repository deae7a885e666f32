"""The mark's carriers in a latent: the DCT of each tile, along the mix of channels that moves luma."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..embed.layout import Layout
from ..embed.mark import Mark, signs_of
from ..format.constants import CELL, CODED_BITS, TILE
from ..format.pattern import pattern_for
from ..signal.resample import resample

_PILOT = 0.5  # its weight. That grows a third of it, which the finish need not add, for 5% of the payload
_FAINTEST = 0.6  # of a steered coefficient; the payload's are 4/3. Fainter ones would drain the next octave


@dataclass(frozen=True)
class Direction:
    """Where a latent keeps luma. A sample that spans several cells has a mix of channels for each."""

    mixes: Tensor  # (cells in a sample, C, 1, 1), orthonormal
    downscale: int  # pixels to a side of a sample

    @classmethod
    def fitted(cls, changes: Tensor, responses: Tensor, downscale: int) -> "Direction":
        """By regression, from (N, H, W) changes of luma and the (N, C, h, w) changes of latent they gave."""
        cells, (rows, columns) = max(1, downscale // CELL), responses.shape[2:]
        luma = F.pixel_unshuffle(resample(changes, (cells * rows, cells * columns))[:, None], cells)
        inputs, outputs = (
            F.normalize(maps.flatten(1)).view_as(maps).movedim(1, 3).flatten(0, 2).cpu()
            for maps in (luma, responses)
        )
        left, _, right = torch.linalg.svd(torch.linalg.pinv(inputs) @ outputs, full_matrices=False)
        return cls((left @ right)[..., None, None], downscale)

    @property
    def cells(self) -> int:
        return math.isqrt(len(self.mixes))

    def to(self, device: torch.device) -> "Direction":
        return Direction(self.mixes.to(device), self.downscale)

    def plane(self, latent: Tensor) -> Tensor:
        """(B, C, h, w) to (B, 1, H, W), at the latent's samples or at every CELL pixels if that is finer."""
        return F.pixel_shuffle(F.conv2d(latent, self.mixes), self.cells)

    def latent(self, plane: Tensor) -> Tensor:
        """The adjoint of `plane`."""
        return F.conv_transpose2d(F.pixel_unshuffle(plane, self.cells), self.mixes)


class Carriers:
    """From (B, C, h, w) latents to the coefficients of every tile, which white noise leaves white.

    `shifts` is (B, 1), as `Projection` takes it. What the frame cuts off a tile counts as zero, and so does
    all that is not `painted`, a (B, h, w) mask.
    """

    def __init__(
        self,
        direction: Direction,
        mark: Mark,
        shape: Sequence[int],
        shifts: Tensor,
        painted: Tensor | None = None,
    ) -> None:
        layout, self._direction = Layout.of(shape, direction.downscale), direction.to(shifts.device)
        step = direction.downscale / direction.cells / layout.cell
        self._down = _basis(shape[-2] * direction.cells, step, shifts // TILE)
        self._across = _basis(shape[-1] * direction.cells, step, shifts % TILE)
        self._transposed = self._down.mT, self._across.mT
        self._painted = None if painted is None else painted[:, None] > 0
        self.whole = painted is None and not any(side % (TILE * layout.cell) for side in layout.pixels)
        tiles = self._down.shape[3] // TILE, self._across.shape[3] // TILE
        ones = self._down.new_ones(TILE, TILE)
        self._blocks = [torch.block_diag(*[ones] * count) for count in tiles]
        # The sign that the message gives each coefficient, or 0 if that is no carrier.
        self.signs = _signs(mark, layout.octave, shifts.device).tile(tiles)

    def __call__(self, latent: Tensor) -> Tensor:
        return self._transposed[0] @ self._direction.plane(self.confined(latent)) @ self._across

    def adjoint(self, coefficients: Tensor) -> Tensor:
        return self.confined(self._direction.latent(self._down @ coefficients @ self._transposed[1]))

    def confined(self, latent: Tensor) -> Tensor:
        return latent if self._painted is None else latent * self._painted

    def within(self, coefficients: Tensor) -> Tensor:
        """What the latent can hold of them."""
        return coefficients if self.whole else self(self.adjoint(coefficients))

    def by_tile(self, values: Tensor) -> Tensor:
        """In place of each coefficient's value, the sum over its tile."""
        return self._blocks[0] @ values @ self._blocks[1]


def _basis(samples: int, step: float, shifts: Tensor) -> Tensor:
    """(B, 1, samples, TILE × tiles): the DCT-II of each run of TILE cells, with `step` cells to a sample."""
    cells = (torch.arange(samples, device=shifts.device) + 0.5) * step
    indices = torch.arange(TILE * math.ceil(samples * step / TILE), device=shifts.device)
    waves = torch.cos(((cells + shifts) % TILE)[:, None, :, None] * (indices % TILE * (math.pi / TILE)))
    norms = torch.where(indices % TILE > 0, 2 * step / TILE, step / TILE).sqrt()
    return waves * norms * (cells[:, None] // TILE == indices // TILE)


def _signs(mark: Mark, octave: int, device: torch.device) -> Tensor:
    """Of the DCT of the whole mark. So the pilot grows too, in the few coefficients where it is strongest."""
    pattern, basis = pattern_for(mark.key, device), _basis(TILE, 1, torch.zeros(1, 1, device=device))[0, 0]
    payload = signs_of(mark, octave, device)[:CODED_BITS] @ pattern.carriers / math.sqrt(CODED_BITS)
    coefficients = basis.T @ (payload + _PILOT * pattern.pilot).view(TILE, TILE) @ basis
    return coefficients.sign() * (coefficients.abs() > _FAINTEST)
