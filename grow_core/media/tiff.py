"""Writes a TIFF's strips. Pillow writes no 16-bit colour, nor EXIF data together with compression."""

import io
import zlib
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from ..signal.pixels import strips

WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2  # photometric interpretations
PREMULTIPLIED, _STRAIGHT = 1, 2  # extra samples
UNCOMPRESSED, _DEFLATE = 1, 8
_DIFFERENCES, _INCH = 2, 2  # a predictor, and a unit
# Tags that say how the pixels are stored, and so are written afresh.
STORAGE_TAGS = (
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 292, 293, 317, 320),
    *(322, 323, 324, 325, 330, 332, 338, 339, 340, 341, 347, *range(512, 522), 529, 530, 531, 532),
)


def tiff_tag(image: Image.Image, tag: int, default: int) -> list[int]:
    """The tag's values, or the default in any other format."""
    return [int(value) for value in np.ravel(getattr(image, "tag_v2", {}).get(tag, default))]


def encode(samples: NDArray[Any], options: dict[str, Any], compress: bool) -> bytes:
    """`samples` is (H, W, 1 to 4), uint8 or uint16, and `options` is metadata as Pillow would take it."""
    height, width, channels = samples.shape
    tags, bands = _tags(options), list(strips(height))
    tags[Tag.ImageWidth], tags[Tag.ImageLength], tags[Tag.RowsPerStrip] = width, height, bands[0].stop
    tags[Tag.BitsPerSample], tags[Tag.SamplesPerPixel] = (8 * samples.itemsize,) * channels, channels
    tags[Tag.PhotometricInterpretation] = _BLACK_IS_ZERO if channels < 3 else _RGB
    tags[Tag.Compression] = _DEFLATE if compress else UNCOMPRESSED
    if channels in (2, 4):
        tags[Tag.ExtraSamples] = _STRAIGHT
    if compress:
        tags[Tag.Predictor] = _DIFFERENCES
    parts = [_deflated(samples[rows]) if compress else _little_endian(samples[rows]) for rows in bands]
    sizes = tuple(part.nbytes for part in parts)
    # Pillow adds the size of the tags to each offset.
    tags[Tag.StripByteCounts], tags[Tag.StripOffsets] = sizes, tuple(accumulate(sizes[:-1], initial=0))
    header = io.BytesIO()
    tags.save(header)
    return b"".join([header.getvalue(), *parts])


def _tags(options: dict[str, Any]) -> TiffImagePlugin.ImageFileDirectory_v2:
    tags, exif = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II"), options.get("exif", {})
    for tag in exif:
        tags[tag] = _directory(exif, tag) if tag in (IFD.Exif, IFD.GPSInfo) else exif[tag]
    own = {Tag.InterColorProfile: "icc_profile", Tag.XMLPacket: "xmp"}
    tags.update({tag: options[name] for tag, name in own.items() if name in options})
    if "dpi" in options:
        tags[Tag.XResolution], tags[Tag.YResolution] = options["dpi"]
        tags[Tag.ResolutionUnit] = _INCH
    return tags


def _directory(exif: Image.Exif, tag: int) -> dict[int, Any]:
    """With the one inside it too: its old offset would point at nothing in the new file."""
    tags = exif.get_ifd(tag)
    return {**tags, IFD.Interop: exif.get_ifd(IFD.Interop)} if IFD.Interop in tags else tags


def _little_endian(strip: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(strip, strip.dtype.newbyteorder("<")).data


def _deflated(strip: NDArray[Any]) -> memoryview:
    return memoryview(zlib.compress(_little_endian(np.diff(strip, axis=1, prepend=strip.dtype.type(0)))))
