"""The whitened spectrum of a score map, in real arithmetic so that it runs on any device.

Positions are in sides (the root of the picture's area) from its centre, and frequencies in cycles a side.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import PILOT_BAND, TILE
from ..signal.frame import Frame
from ..signal.geometry import centres
from ..signal.resample import resample

SAMPLES_PER_CELL = (1.6, 3.2)  # the range that one score map serves
_OVERSAMPLING = 2.5
_SMOOTHING = 12  # grid points over which the background's power is averaged
_LOUDEST = 10.0  # power is capped, so that stripes and halftones cannot outvote the other waves


class Spectrum:
    def __init__(self, score: Tensor, frame: Frame, size: int) -> None:
        self.score, self.size, self.device = score, size, score.device
        extents = (frame.width / frame.side, frame.height / frame.side)
        self.x = centres(score.shape[1], extents[0], self.device)
        self.y = centres(score.shape[0], extents[1], self.device)
        self.spread = torch.stack([self.x.square().mean(), self.y.square().mean()])
        self.top = 1.2 * size / SAMPLES_PER_CELL[0] * PILOT_BAND[1] / TILE

        grid = self._transform(*(math.ceil(self.top * extent * _OVERSAMPLING) for extent in extents))
        power = grid.square().sum(0)
        shape = (power.shape[0], power.shape[1])
        coarse = (max(3, shape[0] // _SMOOTHING), max(3, shape[1] // _SMOOTHING))
        background = resample(resample(power, coarse, spread=1.5, lobes=1), shape, lobes=1) + 1e-12
        self.background = background[None]
        self.powers = (power / background).clamp(max=_LOUDEST)[None]
        self.amplitudes = grid * torch.maximum(background, power / _LOUDEST).rsqrt()

    def power(self, frequencies: Tensor) -> Tensor:
        """(N, waves, 2) to the (N,) sums of power there."""
        return self._look_up(self.powers, frequencies).sum((1, 2))

    def nearest(self, frequencies: Tensor) -> Tensor:
        """(N, waves, 2) to the complex amplitudes at the nearest points of the grid."""
        return self._look_up(self.amplitudes, frequencies)

    def exact(self, frequencies: Tensor) -> Tensor:
        """(3, N, waves, 2): the complex amplitudes of the map, and of the map times x and y."""
        across, down = frequencies.reshape(-1, 2).unbind(1)
        kernel = _exponentials(across, self.x)
        rows = (torch.cat([kernel, kernel * self.x]).flatten(0, 1) @ self.score.T).view(2, 2, len(across), -1)
        real, imaginary = torch.stack([rows[0], rows[1], rows[0] * self.y], 1)
        cos, sin = _exponentials(down, self.y)
        moments = torch.stack(
            [(real * cos - imaginary * sin).sum(2), (real * sin + imaginary * cos).sum(2)], 2
        )
        moments = moments.view(3, *frequencies.shape)
        power = moments[0].square().sum(2, keepdim=True)
        background = self._look_up(self.background, frequencies.clamp(-self.top, self.top))
        return moments * torch.maximum(background, power / (2 * _LOUDEST)).rsqrt()

    def _transform(self, columns: int, rows: int) -> Tensor:
        """(2, 2 · rows + 1, 2 · columns + 1). The left half is the conjugate of the right."""
        across = _exponentials(torch.linspace(0, self.top, columns + 1, device=self.device), self.x)
        down = _exponentials(torch.linspace(0, self.top, rows + 1, device=self.device), self.y)
        products = down.flatten(0, 1) @ (self.score @ across.flatten(0, 1).T)
        (cc, cs), (sc, ss) = products.view(2, rows + 1, 2, columns + 1).transpose(1, 2)
        lower, upper = torch.stack([cc - ss, cs + sc]), torch.stack([cc + ss, cs - sc])
        right = torch.cat([upper[:, 1:].flip(1), lower], 1)
        left = right[:, :, 1:].flip(1, 2)
        left[1] *= -1
        return torch.cat([left, right], 2)

    def _look_up(self, maps: Tensor, frequencies: Tensor) -> Tensor:
        found = F.grid_sample(maps[None], frequencies[None] / self.top, "nearest", align_corners=True)
        return found[0].permute(1, 2, 0)


def _exponentials(frequencies: Tensor, places: Tensor) -> Tensor:
    """(2, frequencies, places): the real and imaginary parts of exp(−2πi · frequency · place)."""
    angles = frequencies[:, None] * (-2 * math.pi * places)
    return torch.stack([angles.cos(), angles.sin()])
