"""Takes the metadata out of an opened picture."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import Image, JpegImagePlugin, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag

from .blocks import GIF_XMP, PHOTOSHOP, PNG_EXIF, PNG_IPTC, PREVIEW, TIFF_LOST, Block, read_blocks, read_boxes
from .colour import ColourSpace
from .metadata import Metadata, without_storage_tags
from .previews import (
    BAD_EXIF,
    IPTC,
    IPTC_AND_DIGEST,
    THUMBNAILS,
    XMP_PICTURES,
    XMP_POINTERS,
    blank_jpegs,
    exif_without_previews,
    split_resources,
    with_raw_texts,
    without_properties,
)


def read_metadata(image: Image.Image, file: IO[bytes]) -> Metadata:
    """The metadata of a loaded image, whose file is still open, less any copies of the picture."""
    orientation, blocks = 1, list(read_blocks(image, file))
    with suppress(*BAD_EXIF):  # damaged EXIF must not keep a picture from being read
        orientation = image.getexif().get(Tag.Orientation, 1)
    exif, iptc, xmp = b"", b"", without_properties(whole := _xmp(image, file), XMP_PICTURES)
    try:
        iptc = _iptc(image)
        exif, had_preview = _tiff_exif(image) if image.format == "TIFF" else _exif(image)
        blocks += [Block(PREVIEW)] * (had_preview or xmp != whole)
    except BAD_EXIF:
        blocks.append(Block("the EXIF data, which is damaged"))
    return Metadata(
        format="JPEG" if image.format == "MPO" else str(image.format),
        orientation=orientation,
        exif=exif,
        xmp=without_properties(xmp, XMP_POINTERS),
        iptc=iptc,
        profile=image.info.get("icc_profile") or b"",
        dpi=_dpi(image),
        blocks=tuple(blocks),
        colour_space=next(_colour_spaces(image, file, blocks), None),
    )


def _exif(image: Image.Image) -> tuple[bytes, bool]:
    """The EXIF data without its previews, and whether it had any."""
    exif = _as_bytes(image.info.get("exif") or _raw_profile(image, PNG_EXIF))
    kept = exif_without_previews(exif)
    return kept, kept != exif


def _tiff_exif(image: Image.Image) -> tuple[bytes, bool]:
    """The same, from a TIFF's own tags."""
    tags = with_raw_texts(without_storage_tags(image.getexif(), *TIFF_LOST))
    tags.bigtiff = False  # EXIF data has no such form
    resources = tags.get(Tag.ImageResources, b"")
    thumbnail, rest = split_resources(resources, THUMBNAILS)
    if resources:
        tags[Tag.ImageResources] = split_resources(rest, IPTC_AND_DIGEST)[1]
    exif = tags.tobytes()
    kept = blank_jpegs(exif)
    return kept, kept != exif or bool(thumbnail)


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


def _xmp(image: Image.Image, file: IO[bytes]) -> bytes:
    if image.format == "GIF":  # which Pillow does not read
        file.seek(0)
        return file.read().partition(GIF_XMP[0])[2].partition(GIF_XMP[1][:4])[0]
    return _as_bytes(image.info.get("xmp") or b"")


def _iptc(image: Image.Image) -> bytes:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tags = image.tag_v2
        tags.tagtype[Tag.IPTCNAA] = (
            TiffTags.UNDEFINED
        )  # Photoshop calls it numbers, and Pillow would keep one
        return tags.get(Tag.IPTCNAA) or split_resources(tags.get(Tag.ImageResources, b""), IPTC)[0]
    if profile := _raw_profile(image, PNG_IPTC):
        return split_resources(profile, IPTC)[0] if profile.startswith(b"8BIM") else profile
    segments = (data for _, data in getattr(image, "applist", ()) if data.startswith(PHOTOSHOP))
    resources = b"".join(data.removeprefix(PHOTOSHOP) for data in segments)
    tag = image.getexif().get(Tag.IPTCNAA)
    return split_resources(resources, IPTC)[0] or (tag if isinstance(tag, bytes) else b"")


def _raw_profile(image: Image.Image, name: str) -> bytes:
    """ImageMagick's form: a name, a size, then lines of hex."""
    return bytes.fromhex("".join(image.info.get(name, "").strip().split("\n")[2:]))


def _as_bytes(value: bytes | str | tuple[bytes]) -> bytes:
    value = value[0] if isinstance(value, tuple) else value
    return value.encode() if isinstance(value, str) else value
