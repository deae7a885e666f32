"""Grids of guesses at a picture's geometry, as (N, 2, 2) matrices in cells a side, up to a half turn."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from .format import PILOT_BAND, TILE
from .spectrum import SAMPLES_PER_CELL

Guesses = Callable[[int], Tensor]

_BINS = 0.45  # neighbouring guesses move a typical pilot wave by this much of a frequency bin
_MAX_STRETCH = 1.6  # between the axes
_SQUARE_TURNS = torch.tensor([[1, 0, 0, 1], [-1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0]]).float().view(4, 2, 2)


@cache
def upright(size: int) -> Tensor:
    """Any scale, with mirrors and quarter turns."""
    return _combine(_scales(size), _SQUARE_TURNS)


@cache
def stretched(size: int) -> Tensor:
    """Those, stretched along the picture's axes."""
    steps = math.ceil(math.log(_MAX_STRETCH) / 2 / _step(size))
    logs = torch.arange(-steps, steps + 1) * _step(size)
    return _combine(upright(size), torch.diag_embed(torch.stack([logs, -logs], 1).exp()))


@cache
def rotated(size: int) -> Tensor:
    """Any scale and angle, with mirrors."""
    steps = math.ceil(math.pi / _step(size))
    angles = (torch.arange(steps) + 0.5) * (math.pi / steps)
    turns = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)
    return _combine(_combine(_scales(size), _SQUARE_TURNS[:2]), turns)


def _step(size: int) -> float:
    return _BINS * TILE / (sum(PILOT_BAND) / 2) / (size / SAMPLES_PER_CELL[0])


def _scales(size: int) -> Tensor:
    fewest, most = (math.log(size / samples) for samples in reversed(SAMPLES_PER_CELL))
    return torch.arange(fewest, most, _step(size)).exp()[:, None, None] * torch.eye(2)


def _combine(first: Tensor, second: Tensor) -> Tensor:
    return torch.einsum("aij,bjk->abik", first, second).reshape(-1, 2, 2)
