"""Takes the metadata out of an opened picture."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import Image, JpegImagePlugin
from PIL.ExifTags import Base as Tag

from . import previews
from .blocks import JPEG_XMP, PNG_EXIF, PNG_XMP, PREVIEW, TIFF_LOST, Block, read_blocks, read_boxes
from .colour import ColourSpace
from .metadata import Metadata, without_storage_tags
from .previews import BAD_EXIF


def read_metadata(image: Image.Image, file: IO[bytes]) -> Metadata:
    """The metadata of a loaded image, whose file is still open, less any copies of the picture."""
    orientation, blocks = 1, list(read_blocks(image, file))
    with suppress(*BAD_EXIF):  # damaged EXIF must not keep a picture from being read
        orientation = image.getexif().get(Tag.Orientation, 1)
    exif, xmp = b"", previews.xmp_without_previews(_xmp(image))
    try:
        exif, had_preview = _tiff_exif(image) if image.format == "TIFF" else _exif(image)
        blocks += [Block(PREVIEW)] * (had_preview or xmp != _xmp(image))
    except BAD_EXIF:
        blocks.append(Block("the EXIF data, which is damaged"))
    return Metadata(
        format="JPEG" if image.format == "MPO" else str(image.format),
        orientation=orientation,
        exif=exif,
        xmp=previews.xmp_without_pointers(xmp),
        profile=image.info.get("icc_profile") or b"",
        dpi=_dpi(image),
        blocks=tuple(blocks),
        colour_space=next(_colour_spaces(image, file, blocks), None),
    )


def _exif(image: Image.Image) -> tuple[bytes, bool]:
    """The EXIF data without its previews, and whether it had any."""
    exif = _as_bytes(image.info.get("exif") or b"")
    if not exif and PNG_EXIF in image.info:  # ImageMagick's: a name, a size, then lines of hex
        exif = bytes.fromhex("".join(image.info[PNG_EXIF].split()[2:]))
    kept = previews.exif_without_previews(exif)
    return kept, kept != exif


def _tiff_exif(image: Image.Image) -> tuple[bytes, bool]:
    """The same, from a TIFF's own tags."""
    tags = without_storage_tags(image.getexif(), *TIFF_LOST)
    tags.bigtiff = False  # EXIF data has no such form
    resources = tags.get(Tag.ImageResources, b"")
    if (shorter := previews.photoshop_without_previews(resources)) != resources:
        tags[Tag.ImageResources] = shorter
    exif = tags.tobytes()
    kept = previews.blank_jpegs(exif)
    return kept, kept != exif or shorter != resources


def _colour_spaces(image: Image.Image, file: IO[bytes], blocks: list[Block]) -> Iterator[ColourSpace]:
    """In a PNG it outranks a profile, and in an AVIF it yields to one."""
    yield from (ColourSpace(*block.data[:2]) for block in blocks if block.tag == b"cICP" and block.data)
    if image.format in ("AVIF", "HEIF") and not image.info.get("icc_profile"):
        for tag, size in read_boxes(file):
            if tag == b"meta" and (match := re.search(rb"colrnclx(.{4})", file.read(size), re.DOTALL)):
                yield ColourSpace(*struct.unpack(">HH", match[1]))


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    if isinstance(image, JpegImagePlugin.JpegImageFile) and not image.info.get("jfif_unit"):
        return None  # Pillow's figure is then a guess, or comes from the EXIF data, which is kept anyway
    across, down = map(float, image.info.get("dpi", (0, 0)))
    return (across, down) if 1 < across < 65536 and 1 < down < 65536 else None


def _xmp(image: Image.Image) -> bytes:
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        packets = (data for _, data in image.applist if data.startswith(JPEG_XMP))
        return next(packets, b"").removeprefix(JPEG_XMP)
    return _as_bytes(image.info.get("xmp") or image.info.get(PNG_XMP) or b"")


def _as_bytes(value: bytes | str | tuple[bytes]) -> bytes:
    value = value[0] if isinstance(value, tuple) else value
    return value.encode() if isinstance(value, str) else value
