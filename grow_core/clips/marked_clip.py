"""A marked copy of a clip, made only if the copy itself reads. Every way in comes through here."""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ..detect.search import Cancel
from ..embed.copies import recompressed
from ..embed.mark import Mark
from ..errors import GrowError
from ..media.animation import Animation, AnimationCopy
from ..media.clips import ANIMATION_FORMATS, VIDEO_FORMATS, decode_clip
from ..media.disclosure import settings_of
from ..media.embedded import prompt_in
from ..media.pictures import check_target, write_file
from ..media.workflows import prompt_and_seed
from ..record.recording import Grid, Origin, record_clip
from ..signal.clip import Clip, Frames
from .marking import ClipMarker, Progress, Verified
from .result import Times

if TYPE_CHECKING:
    from ..media.video import Video
    from ..media.video_copy import VideoCopy

_AS_WEBP = "A GIF's few colours can be the cause: end the name with .webp."


@dataclass(frozen=True)
class MarkedClip:
    psnr: float  # of the mark alone, before the format's own loss
    notes: tuple[str, ...]  # what the copy does not keep, and where it holds no mark: tell the user
    margin: float  # times the least that reads
    times: Times  # when the mark reads


@torch.no_grad()
def mark_frames(
    frames: Tensor,
    mark: Mark,
    rate: float = 24.0,
    strength: float = 1.0,
    device: torch.device | None = None,
    cancel: Cancel = lambda: None,
    origin: Origin | None = None,
    progress: Progress = lambda: None,
) -> tuple[Tensor, MarkedClip]:
    """`frames` is (N, 3 or 4, H, W), bytes or floats from 0 to 1. The result is verified and recorded."""
    clip = Frames(frames, rate)
    marker = ClipMarker(clip, mark, strength, device or frames.device, cancel, progress)
    out = torch.empty_like(frames, dtype=torch.float32 if frames.is_floating_point() else torch.uint8)
    for index, frame in enumerate(frames):
        clip.check(index)
        marker.paint(frame, float(clip.times[index]), out[index])
    verified = marker.verify(_Recompressed(out, rate))
    _record(Frames(out, rate), marker, mark, verified, origin or Origin())
    return out, MarkedClip(marker.psnr, verified.notes, verified.margin, verified.times)


class _Recompressed(Frames):
    """The caller has yet to encode them, and a mark that mild compression removes is of no use."""

    def picture(self, index: int) -> Tensor:
        return recompressed(super().picture(index))


@torch.no_grad()
def save_marked_clip(
    clip: "Video | Animation",
    mark: Mark,
    path: Path | str,
    strength: float = 1.0,
    force: bool = False,
    device: torch.device | None = None,
    cancel: Cancel = lambda: None,
    origin: Origin | None = None,
    progress: Progress = lambda: None,
) -> MarkedClip:
    """`clip` is from `open_clip`. If this raises, `path` is as it was. An `origin` stands for the file's."""
    path = Path(path)
    copy = plan_copy(clip, path, force)
    prompt, seed = prompt_and_seed(prompt_in(copy.texts))
    settings = settings_of(mark.key, mark.recipient, strength)
    source = Origin(path.name, prompt=prompt, seed=seed, source_sha256=clip.sha256, settings=settings)
    marker = ClipMarker(clip, mark, strength, device or torch.device("cpu"), cancel, progress)
    with _scratch(path) as file:
        change = marker.paint if isinstance(copy, AnimationCopy) else marker.change
        lost = copy.write(file, change, mark.key, mark.message, mark.recipient)
        file.flush()
        with (
            decode_clip(file, path) as written,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
            memoryview(mapped) as data,
        ):
            if not isinstance(written, Animation) and len(written) != len(clip):
                raise GrowError(f"Some frames of {clip.path} could not be decoded. Export it again.")
            verified = marker.verify(written, _AS_WEBP * (path.suffix.lower() == ".gif"))
            origin = origin or replace(source, sha256=written.sha256)
            _record(written, marker, mark, verified, origin)  # first, as for a picture
            write_file(path, data, force)
    return MarkedClip(marker.psnr, (*lost, *verified.notes), verified.margin, verified.times)


def plan_copy(clip: "Video | Animation", path: Path, force: bool = False) -> "VideoCopy | AnimationCopy":
    """Refuses what cannot be written, before any time goes into marking."""
    formats = ANIMATION_FORMATS if isinstance(clip, Animation) else VIDEO_FORMATS
    if (kind := formats.get(path.suffix.lower())) is None:
        raise GrowError(f"{clip.path} is a clip: end the copy's name with one of {', '.join(formats)}.")
    check_target(clip.path, path, force)
    if isinstance(clip, Animation):
        return AnimationCopy(clip, kind)
    from ..media.video_copy import VideoCopy  # only now is PyAV known to be there

    return VideoCopy(clip, kind)


def suffix_for(clip: "Video | Animation") -> str:
    """The ending under which a copy keeps the most, whatever the original's name says."""
    if isinstance(clip, Animation):
        return ".gif" if clip.first.metadata.format == "GIF" else ".webp"
    if "matroska" in clip.container.format.name:
        return ".mkv"
    return ".mov" if clip.container.metadata.get("major_brand", "qt").startswith("qt") else ".mp4"


@contextmanager
def _scratch(path: Path) -> Iterator[Any]:
    """On the disk that the copy goes to, since the system's own folder may be held in memory."""
    try:
        with tempfile.TemporaryFile(dir=path.parent) as file:
            yield file
    except OSError as error:
        raise GrowError(f"Cannot write {path}: {error.strerror}.") from error


def _record(clip: Clip, marker: ClipMarker, mark: Mark, verified: Verified, origin: Origin) -> None:
    grid = Grid(marker.writer.layout.octave, *marker.writer.shift)
    record_clip(clip, verified.times, grid, mark, replace(origin, base_sha256=marker.base))
