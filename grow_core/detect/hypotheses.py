"""Grids of geometries to try, as (N, 2, 2) matrices in cells a side, up to a half turn."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from ..format.constants import PILOT_BAND, TILE
from .spectrum import SAMPLES_PER_CELL

Hypotheses = Callable[[int], Tensor]

_BINS = 0.45  # neighbouring hypotheses move a typical pilot wave by this much of a frequency bin
_MAX_STRETCH = 1.6  # between the axes
_MAX_SKEWED_SIZE = 224
_SQUARE_TURNS = torch.tensor([[1, 0, 0, 1], [-1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0]]).float().view(4, 2, 2)


@cache
def upright(size: int) -> Tensor:
    """Any scale, with mirrors and quarter turns."""
    return _combine(_scales(size, _step(size)), _SQUARE_TURNS)


@cache
def stretched(size: int) -> Tensor:
    """Those, stretched along the picture's axes."""
    return _combine(upright(size), _stretches(_step(size)))


@cache
def rotated(size: int) -> Tensor:
    """Any scale and angle, with mirrors."""
    return _combine(_combine(_scales(size, _step(size)), _SQUARE_TURNS[:2]), _turns(_step(size)))


@cache
def skewed(size: int) -> Tensor:
    """Both stretched and rotated, in either order. There are so many that the grid is coarser."""
    if size > _MAX_SKEWED_SIZE:
        return torch.zeros(0, 2, 2)
    step = 2 * _step(size)
    mixed = torch.cat([_combine(_stretches(step), _turns(step)), _combine(_turns(step), _stretches(step))])
    return _combine(_combine(_scales(size, step), _SQUARE_TURNS[:2]), mixed)


def _step(size: int) -> float:
    return _BINS * TILE / (sum(PILOT_BAND) / 2) / (size / SAMPLES_PER_CELL[0])


def _scales(size: int, step: float) -> Tensor:
    fewest, most = (math.log(size / samples) for samples in reversed(SAMPLES_PER_CELL))
    return torch.arange(fewest, most, step).exp()[:, None, None] * torch.eye(2)


def _stretches(step: float) -> Tensor:
    steps = math.ceil(math.log(_MAX_STRETCH) / 2 / step)
    logs = torch.arange(-steps, steps + 1) * step
    return torch.diag_embed(torch.stack([logs, -logs], 1).exp())


def _turns(step: float) -> Tensor:
    steps = math.ceil(math.pi / step)
    angles = (torch.arange(steps) + 0.5) * (math.pi / steps)
    return torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)


def _combine(first: Tensor, second: Tensor) -> Tensor:
    return torch.einsum("aij,bjk->abik", first, second).reshape(-1, 2, 2)
