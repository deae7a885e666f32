"""Which frames of a clip are read. That depends on the clip alone, as the p-value's proof requires."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import pairwise

import torch
from torch import Tensor

from ..detect.scores import Scores
from ..detect.search import Cancel
from ..signal.clip import Clip
from ..signal.frame import Frame
from ..signal.resample import resample

FINEST = 640  # samples a side of the finest map of a whole frame: enough for 1080p letterboxed upright

_STRETCH = 4  # seconds. Over more, what is left of the noise is the clip's still parts
_SHORT = 8.0  # seconds, up to which a mark is followed second by second
_LONGEST_LEAP = 12.0  # seconds. Encoders put a key frame at least every ten or so


class Samples:
    def __init__(self, clip: Clip, device: torch.device, cancel: Cancel, per_second: int) -> None:
        self.clip, self._device, self.cancel = clip, device, cancel
        self._factor = max(1, int(math.sqrt(math.prod(clip.size)) / FINEST))
        self.seconds = [spread(indices, per_second) for indices in clip.seconds()]
        self.indices = sorted({index for second in self.seconds for index in second} | {len(clip) - 1})
        count = max(1, round(len(self.seconds) / _STRETCH))
        ends = [len(self.seconds) * part // count for part in range(count + 1)]
        self.stretches = [self.seconds[start:stop] for start, stop in pairwise(ends)]
        # Not a method, since a cycle of references would hold the frames.
        fetch = partial(_fetch, clip, self._factor, device, cancel)
        self._plane = lru_cache((_STRETCH + 2) * per_second)(fetch)

    def scores(self, indices: Sequence[int]) -> Scores:
        """The mean over these frames. The mark stands still, so it adds up while what moves does not."""
        planes = torch.stack([self._plane(index) for index in indices]).float()
        height, width = (side * self._factor for side in planes.shape[1:])
        return Scores(Frame(planes[:1].expand(3, -1, -1), planes, height, width), self._device)

    def key_frame(self, second: list[int]) -> int | None:
        """Its first. An encoder spends most on those, so they hold most of the mark."""
        entries, times = self.clip.entries, self.clip.times
        place = bisect_left(entries, second[0])
        return next((each for each in entries[place : place + 1] if times[each] < times[second[0]] + 1), None)

    def after(self, index: int) -> list[int]:
        return self.indices[bisect_right(self.indices, index) :]

    def before(self, index: int) -> list[int]:
        """Nearest first."""
        return self.indices[: bisect_left(self.indices, index)][::-1]

    def leap(self, index: int) -> int:
        """A later frame that is cheap to fetch, and near enough to speak for those between."""
        clip, time = self.clip, self.clip.times[index]
        if clip.duration <= _SHORT:
            later = (second[0] for second in self.seconds if second[0] > index)
            return next(later, len(clip) - 1)
        farthest = min(clip.duration / 5, _LONGEST_LEAP)
        first, last = (max(index + 1, clip.at(time + each)) for each in (max(1, farthest / 6), farthest))
        place = bisect_left(clip.entries, first)
        return min([last, *clip.entries[place : place + 1]])


def _fetch(clip: Clip, factor: int, device: torch.device, cancel: Cancel, index: int) -> Tensor:
    cancel()
    plane = clip.luma(index).to(device)
    return resample(plane, (len(plane) // factor, plane.shape[1] // factor), factor, lobes=2).half()


def spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Evenly, from the first."""
    count = min(most, len(items))
    return [items[len(items) * part // count] for part in range(count)]
