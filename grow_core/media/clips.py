"""Tells clips from pictures, by what a file holds and not by its name, and opens them."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from PIL import Image

from ..errors import GrowError
from .animation import Animation
from .decoding import ANIMATIONS, CODEC_ERRORS, formats, quiet_pillow
from .png import without_long_text

if TYPE_CHECKING:
    from .video import Video

# FFmpeg's names, and Pillow's.
VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".webm": "webm", ".mkv": "matroska"}
ANIMATION_FORMATS = {".webp": "WEBP", ".gif": "GIF"}

# Videos that are sound, and that FFmpeg is not allowed to open.
_OTHER_VIDEOS = {
    rb"RIFF....AVI ": "an AVI",
    rb"FLV\x01": "an FLV",
    rb"0&\xb2u": "a WMV",
    rb"OggS": "an Ogg",
    rb"\0\0\x01[\xb3\xba]|(?:....)?G.{187}(?:....)?G.{187}(?:....)?G": "an MPEG",
}
_ANIMATION = re.compile(rb"RIFF....WEBP|GIF8|\x89PNG|....ftypavi[fs]", re.DOTALL)
# AVIF, HEIC and Canon's raw pictures share MP4's container.
_VIDEO = re.compile(
    rb"\x1aE\xdf\xa3|....(?:moov|mdat|wide|ftyp(?!avi[fs]|hei[cxms]|hev[cx]|m[is]f1|crx ))", re.DOTALL
)


def is_clip(path: Path | str) -> bool:
    """False for a file that cannot be opened: `open_picture` then says why."""
    if not os.path.isfile(path):  # a pipe cannot be opened twice
        return False
    with suppress(OSError), open(path, "rb") as file:
        return holds_clip(file, Path(path))
    return False


def is_animation(path: Path) -> bool:
    """Of a clip."""
    with open(path, "rb") as file:
        return bool(_ANIMATION.match(file.read(12)))


def holds_clip(file: IO[bytes], path: Path) -> bool:
    """A file that is no picture, under a clip's name, counts too: it is reported as a damaged clip."""
    try:
        if _VIDEO.match(file.read(12)):
            return True
        with quiet_pillow():
            image = Image.open(without_long_text(file, path), formats=formats())
            return image.format in ANIMATIONS and getattr(image, "is_animated", False)
    except (*CODEC_ERRORS, GrowError, Image.DecompressionBombError):
        return path.suffix.lower() in VIDEO_FORMATS or bool(other_video(file))
    finally:
        file.seek(0)


def other_video(file: IO[bytes]) -> str | None:
    """Such as "an AVI", for a video of a kind that does not open here."""
    file.seek(0)
    head = file.read(400)
    return next((name for start, name in _OTHER_VIDEOS.items() if re.match(start, head, re.DOTALL)), None)


@contextmanager
def open_clip(path: Path | str) -> Iterator["Video | Animation"]:
    """An MP4, MOV, WebM, or an animation. Frames are decoded as they are asked for."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error
    with file, decode_clip(file, Path(path)) as clip:
        yield clip


def decode_clip(file: IO[bytes], path: Path) -> "closing[Video | Animation]":
    """`path` only names it."""
    file.seek(0)
    if _ANIMATION.match(file.read(12)):
        return closing(Animation(file, path))
    if name := other_video(file):
        raise GrowError(f"{path} is {name} file, which GROW does not open. Export it as MP4, MOV or WebM.")
    try:
        from .video import Video
    except ImportError as error:
        raise GrowError(f"{path} is a video, which needs PyAV: pip install av") from error
    return closing(Video(file, path))
