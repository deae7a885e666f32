"""Whitened spectra of equal windows on score maps, which every key shares.

Positions are in sides (the root of a window's area) from its centre, and frequencies in cycles a side.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor

from ..format.constants import PILOT_BAND, TILE
from ..signal.geometry import spaced
from ..signal.resample import resample
from .hypotheses import HEADROOM, Span
from .scores import Patch

_SMOOTHING = 5  # frequency bins over which the background's power is averaged
_LOUDEST = 10.0  # power is capped, so that stripes and halftones cannot outvote the other waves
_BATCH = 8  # windows transformed at once, which keeps them in the processor's cache


@dataclass(frozen=True)
class Lattice:
    """The frequencies that are kept: rows from 0 down, and columns either way. The rest are conjugates."""

    rows: int
    columns: int
    density: tuple[float, float]  # points to a cycle a side, across and down

    def indices(self, across: Tensor, down: Tensor) -> Tensor:
        """The nearest points, numbered from zero frequency. A conjugate's number is negative."""
        rows = (down * self.density[1]).round_()
        return (across * self.density[0]).round_().add_(rows, alpha=2 * self.columns + 1).int()

    def frequencies(self, indices: Tensor) -> Tensor:
        down = (indices + self.columns).div(2 * self.columns + 1, rounding_mode="floor")
        across = indices - down * (2 * self.columns + 1)
        return torch.stack([across, down], -1) / torch.tensor(self.density)


class Spectra:
    def __init__(self, windows: Sequence[Patch], size: int, span: Span, oversampling: float) -> None:
        """Windows have `size` samples a side, and will be searched for cells of `span` samples."""
        self.windows, self.size, self.span = windows, size, span
        shape, box = windows[0].evidence.shape, windows[0].box
        extents = box.size / math.sqrt(box.area) if len(windows) == 1 else np.ones(2)
        self.x, self.y = (
            torch.from_numpy(spaced(-extent / 2, extent / 2, count)).float()
            for extent, count in zip(extents, shape[::-1], strict=True)
        )
        lengths = [next_fast_len(round(count * oversampling), real=True) for count in shape[::-1]]
        across, down = (extents * lengths / shape[::-1]).tolist()
        top = 1.02 * HEADROOM * size / span[0] * PILOT_BAND[1] / TILE
        self.lattice = Lattice(math.ceil(top * down), math.ceil(top * across), (across, down))

        count = self.lattice.rows * (2 * self.lattice.columns + 1) + self.lattice.columns + 1
        self._amplitudes = torch.empty(len(windows), count, 2, dtype=torch.float16)  # to halve their memory
        self._powers = torch.empty(count, len(windows))  # so that one look-up serves every window
        for start in range(0, len(windows), _BATCH):
            batch = slice(start, start + _BATCH)
            grid = self._transform(torch.stack([each.evidence for each in windows[batch]]), lengths)
            power = grid.real.square().addcmul_(grid.imag, grid.imag)
            background = _background(power, round(_SMOOTHING * oversampling))
            scale = torch.maximum(background, power / _LOUDEST).rsqrt_()
            self._amplitudes[batch] = torch.view_as_real(grid.mul_(scale)).flatten(1, 2)[:, -count:]
            self._powers[:, batch] = power.mul_(scale).mul_(scale).flatten(1)[:, -count:].T
        self._background = background[-1].flatten()[-count:]

    def power(self, indices: Tensor) -> Tensor:
        """(N, waves) points of the lattice to the (N, windows) sums of their power."""
        if len(self.windows) == 1:
            return self._powers[:, 0].index_select(0, indices.abs().flatten()).view_as(indices).sum(1, True)
        return F.embedding_bag(indices.abs(), self._powers, mode="sum")

    def power_in(self, indices: Tensor, windows: Tensor) -> Tensor:
        """(N, M, waves) points, each row in its own window, to (N, M) sums."""
        return self._powers[indices.abs(), windows[:, None, None]].sum(2)

    def nearest(self, indices: Tensor, windows: Tensor) -> Tensor:
        """(N, waves) points, each row in its own window, to complex amplitudes."""
        stored = torch.view_as_complex(self._amplitudes[windows[:, None], indices.abs()].float())
        corner = torch.stack([self.x[0], self.y[0]])  # the transform's origin
        return torch.where(indices < 0, stored.conj(), stored) * phasors(
            self.lattice.frequencies(indices) @ corner
        )

    def exact(self, frequencies: Tensor, loudest: float = 2 * _LOUDEST) -> Tensor:
        """(N, waves, 2) to (3, N, waves): the amplitudes of a lone window, and of it times x and y."""
        across, down = frequencies.reshape(-1, 2).unbind(1)
        kernel = phasors(self.x[:, None] * across)
        kernels = torch.view_as_real(torch.stack([kernel, kernel * self.x[:, None]], 1))
        rows = (self.windows[0].evidence @ kernels.flatten(1)).unflatten(1, kernels.shape[1:])
        terms = torch.view_as_complex(rows) * phasors(self.y[:, None] * down)[:, None]
        moments = torch.cat([terms.sum(0), (terms[:, :1] * self.y[:, None, None]).sum(0)])
        moments = moments.view(3, *frequencies.shape[:2])
        indices = self.lattice.indices(*frequencies.unbind(2)).abs().clamp(max=len(self._background) - 1)
        return moments * torch.maximum(self._background[indices], moments[0].abs() ** 2 / loudest).rsqrt()

    def _transform(self, maps: Tensor, lengths: list[int]) -> Tensor:
        """(B, h, w) to (B, rows + 1, 2 · columns + 1)."""
        columns = self.lattice.columns
        down = torch.fft.rfft(maps.mT, lengths[1])[..., : self.lattice.rows + 1]
        grid = torch.fft.fft(down.mT, lengths[0])
        return torch.cat([grid[..., -columns:], grid[..., : columns + 1]], 2)


def phasors(cycles: Tensor) -> Tensor:
    """exp(−2πi · cycles)."""
    angles = cycles * (-2 * math.pi)
    return torch.complex(angles.cos(), angles.sin())


def _background(power: Tensor, points: int) -> Tensor:
    shape = (power.shape[1], power.shape[2])
    coarse = (max(2, shape[0] // points), max(3, shape[1] // points))
    return resample(resample(power, coarse, spread=1.5, lobes=1) + 1e-12, shape, lobes=1)
