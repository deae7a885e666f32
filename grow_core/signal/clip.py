"""A clip, as the reader and the writer take it: timed frames that can be fetched in any order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from ..errors import GrowError
from .frame import check_picture
from .geometry import Array
from .pixels import to_levels
from .whitening import luma


class Clip(ABC):
    """Frames are upright, and shown on black. Fetching them in order is quickest."""

    times: Array  # seconds: when each frame starts, from 0, and then when the last ends
    entries: Sequence[int]  # the frames that can be fetched without those before them
    size: tuple[int, int]  # height and width
    sha256: str | None = None  # of its file, if it has one

    def __len__(self) -> int:
        return len(self.times) - 1

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @abstractmethod
    def picture(self, index: int) -> Tensor:
        """(3, H, W) bytes."""

    def luma(self, index: int) -> Tensor:
        """(H, W) in levels."""
        return luma(self.picture(index).float())

    def at(self, time: float) -> int:
        """The frame that shows then."""
        return int(np.searchsorted(self.times[1:-1], time + 1e-6, "right"))

    def seconds(self) -> list[list[int]]:
        """The frames that start in each second. A last part of under half a second joins the one before."""
        last = max(0, int(self.duration - 0.5))
        groups = groupby(range(len(self)), lambda index: min(int(self.times[index] + 1e-6), last))
        return [list(indices) for _, indices in groups]


class Frames(Clip):
    """A batch in memory: (N, 3 or 4, H, W), of bytes or of floats from 0 to 1."""

    def __init__(self, frames: Tensor, rate: float) -> None:
        if frames.ndim != 4 or not len(frames) or frames.shape[1] not in (3, 4):
            raise GrowError(f"Frames are a (count, 3, height, width) tensor, not {tuple(frames.shape)}.")
        if not 0.01 <= rate <= 1000:
            raise GrowError(f"The frame rate must be between 0.01 and 1,000, not {rate}.")
        check_picture(frames[0, :3])
        self.frames, self.size = frames, (frames.shape[2], frames.shape[3])
        self.times, self.entries = np.arange(len(frames) + 1) / float(rate), range(len(frames))

    def picture(self, index: int) -> Tensor:
        self.check(index)
        frame = self.frames[index].cpu()
        return on_black(to_levels(frame, 255).to(torch.uint8) if frame.is_floating_point() else frame)

    def check(self, index: int) -> None:
        frame = self.frames[index]
        if frame.is_floating_point() and not (frame.amin().isfinite() and frame.amax().isfinite()):
            raise GrowError(
                f"Frame {index + 1} has NaN or infinite pixels. A VAE in half precision can cause this."
            )


def on_black(frame: Tensor) -> Tensor:
    """(3 or 4, H, W) bytes to (3, H, W)."""
    return frame if len(frame) == 3 else (frame[:3] * (frame[3] / 255)).round_().to(torch.uint8)


def clock(seconds: float) -> str:
    """Such as 1:02.5."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
