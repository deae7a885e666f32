"""A PNG as its chunks, for what Pillow lacks: unknown chunks, long text and 16-bit colour."""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from ..errors import GrowError
from ..signal.pixels import strips

SIGNATURE = b"\x89PNG\r\n\x1a\n"
TEXT = (b"tEXt", b"zTXt", b"iTXt", b"comf")  # the last is the host's, in its animations
_PIXELS = (b"IDAT", b"fdAT", b"fcTL")
_MOST_TEXT, _MOST_CHUNKS = 32 << 20, 1000  # bytes in all, unpacked; chunks besides those of pixels
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of channels


def chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk's tag and size, with `file` at its data. Leaves `file` just past the last chunk."""
    file.seek(len(SIGNATURE))
    while len(head := file.read(8)) == 8:
        size, tag = struct.unpack(">I4s", head)
        end = file.tell() + size + 4
        yield tag, size
        file.seek(end)
        if tag == b"IEND":
            return


def framed(tag: bytes, data: bytes) -> bytes:
    return struct.pack(">I4s", len(data), tag) + data + struct.pack(">I", zlib.crc32(tag + data))


def without_long_text(file: IO[bytes], path: Path) -> IO[bytes]:
    """Any file as Pillow can open it. Its limit on a PNG's text is a global, which is not ours to raise."""
    file.seek(0)
    spans, room, others = [], _MOST_TEXT, chunks(file) if file.read(len(SIGNATURE)) == SIGNATURE else ()
    for count, (tag, size) in enumerate(each for each in others if each[0] not in _PIXELS):
        start, is_text = file.tell() - 8, tag in TEXT
        length = len(text_of(tag, file.read(min(size, _MOST_TEXT + 999)), room + 1)[1]) if is_text else 0
        if (room := room - length) < 0 or count > _MOST_CHUNKS:
            raise GrowError(
                f"{path} has over {_MOST_TEXT >> 20} MB of text or {_MOST_CHUNKS:,} pieces of metadata, "
                "which is the limit. Export it without."
            )
        spans += [(start, size + 12)] * (length >= PngImagePlugin.MAX_TEXT_CHUNK)
    if not spans:
        return file
    shorter = io.BytesIO()
    file.seek(0)
    for start, size in spans:
        shorter.write(file.read(max(start - file.tell(), 0)))
        file.seek(start + size)
    shorter.write(file.read())
    return shorter


def text_of(tag: bytes, data: bytes, limit: int = _MOST_TEXT) -> tuple[bytes, bytes]:
    """A text chunk's keyword and text, of which at most `limit` bytes are unpacked, or none if damaged."""
    keyword, _, text = data.partition(b"\0")
    packed = tag == b"zTXt" or (tag == b"iTXt" and text.startswith(b"\1"))
    if tag == b"zTXt":
        text = text[1:]
    elif tag == b"iTXt":
        text = text[2:].split(b"\0", 2)[-1]  # past the language and the translated keyword
    try:
        return keyword, zlib.decompressobj().decompress(text, limit) if packed else text
    except zlib.error:
        return keyword, b""


def encode_deep(samples: NDArray[Any], options: dict[str, Any]) -> bytes:
    """(H, W, 1 to 4) uint16. Pillow writes the metadata around one pixel, which ours then replace."""
    height, width, channels = samples.shape
    stub, file = io.BytesIO(), io.BytesIO()
    Image.new("L", (1, 1)).save(stub, "PNG", **options)
    file.write(SIGNATURE)
    for tag, size in chunks(stub):
        if tag == b"IHDR":
            file.write(framed(tag, struct.pack(">IIBB3x", width, height, 16, _COLOUR_TYPES[channels])))
        elif tag == b"IDAT":
            packer = zlib.compressobj()
            for rows in strips(height):
                file.write(framed(tag, packer.compress(_filtered(samples[rows]))))
            file.write(framed(tag, packer.flush()))
        else:
            file.write(framed(tag, stub.read(size)))
    return file.getvalue()


def _filtered(samples: NDArray[Any]) -> bytes:
    """Rows under PNG's filter 1: each byte less that of the pixel before it."""
    data = samples.astype(">u2", order="C").view(np.uint8)
    steps = np.diff(data, axis=1, prepend=np.uint8(0))
    return np.insert(steps.reshape(len(samples), -1), 0, 1, axis=1).tobytes()
