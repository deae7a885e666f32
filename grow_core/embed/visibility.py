"""A ceiling on the mark where it shows most: on fills of one colour, which hide nothing."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..format.constants import CELL
from ..signal.resample import resample
from ..signal.whitening import luma
from .copies import shrunk

CEILING = 1.25  # RMS levels on flat colour, at strength 1
_LEAST_AREA = 1000  # samples, of 2×2 pixels. Less is a few specks


def flat_fills(pixels: Tensor, alpha: Tensor | None) -> Tensor:
    """Where the picture shows one colour, at half the size of `shrunk`. Pure white and black take no mark."""
    plane = 255 * luma(shrunk(pixels, alpha))
    highest, lowest = _around(plane, torch.maximum), _around(plane, torch.minimum)
    return (highest - lowest < 0.2) & (lowest > 1.5) & (highest < 253.5)


def _around(plane: Tensor, pick: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """The extreme of the 6×6 pixels around each 2×2."""
    for _ in range(2):
        pairs = pick(plane[:-1:2], plane[1::2])
        plane = pick(pairs, pick(pairs.roll(1, 0), pairs.roll(-1, 0))).T
    return plane


def blotch(cells: Tensor, fills: Tensor) -> float:
    """The RMS on the fills of an (h, w) change, in levels for each cell."""
    values = resample(cells, (fills.shape[0], fills.shape[1]), 2 / CELL)[fills]
    return float(values.square().mean().sqrt()) if len(values) >= _LEAST_AREA else 0.0
