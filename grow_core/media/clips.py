"""Tells clips from pictures, by what a file holds and not by its name, and opens them."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from PIL import Image

from ..errors import GrowError
from .animation import KINDS, Animation
from .decoding import CODEC_ERRORS, quiet_pillow

if TYPE_CHECKING:
    from .video import Video

# FFmpeg's names, and Pillow's.
VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".webm": "webm", ".mkv": "matroska"}
ANIMATION_FORMATS = {".webp": "WEBP", ".gif": "GIF"}

_ANIMATIONS = (b"RIFF", b"GIF8")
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
        return file.read(4) in _ANIMATIONS


def holds_clip(file: IO[bytes], path: Path) -> bool:
    """A file that is no picture, under a clip's name, counts too: it is reported as a damaged clip."""
    try:
        if _VIDEO.match(file.read(12)):
            return True
        with quiet_pillow():
            image = Image.open(file, formats=(*KINDS, "PNG", "JPEG"))
            return image.format in KINDS and getattr(image, "is_animated", False)
    except (*CODEC_ERRORS, Image.DecompressionBombError):
        return path.suffix.lower() in VIDEO_FORMATS
    finally:
        file.seek(0)


@contextmanager
def open_clip(path: Path | str) -> Iterator["Video | Animation"]:
    """An MP4, MOV, WebM, or animated WebP or GIF. Frames are decoded as they are asked for."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise GrowError(f"Cannot open {path}: {error.strerror}.") from error
    with file, decode_clip(file, Path(path)) as clip:
        yield clip


def decode_clip(file: IO[bytes], path: Path) -> "closing[Video | Animation]":
    """`path` only names it."""
    file.seek(0)
    if file.read(4) in _ANIMATIONS:
        return closing(Animation(file, path))
    try:
        from .video import Video
    except ImportError as error:
        raise GrowError(f"{path} is a video, which needs PyAV: pip install av") from error
    return closing(Video(file, path))
