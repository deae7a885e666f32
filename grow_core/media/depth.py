"""Reads other depths than 8 bits. Pillow holds more for plain grey alone, and does not scale even that."""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

from ..signal.pixels import strips
from .tiff import PREMULTIPLIED, WHITE_IS_ZERO, tiff_tag

DEEP_GREY = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def stored_bits(image: Image.Image, head: bytes) -> int:
    """Bits a channel in the file. Pillow opens deep colour as 8-bit without a word."""
    if image.format == "PNG":
        return head[24]
    if image.format == "TIFF":
        return max(tiff_tag(image, Tag.BitsPerSample, 1))
    if image.format == "SGI":
        return 8 * head[3]
    if image.format in ("AVIF", "HEIF") and (match := re.search(rb"pixi\0{4}.(.)", head, re.DOTALL)):
        return match[1][0]
    if image.format == "JPEG2000" and (match := re.search(rb"\xffO\xffQ.{38}(.)", head, re.DOTALL)):
        return (match[1][0] & 0x7F) + 1
    if match := re.match(rb"P[2356](?:(?:\s|#.*\n)+(\d{1,9})){3}", head):
        return int(match[1]).bit_length()
    return 16 if image.mode in DEEP_GREY else 8


def read_grey(image: Image.Image) -> NDArray[np.float32]:
    """(H, W), with black at 0 and white at 1."""
    grey = np.array(image, np.float32)
    if image.mode != "F":
        grey /= 4095 if tiff_tag(image, Tag.BitsPerSample, 16) == [12] else 65535
    if tiff_tag(image, Tag.PhotometricInterpretation, 1) == [WHITE_IS_ZERO]:
        np.subtract(1, grey, out=grey)
    return grey


def scale_transparency(image: Image.Image, bits: int) -> None:
    """Pillow scales a PNG's 2- and 4-bit greys to 8 bits, but not the one that stands for transparent."""
    if (image.format, image.mode) == ("PNG", "L") and "transparency" in image.info:
        white = 2**bits - 1
        image.info["transparency"] = (image.info["transparency"] & white) * 255 // white


def has_two_bytes(image: Image.Image) -> bool:
    """Whether `read_colour` serves this image, which is opened but not yet loaded."""
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    planar = tiff_tag(image, Tag.PlanarConfiguration, 1) == [2]
    return not (planar and getattr(image, "use_load_libtiff", False))  # it gives those their high byte alone


def select_byte(image: Any, low: bool) -> None:
    """Make an unloaded image decode one byte of each sample: the low one, by swapping the byte order."""
    image.tile = [tile._replace(args=_arguments(image, tile.args, low)) for tile in image.tile]


def _arguments(image: Image.Image, arguments: Any, low: bool) -> Any:
    if not isinstance(arguments, str):
        return (_arguments(image, arguments[0], low), *arguments[1:])
    bands, _, order = arguments.partition(";16")
    if bands == "LA":
        return "RGBA" if low else arguments  # all four bytes, since no raw mode swaps these
    if not order:  # one plane of a TIFF, which Pillow would take for 8-bit
        order = "B" if image.tag_v2.prefix == b"MM" else "L"  # type: ignore[attr-defined]
    big = order == "B" or (order == "N" and sys.byteorder == "big")
    return f"{bands.upper()};16{'B' if big != low else 'L'}"


def read_colour(high: Image.Image, low: Image.Image, grey: bool) -> NDArray[np.float32]:
    """(H, W, 3 or 4) from 0 to 1, from an image of the high bytes and one of the low."""
    key = high.info.get("transparency")
    bands = len(high.getbands())
    samples = np.empty((high.height, high.width, 4 if key else bands), np.float32)
    for rows in strips(high.height):
        box = (0, rows.start, high.width, rows.stop)
        fine = np.asarray(low.crop(box))
        levels = np.asarray(high.crop(box), np.float32) * 256 + (fine[..., [1, 1, 1, 3]] if grey else fine)
        if key:
            samples[rows, :, 3] = (levels != key).any(2)
        if tiff_tag(high, Tag.ExtraSamples, 0) == [PREMULTIPLIED]:
            levels[..., :3] = np.minimum(levels[..., :3] / np.maximum(levels[..., 3:], 1), 1) * 65535
        samples[rows, :, :bands] = levels / 65535
    return samples
