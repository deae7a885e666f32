"""Cuts a score map into the windows in which a part of a scene is looked for."""

import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..signal.geometry import Array, Box, mapped
from .scores import Patch

# The change of depth for each sample. Over a picture of 100 to 180 cells, it is a keystone of about 20%.
_TILT = 0.0007


def windows_on(patch: Patch, side: int, stride: int) -> list[Patch]:
    """Squares of `side` samples that cover the patch evenly, at most `stride` apart."""
    rows, columns = patch.evidence.shape
    across, down = (patch.box.size / (columns, rows)).tolist()
    evidence = F.pad(patch.evidence, (0, max(0, side - columns), 0, max(0, side - rows)))
    tops, lefts = (
        np.linspace(0, count - side, math.ceil((count - side) / stride - 0.2) + 1)
        .round()
        .astype(int)
        .tolist()
        for count in evidence.shape
    )
    return [
        Patch(
            evidence[top : top + side, left : left + side],
            Box(left * across, top * down, (left + side) * across, (top + side) * down),
        )
        for top in tops
        for left in lefts
    ]


def tilted(windows: list[Patch]) -> list[Patch]:
    """Each window as it would look with each of its four edges turned towards the camera."""
    if not windows:
        return []
    maps = torch.stack([window.evidence for window in windows])
    results: list[Patch] = []
    boxes = np.array([window.box for window in windows])
    to_pixels = np.tile(np.eye(3), (len(windows), 1, 1))
    to_pixels[:, [0, 1], [0, 1]] = (boxes[:, 2:] - boxes[:, :2]) / 2
    to_pixels[:, :2, 2] = (boxes[:, 2:] + boxes[:, :2]) / 2
    for tilt, grid in zip(*_tilts(maps.shape[1]), strict=True):
        warped = F.grid_sample(maps[None], grid[None], align_corners=False)[0]
        warps = to_pixels @ np.linalg.inv(to_pixels @ tilt)
        results += map(Patch, warped, [window.box for window in windows], warps)
    return results


@cache
def _tilts(side: int) -> tuple[Array, Tensor]:
    """Homographies of the square from −1 to 1, and where each takes a window's samples."""
    tilts = np.tile(np.eye(3), (4, 1, 1))
    tilts[:, 2, :2] = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]) * (_TILT * side / 2)
    points = Box(-1, -1, 1, 1).points((side, side))
    return tilts, torch.from_numpy(np.stack([mapped(tilt, points) for tilt in tilts])).float()
