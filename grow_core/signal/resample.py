"""Resampling as matrix products, which every device and dtype supports."""

from functools import lru_cache

import torch
from torch import Tensor

_BAND = 32  # outputs to a product. The whole matrix is mostly zeros
_LEAST_BANDED = 256  # inputs. Below this, one product is quicker than several


def lanczos(distance: Tensor, lobes: int) -> Tensor:
    return torch.sinc(distance) * torch.sinc(distance / lobes) * (distance.abs() < lobes)


@lru_cache(maxsize=160)
def _bands(
    target: int, source: int, step: float, width: float, lobes: int, device: torch.device
) -> list[tuple[slice, Tensor]]:
    """For each run of outputs, its inputs and their weights. Output i is centred at (i + ½) · step."""
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        centres = (torch.arange(target)[:, None] + 0.5) * step - 0.5
        reach = int(lobes * width) + 1
        taps = centres.round() + torch.arange(-reach, reach + 1)
        weights = lanczos((taps - centres) / width, lobes)
        weights /= weights.sum(1, keepdim=True)
        taps = taps.long().clamp(0, source - 1)
        run = target if source <= _LEAST_BANDED else _BAND if device.type == "cpu" else 4 * _BAND
        return [_band(*parts, device) for parts in zip(taps.split(run), weights.split(run), strict=True)]


def _band(taps: Tensor, weights: Tensor, device: torch.device) -> tuple[slice, Tensor]:
    start, stop = int(taps[0, 0]), int(taps[-1, -1]) + 1
    matrix = torch.zeros(len(taps), stop - start).scatter_add_(1, taps - start, weights)
    return slice(start, stop), matrix.to(device)


def resample(
    maps: Tensor, size: tuple[int, int], step: float | None = None, spread: float = 1, lobes: int = 5
) -> Tensor:
    """(..., H, W) to (..., *size), with `step` inputs to an output, or else filling the same frame.

    `spread` widens the kernel, to blur. One lobe never overshoots, so it suits maps of variance.
    """
    if step == 1 and spread == 1 and maps.shape[-2:] == size:
        return maps
    rows, columns = (
        _bands(target, source, stride := step or source / target, max(stride, 1) * spread, lobes, maps.device)
        for target, source in zip(size, maps.shape[-2:], strict=True)
    )
    if size[0] < maps.shape[-2]:  # the pass across is the slower, so it gets the fewer rows
        return _across(_down(maps, rows), columns)
    return _down(_across(maps, columns), rows)


def widened(maps: Tensor, width: int, step: float, lobes: int) -> Tensor:
    """`resample` along the last axis alone, to more samples."""
    return _across(maps, _bands(width, maps.shape[-1], step, 1, lobes, maps.device))


def _down(maps: Tensor, bands: list[tuple[slice, Tensor]]) -> Tensor:
    parts = [weights @ _part(maps, -2, span) for span, weights in bands]
    return torch.cat(parts, -2) if len(parts) > 1 else parts[0]


def _across(maps: Tensor, bands: list[tuple[slice, Tensor]]) -> Tensor:
    parts = [_part(maps, -1, span) @ weights.T for span, weights in bands]
    return torch.cat(parts, -1) if len(parts) > 1 else parts[0]


def _part(maps: Tensor, axis: int, span: slice) -> Tensor:
    length = span.stop - span.start
    return maps if length == maps.shape[axis] else maps.narrow(axis, span.start, length)


def blur(maps: Tensor, spread: float, lobes: int = 1) -> Tensor:
    return resample(maps, (maps.shape[-2], maps.shape[-1]), 1, spread, lobes)
