"""What a picture file holds besides pixels, and how much of it each output format can take."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

_ORIENTATION, _TIFF_XMP, _TIFF_LAYERS = 274, 700, 37724
_PNG_XMP = "XML:com.adobe.xmp"
_JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_SEGMENT_BYTES = 65533
_BAD_EXIF = (OSError, SyntaxError, ValueError, TypeError, KeyError, AttributeError, struct.error)

# These describe how the pixels are stored, or have a field of their own in Metadata.
_PNG_REWRITTEN = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"sBIT", b"hIST", b"iCCP", b"eXIf", b"pHYs")
_JPEG_REWRITTEN = (b"JFIF", b"Exif\0", b"ICC_PROFILE", b"Adobe", _JPEG_XMP)
_TIFF_REWRITTEN = (
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 292, 293, 317, 320),
    *(322, 323, 324, 325, 330, 332, 338, 339, 340, 341, 347, 529, 530, 531, 532, _TIFF_XMP, 34675),
)
_PNG_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_PNG_COPIED = (*_PNG_TEXT, b"gAMA", b"cHRM", b"sRGB", b"cICP", b"tIME")
_JPEG_COPIED = {"COM": (b"\xff\xfe", "the JPEG comment"), "APP13": (b"\xff\xed", "the IPTC data")}


@dataclass(frozen=True)
class Block:
    """Metadata that only its own format holds. Without `data`, it cannot follow changed pixels at all."""

    label: str
    tag: bytes = b""
    data: bytes | None = None


@dataclass(frozen=True)
class Metadata:
    format: str
    orientation: int  # as in EXIF: how the stored pixels are turned for display
    exif: bytes
    xmp: bytes
    profile: bytes
    dpi: tuple[float, float] | None
    blocks: tuple[Block, ...]


def read_metadata(image: Image.Image, file: IO[bytes]) -> Metadata:
    """The metadata of a loaded image, whose file is still open."""
    exif, orientation = image.info.get("exif") or b"", 1
    with suppress(*_BAD_EXIF):  # damaged EXIF must not keep a picture from being read
        orientation = image.getexif().get(_ORIENTATION, 1)
        if image.format == "TIFF":
            exif = _without(image.getexif(), *_TIFF_REWRITTEN, _TIFF_LAYERS).tobytes()
    return Metadata(
        format="JPEG" if image.format == "MPO" else str(image.format),
        orientation=orientation,
        exif=_as_bytes(exif),
        xmp=_xmp(image),
        profile=image.info.get("icc_profile") or b"",
        dpi=_dpi(image),
        blocks=tuple(_blocks(image, file)),
    )


def fit_metadata(metadata: Metadata, kind: str, grey: bool) -> tuple[Metadata, list[str]]:
    """What a file of format `kind` can keep, and the names of what it cannot."""
    same = kind == metadata.format
    blocks = tuple(block for block in metadata.blocks if same and block.data is not None)
    lost = [block.label for block in metadata.blocks if block not in blocks]
    if not same and b"\xff\xd8\xff" in metadata.exif:  # a JPEG inside it, which Pillow does not rewrite
        lost.append("the EXIF thumbnail")
    kept = replace(metadata if same else _upright(metadata), format=kind, blocks=blocks)
    if kind == "JPEG" and len(kept.exif) > _JPEG_SEGMENT_BYTES:
        kept = replace(_upright(kept), exif=b"")
    if kind == "JPEG" and len(_JPEG_XMP + kept.xmp) > _JPEG_SEGMENT_BYTES:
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


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    if isinstance(image, JpegImagePlugin.JpegImageFile) and not image.info.get("jfif_unit"):
        return None  # Pillow's figure is then a guess, or comes from the EXIF data, which is kept anyway
    across, down = map(float, image.info.get("dpi", (0, 0)))
    return (across, down) if 1 < across < 65536 and 1 < down < 65536 else None


def _xmp(image: Image.Image) -> bytes:
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        packets = (data for _, data in image.applist if data.startswith(_JPEG_XMP))
        return next(packets, b"").removeprefix(_JPEG_XMP)
    return _as_bytes(image.info.get("xmp") or image.info.get(_PNG_XMP) or b"")


def _upright(metadata: Metadata) -> Metadata:
    """For a change of format the pixels are stored upright: not every viewer turns every format."""
    exif = b""
    if metadata.exif:
        with suppress(*_BAD_EXIF):  # reported as lost
            exif = _without(_parse_exif(metadata.exif), _ORIENTATION, *_TIFF_REWRITTEN).tobytes()
    xmp = re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", metadata.xmp)
    return replace(metadata, orientation=1, exif=exif, xmp=xmp)


def _blocks(image: Image.Image, file: IO[bytes]) -> Iterator[Block]:
    if image.format == "PNG":
        yield from _png_blocks(file)
    elif isinstance(image, JpegImagePlugin.JpegImageFile):
        yield from _jpeg_blocks(image.applist)
    elif isinstance(image, TiffImagePlugin.TiffImageFile) and _TIFF_LAYERS in image.tag_v2:
        yield Block("the Photoshop layers")
    elif image.info.get("comment"):
        yield Block("the comment")


def _png_blocks(file: IO[bytes]) -> Iterator[Block]:
    """Pillow passes over chunks that it does not know, so they are listed from the file."""
    file.seek(8)
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        size, tag = struct.unpack(">I4s", head)
        end, label = file.tell() + size + 4, f"the PNG chunk {tag.decode('latin-1')!r}"
        if tag in _PNG_COPIED or (tag[1:2].islower() and tag[3:].islower()):  # private and safe to copy
            data = file.read(size)
            keyword = data[:80].split(b"\0")[0].decode("latin-1")
            if keyword != _PNG_XMP:
                yield Block(f"the PNG text {keyword!r}" if tag in _PNG_TEXT else label, tag, data)
        elif tag not in _PNG_REWRITTEN:
            yield Block("the Content Credentials" if tag == b"caBX" else label)
        file.seek(end)


def _jpeg_blocks(segments: list[tuple[str, bytes]]) -> Iterator[Block]:
    for name, data in segments:
        if name in _JPEG_COPIED:
            marker, label = _JPEG_COPIED[name]
            yield Block(label, marker, data)
        elif data.startswith(b"http://ns.adobe.com/xmp/extension/"):
            yield Block("the extended XMP data", b"\xff\xe1", data)
        elif data.startswith(b"MPF\0"):
            yield Block("the extra pictures in the JPEG (preview, depth or HDR gain map)")
        elif not data.startswith(_JPEG_REWRITTEN):
            yield Block("the Content Credentials" if name == "APP11" else f"the JPEG segment {name}")


def _png_info(metadata: Metadata) -> PngImagePlugin.PngInfo:
    info = PngImagePlugin.PngInfo()
    for block in metadata.blocks:
        info.add(block.tag, block.data or b"")
    if metadata.xmp:
        info.add_itxt(_PNG_XMP, metadata.xmp)
    return info


def _jpeg_segments(metadata: Metadata) -> bytes:
    segments = [(b"\xff\xe1", _JPEG_XMP + metadata.xmp)] if metadata.xmp else []
    segments += [(block.tag, block.data or b"") for block in metadata.blocks]
    return b"".join(marker + struct.pack(">H", len(data) + 2) + data for marker, data in segments)


def _tiff_tags(metadata: Metadata) -> Image.Exif:
    tags = _parse_exif(metadata.exif)
    if metadata.xmp:
        tags[_TIFF_XMP] = metadata.xmp
    return tags


def _parse_exif(data: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data)
    return exif


def _without(exif: Image.Exif, *tags: int) -> Image.Exif:
    for tag in tags:
        exif.pop(tag, None)
    return exif


def _as_bytes(value: bytes | str | tuple[bytes]) -> bytes:
    value = value[0] if isinstance(value, tuple) else value
    return value.encode() if isinstance(value, str) else value
