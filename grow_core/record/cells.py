"""A picture as one sample a cell of its mark. Any two copies then differ only by whole tiles."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from ..format.constants import LUMA
from ..signal.frame import Frame
from ..signal.geometry import Array, Box, Geometry

_SLACK = 0.3  # cells by which an edge may fall short, and still count as on the grid
_SOFT = 4.0  # levels: a step of this height counts half as much as any larger one


@dataclass(frozen=True)
class Cells:
    rgb: Array  # (3, rows, columns) in levels; NaN where nothing shows
    top: int  # of the first sample, on the pattern's grid
    left: int

    @property
    def luma(self) -> Array:
        return np.tensordot(np.array(LUMA, np.float32), self.rgb, 1)

    def blocks(self, pitch: int) -> "Cells":
        """The means of whole squares of `pitch` samples, aligned with the tile."""
        rgb = self.rgb[:, -self.top % pitch :, -self.left % pitch :]
        rows, columns = rgb.shape[1] // pitch, rgb.shape[2] // pitch
        rgb = rgb[:, : rows * pitch, : columns * pitch]
        down = sum(rgb[:, start::pitch] for start in range(pitch))
        total = sum(np.asarray(down)[:, :, start::pitch] for start in range(pitch))
        return Cells(np.asarray(total) / pitch**2, -(-self.top // pitch), -(-self.left // pitch))


def cells_of(frame: Frame, geometry: Geometry, box: Box) -> Cells:
    """The whole cells in `box`, which is on the pattern's grid."""
    left, top = (math.ceil(edge - _SLACK) for edge in box[:2])
    right, bottom = (math.floor(edge + _SLACK) for edge in box[2:])
    shape = max(1, bottom - top), max(1, right - left)
    points = geometry.points(Box(left, top, left + shape[1], top + shape[0]).points(shape))
    factor = frame.height // frame.rgb.shape[1]
    pool = int(np.clip(geometry.cell(points.mean((0, 1))) / factor + 0.01, 1, min(frame.rgb.shape[1:])))
    rgb = F.avg_pool2d(frame.rgb[None], pool).cpu()
    grid = torch.from_numpy(2 * points / (np.array(rgb.shape[:1:-1]) * pool * factor) - 1).float()
    levels = F.grid_sample(rgb, grid[None], padding_mode="border", align_corners=False)[0].numpy()
    levels[:, ((points < 0) | (points > (frame.width, frame.height))).any(2)] = np.nan
    return Cells(levels if geometry.sign > 0 else 255 - levels, top, left)


def softened(steps: Array) -> Array:
    """Nearly their signs, so that a change of tone or one strong edge counts for little."""
    scale = np.abs(steps)
    scale += _SOFT
    return np.asarray(np.divide(steps, scale, out=scale))
