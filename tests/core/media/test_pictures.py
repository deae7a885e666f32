import io
import os
import struct
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from grow_core.errors import GrowError
from grow_core.media.pictures import open_picture, write_file
from grow_core.signal.pixels import to_image, to_pixels
from tests.core.media.samples import COLOUR, RAMP, distance, encoded, png_bytes, save_picture

SUFFIXES = ["png", "jpg", "webp", "avif", "tif"]
ALPHA = RAMP.resize(COLOUR.size)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/">Zoë</x:xmpmeta>'.encode()


@pytest.fixture
def resave(tmp_path):
    """Write an image, take it through open and save, and give the new file and the notes."""

    def resave(image, source, target, **options):
        image.save(tmp_path / f"画.{source.upper()}", **options)
        picture = open_picture(tmp_path / f"画.{source.upper()}")
        pixels = picture.pixels / (255 if picture.pixels.dtype == torch.uint8 else 1)
        notes = save_picture(picture, pixels, tmp_path / f"é.{target.upper()}", force=True)
        saved = Image.open(io.BytesIO((tmp_path / f"é.{target.upper()}").read_bytes()))
        saved.load()
        return saved, " ".join(notes)

    return resave


def test_tensors_round_trip_and_floats_are_clipped():
    pixels = to_pixels(COLOUR)
    assert (pixels.shape, pixels.dtype) == ((3, 80, 48), torch.uint8)
    assert to_image(pixels).tobytes() == to_image(pixels / 255).tobytes() == COLOUR.tobytes()
    assert to_image(torch.tensor([-1, 0.5, 2]).view(3, 1, 1).bfloat16()).getpixel((0, 0)) == (0, 128, 255)


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize("source", SUFFIXES)
def test_metadata_crosses_every_pair_of_formats(resave, source, target):
    exif, info = Image.Exif(), PngImagePlugin.PngInfo()
    exif[274], exif[315], exif[0x8769] = 6, "Ada", {36867: "2020:01:02 03:04:05", 0xA005: {1: "R98"}}
    info.add_itxt("XML:com.adobe.xmp", XMP)
    if source == "tif":
        exif[700] = XMP
    stored = COLOUR.transpose(Image.Transpose.ROTATE_90)
    saved, notes = resave(
        stored, source, target, exif=exif.tobytes(), icc_profile=SRGB, xmp=XMP, pnginfo=info
    )
    assert notes == ""
    assert distance(ImageOps.exif_transpose(saved), COLOUR) < 3
    assert (saved.info["icc_profile"], saved.info["xmp"]) == (SRGB, XMP)
    assert saved.getexif()[315] == "Ada"
    assert saved.getexif().get_ifd(0x8769)[36867] == "2020:01:02 03:04:05"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_opens_upright_and_is_stored_as_it_was(resave, tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    saved, _ = resave(COLOUR, "jpg", "jpg", exif=exif, progressive=True)
    assert saved.getexif()[274] == orientation
    assert distance(saved, COLOUR) < 3
    assert (
        to_image(open_picture(tmp_path / "é.JPG").pixels).tobytes()
        == ImageOps.exif_transpose(saved).tobytes()
    )


def test_png_text_is_kept_or_named(resave):
    info = PngImagePlugin.PngInfo()
    info.add_text("workflow", '{"nodes": "画"}', zip=True)
    info.add_text("prompt", "{}")
    info.add(b"gAMA", struct.pack(">I", 45455))
    info.add(b"caBX", b"signed")
    saved, notes = resave(COLOUR, "png", "png", pnginfo=info, dpi=(300, 300))
    assert saved.text == {"workflow": '{"nodes": "画"}', "prompt": "{}"}
    assert (saved.info["gamma"], round(saved.info["dpi"][0])) == (0.45455, 300)
    assert notes == "The PNG file does not keep the Content Credentials."
    _, notes = resave(COLOUR, "png", "webp", pnginfo=info, dpi=(300, 300))
    assert all(name in notes for name in ("'workflow'", "'prompt'", "gAMA", "DPI"))


def test_jpeg_segments_are_kept_or_named(resave):
    options = {"comment": b"hello", "extra": b"\xff\xed\0\6IPTC"}
    saved, notes = resave(COLOUR, "jpg", "jpg", **options)
    assert (saved.info["comment"], saved.app["APP13"], notes) == (b"hello", b"IPTC", "")
    _, notes = resave(COLOUR, "jpg", "png", **options)
    assert "IPTC" in notes and "comment" in notes


def test_exif_too_long_for_jpeg_is_named(resave):
    exif = Image.Exif()
    exif[271] = "workflow:" + "x" * 70_000
    assert "EXIF" in resave(COLOUR, "webp", "jpg", exif=exif)[1]


def test_damaged_exif_does_not_stop_the_picture(resave):
    saved, notes = resave(COLOUR, "webp", "png", exif=b"Exif\0\0nonsense")
    assert distance(saved, COLOUR) < 3
    assert "EXIF" in notes


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize("target", ["png", "webp", "tif", "avif"])
def test_alpha_is_kept(resave, mode, target):
    image = COLOUR.convert(mode)
    image.putalpha(ALPHA)
    saved, notes = resave(image, "png", target)
    assert ("stored as RGB" in notes) == (saved.mode != mode)
    assert distance(saved.getchannel("A"), ALPHA) <= (target == "avif")
    assert distance(saved, image) <= (target == "avif")


def test_a_palette_becomes_full_colour_with_its_transparency(resave):
    image = COLOUR.quantize(16)
    saved, notes = resave(image, "png", "png", transparency=3)
    assert np.array_equal(np.asarray(saved.getchannel("A")) == 0, np.asarray(image) == 3)
    assert distance(saved, image) == 0
    assert "palette" in notes


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_grey_stays_grey(resave, suffix):
    saved, notes = resave(ALPHA, suffix, suffix)
    assert (saved.mode, notes) == ("L", "")


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_deep_grey_keeps_every_level(resave, suffix):
    levels = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    saved, notes = resave(Image.fromarray(levels), suffix, suffix)
    assert np.array_equal(saved, levels)
    assert notes == ""
    saved, notes = resave(Image.fromarray(levels), suffix, "jpg")
    assert distance(saved, RAMP) < 1
    assert "16 bits" in notes


@pytest.mark.parametrize("profile", [None, b"damaged".ljust(16) + b"CMYK"])
def test_cmyk_becomes_rgb(resave, profile):
    saved, notes = resave(COLOUR.convert("CMYK"), "jpg", "jpg", icc_profile=profile)
    assert (saved.mode, saved.info.get("icc_profile")) == ("RGB", None)
    assert distance(saved, COLOUR) < 3
    assert "CMYK" in notes
    assert ("colour profile" in notes) == bool(profile)


def test_cmyk_is_converted_through_its_profile(resave):
    size = struct.Struct(">I").pack
    curve, identity = bytes(range(256)), b"".join(size(65536 * (n % 4 == 0)) for n in range(9))
    # A press with clear inks: Lab (100, 0, 0) at all 16 corners of its table.
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + curve * 4 + b"\xff\x80\x80" * 16 + curve * 3
    header = size(144 + len(table)) + b"\0\0\0\0\2\x10\0\0prtrCMYKLab " + bytes(12) + b"acsp"
    profile = header.ljust(128, b"\0") + size(1) + b"A2B0" + size(144) + size(len(table)) + table
    saved, notes = resave(COLOUR.convert("CMYK"), "tif", "tif", icc_profile=profile)
    assert saved.getpixel((20, 40)) == pytest.approx((255, 255, 255), abs=3)
    assert saved.info["icc_profile"][16:20] == b"RGB "
    assert "CMYK" in notes


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif"])
def test_animations_open_but_are_not_saved(resave, tmp_path, suffix):
    with pytest.raises(GrowError, match="several frames"):
        resave(COLOUR, suffix, "png", save_all=True, append_images=[COLOUR.rotate(180)])


def test_a_cameras_multi_picture_jpeg_is_a_still(resave):
    saved, notes = resave(COLOUR, "jpg", "jpg", format="MPO", save_all=True, append_images=[ALPHA])
    assert distance(saved, COLOUR) < 3
    assert "extra pictures" in notes


@pytest.mark.parametrize(
    ("name", "why"),
    [("a.png", "never overwritten"), ("b.jpg", "transparency"), ("b.gif", ".png"), ("no/b.png", "no folder")],
)
def test_bad_outputs_are_refused(tmp_path, name, why):
    Image.new("RGBA", (4, 4)).save(tmp_path / "a.png")
    with pytest.raises(GrowError, match=why):
        save_picture(open_picture(tmp_path / "a.png"), torch.zeros(3, 4, 4), tmp_path / name)


def test_a_file_is_replaced_only_by_force_even_if_it_appears_late(tmp_path):
    COLOUR.save(tmp_path / "a.png")
    picture, path = open_picture(tmp_path / "a.png"), tmp_path / "b.png"
    path.write_bytes(b"theirs")
    for write in (lambda: write_file(path, b"ours"), lambda: save_picture(picture, picture.pixels, path)):
        with pytest.raises(GrowError, match="exists"):
            write()
        assert path.read_bytes() == b"theirs"
    save_picture(picture, picture.pixels, path, force=True)
    assert distance(Image.open(path), COLOUR) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_large_picture_raises_no_warning(tmp_path, monkeypatch, suffix):
    COLOUR.save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 3000)
    picture = open_picture(tmp_path / "a.png")
    save_picture(picture, picture.pixels, tmp_path / f"b.{suffix}")
    assert torch.equal(open_picture(tmp_path / f"b.{suffix}").pixels, picture.pixels)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    COLOUR.save(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes(b"old")
    picture = open_picture(tmp_path / "a.png")
    monkeypatch.setattr(os, "fsync", full)
    for value, why in ((0.5, "No space"), (float("nan"), "NaN")):
        with pytest.raises(GrowError, match=why):
            save_picture(picture, torch.full((3, 80, 48), value), tmp_path / "b.png", force=True)
    assert (tmp_path / "b.png").read_bytes() == b"old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (None, "Cannot open"),
        (b"", "empty"),
        (b"some text", "not a picture"),
        (b"v/1\x01\x02\0\0\0channels", "is an EXR file"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "is a HEIC file"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "is a HEIC file"),
        (b"\xff\x0a\xfa\x1f", "is a JPEG XL file"),
        (b"\0\0\0\x0cJXL \r\n\x87\n", "is a JPEG XL file"),
        (encoded(COLOUR, "EPS"), "is an EPS file"),
        (encoded(COLOUR, "PNG", icc_profile=bytes(2 << 20)), "larger colour profile"),
        (png_bytes(12_500, 12_001, 8, b""), "150 million"),
        (png_bytes(60_000, 60_000, 8, b""), "150 million"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_inputs_are_refused(tmp_path, data, why):
    if data is not None:
        (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(GrowError, match=why):
        open_picture(tmp_path / "a.png")


def test_nan_pixels_are_refused(tmp_path):
    Image.new("F", (4, 4), float("nan")).save(tmp_path / "a.tif")
    with pytest.raises(GrowError, match="NaN"):
        open_picture(tmp_path / "a.tif")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_files_give_only_our_errors(tmp_path, suffix):
    path, rng = tmp_path / f"a.{suffix}", Random(0)
    COLOUR.save(path)
    good = path.read_bytes()
    for cut in (3, 20, len(good) // 2):
        path.write_bytes(good[:cut])
        with pytest.raises(GrowError, match="damaged"):
            open_picture(path)
    for _ in range(60):
        place = rng.randrange(min(len(good), 300))
        path.write_bytes(good[:place] + rng.randbytes(1) + good[place + 1 :])
        try:
            assert open_picture(path).pixels.shape[0] == 3
        except GrowError as error:
            assert path.name in str(error)


def test_grain_that_hardly_compresses_is_saved_as_jpeg(resave):
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 2, (300, 300, 3), np.uint8) * 255)
    assert distance(resave(grain, "png", "jpg")[0], grain) < 5
