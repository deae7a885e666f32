"""Resampling as two matrix products, which every device and dtype supports."""

from functools import lru_cache

import torch
from torch import Tensor


def lanczos(distance: Tensor, lobes: int) -> Tensor:
    return torch.sinc(distance) * torch.sinc(distance / lobes) * (distance.abs() < lobes)


@lru_cache(maxsize=48)
def _matrix(target: int, source: int, step: float, width: float, lobes: int, device: torch.device) -> Tensor:
    """(target, source) weights. Output sample i is centred at (i + ½) · step of the input."""
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        centres = (torch.arange(target)[:, None] + 0.5) * step - 0.5
        reach = int(lobes * width) + 1
        taps = centres.round() + torch.arange(-reach, reach + 1)
        weights = lanczos((taps - centres) / width, lobes)
        weights /= weights.sum(1, keepdim=True)
        return (
            torch.zeros(target, source).scatter_add_(1, taps.long().clamp(0, source - 1), weights).to(device)
        )


def resample(
    maps: Tensor, size: tuple[int, int], step: float | None = None, spread: float = 1, lobes: int = 5
) -> Tensor:
    """(..., H, W) to (..., *size), with `step` inputs to an output, or else filling the same frame.

    `spread` widens the kernel, to blur. One lobe never overshoots, so it suits maps of variance.
    """
    if step == 1 and spread == 1 and maps.shape[-2:] == size:
        return maps
    rows, columns = (
        _matrix(
            target, source, stride := step or source / target, max(stride, 1) * spread, lobes, maps.device
        )
        for target, source in zip(size, maps.shape[-2:], strict=True)
    )
    return rows @ (maps @ columns.T)


def blur(maps: Tensor, spread: float, lobes: int = 1) -> Tensor:
    return resample(maps, (maps.shape[-2], maps.shape[-1]), 1, spread, lobes)
