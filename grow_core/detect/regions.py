"""Where a mark that has been read lies, and whether the rest of the picture could hold another."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ..format.constants import TILE
from ..signal.geometry import Array, Box, Geometry, Grid
from .demodulation import Alignment
from .scores import Patch

_BIN = 2  # cells
_SHARE = 0.35  # of its mean strength, above which the mark counts as present
_DOUBT = 4.0  # the log-likelihood by which a part must beat the whole frame
_FAINTEST = 0.4  # of its mean strength: the mark that the rest of the frame must be shown to lack
_PRESENT = 3.4  # the z-score at which a strip beside the region joins it, however faint its mark
_LEAST_SIDE = 0.13  # of the frame's: the short side of a wide picture that fills 3% of it
_LEAST_PIXELS = 96
OFF_GRID = 0.3  # cells
_BLANK = 0.02  # a mean score below which there is nothing to see


@dataclass(frozen=True)
class Region:
    geometry: Geometry
    cells: Box  # on the pattern's grid
    whole: bool  # it fills the frame

    @property
    def corners(self) -> Array:
        """In pixels, clockwise from the marked picture's top left."""
        return self.geometry.points(self.cells.corners)

    def holds(self, points: Array) -> Array:
        cells = self.geometry.cells(points)
        return np.asarray(((cells >= self.cells[:2]) & (cells <= self.cells[2:])).all(-1))

    def joins(self, other: "Region") -> bool:
        """Whether either holds the other's centre, or they are parts of one picture, on one grid."""
        centres = np.array([self.corners.mean(0), other.corners.mean(0)])
        one_grid = self.geometry.apart(other.geometry, centres.mean(0)) < 1
        touching = Box.around(self.corners).padded(1).within(Box.around(other.corners)).area > 0
        return bool(self.holds(centres[1]) or other.holds(centres[0]) or (one_grid and touching))

    def grid(self, octave: int, cell: int) -> Grid | None:
        """Where it was marked, if its cells are still squares of `cell` pixels from the frame's corner."""
        shifts = self.cells.corners - self.corners / cell
        shift = shifts.mean(0).round()
        if self.geometry.sign < 0 or np.abs(shifts - shift).max() > OFF_GRID:
            return None
        return Grid(octave, *(shift.astype(int) % TILE).tolist())

    def including(self, other: "Region") -> "Region":
        """Folds can break one picture into several locks."""
        if self.whole or other.whole:
            return self
        corners = np.concatenate([self.cells.corners, self.geometry.cells(other.corners)])
        return Region(self.geometry, Box.around(corners), False)


def whole_frame(geometry: Geometry, frame: Box) -> Region:
    return Region(geometry, Box.around(geometry.cells(frame.corners)), True)


def region_of(alignment: Alignment, tile: Tensor, frame: Box) -> Region:
    """The rectangle of cells that most likely holds `tile`, a pattern of unit RMS."""
    patch, geometry = alignment.patch, alignment.geometry
    bounds = Box.around(geometry.cells(patch.box.corners))
    z_scores, inside = _binned(alignment, tile, bounds)
    span = _around_peak(z_scores)
    for _ in range(3):
        mean = max(1e-9, z_scores[span].sum() / max(1, inside[span].sum()))
        span = _best_rectangle(z_scores - _SHARE * mean * inside, span)
    span = _widened(z_scores, span)
    faint = _FAINTEST * mean
    ratios = faint * (z_scores - faint / 2 * inside)
    if patch.box.area > 0.98 * frame.area and ratios[span].sum() - ratios.sum() < _DOUBT:
        return whole_frame(geometry, frame)
    corners = np.array([[span[1].start, span[0].start], [span[1].stop, span[0].stop]]) * _BIN + bounds[:2]
    return Region(geometry, Box.around(corners).within(bounds), False)


def room_for_more(coarse: Patch, regions: list[Region]) -> bool:
    """Whether, outside these regions, there is something to see that is large enough to be a picture."""
    if any(region.whole for region in regions):
        return False
    box, columns, points = coarse.box, coarse.evidence.shape[1], coarse.box.points(coarse.evidence.shape)
    free = ~np.any([region.holds(points) for region in regions], 0)
    side = max(_LEAST_SIDE * math.sqrt(box.area), _LEAST_PIXELS) * columns / box.right
    seen = free & (coarse.evidence.abs().numpy() > _BLANK / 4)
    return bool(ndimage.uniform_filter(seen.astype(float), math.ceil(side), mode="constant").max() > 0.93)


def is_blank(coarse: Patch) -> bool:
    return bool(coarse.evidence.abs().mean() < _BLANK)


def _binned(alignment: Alignment, tile: Tensor, bounds: Box) -> tuple[Array, Array]:
    """The pattern's z-score in each bin of cells, and whether the bin is in the patch."""
    evidence = alignment.patch.evidence
    columns, rows = np.ceil(bounds.size / _BIN).astype(int).tolist()
    x = ((alignment.cells[0] - bounds.left) / _BIN).long().clamp_(0, columns - 1)
    y = ((alignment.cells[1] - bounds.top) / _BIN).long().clamp_(0, rows - 1)
    bins = x.add_(y, alpha=columns).flatten()
    terms = (evidence * alignment.modulate(tile), evidence.square() + 1e-6)
    sums = [torch.zeros(rows * columns).scatter_add_(0, bins, term.flatten()) for term in terms]
    fit, energy = torch.stack(sums).view(2, rows, columns).double().numpy()
    z_scores = fit / np.sqrt(energy + 1e-12)
    steps = np.diff(z_scores)[
        (energy[:, 1:] > _BLANK**2) & (energy[:, :-1] > _BLANK**2)
    ]  # noise, without the mark
    return z_scores / (steps.std() / math.sqrt(2) + 1e-9 if steps.size else 1), energy > 0


def _around_peak(fit: Array) -> tuple[slice, slice]:
    peak = np.unravel_index(ndimage.uniform_filter(fit, 21, mode="constant").argmax(), fit.shape)
    rows, columns = (slice(max(0, int(index) - 10), int(index) + 11) for index in peak)
    return rows, columns


def _best_rectangle(gains: Array, span: tuple[slice, slice]) -> tuple[slice, slice]:
    """By turns, the best rows for the columns and the best columns for the rows."""
    rows, columns = span
    for _ in range(2):
        rows = _best_run(gains[:, columns].sum(1))
        columns = _best_run(gains[rows].sum(0))
    return rows, columns


def _widened(z_scores: Array, span: tuple[slice, slice]) -> tuple[slice, slice]:
    """Takes in busy or worn parts of the picture, where the mark is far under its mean strength."""
    rows, columns = span
    for _ in range(2):
        rows = _longer(z_scores[:, columns], rows)
        columns = _longer(z_scores[rows].T, columns)
    return rows, columns


def _longer(lines: Array, run: slice) -> slice:
    def reach(beyond: Array) -> int:
        totals = beyond.sum(1).cumsum() / np.sqrt(np.square(beyond).sum(1).cumsum() + 1e-9)
        return int(totals.argmax()) + 1 if len(beyond) and totals.max() > _PRESENT else 0

    return slice(run.start - reach(lines[: run.start][::-1]), run.stop + reach(lines[run.stop :]))


def _best_run(gains: Array) -> slice:
    totals = np.concatenate([[0], gains.cumsum()])
    stop = int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax()) + 1
    return slice(int(totals[:stop].argmin()), stop)
