"""What a picture file holds besides pixels, and how much of it each output format can take."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from PIL import Image, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import Base as Tag

from . import previews
from .blocks import (
    JPEG_SEGMENT_BYTES,
    JPEG_XMP,
    PNG_EXIF,
    PNG_XMP,
    PREVIEW,
    TIFF_LOST,
    Block,
    read_blocks,
    read_boxes,
)
from .colour import ColourSpace
from .previews import BAD_EXIF, parse_exif

# These describe how the pixels are stored, or have a field of their own in Metadata.
_TIFF_REWRITTEN = (
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 292, 293, 317, 320),
    *(
        322,
        323,
        324,
        325,
        330,
        332,
        338,
        339,
        340,
        341,
        347,
        *range(512, 522),
        529,
        530,
        531,
        532,
        700,
        34675,
    ),
)


@dataclass(frozen=True)
class Metadata:
    format: str = "PNG"
    orientation: int = 1  # as in EXIF: how the stored pixels are turned for display
    exif: bytes = b""
    xmp: bytes = b""
    profile: bytes = b""
    dpi: tuple[float, float] | None = None
    blocks: tuple[Block, ...] = ()
    colour_space: ColourSpace | None = None  # where the file names one in place of a profile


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


def fit_metadata(metadata: Metadata, kind: str, grey: bool) -> tuple[Metadata, list[str]]:
    """What a file of format `kind` can keep, and the names of what it cannot."""
    same = kind == metadata.format
    blocks = tuple(block for block in metadata.blocks if same and block.data is not None)
    lost = [block.label for block in metadata.blocks if block not in blocks]
    kept = replace(metadata if same else _upright(metadata), format=kind, blocks=blocks)
    if metadata.colour_space and not (same and kind == "PNG") and not grey:  # a PNG's is among its blocks
        kept = replace(kept, profile=metadata.colour_space.profile() or b"")
    if kind == "JPEG" and len(kept.exif) > JPEG_SEGMENT_BYTES:
        kept = replace(_upright(kept), exif=b"")
    if kind == "JPEG" and len(JPEG_XMP + kept.xmp) > JPEG_SEGMENT_BYTES:
        kept = replace(kept, xmp=b"")
    if kept.profile[16:20] != (b"GRAY" if grey else b"RGB "):  # the colour space in the ICC header
        kept = replace(kept, profile=b"")
    if kind in ("WEBP", "AVIF"):
        kept = replace(kept, dpi=None)
    fields = {
        "exif": "the EXIF data",
        "xmp": "the XMP data",
        "profile": "the colour profile",
        "dpi": "the DPI",
    }
    lost += [label for name, label in fields.items() if getattr(metadata, name) and not getattr(kept, name)]
    return kept, list(dict.fromkeys(lost))


def save_options(metadata: Metadata) -> dict[str, Any]:
    """Pillow's arguments for writing fitted metadata."""
    options: dict[str, Any] = {"exif": metadata.exif, "icc_profile": metadata.profile, "dpi": metadata.dpi}
    if metadata.format == "PNG":
        options["pnginfo"] = _png_info(metadata)
    elif metadata.format == "JPEG":
        options["extra"] = _jpeg_segments(metadata)
    elif metadata.format == "TIFF":
        options["exif"] = _tiff_tags(metadata)
    else:
        options["xmp"] = metadata.xmp
    return {name: value for name, value in options.items() if value}


def _exif(image: Image.Image) -> tuple[bytes, bool]:
    """The EXIF data without its previews, and whether it had any."""
    exif = _as_bytes(image.info.get("exif") or b"")
    if not exif and PNG_EXIF in image.info:  # ImageMagick's: a name, a size, then lines of hex
        exif = bytes.fromhex("".join(image.info[PNG_EXIF].split()[2:]))
    kept = previews.exif_without_previews(exif)
    return kept, kept != exif


def _tiff_exif(image: Image.Image) -> tuple[bytes, bool]:
    """The same, from a TIFF's own tags."""
    tags = _without(image.getexif(), *_TIFF_REWRITTEN, *TIFF_LOST)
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


def _upright(metadata: Metadata) -> Metadata:
    """For a change of format the pixels are stored upright: not every viewer turns every format."""
    exif = b""
    if metadata.exif:
        with suppress(*BAD_EXIF):  # reported as lost
            exif = _without(parse_exif(metadata.exif), Tag.Orientation, *_TIFF_REWRITTEN).tobytes()
    xmp = re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", metadata.xmp)
    return replace(metadata, orientation=1, exif=exif, xmp=xmp)


def _png_info(metadata: Metadata) -> PngImagePlugin.PngInfo:
    info = PngImagePlugin.PngInfo()
    for block in metadata.blocks:
        info.add(block.tag, block.data or b"")
    if metadata.xmp:
        info.add_itxt(PNG_XMP, metadata.xmp)
    return info


def _jpeg_segments(metadata: Metadata) -> bytes:
    segments = [(b"\xff\xe1", JPEG_XMP + metadata.xmp)] if metadata.xmp else []
    segments += [(block.tag, block.data or b"") for block in metadata.blocks]
    return b"".join(marker + struct.pack(">H", len(data) + 2) + data for marker, data in segments)


def _tiff_tags(metadata: Metadata) -> Image.Exif:
    tags = parse_exif(metadata.exif)
    if metadata.xmp:
        tags[Tag.XMLPacket] = metadata.xmp
    return tags


def _without(exif: Image.Exif, *tags: int) -> Image.Exif:
    for tag in tags:
        exif.pop(tag, None)
    return exif


def _as_bytes(value: bytes | str | tuple[bytes]) -> bytes:
    value = value[0] if isinstance(value, tuple) else value
    return value.encode() if isinstance(value, str) else value
