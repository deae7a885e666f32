"""Where to look for a key's mark: geometries of the whole frame, then locks on parts of it.

Nothing here sees the payload or its scrambling, which is what the p-value's proof rests on.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..format.constants import CELL, octave_for
from ..signal.geometry import Geometry
from . import hypotheses
from .pilot import Pilot
from .scores import FINEST_SIDE, Patch, Scores
from .spectrum import Spectra
from .synchronisation import (
    Effort,
    Seed,
    at_cell,
    distinct,
    least_log_odds,
    overlaid,
    search_frame,
    search_windows,
    windows_at_cell,
)
from .tracking import FIRM, Lock, track
from .windows import tilted, windows_on

type Cancel = Callable[[], object]  # called between steps; it raises to stop the read

_SIZES = (448, 224, 112, 56)  # samples a side of the frame: together they cover 18 to 280 cells
_OCTAVE = (1.6, 3.2)  # samples a cell that each of them serves
_LIKELY_CELL = 4.0  # pixels. Finer grids are left to the later stages
_LEAST_CELL = 1.5
_SMALL = 640  # pixels a side
_MAX_RESHAPED = 224  # samples a side. A finer grid is stretched, rotated or sharpened only in windows
_WINDOW, _STRIDE = 128, 72  # samples
_HALF_OCTAVE = (1.6, 1.6 * math.sqrt(2))  # so a window holds 57 to 80 cells a side
_TILTED_STRIDE = 84
_USUAL = (hypotheses.upright, hypotheses.stretched, hypotheses.rotated)
_GLANCE, _THOROUGH = Effort(checked=4, log_odds=8.0), Effort(checked=20, log_odds=-1.0)
_FLATTERY = 2.0  # the log-odds that refining adds to noise
_CHECKED_WINDOWS = 12
_MAX_LOCKS = 32
_MAX_FAINT = 3  # locks that come to nothing, after which the rest of the seeds are taken for noise
_PASTED_SIDE = 44  # cells: about the least of a megapixel picture that reads
_PASTED_PILOT = 4.15  # its z-score there, which chance gives in the best window of every other picture
_SECOND_MARK = 15.0  # the log-odds of a seed that is worth following inside another's lock


class _Group(NamedTuple):
    """The windows of the maps whose side, in samples, is in this range, and what is tried in them."""

    least: int
    most: int
    kinds: Sequence[hypotheses.Hypotheses]
    tilted: bool = False


_IN_PHOTOS = (
    _Group(0, 520, (*_USUAL, hypotheses.oblique, hypotheses.skewed)),
    _Group(520, 1100, (*_USUAL, hypotheses.oblique)),
    _Group(1100, FINEST_SIDE, _USUAL),
    _Group(_WINDOW, 760, (hypotheses.oblique,), tilted=True),
)
_IN_LAYOUTS = (_Group(0, 270, (hypotheses.skewed,)), _Group(0, FINEST_SIDE, _USUAL))


class Search:
    """What every key shares, made when it is first needed."""

    def __init__(
        self,
        scores: Scores,
        reader: Path | None,
        cancel: Cancel,
        photos: bool = True,
        finer: Sequence[int] = (),
    ) -> None:
        """Without `photos`, parts are taken to be at most mildly tilted, which saves most of their cost.

        `finer` are further sizes of the whole frame, for the stage after the first.
        """
        self.scores, self.reader, self.cancel, self.photos = scores, reader, cancel, photos
        self._finer = finer
        self.likely = self._frames(self._sizes(_LIKELY_CELL))

    @property
    def coarsest(self) -> Patch:
        return self.likely[-1].windows[0]

    def native(self, pilot: Pilot) -> Geometry:
        """The grid on which a picture of this size is marked."""
        cell = CELL << octave_for(*self.scores.size)
        return at_cell(self._serving(self.likely, cell), pilot, cell)

    def upright(self, pilot: Pilot) -> list[Geometry]:
        """Plain to see, and at most resized, cropped, mirrored or turned by quarters, as most copies are."""
        return self._search(self.likely, pilot, [hypotheses.upright], _GLANCE, self.native(pilot))

    def reshaped(self, pilot: Pilot) -> list[Geometry]:
        """Also stretched, rotated, very small or worn."""
        return self._search(self._plain, pilot, _USUAL, _THOROUGH, self.native(pilot))

    def cropped(self, pilot: Pilot) -> Geometry | None:
        """`native`, on the small reader's score, if the picture is small."""
        if not self.reader or self.scores.frame.side > _SMALL:
            return None
        return at_cell(self._serving(self._learned, CELL), pilot, CELL)

    def pasted(self, pilot: Pilot, read: list[Geometry]) -> Iterator[Seed]:
        """Windows where the pilot shows on a grid of the picture's own scale, other than those `read`."""
        cell = CELL << octave_for(*self.scores.size)
        patch = self._serving(self.likely, cell).windows[0]
        for seed, z_score in windows_at_cell(patch, pilot, cell, _PASTED_SIDE * cell):
            if z_score < _PASTED_PILOT:
                return
            if not _on_any(seed, read):
                self.cancel()
                window = self.scores.at(seed.geometry, seed.box, self.reader)
                spectra = _whole(window, round(math.sqrt(window.evidence.numel())))
                yield Seed(at_cell(spectra, pilot, cell), seed.box)

    def faint(self, pilot: Pilot) -> list[Geometry]:
        """The same again, on the small reader's score."""
        return self._search(self._learned, pilot, _USUAL, _THOROUGH)

    def locks(self, pilot: Pilot, geometries: list[Geometry], read: list[Geometry]) -> Iterator[Lock]:
        """Grown from windows, and from those geometries of the whole frame. Best first.

        The grids that have been `read` over the whole frame are left out.
        """
        seeds = [Seed(geometry, self.scores.box) for geometry in geometries]
        for spectra, kinds in self._windows:
            for kind in kinds:
                self.cancel()
                seeds += search_windows(spectra, pilot, kind, _CHECKED_WINDOWS)
        locks: list[Lock] = []
        for seed in sorted(seeds, key=lambda seed: -seed.geometry.log_odds):
            if len(locks) == _MAX_LOCKS or sum(lock.z_score < FIRM for lock in locks) == _MAX_FAINT:
                return
            if not (_on_any(seed, read) or any(_explains(lock, seed) for lock in locks)):
                self.cancel()
                locks.append(track(self.scores, pilot, seed))
                yield locks[-1]

    def _search(
        self,
        frames: list[Spectra],
        pilot: Pilot,
        kinds: Sequence[hypotheses.Hypotheses],
        effort: Effort,
        native: Geometry | None = None,
    ) -> list[Geometry]:
        self.cancel()
        found, coarse = [native] if native else [], [each for each in frames if each.size <= _MAX_RESHAPED]
        for kind in kinds:
            for spectra in frames if kind is hypotheses.upright else coarse:
                found += search_frame(spectra, pilot, kind, effort, found)
        least = least_log_odds(effort, found) + _FLATTERY
        centre = self.scores.box.centre
        best = distinct([geometry for geometry in found if geometry.log_odds > least], centre)
        if best and best[0].log_odds > _GLANCE.log_odds:
            best += overlaid(self._serving(frames, best[0].cell(centre)), pilot, best[0])
        return sorted(best, key=lambda geometry: -geometry.log_odds)

    def _serving(self, frames: list[Spectra], cell: float) -> Spectra:
        """The coarsest that holds cells of this many pixels."""
        fine = [each for each in frames if each.size * cell / self.scores.frame.side >= _OCTAVE[0]]
        return fine[-1] if fine else frames[0]

    def _sizes(self, cell: float) -> list[int]:
        """Those whose coarsest grid has cells of over `cell` pixels."""
        return [
            size for size in _SIZES if size / _OCTAVE[1] * cell < self.scores.frame.side or size == _SIZES[-1]
        ]

    def _frames(self, sizes: list[int]) -> list[Spectra]:
        patches = self.scores.pyramid([*sizes])
        return [_whole(patch, size) for patch, size in zip(patches, sizes, strict=True)]

    @cached_property
    def _plain(self) -> list[Spectra]:
        return self._frames([*self._finer, *self._sizes(_LEAST_CELL)[: -len(self.likely)]]) + self.likely

    @cached_property
    def _learned(self) -> list[Spectra]:
        box, side = self.scores.box, self.scores.frame.side
        sizes = [size for size in self._sizes(_LEAST_CELL / 2) if self.reader and size <= _MAX_RESHAPED]
        return [_whole(self.scores.patch(box, np.full(2, side / size), self.reader), size) for size in sizes]

    @cached_property
    def _windows(self) -> list[tuple[Spectra, Sequence[hypotheses.Hypotheses]]]:
        """Half an octave apart. The finer the map, the more its windows and the fewer their hypotheses."""
        finest = min(self.scores.frame.side, FINEST_SIDE)
        sides = [side for step in range(12) if (side := finest / 2 ** (step / 2)) > 0.6 * _WINDOW]
        levels = list(zip(sides, self.scores.pyramid(sides, fine=True, moire=self.photos), strict=True))
        searches: list[tuple[Spectra, Sequence[hypotheses.Hypotheses]]] = []
        for group in _IN_PHOTOS if self.photos else _IN_LAYOUTS:
            self.cancel()
            patches = (patch for side, patch in levels if group.least < side <= group.most)
            stride = _TILTED_STRIDE if group.tilted else _STRIDE
            if windows := [window for patch in patches for window in windows_on(patch, _WINDOW, stride)]:
                spectra = Spectra(tilted(windows) if group.tilted else windows, _WINDOW, _HALF_OCTAVE, 2.0)
                searches.append((spectra, group.kinds))
        return searches


def _whole(patch: Patch, size: int) -> Spectra:
    return Spectra([patch], size, _OCTAVE, 2.5)


def _on_any(seed: Seed, grids: list[Geometry]) -> bool:
    return any(seed.geometry.apart(grid, seed.box.centre) < 2 for grid in grids)


def _explains(lock: Lock, seed: Seed) -> bool:
    """Whether the seed is on the lock's own grid, or else an echo of it."""
    centre, geometry = seed.box.centre, seed.geometry
    if lock.geometry.apart(geometry, centre) < 2 and seed.box.within(lock.extent).area > 0:
        return True
    return lock.covers(centre) and lock.z_score >= FIRM and geometry.log_odds < _SECOND_MARK
