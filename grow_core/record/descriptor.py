"""A few hundred bytes for each entry, by which a copy finds the few thumbnails that are worth a look.

A descriptor is derived from its entry alone. It begins with the mark, so that a prefix selects by message.
"""

import io
import struct

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .entry import Recorded

COARSE, FINE = 8, 16  # blocks a side, whatever the picture's shape
GREY = 128.0  # under a thumbnail's transparent parts
_MOST_PIXELS = 512**2  # of a thumbnail: an import may bring anything

LAYOUT = np.dtype(
    [
        ("marked", "?"),
        ("word", ">u8"),
        ("octave", "u1"),
        ("shift", "u1", 2),  # across, down
        ("size", ">u4", 2),  # width, height
        ("id", ">u8"),
        ("work", ">u8"),  # see `work_of`
        ("moving", "?"),  # whether it is a frame of a clip
        ("coarse", "u1", (COARSE, COARSE)),  # mean luma
        ("fine", "u1", (FINE, FINE)),
    ]
)


def describe(entry: Recorded) -> bytes:
    luma = Image.fromarray(planes_of(entry.thumbnail)[0])
    blocks = (np.asarray(luma.resize((side, side), Image.Resampling.BOX)).round() for side in (COARSE, FINE))
    grid = entry.octave, (entry.shift_x, entry.shift_y), (entry.width, entry.height)
    ids = int(entry.id, 16), int(work_of(entry), 16), entry.moment is not None
    return np.array((entry.word is not None, entry.word or 0, *grid, *ids, *blocks), LAYOUT).tobytes()


def work_of(entry: Recorded) -> str:
    """What the files of one picture share, or the frames of one clip."""
    return (entry.base_sha256 or entry.clip or entry.id)[:16]


def prefix(word: int, *grid: int) -> bytes:
    """Of the descriptors of this word and, if they are given, this octave and shift."""
    return struct.pack(">?Q", True, word) + bytes(grid)


def planes_of(thumbnail: bytes) -> NDArray[np.float32]:
    """(2, h, w): luma in levels, and opacity from 0 to 1. One that cannot be opened is blank."""
    try:
        image = Image.open(io.BytesIO(thumbnail), formats=["WEBP"])
        if image.width * image.height > _MOST_PIXELS:
            raise ValueError
        luma, alpha = np.asarray(image.convert("LA"), np.float32).transpose(2, 0, 1)
    except (OSError, ValueError, Image.DecompressionBombError):
        return np.ones((2, FINE, FINE), np.float32)
    return np.stack([np.where(alpha > 0, luma, GREY), alpha / 255])
