"""Deep files are written and read back by tifffile and FFmpeg, which share nothing with our code."""

import io
import struct

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from grow_core import GrowError, Key, make_mark, open_picture, read_picture, save_marked
from tests.core.command import photo
from tests.core.media.samples import COLOUR, copy, deep_png, distance, encoded, png_bytes

LEVELS = np.random.default_rng(0).integers(0, 65536, (70, 33, 4), np.uint16)


def tiff(levels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, levels, **{"photometric": "rgb", **options})
    return file.getvalue()


def levels_of(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    with av.open(path) as file:
        frame = next(file.decode(video=0))
    rows = np.frombuffer(frame.planes[0], ">u2").reshape(frame.height, -1)
    return rows[:, : frame.width * len(frame.format.components)].reshape(frame.height, frame.width, -1)


@pytest.mark.parametrize("target", ["png", "tif"])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_a_deep_png_keeps_every_level(tmp_path, channels, target):
    path, notes = copy(tmp_path, deep_png(LEVELS[..., :channels]), target)
    as_rgb = (channels, target) == (2, "tif")
    assert np.array_equal(levels_of(path), LEVELS[..., [0, 0, 0, 1] if as_rgb else slice(channels)])
    assert ("stored as RGB" in notes) if as_rgb else notes == ""


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", ["plain", "zlib", "tiles", "planes"])
def test_a_deep_tiff_keeps_every_level(tmp_path, order, layout):
    options = {
        "zlib": {"compression": "zlib", "predictor": True},
        "tiles": {"tile": (16, 16)},
        "planes": {"planarconfig": "separate"},
    }.get(layout, {})
    stored = LEVELS.transpose(2, 0, 1) if layout == "planes" else LEVELS
    path, notes = copy(tmp_path, tiff(stored, byteorder=order, extrasamples=[2], **options), "tif")
    assert np.array_equal(levels_of(path), LEVELS)
    assert notes == ""


def test_premultiplied_colour_is_divided_out(tmp_path):
    source = tiff(np.full((4, 4, 4), (1000, 2000, 3001, 13107), np.uint16), extrasamples=[1])
    assert levels_of(copy(tmp_path, source, "png")[0])[0, 0].tolist() == [5000, 10000, 15005, 13107]


def test_a_deep_colour_key_becomes_alpha(tmp_path):
    source = deep_png(LEVELS[..., :3], [b"tRNS" + struct.pack(">3H", *LEVELS[5, 7, :3])])
    assert np.argwhere(levels_of(copy(tmp_path, source, "png")[0])[..., 3] == 0).tolist() == [[5, 7]]


@pytest.mark.parametrize("target", ["png", "tif"])
def test_a_deep_file_keeps_its_metadata_and_is_shown_upright(tmp_path, target):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274], exif[315], exif[0x8769] = 6, "Ada", {36867: "2020:01:02 03:04:05"}
    header = encoded(COLOUR, "PNG", exif=exif, icc_profile=profile, dpi=(300, 300))
    chunks = [
        header[(at := header.index(tag)) : at + 4 + int.from_bytes(header[at - 4 : at], "big")]
        for tag in (b"iCCP", b"pHYs", b"eXIf")
    ]
    path, notes = copy(tmp_path, deep_png(LEVELS[..., :3], chunks), target)
    assert np.array_equal(levels_of(path), np.rot90(LEVELS[..., :3], 0 if target == "png" else -1))
    with Image.open(path) as saved:
        assert (saved.info["icc_profile"], round(saved.info["dpi"][0]), notes) == (profile, 300, "")
        assert saved.getexif().get_ifd(0x8769)[36867] == "2020:01:02 03:04:05"
        assert ImageOps.exif_transpose(saved).size == (70, 33)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (deep_png(LEVELS[..., :3]), "webp"),
        (b"P6 33 70 65535\n" + LEVELS[..., :3].astype(">u2").tobytes(), "png"),
        (tiff(LEVELS[..., :3].transpose(2, 0, 1), planarconfig="separate", compression="zlib"), "tif"),
    ],
    ids=["to WebP", "PPM", "compressed planes"],
)
def test_depth_that_cannot_be_kept_is_named(tmp_path, source, target):
    path, notes = copy(tmp_path, source, target)
    assert "16 bits a channel; this file has 8" in notes
    assert distance(Image.open(path), Image.fromarray((LEVELS[..., :3] >> 8).astype(np.uint8))) < 1


def test_marking_keeps_the_fine_levels(tmp_path):
    fine = np.random.default_rng(0).integers(0, 256, (400, 600, 3), np.uint16)
    levels, key = np.asarray(photo(), np.uint16) * 256 + fine, Key("a", b"a")
    (tmp_path / "a.png").write_bytes(deep_png(levels))
    assert (
        save_marked(open_picture(tmp_path / "a.png"), make_mark(key, "@ada"), tmp_path / "b.png").notes == ()
    )
    marked = levels_of(tmp_path / "b.png")
    assert len(np.unique(marked)) > 50_000
    assert np.abs(marked.astype(int) - levels).mean() < 2 * 257
    assert read_picture(open_picture(tmp_path / "b.png").pixels, key).message == "@ada"


def test_white_is_zero_is_not_a_negative(tmp_path):
    path, _ = copy(tmp_path, tiff(LEVELS[..., 0], photometric="miniswhite"), "tif")
    assert np.array_equal(levels_of(path), 65535 - LEVELS[..., 0])
    assert Image.open(path).tag_v2[262] == 1


def test_twelve_bits_are_scaled_to_sixteen(tmp_path):
    packed = bytes.fromhex("000 fff 555 aaa".replace(" ", ""))
    source = tiff(np.frombuffer(packed + b"\0\0", "<u2")[None], photometric="minisblack")
    bits = struct.pack("<HHI", 258, 3, 1)
    path, _ = copy(tmp_path, source.replace(bits + b"\x10", bits + b"\x0c"), "tif")
    assert levels_of(path).tolist() == [[0, 65535, 21845, 43690]]


@pytest.mark.parametrize("kind", [np.int8, np.int16, np.int32, np.uint32])
def test_levels_with_no_agreed_white_are_refused(tmp_path, kind):
    with pytest.raises(GrowError, match="signed or 32-bit"):
        copy(tmp_path, tiff(np.full((4, 4), 100, kind), photometric="minisblack"), "tif")


@pytest.mark.parametrize("target", ["tif", "png", "jpg"])
def test_bigtiff(tmp_path, target):
    path, notes = copy(tmp_path, tiff(np.asarray(COLOUR), bigtiff=True, software="Paint"), target)
    with Image.open(path) as saved:
        assert (saved.getexif()[305], notes) == ("Paint", "")
        assert distance(saved, COLOUR) < 1


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_compressed_tiff_stays_small_and_exact(tmp_path, mode):
    image = COLOUR.resize((200, 200)).convert(mode)
    source = encoded(image, "TIFF", compression="tiff_lzw")
    path, _ = copy(tmp_path, source, "tif")
    assert path.stat().st_size < len(source)
    assert np.array_equal(levels_of(path), image)
    assert Image.open(path).tobytes() == image.tobytes()


@pytest.mark.parametrize(("bits", "row"), [(2, b"\x50\xff"), (4, b"\x11\x00\xff\xff")])
def test_a_shallow_grey_png_keeps_its_transparent_level(tmp_path, bits, row):
    path, _ = copy(tmp_path, png_bytes(8, 1, bits, b"\0" + row, 0, [b"tRNS\0\1"]), "png")
    assert Image.open(path).getchannel("A").tobytes() == bytes(2) + b"\xff" * 6
