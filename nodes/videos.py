"""The host's VIDEO, and its IMAGE as a batch of frames, as grow_core takes them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import av
import folder_paths
from comfy_api.input_impl import VideoFromComponents, VideoFromFile
from comfy_api.latest import io
from comfy_api.util import VideoContainer
from torch import Tensor

from ..grow_core import GrowError, open_clip
from ..grow_core.media import decode_clip, other_video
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
    """One that is trimmed, an AVI or of another pack's making is saved first, as Save Video would save it."""
    trimmed = any(getattr(video, "get_active_trim_window", tuple)())  # ComfyUI 0.3.76 has no trimming
    source = video.get_stream_source() if isinstance(video, VideoFromFile) and not trimmed else None
    saved = temporary(".mp4")
    try:
        if source is None or _is_foreign(source):
            save_video(video, source := str(saved))
        with open_clip(source) if isinstance(source, str) else decode_clip(source, Path("The video")) as clip:
            yield clip
    finally:
        saved.unlink(missing_ok=True)


def _is_foreign(source: Any) -> bool:
    with suppress(OSError), open(source, "rb") if isinstance(source, str) else nullcontext(source) as file:
        return other_video(file) is not None
    return False


def save_video(video: Any, path: str, **options: Any) -> None:
    try:
        video.save_to(path, format=VideoContainer.MP4, **options)
    except (av.FFmpegError, OSError, ValueError, RuntimeError) as error:
        Path(path).unlink(missing_ok=True)
        raise GrowError(f"ComfyUI could not save the clip as MP4, which needs even sizes: {error}") from None


def temporary(suffix: str) -> Path:
    """In the folder that the host empties when it starts."""
    folder = Path(folder_paths.get_temp_directory())
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"grow-{secrets.token_hex(8)}{suffix}"
