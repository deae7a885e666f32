"""From a picture to the evidence in it: brightness with the picture's own edges taken out."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..format.constants import LUMA

# A step between neighbouring samples, in 8-bit levels, below which flatter no longer means more
# trustworthy: compression and noise leave about this much everywhere.
FLOOR = 1.5
_SMALL = 128  # a side up to which, as on a GPU at any size, two products are quicker than many sums


def luma(pixels: Tensor) -> Tensor:
    """(..., 3, H, W) to (..., H, W)."""
    red, green, blue = pixels.unbind(-3)
    return (red * LUMA[0]).add_(green, alpha=LUMA[1]).add_(blue, alpha=LUMA[2])


def slopes(plane: Tensor) -> Tensor:
    """(B, H, W) to (B, 2, H, W): steps to the right and down, zero at the far edge."""
    padded = F.pad(plane, (0, 1, 0, 1), mode="replicate")
    return torch.stack([padded[:, :-1, 1:], padded[:, 1:, :-1]], 1) - plane[:, None]


def soften(maps: Tensor) -> Tensor:
    """A 3×3 binomial blur of (B, H, W) or (B, C, H, W)."""
    rows, columns = maps.shape[-2:]
    if maps.device.type != "cpu" or max(rows, columns) <= _SMALL:
        return _binomial(rows, maps.device) @ maps @ _binomial(columns, maps.device)
    return _by_sums(maps)


def _by_sums(maps: Tensor) -> Tensor:
    maps = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    for _ in range(2):
        maps = maps[..., 1:] + maps[..., :-1]
        maps = maps[..., 1:, :] + maps[..., :-1, :]
    return maps / 16


@lru_cache(maxsize=32)
def _binomial(size: int, device: torch.device) -> Tensor:
    """The blur along one axis, as a symmetric matrix."""
    with torch.inference_mode(False):  # a cached tensor outlives the mode it was made in
        return _by_sums(torch.eye(size)[:, None])[:, 0].to(device)


def inverse_variance(steps: Tensor) -> Tensor:
    """Of each slope, from its neighbours."""
    return (soften(steps * steps) + FLOOR**2).reciprocal()


def slopes_adjoint(flow: Tensor) -> Tensor:
    """(B, 2, H, W) to (B, H, W)."""
    padded = F.pad(flow, (1, 0, 1, 0))
    return padded[:, 0, 1:, :-1] + padded[:, 1, :-1, 1:] - flow.sum(1)


def score(plane: Tensor) -> Tensor:
    """(B, H, W) of luma in levels, about two samples a cell, to evidence of the same shape.

    A picture's slopes are mostly small with a few large ones, so dividing each by its local
    variance silences edges and leaves the faint mark between them.
    """
    steps = slopes(plane)
    return slopes_adjoint(steps * inverse_variance(steps))
