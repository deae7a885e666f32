"""The frames of a clip that the record keeps: enough that a still from anywhere looks like one of them."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

from ..signal.clip import Clip
from .likeness import SIDES, Plane, aligned, likeness
from .shortlist import DRIFT

_RATE = 8  # frames a second that are looked at
_LEAST_DETAIL = 0.35  # of the last frame that was kept. It leaves room for wear


def key_frames(clip: Clip, start: float, stop: float) -> Iterator[int]:
    """One a second, and another after each cut, and whenever the last has moved far or changed much."""
    kept, since = None, -np.inf
    for index in dict.fromkeys(map(clip.at, np.arange(start + 1e-3, stop, 1 / _RATE))):
        luma = clip.luma(index)
        frame = Plane(F.avg_pool2d(luma[None], max(1, min(luma.shape) // (2 * SIDES[1])))[0])
        if kept is None or clip.times[index] - since > 0.99 or not _follows(frame, kept):
            kept, since = frame, clip.times[index]
            yield index


def _follows(frame: Plane, kept: Plane) -> bool:
    box = aligned(frame, kept.whole, kept.shrunk(SIDES[0] // 2))
    box = aligned(frame, box, kept.shrunk(SIDES[0]), steps=1)
    detail = kept.shrunk(SIDES[1])
    moved = torch.any((box - kept.whole).abs() > DRIFT * kept.size.repeat(2))
    return not moved and likeness(frame.blocks(box, *detail.shape[1:])[0], detail[0]).detail > _LEAST_DETAIL
