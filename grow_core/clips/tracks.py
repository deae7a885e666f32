"""Follows a mark that has been read through the rest of a clip, which gives its times."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.fft import irfft2, rfft2
from torch import Tensor

from ..detect.attempts import Find
from ..detect.demodulation import Alignment
from ..detect.pilot import pilot_for
from ..detect.significance import signed
from ..format.code import Floats
from ..format.constants import CODED_BITS, TILE
from ..keys.key import Key
from ..signal.geometry import Array, Box
from ..signal.projection import project
from .samples import Samples

_PRESENT = 3.7  # the z-score on a known grid with a known word. Chance gives it once in 10,000 looks
_LIKELY = 2.3  # once in 100. It is enough for the clip's very end, and to go on adding frames up
_PATIENCE = 1.5, 4.0  # seconds without the mark after which it has ended: as a rule, and while it is likely
_DRIFT, _DRAGGED = 3, 4.6  # cells from one sample to the next, and the z-score that pays for those shifts
_NEAR = 0.3  # seconds from the clip's end, which count with the frames before them

type Run = tuple[int, int]  # the first frame and the last


@dataclass
class Track:
    """One word on one grid."""

    key: Key
    find: Find
    runs: list[Run]
    z_score: float  # of the frames that were looked at, together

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
    run = (
        span if start is None else (probe.last_of(samples.before(start), start), _end(samples, probe, start))
    )
    return Track(key, find, [run], max(find.verdict.z_score, probe.z_score(probe.total)))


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

    def z_score(self, soft: Floats) -> float:
        return float(soft @ self._signs / (np.linalg.norm(soft) + 1e-12))

    def shows(self, index: int) -> bool:
        return self._accepts(self._soft(self._folded(index)))

    def last_of(self, indices: list[int], last: int, beyond: float = np.inf) -> int:
        """How far the mark goes on from `last`, or a frame past `beyond` that it reaches.

        Frames are added up until they show it: between key frames, a hard-pressed encoder leaves little.
        """
        times, pending, drift = self._samples.clip.times, np.zeros_like(self.total), np.zeros(2, int)
        for previous, index in pairwise([last, *indices]):
            patience = _PATIENCE[self.z_score(pending) > _LIKELY]
            if last > beyond or (previous != last and abs(times[index] - times[last]) > patience):
                return last
            folded = self._folded(index)
            pending += self._soft(folded)
            dragged = self._dragged(folded, drift)
            drift = drift if dragged is None else dragged
            if self._accepts(pending) or dragged is not None:
                last, pending = index, np.zeros_like(pending)
        to_end = indices and (
            abs(times[indices[-1]] - times[last]) < _NEAR or self.z_score(pending) > _LIKELY
        )
        return indices[-1] if to_end else last

    def _accepts(self, soft: Floats) -> bool:
        if shown := self.z_score(soft) > _PRESENT:
            self.total += soft
        return shown

    def _dragged(self, folded: Tensor, drift: Array) -> Array | None:
        """Its shift, if it shows near `drift`. An encoder moves a key frame's mark along with a pan."""
        fits = irfft2(rfft2(folded.view(TILE, TILE).numpy()) * self._spectrum)
        near = np.roll(fits, _DRIFT - drift, (0, 1))[: 2 * _DRIFT + 1, : 2 * _DRIFT + 1]
        best = drift - _DRIFT + np.unravel_index(near.argmax(), near.shape)
        return best if near.max() > _DRAGGED * fits.std() else None

    def _soft(self, folded: Tensor) -> Floats:
        return project(folded, self._pattern)[:CODED_BITS].numpy()

    def _folded(self, index: int) -> Tensor:
        scores, geometry = self._samples.scores([index]), self._region.geometry
        patch = scores.at(geometry, Box.around(self._region.corners).within(scores.box))
        return Alignment(patch, geometry).folded(self._pattern)
