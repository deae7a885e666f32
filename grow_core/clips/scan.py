"""Searches a clip: one frame of each second, then the second's frames together, then several seconds'.

Each of those spans has a fixed share of the chance of a false match. A mark that has been read only causes
spans to be skipped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch

from ..detect.attempts import Attempts
from ..detect.search import Cancel, Search
from ..detect.stages import Stage, attempts_for, widen
from ..keys.key import Key
from ..signal.clip import Clip
from .samples import FINEST, Samples, spread
from .tracks import Track, follow

_MOST_PARTS = 8  # stretches that get the search for parts, which is the dearest


@dataclass(frozen=True)
class _Level:
    share: float  # which its spans split evenly. The levels' sum to 1
    frames: int  # the most that are added up
    stages: tuple[Stage, ...]


_KEY_FRAME = _Level(0.2, 1, (Attempts.upright, Attempts.reshaped))
_FRAME = _Level(0.1, 1, (Attempts.upright,))
_SECOND = _Level(0.3, 8, (Attempts.upright, Attempts.reshaped))
_STRETCH = _Level(0.25, 24, (Attempts.upright, Attempts.reshaped))
_PARTS = _Level(0.15, 6, (Attempts.locks,))


class Scan:
    """A `quick` one is for a clip that has not been worn: it takes a frame a second.

    It searches parts only for a key with several messages, since only that can name the wrong one.
    """

    def __init__(
        self,
        clip: Clip,
        keys: Sequence[Key],
        device: torch.device,
        cancel: Cancel,
        blind: bool = False,
        quick: bool = False,
    ) -> None:
        self._samples = Samples(clip, device, cancel, 1 if quick else _SECOND.frames)
        self._keys, self._blind, self._quick, self.p_value = keys, blind, quick, 1.0
        self._certain: list[Track] = []
        self._worn: list[Track] = []

    def tracks(self) -> list[Track]:
        seconds, stretches = self._samples.seconds, self._samples.stretches
        several = any(len(key.ledger.words()) > 1 for key in self._keys)
        for_parts = spread(stretches, _MOST_PARTS) if several or not self._quick else []
        for stretch in stretches:
            for second in stretch:
                best = self._samples.key_frame(second)
                one = second[:1] if best is None else [best]
                self._read(_FRAME if self._quick or best is None else _KEY_FRAME, len(seconds), one, one)
                if not self._quick:
                    self._read(_SECOND, len(seconds), second, second[-1:])
            frames = list(chain(*stretch))
            self._read(_STRETCH, len(stretches), frames, frames)
            if stretch in for_parts:
                self._read(
                    _PARTS, len(for_parts), [frames[len(frames) // 2]] if self._quick else frames, frames
                )
        worn = (each for each in self._worn if not self._explained([sum(run) // 2 for run in each.runs]))
        return [*self._certain, *worn]

    def _explained(self, frames: Sequence[int]) -> bool:
        return any(track.holds(index) for track in self._certain for index in frames)

    def _read(self, level: _Level, spans: int, span: list[int], unless: list[int]) -> None:
        """It is skipped if a mark is known at any of the frames `unless`."""
        if self._explained(unless):
            return
        samples, frames = self._samples, spread(span, level.frames)
        scores = samples.scores(frames)
        finer = [FINEST] if scores.frame.side > FINEST else []
        search = Search(scores, None, samples.cancel, photos=False, finer=finer)
        asked = attempts_for(search, self._keys, self._blind, (), level.share / spans)
        widen(search, asked, [], level.stages)
        for attempts in asked:
            self.p_value = min(self.p_value, attempts.p_value)
            for find in attempts.finds:
                track = follow(samples, attempts.key, find, frames, (span[0], span[-1]))
                _add(track, self._worn if find.verdict.word is None else self._certain)


def _add(track: Track, tracks: list[Track]) -> None:
    if known := next(filter(track.same, tracks), None):
        known.runs += track.runs
        known.moved |= track.moved
        known.z_score = max(known.z_score, track.z_score)
    else:
        tracks.append(track)
