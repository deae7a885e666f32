"""Follows a mark that has been read through the rest of a clip, which gives its times."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import torch
from scipy.fft import irfft2, rfft2
from torch import Tensor

from ..detect.attempts import Find
from ..detect.demodulation import Alignment
from ..detect.pilot import pilot_for
from ..detect.regions import Region
from ..detect.scores import Scores
from ..detect.significance import signed
from ..format.code import Floats
from ..format.constants import CODED_BITS, TILE
from ..keys.key import Key
from ..signal.geometry import Array, Box, Geometry
from ..signal.projection import project
from .samples import Samples

_PRESENT = 3.7  # the z-score on a known grid with a known word. Chance gives it once in 10,000 looks
_LIKELY = 2.3  # once in 100. It is enough for the clip's very end, and to go on adding frames up
_PATIENCE = 1.5, 4.0  # seconds without the mark after which it has ended: as a rule, and while it is likely
_DRIFT, _ZOOM = (
    3,
    0.2,
)  # cells from one sample to the next: of the whole mark, and of its edge in a zoom's step
_MOVED = 5.0  # the z-score that pays for trying those
_FINE = 4  # shifts a cell
_NEAR = 0.3  # seconds from the clip's end, which count with the frames before them

type Run = tuple[int, int]  # the first frame and the last


@dataclass
class Track:
    """One word on one grid."""

    key: Key
    find: Find
    runs: list[Run]
    z_score: float  # of the frames that were looked at, together
    moved: dict[int, Geometry] = field(default_factory=dict)  # by frame, if the mark has left its grid

    def region_at(self, index: int) -> Region:
        region, nearest = self.find.region, min(self.moved, key=lambda each: abs(each - index), default=None)
        if nearest is None:
            return region
        geometry = self.moved[nearest]
        return replace(region, geometry=geometry, cells=Box.around(geometry.cells(region.corners)))

    def holds(self, index: int) -> bool:
        return any(first <= index <= last for first, last in self.runs)

    def same(self, other: "Track") -> bool:
        ours, theirs = self.find.region, other.find.region
        return (
            (self.key, self.find.verdict.word) == (other.key, other.find.verdict.word)
            and ours.geometry.apart(theirs.geometry, ours.corners) < 1.5
            and ours.joins(theirs)
        )


def follow(samples: Samples, key: Key, find: Find, frames: Sequence[int], span: Run) -> Track:
    """`find` was read from `frames`, which stand for `span`. If no one frame shows it, that is its run."""
    if find.verdict.word is None:
        return Track(key, find, [span], find.verdict.z_score)
    probe = _Probe(samples, key, find, find.verdict.word)
    start = next(filter(probe.shows, frames), None)
    run = span
    if start is not None:
        run = probe.last_of(samples.before(start), start), _end(samples, probe, start)
    return Track(key, find, [run], max(find.verdict.z_score, probe.z_score(probe.total)), probe.moved)


def _end(samples: Samples, probe: "_Probe", last: int) -> int:
    """By leaps while they land on the mark, and sample by sample where one does not."""
    while last < len(samples.clip) - 1:
        if not probe.shows(ahead := samples.leap(last)):
            reached = probe.last_of(samples.after(last), last, ahead)
            if reached <= ahead:
                return reached
            ahead = reached
        last = ahead
    return last


class _Probe:
    def __init__(self, samples: Samples, key: Key, find: Find, word: int) -> None:
        self._samples, self._region, self._pattern = samples, find.region, pilot_for(key).pattern
        self._signs = signed(word, self._pattern.signs[find.verdict.octave].numpy())
        tile = torch.from_numpy(self._signs) @ self._pattern.carriers
        self._spectrum = rfft2(tile.view(TILE, TILE).numpy()).conj()
        self.total = np.zeros_like(self._signs)  # the soft values of the frames that show the mark
        self.moved: dict[int, Geometry] = {}

    def z_score(self, soft: Floats) -> float:
        return float(soft @ self._signs / (np.linalg.norm(soft) + 1e-12))

    def shows(self, index: int) -> bool:
        return self._accepts(self._soft(self._folded(self._samples.scores([index]), self._region.geometry)))

    def last_of(self, indices: list[int], last: int, beyond: float = np.inf) -> int:
        """How far the mark goes on from `last`, or a frame past `beyond` that it reaches.

        Frames are added up until they show it: between key frames, a hard-pressed encoder leaves little.
        """
        times, pending = self._samples.clip.times, np.zeros_like(self.total)
        geometry = self.moved.get(last, self._region.geometry)
        for previous, index in pairwise([last, *indices]):
            patience = _PATIENCE[self.z_score(pending) > _LIKELY]
            if last > beyond or (previous != last and abs(times[index] - times[last]) > patience):
                return last
            scores = self._samples.scores([index])
            pending += self._soft(self._folded(scores, self._region.geometry))
            if followed := self._followed(scores, geometry):
                self.moved[index] = geometry = followed
            if self._accepts(pending) or followed:
                last, pending = index, np.zeros_like(pending)
        to_end = indices and (
            abs(times[indices[-1]] - times[last]) < _NEAR or self.z_score(pending) > _LIKELY
        )
        return indices[-1] if to_end else last

    def _accepts(self, soft: Floats) -> bool:
        if shown := self.z_score(soft) > _PRESENT:
            self.total += soft
        return shown

    def _followed(self, scores: Scores, geometry: Geometry) -> Geometry | None:
        """Where it shows near `geometry`. A repost may zoom, and an encoder drags it along with a pan."""
        z_score, best = self._shifted(scores, geometry)
        step = _ZOOM / (self._region.cells.area**0.5 / 2)
        for way in (step, -step):
            for count in range(1, _DRIFT + 1):
                tried = self._shifted(
                    scores, _zoomed(geometry, self._region.corners.mean(0), 1 + count * way)
                )
                if tried[0] <= z_score:
                    break
                z_score, best = tried
        return best if z_score > _MOVED else None

    def _shifted(self, scores: Scores, geometry: Geometry) -> tuple[float, Geometry]:
        """The best shift nearby, and its z-score."""
        cross = rfft2(self._folded(scores, geometry).view(TILE, TILE).numpy()) * self._spectrum
        finer = np.insert(cross, [TILE // 2] * (TILE * (_FINE - 1)), 0, axis=0)
        fits, reach = irfft2(finer, (_FINE * TILE,) * 2), _DRIFT * _FINE
        near = np.roll(fits, reach, (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
        down, across = (np.array(np.unravel_index(near.argmax(), near.shape)) - reach) / _FINE
        matrix = np.array([[1, 0, -across], [0, 1, -down], [0, 0, 1]]) @ geometry.matrix
        return near.max() / (fits.std() + 1e-12), replace(geometry, matrix=matrix)

    def _soft(self, folded: Tensor) -> Floats:
        return project(folded, self._pattern)[:CODED_BITS].numpy()

    def _folded(self, scores: Scores, geometry: Geometry) -> Tensor:
        patch = scores.at(geometry, Box.around(self._region.corners).within(scores.box))
        return Alignment(patch, geometry).folded(self._pattern)


def _zoomed(geometry: Geometry, centre: Array, factor: float) -> Geometry:
    zoom = Geometry.affine(factor * np.eye(2), centre, centre, 0)
    return replace(geometry, matrix=geometry.matrix @ zoom.matrix)
