"""Takes copies of the picture out of its metadata. They are not marked, and may be worth stealing."""

import re
import struct
from contextlib import suppress

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

BAD_EXIF = (OSError, SyntaxError, ValueError, TypeError, KeyError, AttributeError, IndexError, struct.error)

_JPEG = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0\xe1\xee].*?(?:\xff\xd9|\Z)", re.DOTALL)
_PHOTOSHOP_THUMBNAIL = re.compile(rb"8BIM\x04[\x09\x0c]\0\0(.{4})", re.DOTALL)
_XMP_PICTURES = rb"(?:xmp|xap):Thumbnails|GImage:\w+"
# Of a gain map or a clip that followed the picture. A phone that finds these looks for what is gone.
_XMP_POINTERS = rb"Container:Directory|hdrgm:\w+|G?Camera:(?:MotionPhoto|MicroVideo)\w*"


def parse_exif(data: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data)
    return exif


def exif_without_previews(data: bytes) -> bytes:
    """Blanked in place, since makers' notes hold offsets that rewriting would break."""
    start = 6 if data.startswith(b"Exif\0\0") else 0
    tiff = bytearray(data[start:])
    with suppress(*BAD_EXIF):
        _drop_thumbnail(tiff, parse_exif(data))
    return data[:start] + blank_jpegs(bytes(tiff))


def blank_jpegs(data: bytes) -> bytes:
    return _JPEG.sub(lambda jpeg: bytes(len(jpeg[0])), data)


def _drop_thumbnail(tiff: bytearray, exif: Image.Exif) -> None:
    if not (tags := exif.get_ifd(IFD.IFD1)):
        return
    (first,) = struct.unpack_from(f"{exif.endian}I", tiff, 4)
    (entries,) = struct.unpack_from(f"{exif.endian}H", tiff, first)
    struct.pack_into("I", tiff, first + 2 + 12 * entries, 0)  # the link to the thumbnail's directory
    spans = list(
        zip(_listed(tags.get(Tag.StripOffsets)), _listed(tags.get(Tag.StripByteCounts)), strict=True)
    )
    if tiff.startswith(b"\xff\xd8", tags.get(Tag.JpegIFOffset, 0)):  # some editors leave the offset stale
        spans.append((tags[Tag.JpegIFOffset], tags[Tag.JpegIFByteCount]))
    for offset, size in spans:
        tiff[offset : offset + size] = bytes(size) if offset + size < len(tiff) else b""


def _listed(value: int | tuple[int, ...] | None) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else value or ()


def photoshop_without_previews(resources: bytes) -> bytes:
    while thumbnail := _PHOTOSHOP_THUMBNAIL.search(resources):
        size = int.from_bytes(thumbnail[1], "big")
        resources = resources[: thumbnail.start()] + resources[thumbnail.end() + size + size % 2 :]
    return resources


def xmp_without_previews(xmp: bytes) -> bytes:
    return _without_properties(xmp, _XMP_PICTURES)


def xmp_without_pointers(xmp: bytes) -> bytes:
    return _without_properties(xmp, _XMP_POINTERS)


def _without_properties(xmp: bytes, names: bytes) -> bytes:
    """XMP writes a property as an element or as an attribute."""
    xmp = re.sub(rb"(?s)<(%b)(?:\s[^>]*)?(?:/>|(?<!/)>.*?(?:</\1>|\Z))" % names, b"", xmp)
    return re.sub(rb"""\s(?:%b)=(?:"[^"]*"|'[^']*')""" % names, b"", xmp)
