"""Takes copies of the picture out of its metadata. They are not marked, and may be worth stealing."""

import re
import struct
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

BAD_EXIF = (OSError, SyntaxError, ValueError, TypeError, KeyError, AttributeError, IndexError, struct.error)

_JPEG = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0\xe1\xee].*?(?:\xff\xd9|\Z)", re.DOTALL)
# Photoshop's resources, by the last byte of their numbers. The digest is of the IPTC data, which may change.
THUMBNAILS, IPTC, IPTC_AND_DIGEST = rb"\x09\x0c", rb"\x04", rb"\x04\x25"
XMP_PICTURES = rb"(?:xmp|xap):Thumbnails|GImage:\w+"
# Of a gain map or a clip that followed the picture. A phone that finds these looks for what is gone.
XMP_POINTERS = rb"Container:Directory|hdrgm:\w+|G?Camera:(?:MotionPhoto|MicroVideo)\w*"


class RawText(str):
    """Pillow reads EXIF text as Latin-1, but would write it as ASCII, with "?" for the rest."""

    def encode(self, *_: Any) -> bytes:
        return super().encode("latin-1")


def parse_exif(data: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data)
    return with_raw_texts(exif)


def with_raw_texts(exif: Image.Exif) -> Image.Exif:
    tags: Any
    for tags in (exif, *(exif.get_ifd(each) for each in (IFD.Exif, IFD.GPSInfo) if each in exif)):
        tags.update({tag: RawText(text) for tag, text in tags.items() if isinstance(text, str)})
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


def split_resources(resources: bytes, numbers: bytes) -> tuple[bytes, bytes]:
    """The data of Photoshop's resources of these numbers, and all the other resources."""
    taken, rest, place = [], [], 0
    start = re.compile(rb"8BIM\x04[%b](.)" % numbers, re.DOTALL)
    while found := start.search(resources, place):
        data = found.end() + (found[1][0] | 1) + 4  # past its name, which is padded, and its size
        size = int.from_bytes(resources[data - 4 : data])
        taken.append(resources[data : data + size])
        rest.append(resources[place : found.start()])
        place = data + size + size % 2
    return b"".join(taken), b"".join(rest) + resources[place:]


def without_properties(xmp: bytes, names: bytes) -> bytes:
    """XMP writes a property as an element or as an attribute."""
    xmp = re.sub(rb"(?s)<(%b)(?:\s[^>]*)?(?:/>|(?<!/)>.*?(?:</\1>|\Z))" % names, b"", xmp)
    return re.sub(rb"""\s(?:%b)=(?:"[^"]*"|'[^']*')""" % names, b"", xmp)
