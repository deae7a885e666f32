"""Geometries to try on a map of `size` samples a side: (N, 2, 2) in cells a side, up to a half turn."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from ..format.constants import PILOT_BAND, TILE

type Span = tuple[float, float]  # the least and most samples a cell that a map serves
type Hypotheses = Callable[[int, Span], Tensor]

HEADROOM = 1.2  # a squeezed axis may have this many times fewer samples a cell than the span's least

_BINS = 0.45  # neighbouring hypotheses move a typical pilot wave by this much of a frequency bin
_MAX_STRETCH = 2.05  # between the axes
_MAX_FORESHORTENING = 1.45
_MAX_ROLL = math.radians(12)
_SQUARE_TURNS = torch.tensor([[1, 0, 0, 1], [-1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0]]).float().view(4, 2, 2)
_MIRRORS = _SQUARE_TURNS[:2]


@cache
def upright(size: int, span: Span) -> Tensor:
    """Any scale, with mirrors and quarter turns."""
    return _combine(_scales(size, span, _step(size, span)), _SQUARE_TURNS)


@cache
def stretched(size: int, span: Span) -> Tensor:
    """Those, stretched along the picture's axes."""
    return _combine(upright(size, span), _stretches(_MAX_STRETCH, _step(size, span)))


@cache
def rotated(size: int, span: Span) -> Tensor:
    """Any scale and angle, with mirrors."""
    step = _step(size, span)
    return _combine(_scales(size, span, step), _MIRRORS, _turns(math.pi / 2, step))


@cache
def oblique(size: int, span: Span) -> Tensor:
    """As a camera sees a wall: foreshortened, and a little rolled.

    The span is widened, so that each scale is also tried with fewer cells in view, over which it varies less.
    """
    step = 1.45 * _step(size, span)
    scales = _scales(size, (span[0], span[1] * math.sqrt(2)), step)
    return _combine(scales, _stretches(_MAX_FORESHORTENING, step), _turns(_MAX_ROLL, step))


@cache
def skewed(size: int, span: Span) -> Tensor:
    """Both stretched and rotated, in either order. There are so many that the grid is coarser."""
    step = 1.9 * _step(size, span)
    stretches, turns = _stretches(_MAX_STRETCH, step), _turns(math.pi / 2, step)
    mixed = torch.cat([_combine(stretches, turns), _combine(turns, stretches)])
    return _combine(_scales(size, span, step), _MIRRORS, mixed)


def _step(size: int, span: Span) -> float:
    return _BINS * TILE / (sum(PILOT_BAND) / 2) / (size / span[0])


def _scales(size: int, span: Span, step: float) -> Tensor:
    fewest, most = (math.log(size / samples) for samples in reversed(span))
    return torch.arange(fewest, most, step).exp()[:, None, None] * torch.eye(2)


def _stretches(most: float, step: float) -> Tensor:
    steps = math.ceil(math.log(most) / 2 / step)
    logs = torch.arange(-steps, steps + 1)[:, None] * step
    excess = (logs.abs() - math.log(HEADROOM)).clamp(min=0)
    return torch.diag_embed((torch.cat([logs, -logs], 1) - excess).exp())


def _turns(most: float, step: float) -> Tensor:
    steps = math.ceil(most / step)
    angles = torch.arange(-steps, steps) * (most / steps)
    return torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)


def _combine(first: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        first = torch.einsum("aij,bjk->abik", first, other).reshape(-1, 2, 2)
    return first
