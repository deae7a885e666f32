"""Opens MP4, MOV and WebM files through PyAV. It gets one open file, and may open nothing else."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor

from ..errors import GrowError
from ..signal.frame import check_picture
from .decoding import FileClip, check_frame_size

# Neither format is a playlist, and no protocol has this name: so no other file or address can be reached.
_CONFINED = {"format_whitelist": "mov,matroska", "protocol_whitelist": "none"}
# ComfyUI 0.3.76 allows PyAV 14.2, which must be told to let tags that are not UTF-8 through.
_ANY_TAGS = {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}
_COVER = 1 << 10  # the disposition of an attached picture
_KEPT = 8  # frames: going back to one means decoding from its key frame again
_FULL_RANGE = 2
_SLACK = 0.5  # seconds by which a whole file may end before its header says

type Decoded = tuple[av.Packet, list[av.VideoFrame]]  # with the frames that it completes


class Video(FileClip):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.path, self.file, self._reformatter = path, file, VideoReformatter()
        self.frame = lru_cache(_KEPT)(self._frame)
        with self._decoding():
            self._open()
            self._index()
            self.rewind()
            self.first = self.frame(0)
        self.turns = round(self.first.rotation / 90) % 4  # anticlockwise, from stored to shown
        stored = self.first.height, self.first.width
        self.size = stored[::-1] if self.turns % 2 else stored
        check_picture(torch.empty(1, dtype=torch.uint8).expand(3, *self.size))

    def close(self) -> None:
        self.frame.cache_clear()
        self.container.close()

    def rewind(self) -> None:
        """By opening it again: a seek can lose the sound that comes before the first frame."""
        self.close()
        self._open()
        self._frames, self._position = self.container.decode(self.stream), -1

    def picture(self, index: int) -> Tensor:
        rgb = self._reformatter.reformat(self.frame(index), format="rgb24").to_ndarray()
        return self.upright(torch.from_numpy(rgb).permute(2, 0, 1))

    def luma(self, index: int) -> Tensor:
        frame = self.frame(index)
        if not is_planar(frame.format):
            return super().luma(index)
        black, gain = black_and_gain(frame)
        return self.upright(y_plane(frame).float().sub_(black).div_(gain))

    def _frame(self, index: int) -> av.VideoFrame:
        """As it is stored. It belongs to the decoder: copy it before changing it."""
        entry = self.entries[bisect_right(self.entries, index) - 1]
        with self._decoding():
            if index < self._position or entry > self._position + 1:
                self.container.seek(self.stamps[entry], stream=self.stream)
                self._frames, self._position = self.container.decode(self.stream), -1
            while self._position < index:
                self._last = self._checked(next(self._frames, None))
                self._position = self.index_of(self._last.pts)
        return self._last

    def index_of(self, stamp: int | None) -> int:
        return bisect_right(self.stamps, stamp or 0) - 1

    def packets(self) -> Iterator[Decoded]:
        """Every stream's, from the start."""
        with self._decoding():
            self.rewind()
            for packet in self.container.demux():
                frames = self.stream.decode(packet) if packet.stream is self.stream else []
                yield packet, [self._checked(frame) for frame in frames]
            self.rewind()

    def upright(self, planes: Tensor, way: int = 1) -> Tensor:
        """From stored to shown, or back."""
        return planes.rot90(way * self.turns, (-2, -1)) if self.turns else planes

    def _open(self) -> None:
        self.file.seek(0)
        self.container = open_container(self.file, "r", container_options=_CONFINED)
        streams = [each for each in self.container.streams.video if not each.disposition.value & _COVER]
        if not streams:
            raise GrowError(f"{self.path} has no picture, only sound or data.")
        self.stream = streams[0]
        if (decoder := self.stream.codec_context) is None:
            raise GrowError(f"{self.path} is in a codec that cannot be opened here. Export it as H.264.")
        check_frame_size(decoder.width, decoder.height, self.path)
        decoder.thread_type = "AUTO"

    def _index(self) -> None:
        """From the packets alone, none of which is decoded."""
        shown, count, end = {}, 0, 0.0
        for packet in self.container.demux():
            if packet.pts is None or not packet.size:
                continue
            if packet.is_corrupt:
                raise self._damaged()
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self.stream:
                count += 1
                if not packet.is_discard:
                    shown[packet.pts] = packet.is_keyframe, packet.duration or 0
        promised = (self.container.duration or 0) / av.time_base
        if not shown or (end < promised - _SLACK and not 0 < self.stream.frames <= count):
            raise self._damaged()
        self.stamps = sorted(shown)
        self.entries = [index for index, pts in enumerate(self.stamps) if shown[pts][0] or not index]
        last = shown[self.stamps[-1]][1] or np.diff(self.stamps[-2:]).sum()
        self.durations = np.diff([*self.stamps, self.stamps[-1] + last])  # in ticks, as the stamps are
        self.times = np.cumsum([0, *self.durations]) * float(self.stream.time_base or 0)

    def _checked(self, frame: av.VideoFrame | None) -> av.VideoFrame:
        if frame is None or frame.is_corrupt:
            raise self._damaged()
        first = getattr(self, "first", frame)
        if (frame.width, frame.height) != (first.width, first.height):
            raise GrowError(f"{self.path} changes size as it plays. Export it at one size.")
        return frame

    def _damaged(self) -> GrowError:
        return GrowError(
            f"{self.path} is cut short or damaged, or is not an MP4, MOV or WebM clip. "
            "Copy or download it again."
        )

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            raise self._damaged() from error


def open_container(file: Any, *arguments: Any, **options: Any) -> Any:
    options |= _ANY_TAGS
    return av.open(file, *arguments, **options)


def is_planar(format: Any) -> bool:
    """Whether its first plane is luma alone, in the machine's own integers."""
    return format.name.startswith(("yuv", "gray")) and not format.name.endswith(("be", "f32le"))


def y_plane(frame: av.VideoFrame) -> Tensor:
    """A (H, W) view of a planar frame's own samples."""
    plane, deep = frame.planes[0], frame.format.components[0].bits > 8
    samples = torch.frombuffer(plane, dtype=torch.uint16 if deep else torch.uint8)
    return samples.view(frame.height, -1)[:, : frame.width]


def black_and_gain(frame: av.VideoFrame) -> tuple[float, float]:
    """The sample that is black, and the samples to a level."""
    bits = frame.format.components[0].bits
    if frame.color_range == _FULL_RANGE or frame.format.name.startswith(("yuvj", "gray")):
        return 0, (2**bits - 1) / 255
    return 16 << bits - 8, (219 << bits - 8) / 255
