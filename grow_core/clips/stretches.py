"""Cuts the time for which a mark shows into stretches, by which recorded work each one shows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

import torch

from ..detect.search import Cancel
from ..record.naming import identify
from ..record.work import Naming
from ..signal.clip import Clip
from ..signal.frame import frame_of
from .samples import spread
from .tracks import Run, Track

_CLOSER = 8  # frames a second that are looked up, where one is not enough
_SIDE = 256  # samples that a frame is shrunk towards
_BETWEEN = 1.1  # seconds: the most between two frames on record, where a quick clip may look like neither


@dataclass(frozen=True)
class Stretch:
    naming: Naming
    frame: int  # the one that `naming` speaks of
    runs: list[Run]


def stretches_of(clip: Clip, track: Track, cancel: Cancel) -> list[Stretch]:
    @cache
    def naming(index: int) -> Naming:
        cancel()
        frame = frame_of(clip.picture(index), torch.device("cpu"), _SIDE)
        return identify(frame, track.region_at(index), track.find.verdict, track.key.record, clip.sha256)[0][
            1
        ]

    start = min(track.runs)[0]
    if (work := naming(start).work) and work.exact:
        return [Stretch(naming(start), start, track.runs)]
    return [
        each for run in sorted(set(track.runs)) for each in _cut(clip, _looked_at(clip, run, naming), naming)
    ]


def _looked_at(clip: Clip, run: Run, naming: Callable[[int], Naming]) -> list[int]:
    """A frame a second, and more between two that do not show one work."""
    first, last = run
    ends = sorted({first, last, *(second[0] for second in clip.seconds() if first < second[0] < last)})
    looked = set(ends)
    for start, stop in pairwise(ends):
        if not naming(start).subjects or naming(start).subjects != naming(stop).subjects:
            for index in spread(range(start, stop), _CLOSER):
                naming(index)  # now, while the decoder is here
                looked.add(index)
    return sorted(looked)


def _cut(clip: Clip, indices: list[int], naming: Callable[[int], Naming]) -> Iterator[Stretch]:
    """A moment that shows nothing on record belongs to the work on both sides of it, or else to none."""
    groups = [list(group) for _, group in groupby(indices, lambda index: naming(index).subjects)]
    for place, group in enumerate(groups):
        first, last = group[0], groups[place + 1][0] - 1 if place + 1 < len(groups) else group[-1]
        brief = clip.times[last + 1] - clip.times[first] < _BETWEEN and len(groups) > 1
        if naming(first).subjects or not brief:
            yield Stretch(naming(first), first, [(first, last)])
        elif 0 < place < len(groups) - 1:
            before, after = groups[place - 1][0], groups[place + 1][0]
            if naming(before).subjects == naming(after).subjects:
                yield Stretch(naming(before), before, [(first, last)])
