"""The host's VIDEO, and its IMAGE as a batch of frames, as grow_core takes them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.input_impl import VideoFromComponents, VideoFromFile
from comfy_api.latest import io
from torch import Tensor

from ..grow_core import GrowError, open_clip
from ..grow_core.media.clips import decode_clip
from .images import check_batch


def clip_inputs(verb: str) -> list[io.Input]:
    return [
        io.Video.Input(
            "video", optional=True, tooltip=f"The clip to {verb}, from Load Video or Create Video."
        ),
        io.Image.Input("frames", optional=True, tooltip="Or else its frames, as video packs pass them."),
        io.Float.Input(
            "frame_rate",
            optional=True,
            default=24.0,
            min=1.0,
            max=240.0,
            step=1.0,
            tooltip="Frames a second, for 'frames'. A 'video' has its own.",
        ),
    ]


def frames_of(video: Any, frames: Tensor | None, rate: float) -> tuple[Tensor, float] | None:
    """(N, C, H, W) and their rate, unless the clip is a file, which is streamed instead."""
    if (video is None) == (frames is None):
        raise GrowError("Connect either 'video' or 'frames', and not both.")
    if isinstance(video, VideoFromComponents):
        parts = video.get_components()
        frames, rate = parts.images, float(parts.frame_rate)
    if frames is None:
        return None
    check_batch(frames)
    planes = frames.movedim(3, 1)
    return planes if planes.shape[1] >= 3 else planes[:, :1].expand(-1, 3, -1, -1), rate


@contextmanager
def opened(video: Any) -> Iterator[Any]:
    """A VIDEO that is trimmed, or of another pack's making, is saved first, as Save Video would save it."""
    trimmed = any(getattr(video, "get_active_trim_window", tuple)())  # the oldest host has no trimming
    saved = temporary(".mp4")
    try:
        if isinstance(video, VideoFromFile) and not trimmed:
            source = video.get_stream_source()
        else:
            video.save_to(source := str(saved))
        with open_clip(source) if isinstance(source, str) else decode_clip(source, Path("The video")) as clip:
            yield clip
    finally:
        saved.unlink(missing_ok=True)


def temporary(suffix: str) -> Path:
    """In the folder that the host empties when it starts."""
    folder = Path(folder_paths.get_temp_directory())
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"grow-{secrets.token_hex(8)}{suffix}"
