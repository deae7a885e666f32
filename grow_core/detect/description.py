"""What was done to a picture, in plain words, from where its mark lies."""

import math

import numpy as np

from ..format.constants import CELL, MAX_CELLS
from ..signal.geometry import Array, Box
from .regions import OFF_GRID, Region

_TILTED = 0.04  # the share by which an edge is shorter than its opposite
_UNCROPPED = 0.95  # of a picture's area. The outline of a part is far less sure than the frame's
_BLURRED = 3  # cells by which a region's edge is uncertain


def to_marked(region: Region, octave: int) -> Array:
    """The homography from the picture's pixels to those of the marked picture, from the region's corner."""
    origin = np.array([[1, 0, -region.cells.left], [0, 1, -region.cells.top], [0, 0, 1 / (CELL << octave)]])
    matrix: Array = origin @ region.geometry.matrix
    return matrix / (matrix[2] @ (*region.corners.mean(0), 1))


def corners_in(region: Region, frame: Box) -> Array:
    """Clockwise from the marked picture's top left. Where the frame cuts a corner off, that lies outside."""
    if not region.whole:
        corners, inside = region.corners, region.corners.clip(0, frame.size)
        near = np.abs(corners - inside) < _BLURRED * region.geometry.cell(corners.mean(0))
        return np.where(near, inside, corners)
    x, y = (region.geometry.cells(frame.corners) - region.cells.centre).T
    return frame.corners[np.argsort(np.arctan2(y, x))]


def describe(region: Region, octave: int, frame: Box, shown: float | None = None) -> str:
    """Such as "scaled 0.62, mirrored, cropped". `shown` is its share of the recorded picture, if known."""
    edges = np.linalg.norm(region.corners - np.roll(region.corners, 1, 0), axis=1)
    keystone = 1 - (np.minimum(edges[:2], edges[2:]) / np.maximum(edges[:2], edges[2:])).min()
    # A tilt foreshortens, which is no stretch.
    words = _shape(region.geometry.jacobian(region.corners.mean(0)) * (CELL << octave), 0.02 + keystone)
    if keystone > _TILTED:
        words.append(f"seen at a tilt, with one edge {keystone:.0%} shorter")
    words = words or ["not resized or turned"]
    if region.geometry.sign < 0:
        words.append("a negative")
    if shown is not None and shown < (_UNCROPPED if region.whole else _UNCROPPED / 2):
        words.append(f"cropped to {shown:.0%} of the picture")
    elif _cropped(region, octave):
        words.append("cropped")
    share = 1.0 if region.whole else region.holds(frame.points((150, 150))).mean()
    if share < 0.7:
        words.append(f"in {max(share, 0.01):.0%} of the frame")
    return ", ".join(words)


def _shape(jacobian: Array, least_stretch: float) -> list[str]:
    (a, b), (c, d) = np.linalg.inv(jacobian).tolist()
    mirrored = a * d < b * c
    if mirrored:
        a, c = -a, -c
    across, down = math.hypot(a, c), math.hypot(b, d)
    turn = round(math.degrees(math.atan2(b - c, a + d)))
    words = []
    if abs(math.log(across / down)) > least_stretch:
        words.append(f"stretched {across:.2f} × {down:.2f}")
    elif abs((scale := math.sqrt(across * down)) - 1) > 0.005:
        words.append(f"scaled {scale:.2f}")
    if mirrored:
        words.append("mirrored")
    if turn:
        direction = "" if abs(turn) == 180 else " anticlockwise" if turn > 0 else " clockwise"
        words.append(f"rotated {abs(turn)}°{direction}")
    return words


def _cropped(region: Region, octave: int) -> bool:
    """The mark does not hold the picture's size, so only some crops show.

    A picture is marked from a cell's corner, and above the first octave with at least half the most cells.
    """
    if not region.whole:
        return False
    corner = np.array(region.cells[:2])
    too_few = math.sqrt(region.cells.area) < (0.48 * MAX_CELLS if octave else 31)
    return too_few or bool(np.abs(corner - corner.round()).max() > OFF_GRID)
