"""Files that Pillow cannot write, made without the code under test."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from grow_core.media.encoding import encode, to_samples
from grow_core.media.pictures import check_output, open_picture, write_file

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


def save_picture(picture, pixels, path, force=False):
    """The steps of `save_marked`, without a mark, so that the pixels can be compared exactly."""
    kind = check_output(picture, path, force)
    file = encode(picture, to_samples(picture, pixels, kind), kind)
    write_file(path, file.data, force)
    return file.notes


def distance(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first.convert("RGB"), float) - np.asarray(second.convert("RGB"))).mean()
