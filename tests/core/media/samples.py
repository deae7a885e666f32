"""Files that Pillow cannot write, made without the code under test."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from grow_core.media.pictures import open_picture, save_picture

RAMP = Image.linear_gradient("L")
COLOUR = Image.merge("RGB", (RAMP, RAMP.rotate(90), RAMP.rotate(180))).resize((48, 80))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png_bytes(width, height, bits, rows, colour_type=2, extra=()):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    chunks = (b"IHDR" + header, *extra, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def deep_png(levels, extra=()):
    height, width, channels = levels.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels)
    return png_bytes(width, height, 16, rows, {1: 0, 2: 4, 3: 2, 4: 6}[channels], extra)


def copy(folder, data, suffix):
    """A file's bytes through open and save: the new file's path, and the notes."""
    (folder / "source").write_bytes(data)
    picture, path = open_picture(folder / "source"), folder / f"copy.{suffix}"
    return path, " ".join(save_picture(picture, picture.pixels, path, force=True))


def distance(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first.convert("RGB"), float) - np.asarray(second.convert("RGB"))).mean()
