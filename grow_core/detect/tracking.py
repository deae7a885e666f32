"""Grows a seed into the whole area in which the pilot holds, fitting a homography to its local phase.

Like synchronisation, it sees the pilot and the picture, and nothing of the payload.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from scipy.special import expit
from torch import Tensor

from ..signal.geometry import Array, Box, Geometry
from ..signal.resample import resample
from .pilot import Pilot, places_on_tile
from .scores import Patch, Scores
from .synchronisation import Seed

FIRM = 9.0  # the pilot's z-score in a lock that chance does not give, though fitting flatters it

_BLOCK = 8  # samples a side of the blocks in which phase is measured
_SHRINK = 0.58  # from two samples a cell to the fewest that hold the pilot
_NEIGHBOURHOOD = 1.3  # blocks, as a standard deviation, over which the pilot's presence is judged
_FOLD = 0.8  # and over which cloth is taken to move as one
_REACH = 40  # cells by which the search widens
_MARGIN = 8  # cells kept around a lock, since its edge is uncertain
_WIDENINGS = 5
_ROUNDS = 6
_LEVER = 32  # cells: the unit of length in the fit
# The precision of each step's prior, in cells⁻² at a lever's length: shift, linear terms, then tilt.
_DAMPING = np.array([1, 1, 2, 2, 2, 2, 8, 8.0])


@dataclass(frozen=True)
class Lock:
    """An area on one grid. Its maps fill the box."""

    geometry: Geometry
    box: Box
    z_score: float  # the pilot's
    presence: Array  # (rows, columns), from 0 to 1
    folds: Array  # (2, rows, columns): cells to add to the geometry's

    @property
    def extent(self) -> Box:
        """The box around where the pilot shows, with a margin."""
        rows, columns = np.nonzero(self.presence >= min(0.5, self.presence.max()))
        blocks = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
        box = Box.around(blocks * self.box.size / self.presence.shape[::-1] + self.box[:2])
        return box.padded(_MARGIN * self.geometry.cell(box.centre)).within(self.box)

    def covers(self, point: Array) -> bool:
        column, row = np.floor((point - self.box[:2]) / self.box.size * self.presence.shape[::-1]).astype(int)
        rows, columns = self.presence.shape
        return bool(0 <= row < rows and 0 <= column < columns and self.presence[row, column] > 0.5)

    def maps_for(self, patch: Patch) -> Tensor:
        """(3, rows, columns): presence and folds, at the patch's samples."""
        points = patch.box.points(patch.evidence.shape)
        grid = torch.from_numpy(2 * (points - self.box[:2]) / self.box.size - 1).float()
        maps = torch.from_numpy(np.concatenate([self.presence[None], self.folds])).float()
        return F.grid_sample(maps[None], grid[None], padding_mode="border", align_corners=False)[0]


def track(scores: Scores, pilot: Pilot, seed: Seed) -> Lock:
    geometry, known = seed.geometry, seed.box.within(scores.box)
    cell = geometry.cell(known.centre)
    box, lock = known.padded(_REACH / 2 * cell).within(scores.box), None
    for _ in range(_WIDENINGS):
        lock = _Tracker(scores.cleaned(geometry, box), pilot, geometry, known).run()
        geometry, known = lock.geometry, lock.extent
        needed = known.padded(cell).within(scores.box)
        if lock.z_score < FIRM - 1.5 or needed.within(box.padded(cell / 2)) == needed:
            break
        box = known.padded(_REACH * cell).within(scores.box)
        if not geometry.holds_over(box):
            break
    assert lock is not None
    return lock


class _Tracker:
    """Holds a patch's sums over blocks, at the geometry so far, in units of the noise."""

    def __init__(self, patch: Patch, pilot: Pilot, geometry: Geometry, known: Box) -> None:
        self.pilot, self.geometry, self.box = pilot, geometry, patch.box
        rows, columns = (max(1, math.ceil(count * _SHRINK / _BLOCK)) for count in patch.evidence.shape)
        self.evidence = geometry.sign * resample(patch.evidence, (rows * _BLOCK, columns * _BLOCK), lobes=3)
        self.curvature = pilot.curvature.double().numpy()
        self.centres = self.box.points((rows, columns))
        self.presence = np.asarray(((self.centres >= known[:2]) & (self.centres <= known[2:])).all(2) + 1e-9)
        self._measure()
        energy = _pooled(self.evidence[None].square())[0] + 1e-12
        # The slopes hold noise and little pilot, so they say how much of the energy lies in the pilot's band.
        self.variance = energy * (
            np.square(self.slopes).sum() / np.trace(self.curvature) / energy.sum() + 1e-9
        )

    def run(self) -> Lock:
        z_score = 0.0
        for done in range(_ROUNDS):
            self._find_presence()
            self._step()
            self._measure()
            z_score, before = self._z_score(), z_score
            if done and z_score < 1.01 * before:
                break
        self._find_presence()
        return Lock(self.geometry, self.box, self._z_score(), self.presence, self._folds())

    def _measure(self) -> None:
        places = places_on_tile(self.geometry.grid(self.box, self.evidence.shape))
        pattern = self.pilot.table.index_select(0, places).view(*self.evidence.shape, 3)
        sums = _pooled((pattern * self.evidence[..., None]).permute(2, 0, 1))
        self.fit, self.slopes = sums[0], sums[1:]

    def _amplitude(self) -> float:
        """The pilot's fit for each unit of variance: a score is larger where it is more to be trusted."""
        return max(1e-9, float((self.presence * self.fit).sum() / (self.presence * self.variance).sum()))

    def _z_score(self) -> float:
        return float((self.presence * self.fit).sum() / math.sqrt((self.presence**2 * self.variance).sum()))

    def _find_presence(self) -> None:
        """From the likelihood ratio, near each block, of a pilot at a generous share of its mean strength."""
        amplitude = 0.7 * self._amplitude()
        ratios = amplitude * (self.fit - amplitude / 2 * self.variance)
        nearby = ndimage.gaussian_filter(ratios, _NEIGHBOURHOOD, mode="nearest") * (
            4 * math.pi * _NEIGHBOURHOOD**2
        )
        islands, count = ndimage.label(nearby > 0.5)
        masses = np.bincount(islands.ravel(), ratios.ravel(), count + 1)
        masses[0] = -math.inf
        kept = ndimage.binary_dilation((masses >= min(masses.max(), 16))[islands], np.ones((3, 3)))
        self.presence = expit(nearby) * kept + 1e-9

    def _step(self) -> None:
        """One step of Gauss and Newton's method, composed with the geometry on the side of the cells."""
        cells = self.geometry.cells(self.centres).reshape(-1, 2)
        presence, amplitude = self.presence.ravel(), self._amplitude()
        origin = presence @ cells / presence.sum()
        x, y = ((cells - origin) / _LEVER).T
        one, zero = np.ones_like(x), np.zeros_like(x)
        moves = np.array(
            [[one, zero, x, y, zero, zero, x * x, x * y], [zero, one, zero, zero, x, y, x * y, y * y]]
        )
        gradient = amplitude * np.einsum("apn,an->p", moves, self.slopes.reshape(2, -1) * presence)
        weighted = np.einsum("ab,bpn->apn", self.curvature, moves) * (
            amplitude**2 * presence * self.variance.ravel()
        )
        step = (
            np.linalg.solve((weighted @ moves.swapaxes(1, 2)).sum(0) + np.diag(_DAMPING), gradient) / _LEVER
        )
        change = np.eye(3) + np.array([[*step[2:4], step[0]], [*step[4:6], step[1]], [*-step[6:], 0]])
        to_cells = np.array([[_LEVER, 0, origin[0]], [0, _LEVER, origin[1]], [0, 0, 1]])
        matrix = to_cells @ change @ np.linalg.inv(to_cells) @ self.geometry.matrix
        moved = replace(self.geometry, matrix=matrix / (matrix[2] @ (*self.box.centre, 1)))
        if moved.holds_over(self.box):
            self.geometry = moved

    def _folds(self) -> Array:
        """What is left of the phase, locally, shrunk where the pilot is faint."""
        amplitude, area = self._amplitude(), 4 * math.pi * _FOLD**2
        gradient = amplitude * area * ndimage.gaussian_filter(self.slopes, (0, _FOLD, _FOLD))
        precision = amplitude**2 * area * ndimage.gaussian_filter(self.variance, _FOLD)
        folds: Array = np.einsum("ab,bij->aij", np.linalg.inv(self.curvature), gradient) / (precision + 3)
        return folds.clip(-0.8, 0.8)


def _pooled(maps: Tensor) -> Array:
    return F.avg_pool2d(maps[None], _BLOCK, divisor_override=1)[0].double().numpy()
