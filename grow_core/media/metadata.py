"""What a picture file holds besides pixels, and how much of it each output format can take."""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base as Tag

from .blocks import JPEG_SEGMENT_BYTES, JPEG_XMP, PNG_IPTC, PNG_XMP, Block, photoshop_blocks
from .colour import ColourSpace
from .previews import BAD_EXIF, parse_exif
from .tiff import STORAGE_TAGS

_LABELS = {
    "exif": "EXIF data",
    "xmp": "XMP data",
    "iptc": "IPTC data",
    "profile": "colour profile",
    "dpi": "DPI",
}


@dataclass(frozen=True)
class Metadata:
    format: str = "PNG"
    orientation: int = 1  # as in EXIF: how the stored pixels are turned for display
    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""
    profile: bytes = b""
    dpi: tuple[float, float] | None = None
    blocks: tuple[Block, ...] = ()
    colour_space: ColourSpace | None = None  # where the file names one in place of a profile


def fit_metadata(metadata: Metadata, kind: str, grey: bool) -> tuple[Metadata, list[str]]:
    """What a file of format `kind` can keep, and the names of what it cannot."""
    same = kind == metadata.format
    blocks = tuple(block for block in metadata.blocks if same and block.data is not None)
    lost = [block.label for block in metadata.blocks if not same or block.data is None]
    kept = replace(metadata if same else _upright(metadata), format=kind, blocks=blocks)
    if metadata.colour_space and not (same and kind == "PNG") and not grey:  # a PNG's is among its blocks
        kept = replace(kept, profile=metadata.colour_space.profile() or b"")
    if kind == "JPEG" and len(kept.exif) > JPEG_SEGMENT_BYTES:
        kept = replace(_upright(kept), exif=b"")
    if kind == "JPEG" and len(JPEG_XMP + kept.xmp) > JPEG_SEGMENT_BYTES:
        kept = replace(kept, xmp=b"")
    if kept.profile[16:20] != (b"GRAY" if grey else b"RGB "):  # the colour space in the ICC header
        kept = replace(kept, profile=b"")
    if kind in ("WEBP", "AVIF", "GIF"):
        kept = replace(kept, dpi=None)
    lost += [
        f"the {label}"
        for name, label in _LABELS.items()
        if getattr(metadata, name) and not getattr(kept, name)
    ]
    return kept, list(dict.fromkeys(lost))


def save_options(metadata: Metadata) -> dict[str, Any]:
    """Pillow's arguments for writing fitted metadata."""
    options: dict[str, Any] = {"exif": metadata.exif, "xmp": metadata.xmp, "icc_profile": metadata.profile}
    options["dpi"] = metadata.dpi
    if metadata.format == "PNG":
        options["pnginfo"] = _png_info(metadata)
    elif metadata.format == "JPEG":
        options["extra"] = _jpeg_segments(metadata)
    elif metadata.iptc or metadata.format in ("TIFF", "AVIF"):  # their encoders take EXIF data apart
        options["exif"] = exif = parse_exif(metadata.exif)
        exif.update({Tag.IPTCNAA: metadata.iptc} if metadata.iptc else {})  # the others' only place for it
    return {name: value for name, value in options.items() if value}


def without_storage_tags(exif: Image.Exif, *more: int) -> Image.Exif:
    """Nor those that have a field of their own in Metadata."""
    for tag in (*STORAGE_TAGS, Tag.XMLPacket, Tag.IPTCNAA, Tag.InterColorProfile, *more):
        exif.pop(tag, None)
    return exif


def _upright(metadata: Metadata) -> Metadata:
    """For a change of format the pixels are stored upright: not every viewer turns every format."""
    exif = b""
    if metadata.exif:
        with suppress(*BAD_EXIF):  # reported as lost
            exif = without_storage_tags(parse_exif(metadata.exif), Tag.Orientation).tobytes()
    xmp = re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", metadata.xmp)
    return replace(metadata, orientation=1, exif=exif, xmp=xmp)


def _png_info(metadata: Metadata) -> PngImagePlugin.PngInfo:
    info = PngImagePlugin.PngInfo()
    for block in metadata.blocks:
        info.add(block.tag, block.data or b"")
    if metadata.xmp:
        info.add_itxt(PNG_XMP, metadata.xmp)
    if iptc := metadata.iptc:  # as ImageMagick and ExifTool keep it
        resource = _resource(iptc)
        info.add_text(PNG_IPTC, f"\niptc\n{len(resource):8}\n{resource.hex(chr(10), -36)}\n", zip=True)
    return info


def _jpeg_segments(metadata: Metadata) -> bytes:
    blocks = (*metadata.blocks, *photoshop_blocks(_resource(metadata.iptc) if metadata.iptc else b""))
    return b"".join(
        each.tag + struct.pack(">H", len(each.data) + 2) + each.data for each in blocks if each.data
    )


def _resource(iptc: bytes) -> bytes:
    """As Photoshop wraps it."""
    return b"8BIM\x04\x04\0\0" + struct.pack(">I", len(iptc)) + iptc + bytes(len(iptc) % 2)
