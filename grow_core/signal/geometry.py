"""Where the pattern lies on a picture. Points are (x, y), in pixels from its top left corner."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ..format.constants import TILE

type Array = NDArray[Any]  # of float64, unless it is a mask


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: Array) -> "Box":
        return cls(*points.min(0).tolist(), *points.max(0).tolist())

    @property
    def size(self) -> Array:
        return np.array([self.right - self.left, self.bottom - self.top])

    @property
    def area(self) -> float:
        return float(self.size.clip(0).prod())

    @property
    def corners(self) -> Array:
        """(4, 2), clockwise from the top left."""
        return np.array(self, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]

    @property
    def centre(self) -> Array:
        return np.array([self.left + self.right, self.top + self.bottom]) / 2

    def points(self, shape: tuple[int, ...]) -> Array:
        """(rows, columns, 2): the centres of samples that fill the box."""
        x, y = spaced(self.left, self.right, shape[-1]), spaced(self.top, self.bottom, shape[-2])
        return np.stack(np.meshgrid(x, y), 2)

    def padded(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


@dataclass(frozen=True, eq=False)
class Geometry:
    matrix: Array  # (3, 3): the homography from pixels to cells, whose edges lie at whole numbers
    log_odds: float  # of the pilot here, less the search's cost. A ranking, and no evidence
    sign: int = 1  # −1 for a negative

    @classmethod
    def affine(cls, linear: Array, point: Array, cell: Array, log_odds: float, sign: int = 1) -> "Geometry":
        """`linear` is (2, 2) in cells a pixel, and `point` lies at `cell`."""
        matrix = np.eye(3)
        matrix[:2, :2], matrix[:2, 2] = linear, cell - linear @ point
        return cls(matrix, log_odds, sign)

    def cells(self, points: Array) -> Array:
        return mapped(self.matrix, points)

    def points(self, cells: Array) -> Array:
        return mapped(np.linalg.inv(self.matrix), cells)

    def jacobian(self, point: Array) -> Array:
        """(2, 2): cells a pixel, at this point."""
        depth = self.matrix[2, :2] @ point + self.matrix[2, 2]
        jacobian: Array = (self.matrix[:2, :2] - np.outer(self.cells(point), self.matrix[2, :2])) / depth
        return jacobian

    def cell(self, point: Array) -> float:
        """Pixels a cell, at this point."""
        return math.pow(abs(np.linalg.det(self.jacobian(point))), -0.5)

    def like(self, other: "Geometry", point: Array) -> bool:
        """Whether the two have the same scale and orientation here."""
        return bool(np.linalg.norm(self.jacobian(point) - other.jacobian(point)) * self.cell(point) < 0.06)

    def apart(self, other: "Geometry", points: Array) -> float:
        """The most cells by which the two place any of these points differently on the tile."""
        return float(np.abs((self.cells(points) - other.cells(points) + TILE / 2) % TILE - TILE / 2).max())

    def holds_over(self, box: Box) -> bool:
        """Whether the box is well short of the horizon, near which only noise would fit."""
        depths = box.corners @ self.matrix[2, :2] + self.matrix[2, 2]
        return bool(depths.min() > depths.max() / 3)

    def grid(self, box: Box, shape: tuple[int, ...]) -> Tensor:
        """(2, rows, columns): the cells at samples that fill the box."""
        x = torch.from_numpy(spaced(box.left, box.right, shape[-1]))
        y = torch.from_numpy(spaced(box.top, box.bottom, shape[-2]))
        matrix = torch.from_numpy(self.matrix)[:, :, None, None]
        across, down = (matrix[:, 0] * x).float(), (matrix[:, 1] * y[:, None] + matrix[:, 2]).float()
        cells = across[:2] + down[:2]
        return cells.div_(across[2] + down[2]) if self.matrix[2, :2].any() else cells


@dataclass(frozen=True)
class Grid:
    """Where a picture was marked: the size of its cells, and the tile's cell at its top left corner."""

    octave: int
    shift_x: int
    shift_y: int


def mapped(matrix: Array, points: Array) -> Array:
    """(..., 2) through a homography."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def homography(sources: ArrayLike, targets: ArrayLike) -> Array:
    """The one that takes four points to four others."""
    rows = []
    for (x, y), (u, v) in zip(np.asarray(sources), np.asarray(targets), strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.append(np.linalg.solve(np.array(rows), np.ravel(targets)), 1).reshape(3, 3)


def spaced(start: float, stop: float, count: int) -> Array:
    """The centres of `count` samples that fill the span."""
    return start + (np.arange(count) + 0.5) * ((stop - start) / count)
