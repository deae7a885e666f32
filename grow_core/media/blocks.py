"""What each format holds besides pixels, EXIF, XMP, IPTC and a profile: to be copied, or named as lost."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from PIL import Image, JpegImagePlugin
from PIL.ExifTags import Base as Tag

from . import png
from .previews import IPTC_AND_DIGEST, THUMBNAILS, XMP_PICTURES, split_resources, without_properties
from .tiff import tiff_tag

PNG_XMP = "XML:com.adobe.xmp"
PNG_EXIF = "Raw profile type exif"
PNG_IPTC = "Raw profile type iptc"
PNG_COLOUR = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
COMMENT, PHOTOSHOP = b"\xff\xfe", b"Photoshop 3.0\0"
GIF_XMP = b"!\xff\x0bXMP DataXMP", bytes([1, *range(255, -1, -1), 0])  # what comes before it, and after
JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
JPEG_SEGMENT_BYTES = 65533

PREVIEW = "the embedded thumbnail or preview, which would be an unmarked copy"
_CREDENTIALS = "the Content Credentials"  # their signature cannot outlive a changed pixel
_GAIN_MAP = "the HDR gain map"
_CLIP = "the motion photo's clip"
_LAYERS = "the Photoshop layers"
_TRAILER = "the data after the picture's end"

TIFF_LOST = {330: "the extra pictures in the TIFF", 37724: _LAYERS, 52545: _CREDENTIALS, 52557: _GAIN_MAP}

# These describe how the pixels are stored, or have a field of their own in Metadata.
_PNG_REWRITTEN = b"IHDR PLTE IDAT IEND tRNS sBIT hIST iCCP eXIf pHYs acTL fcTL fdAT".split()
_JPEG_REWRITTEN = (b"JFIF", b"Exif\0", b"ICC_PROFILE", b"Adobe", JPEG_XMP)
_WEBP_REWRITTEN = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ICCP", b"EXIF", b"XMP ", b"ANIM", b"ANMF")

_PNG_COPIED = (*PNG_COLOUR, b"tIME")
_PNG_LOST = {b"caBX": _CREDENTIALS, b"gmAP": _GAIN_MAP, b"gdAT": _GAIN_MAP, b"mkBT": "the Fireworks layers"}
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/"
_JPEG_LOST = {
    b"MPF\0": "the extra pictures in the JPEG (preview, depth or HDR gain map)",
    b"urn:iso:std:iso:ts:21496": _GAIN_MAP,
    b"JFXX": PREVIEW,
    b"JP": _CREDENTIALS,
}
_HEIF_ITEMS = {
    rb"\0\0tmap|hdrgainmap": _GAIN_MAP,
    rb"auxiliary:depth|auxid:2": "the depth map",
    rb"\0\0..thmb": PREVIEW,
}
_HEIF_BOXES = {b"mpvd": _CLIP, b"uuid\xd8\xfe\xc3\xd6": _CREDENTIALS}


@dataclass(frozen=True)
class Block:
    """Metadata that only its own format holds. Without `data`, it cannot follow changed pixels at all."""

    label: str
    tag: bytes = b""
    data: bytes | None = None


def read_blocks(image: Image.Image, file: IO[bytes]) -> Iterator[Block]:
    if image.format == "PNG":
        yield from _png_blocks(image, file)
    elif isinstance(image, JpegImagePlugin.JpegImageFile):
        yield from _jpeg_blocks(image.applist)
        yield from _jpeg_trailer(file, has_extras="mp" in image.info)
    else:
        yield from map(Block, _lost(image, file))
        if image.format == "GIF" and image.info.get("comment"):
            yield Block("the comment", COMMENT, image.info["comment"])


def read_boxes(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """The top-level boxes of an AVIF or HEIC, as `png.chunks` gives chunks."""
    file.seek(0)
    while len(head := file.read(8)) == 8:
        start, (size, tag) = file.tell() - 8, struct.unpack(">I4s", head)
        if size == 1:
            size = int.from_bytes(file.read(8), "big")
        yield tag, max(start + size - file.tell(), 0)
        if not 8 <= size < 1 << 40:  # the last box, or damage
            return
        file.seek(start + size)


def webp_tags(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(12)
    while len(head := file.read(8)) == 8:
        tag, size = struct.unpack("<4sI", head)
        yield tag
        file.seek(size + size % 2, 1)


def _png_blocks(image: Image.Image, file: IO[bytes]) -> Iterator[Block]:
    for tag, size in png.chunks(file):
        label = f"the PNG chunk {tag.decode('latin-1')!r}"
        if tag in _PNG_LOST:
            yield Block(_PNG_LOST[tag])
        elif tag in png.TEXT:
            yield from _png_text(image, tag, file.read(size))
        elif tag in _PNG_COPIED or (tag[1:2].islower() and tag[3:].islower()):  # private and safe to copy
            yield Block(label, tag, file.read(size))
        elif tag not in _PNG_REWRITTEN:
            yield Block(label)
    yield from _trailer(file.read(1 << 20))


def _png_text(image: Image.Image, tag: bytes, data: bytes) -> Iterator[Block]:
    """XMP, EXIF and IPTC have fields of their own in Metadata, unless they were too long for Pillow."""
    keyword = data[:80].split(b"\0")[0].decode("latin-1")
    label = f"the PNG text {keyword!r}"
    if keyword in (PNG_XMP, PNG_EXIF, PNG_IPTC) and keyword in image.info:
        return
    is_hex = keyword.startswith("Raw profile type")  # how ImageMagick keeps other formats' metadata
    text = png.text_of(tag, data)[1] if is_hex or keyword == PNG_XMP else b""
    if is_hex and b"ffd8ff" in text.replace(b"\n", b""):
        yield Block(PREVIEW)
    elif (kept := without_properties(text, XMP_PICTURES)) != text:
        yield Block(PREVIEW)
        yield Block(label, b"iTXt", PNG_XMP.encode() + bytes(5) + kept)  # unpacked, and in no language
    else:
        yield Block(label, tag, data)


def _jpeg_blocks(segments: list[tuple[str, bytes]]) -> Iterator[Block]:
    photoshop, extended = b"", []
    for name, data in segments:
        if data.startswith(PHOTOSHOP):
            photoshop += data.removeprefix(PHOTOSHOP)
        elif data.startswith(_EXTENDED_XMP):
            extended.append(data)
        elif name == "COM":
            yield Block("the comment", COMMENT, data)
        elif name == "APP13":
            yield Block("the IPTC data", b"\xff\xed", data)
        elif not data.startswith(_JPEG_REWRITTEN):
            labels = (label for start, label in _JPEG_LOST.items() if data.startswith(start))
            yield Block(next(labels, f"the JPEG segment {name}"))
    if re.search(rb"GImage:Data|(?:xmp|xap)GImg:image", b"".join(extended)):
        yield Block("the extended XMP data, which holds an unmarked copy")
    else:
        yield from (Block("the extended XMP data", b"\xff\xe1", data) for data in extended)
    # Last, since the segment of the IPTC data must follow on.
    yield from photoshop_blocks(split_resources(photoshop, IPTC_AND_DIGEST)[1])


def photoshop_blocks(resources: bytes) -> Iterator[Block]:
    thumbnail, kept = split_resources(resources, THUMBNAILS)
    size = JPEG_SEGMENT_BYTES - len(PHOTOSHOP)
    yield from [Block(PREVIEW)] * bool(thumbnail)
    for start in range(0, len(kept), size):
        yield Block("Photoshop's own data", b"\xff\xed", PHOTOSHOP + kept[start : start + size])


def _jpeg_trailer(file: IO[bytes], has_extras: bool) -> Iterator[Block]:
    file.seek(0)
    data, place = file.read(), 2
    # Coded pixels hold no markers but restarts, so the next one starts a segment or ends the picture.
    marker = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
    while (found := marker.search(data, place)) and found[0] != b"\xff\xd9":
        place = found.end() + int.from_bytes(data[found.end() : found.end() + 2], "big")
    if found:
        yield from (each for each in _trailer(data[found.end() :]) if each.label == _CLIP or not has_extras)


def _trailer(data: bytes) -> Iterator[Block]:
    if re.search(rb"\0\0\0.ftyp", data, re.DOTALL):
        yield Block(_CLIP)
    elif data.strip(b"\0\xff\r\n "):
        yield Block(_TRAILER)


def _lost(image: Image.Image, file: IO[bytes]) -> Iterator[str]:
    if image.format == "TIFF":
        yield from (label for tag, label in TIFF_LOST.items() if tag in image.tag_v2)  # type: ignore[attr-defined]
        if 0 in tiff_tag(image, Tag.ExtraSamples, 1):
            yield "the extra channels"
    elif image.format == "WEBP":
        for tag in webp_tags(file):
            if tag not in _WEBP_REWRITTEN:
                yield _CREDENTIALS if tag == b"C2PA" else f"the WebP chunk {tag.decode('latin-1')!r}"
    elif image.format in ("AVIF", "HEIF"):
        yield from _heif_lost(file)
    elif image.format == "GIF":
        file.seek(0)
        yield from [_CREDENTIALS] * (b"\x0bC2PA_GIF" in file.read())
    elif image.format != "BMP":
        yield f"any layers, extra channels or metadata of the {image.format} file"


def _heif_lost(file: IO[bytes]) -> Iterator[str]:
    for tag, size in read_boxes(file):
        start = tag + file.read(size if tag == b"meta" else 4)
        if tag == b"meta":
            yield from (label for item, label in _HEIF_ITEMS.items() if re.search(item, start, re.DOTALL))
        yield from (label for box, label in _HEIF_BOXES.items() if start.startswith(box))
