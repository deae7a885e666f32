"""Colour spaces, and what else a file holds: each is kept, named as lost, or the reason for a refusal."""

import io
import re
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from grow_core import GrowError, open_picture
from tests.core.media.samples import COLOUR, copy, distance, encoded

JPEG, THUMBNAIL = encoded(COLOUR, "JPEG"), encoded(COLOUR.rotate(180), "JPEG", quality=50)
CLIP = b"\0\0\0\x14ftypisom\0\0\0\0isom\0\0\0\x0cmdatclip"


def tagged(kind, primaries, curve, image=COLOUR):
    if kind == "PNG":
        return png_with(image, b"cICP", bytes([primaries, curve, 0, 1]))
    tag = b"colrnclx" + struct.pack(">HH", primaries, curve)
    return re.sub(rb"(?s)colrnclx....", lambda _: tag, encoded(image, "AVIF", quality=100, speed=10))


def png_with(image, tag, data):
    info = PngImagePlugin.PngInfo()
    info.add(tag, data)
    return encoded(image, "PNG", pnginfo=info)


def jpeg_with(marker, data):
    return encoded(COLOUR, "JPEG", extra=struct.pack(">BBH", 255, marker, len(data) + 2) + data)


def exif_with_thumbnail():
    artist = struct.pack("<HHHI4sI", 1, 315, 2, 4, b"Ada", 26)
    thumbnail = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(THUMBNAIL), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + artist + thumbnail + THUMBNAIL


def exif_with_makers_preview():
    exif = Image.Exif()
    exif[315], exif[0x8769] = "Ada", {37500: b"maker" + THUMBNAIL}
    return exif.tobytes()


def photoshop_resources():
    resources = ((b"\x04\x0c", bytes(28) + THUMBNAIL), (b"\x04\x04", b"\x1c\x02\x50\0\3Ada"))
    return b"".join(
        b"8BIM" + number + struct.pack(">2xI", len(data)) + data + bytes(len(data) % 2)
        for number, data in resources
    )


def tiff_with(channels=3, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, np.asarray(COLOUR.convert("RGBA"))[..., :channels], photometric="rgb", **options)
    return file.getvalue()


def webp_with(chunk):
    body = encoded(COLOUR, "WEBP", xmp=b"<x/>")[8:] + chunk
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.mark.parametrize(("kind", "target"), [("AVIF", "avif"), ("AVIF", "png"), ("PNG", "jpg")])
def test_display_p3_keeps_its_colours(tmp_path, kind, target):
    # sRGB's pure red, in Display P3 as CSS Color 4 converts it.
    path, _ = copy(tmp_path, tagged(kind, 12, 13, Image.new("RGB", (16, 16), (234, 51, 35))), target)
    with Image.open(path) as saved:
        shown = ImageCms.profileToProfile(
            saved, io.BytesIO(saved.info["icc_profile"]), ImageCms.createProfile("sRGB")
        )
    assert shown.getpixel((8, 8)) == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize(("kind", "target"), [("AVIF", "avif"), ("AVIF", "png"), ("PNG", "jpg")])
@pytest.mark.parametrize(("curve", "why"), [(16, "is HDR"), (18, "is HDR"), (8, "unusual colour space")])
def test_colours_that_would_change_are_refused_and_still_open(tmp_path, kind, target, curve, why):
    with pytest.raises(GrowError, match=why):
        copy(tmp_path, tagged(kind, 9, curve), target)
    assert open_picture(tmp_path / "source").pixels.shape == (3, 80, 48)


def test_an_hdr_png_stays_one(tmp_path):
    path, notes = copy(tmp_path, tagged("PNG", 9, 16), "png")
    assert b"cICP\x09\x10\0\1" in path.read_bytes() and notes == ""


EXTRAS = {
    "JPEG clip": (JPEG + CLIP, "jpg", "motion photo's clip"),
    "AVIF clip": (
        encoded(COLOUR, "AVIF") + struct.pack(">I", 40) + b"mpvd" + CLIP,
        "avif",
        "motion photo's clip",
    ),
    "JPEG trailer": (JPEG + b"SEFH depth SEFT", "jpg", "after the picture's end"),
    "PNG trailer": (encoded(COLOUR, "PNG") + b"layers", "png", "after the picture's end"),
    "JPEG gain map": (jpeg_with(0xE2, b"urn:iso:std:iso:ts:21496:-1\0"), "jpg", "gain map"),
    "PNG gain map": (png_with(COLOUR, b"gmAP", b"1"), "png", "gain map"),
    "AVIF gain map": (encoded(COLOUR, "AVIF", xmp=b"<x/>").replace(b"mime", b"tmap"), "avif", "gain map"),
    "JPEG C2PA": (jpeg_with(0xEB, b"JP\0\1jumb"), "jpg", "Content Credentials"),
    "WebP C2PA": (webp_with(b"C2PA\4\0\0\0jumb"), "webp", "Content Credentials"),
    "TIFF C2PA": (tiff_with(extratags=[(52545, 7, 4, b"jumb")]), "tif", "Content Credentials"),
    "AVIF C2PA": (
        encoded(COLOUR, "AVIF")
        + b"\0\0\0\x1cuuid"
        + bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
        + b"jumb",
        "avif",
        "Content Credentials",
    ),
    "TIFF channel": (tiff_with(4, extrasamples=[0]), "tif", "extra channels"),
    "TGA": (encoded(COLOUR, "TGA"), "png", "of the TGA file"),
    "JPEG 2000": (encoded(COLOUR, "JPEG2000"), "png", "of the JPEG2000 file"),
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_what_cannot_follow_new_pixels_is_named(tmp_path, extra):
    source, target, name = EXTRAS[extra]
    path, notes = copy(tmp_path, source, target)
    assert name in notes
    assert b"jumb" not in path.read_bytes()
    assert distance(Image.open(path), COLOUR) < 3


def test_padding_and_progressive_scans_are_not_extras(tmp_path):
    source = encoded(COLOUR, "JPEG", progressive=True, comment=b"\xff\xd9", restart_marker_rows=1)
    assert copy(tmp_path, source + bytes(99), "jpg")[1] == ""


def test_nothing_points_at_a_lost_clip_or_gain_map(tmp_path):
    xmp = (
        b'<d GCamera:MotionPhoto="1" hdrgm:Version="1.0" dc:creator="Ada">'
        b'<Container:Directory><Container:Item Item:Length="32"/></Container:Directory><k/></d>'
    )
    path, _ = copy(tmp_path, encoded(COLOUR, "JPEG", xmp=xmp) + CLIP, "jpg")
    assert Image.open(path).info["xmp"] == b'<d dc:creator="Ada"><k/></d>'


def raw_profile(name, data):
    return png_with(
        COLOUR, b"tEXt", f"Raw profile type {name}\0\n{name}\n{len(data)}\n{data.hex()}\n".encode()
    )


LONG_XMP = b"<a>Ada<xmp:Thumbnails>/9j/4AAQ</xmp:Thumbnails>" + b"<ancestor/>" * 100_000 + b"</a>"
PREVIEWS = {
    **{
        kind: (encoded(COLOUR, kind, exif=exif_with_thumbnail()), kind.lower())
        for kind in ("JPEG", "PNG", "WEBP")
    },
    "AVIF": (encoded(COLOUR, "AVIF", exif=exif_with_thumbnail()), "avif"),
    "another format": (encoded(COLOUR, "JPEG", exif=exif_with_thumbnail()), "tif"),
    "maker's note": (encoded(COLOUR, "JPEG", exif=exif_with_makers_preview()), "jpg"),
    "Photoshop JPEG": (jpeg_with(0xED, b"Photoshop 3.0\0" + photoshop_resources()), "jpg"),
    "Photoshop TIFF": (encoded(COLOUR, "TIFF", tiffinfo={34377: photoshop_resources()}), "tif"),
    "ImageMagick": (raw_profile("exif", exif_with_thumbnail()), "png"),
    "long XMP": (png_with(COLOUR, b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + LONG_XMP), "png"),
    "XMP": (encoded(COLOUR, "JPEG", xmp=b"<a>Ada<xmp:Thumbnails>/9j/4AAQ</xmp:Thumbnails></a>"), "jpg"),
}


@pytest.mark.parametrize("place", PREVIEWS)
def test_no_unmarked_preview_is_carried_over(tmp_path, place):
    path, notes = copy(tmp_path, *PREVIEWS[place])
    saved = path.read_bytes()
    assert "unmarked copy" in notes
    assert not any(trace in saved for trace in (THUMBNAIL[-40:], THUMBNAIL[-40:].hex().encode(), b"/9j/"))
    assert b"Ada" in saved
    assert not Image.open(path).getexif().get_ifd(-1)


def test_a_preview_in_a_long_imagemagick_profile_is_left_out(tmp_path):
    path, notes = copy(tmp_path, raw_profile("8bim", photoshop_resources() + bytes(600_000)), "png")
    assert "unmarked copy" in notes and THUMBNAIL[-40:].hex().encode() not in path.read_bytes()


def test_a_cameras_nested_exif_data_stays_whole_in_a_tiff(tmp_path):
    exif = Image.Exif()
    exif[0x8769] = {0x9003: "2020:01:01 00:00:00", 0xA005: {1: "R98"}}
    path, _ = copy(tmp_path, encoded(COLOUR, "JPEG", exif=exif), "tif")
    with Image.open(path) as saved:
        assert saved.getexif().get_ifd(0x8769)[0x9003] == "2020:01:01 00:00:00"
        assert saved.getexif().get_ifd(0xA005) == {1: "R98"}


@pytest.mark.parametrize("form", ["tEXt", "zTXt", "iTXt"])
def test_long_png_text_opens_and_is_kept(tmp_path, form):
    info, limit = PngImagePlugin.PngInfo(), PngImagePlugin.MAX_TEXT_CHUNK
    info.add_text("workflow", ("画" if form == "iTXt" else "x") * 2_000_000, zip=form != "tEXt")
    info.add_text("prompt", "{}")
    path, notes = copy(tmp_path, encoded(COLOUR, "PNG", pnginfo=info), "png")
    assert all(tag + data in path.read_bytes() for tag, data, _ in info.chunks)
    assert np.array_equal(open_picture(path).pixels.permute(1, 2, 0), COLOUR)
    assert (notes, limit) == ("", PngImagePlugin.MAX_TEXT_CHUNK)
