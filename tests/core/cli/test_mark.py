import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageDraw, ImageOps, PngImagePlugin

from grow_core import KeyStore
from tests.core.command import grow, mark, photo
from tests.core.media.samples import distance


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo().save("in.png", compress_level=1)


def message_in(path, *options):
    return grow("read", path, "--json", *options).rows[0]["message"]


def cut_out(margin, hidden="black"):
    alpha = Image.new("L", photo().size)
    ImageDraw.Draw(alpha).ellipse((margin, margin, alpha.width - margin, alpha.height - margin), 255)
    image = Image.composite(photo(), Image.new("RGB", alpha.size, hidden), alpha)
    image.putalpha(alpha)
    return image


def test_default_key_is_made_and_announced_once():
    first, second = mark("in.png", "a.png"), mark("in.png", "b.png", message="")
    assert (first.code, second.code) == (0, 0)
    assert "Back it up" in first.err and not second.err
    assert (message_in("a.png"), message_in("b.png")) == ("@ada", "")


@pytest.mark.parametrize(
    ("name", "mode", "options", "note"),
    [
        ("progressive.JPG", "RGB", {"progressive": True}, ""),
        ("cmyk.jpg", "CMYK", {}, "CMYK"),
        ("palette.PNG", "P", {}, ""),
        ("grey.png", "L", {}, ""),
        ("deep.png", "I;16", {}, ""),
        ("絵 é.webp", "RGB", {}, ""),
        ("a.avif", "RGB", {"speed": 10}, ""),
        ("a.tiff", "RGB", {}, ""),
    ],
)
def test_formats(name, mode, options, note):
    deep = Image.fromarray(np.asarray(photo().convert("L"), np.uint16) * 257)
    (deep if mode == "I;16" else photo().convert(mode)).save(name, **options)
    result = mark(name, f"out {name}")
    assert result.code == 0 and note in result.err, result.err
    with Image.open(f"out {name}") as saved:
        assert (saved.size, saved.mode) == (photo().size, "RGB" if note else mode)
    assert message_in(f"out {name}") == "@ada"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_and_profile_are_kept(orientation):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274] = orientation
    photo().save("in.jpg", exif=exif, icc_profile=profile, quality=95)
    assert mark("in.jpg", "out.jpg").code == 0
    with Image.open("out.jpg") as saved:
        assert (saved.size, saved.getexif()[274]) == (photo().size, orientation)
        assert saved.info["icc_profile"] == profile
        ImageOps.exif_transpose(saved).save("posted.bmp")
    assert message_in("posted.bmp") == "@ada"


def test_lost_metadata_is_named():
    info = PngImagePlugin.PngInfo()
    info.add_text("workflow", "{}")
    photo().save("in.png", pnginfo=info)
    assert "workflow" in mark("in.png", "out.jpg").err
    assert "workflow" not in mark("in.png", "out.png").err


@pytest.mark.parametrize("hidden", ["black", "white"])
def test_cut_out_reads_on_a_page_and_keeps_what_is_hidden(hidden):
    before = cut_out(10, hidden)
    before.save("in.png")
    assert mark("in.png", "out.png").code == 0
    with Image.open("out.png") as after:
        clear = np.asarray(before)[..., 3] == 0
        assert after.getchannel("A").tobytes() == before.getchannel("A").tobytes()
        assert (np.asarray(after)[clear] == np.asarray(before)[clear]).all()
        Image.alpha_composite(Image.new("RGBA", after.size, "teal"), after).convert("RGB").save("page.jpg")
    assert message_in("page.jpg") == "@ada"


@pytest.mark.parametrize("opacity", [0, 2])
def test_mark_that_no_page_would_show_is_refused(opacity):
    image = photo().copy()
    image.putalpha(opacity)
    image.save("in.png")
    result = mark("in.png", "out.png")
    assert result.code == 2 and "on a background" in result.err and "PNG" not in result.err
    assert not Path("out.png").exists()


def test_mark_lost_in_encoding_leaves_the_old_output(monkeypatch):
    save = Image.Image.save

    def ruinous(image, file, *arguments, **options):
        """Stands in for an encoder that loses the mark; the reader's own recompression is left alone."""
        save(photo() if options.get("quality") == 95 else image, file, *arguments, **options)

    monkeypatch.setattr(Image.Image, "save", ruinous)
    Path("out.jpg").write_text("earlier")
    result = mark("in.png", "out.jpg", "--force")
    assert result.code == 2 and "as PNG may be enough" in result.err
    assert Path("out.jpg").read_text() == "earlier"
    assert sorted(os.listdir()) == ["in.png", "keys", "out.jpg"]


def test_a_file_is_replaced_only_by_force():
    Path("out.png").write_text("earlier")
    result = mark("in.png", "out.png")
    assert result.code == 2 and "--force" in result.err
    assert Path("out.png").read_text() == "earlier"
    assert mark("in.png", "out.png", "--force").code == 0
    assert message_in("out.png") == "@ada"


@pytest.mark.parametrize(
    ("name", "options", "most"),
    [
        ("a.jpg", {"quality": 75}, 1.15),
        ("a.jpg", {"quality": 40, "progressive": True}, 1.3),
        ("a.jpg", {"quality": 98, "subsampling": 0}, 1.15),
        ("a.webp", {"quality": 75}, 2.2),
        ("a.png", {}, 1.25),
    ],
)
def test_the_copy_stays_near_the_originals_size(name, options, most):
    KeyStore("keys").add("default", bytes(32))
    (photo().quantize(256, Image.Quantize.MEDIANCUT) if name == "a.png" else photo()).save(name, **options)
    assert mark(name, f"out {name}").code == 0
    assert 0.85 < os.path.getsize(f"out {name}") / os.path.getsize(name) < most
    with Image.open(name) as before, Image.open(f"out {name}") as after:
        assert distance(before, after) < (3 if name == "a.webp" else 1.6)
        after.convert("RGB").resize((420, 280)).save("posted.jpg", quality=60)
    assert message_in("posted.jpg") == "@ada"


def test_one_level_short_of_opaque_is_opaque():
    image = photo().convert("RGBA")
    image.putpixel((0, 0), (0, 0, 0, 254))
    image.save("in.png")
    assert mark("in.png", "out.jpg").code == 0 and message_in("out.jpg") == "@ada"


def test_a_palette_keeps_its_transparency():
    before = cut_out(10).quantize(64)
    before.save("in.png")
    assert mark("in.png", "out.png").code == 0
    with Image.open("out.png") as after:
        assert after.mode == "P"
        assert (
            after.convert("RGBA").getchannel("A").tobytes()
            == before.convert("RGBA").getchannel("A").tobytes()
        )
    assert message_in("out.png") == "@ada"


@pytest.mark.parametrize(("gain", "code"), [(1, 0), (0, 2)])
def test_vae_is_a_further_check(monkeypatch, gain, code):
    class Shrinker:
        def __init__(self, name):
            assert name == "sdxl"

        def encode(self, pixels):
            return gain * torch.nn.functional.avg_pool2d(pixels, 8)

    monkeypatch.setattr("grow_core.cli.mark.DiffusersVae", Shrinker)
    assert mark("in.png", "out.png", "--vae", "sdxl", "--strength", "1.5").code == code
    assert Path("out.png").exists() == (code == 0)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("in.png", "./in.png", "--force"), "never overwritten"),
        (("in.png", "text.png"), "exists"),
        (("in.png", "out.pdf"), "end its name"),
        (("in.png", "no/out.png"), "no folder"),
        (("in.png", "folder.png"), "is a folder"),
        (("missing.png", "out.png"), "Cannot open"),
        (("empty.png", "out.png"), "empty"),
        (("cut.png", "out.png"), "cut short"),
        (("text.png", "out.png"), "not a picture"),
        (("tiny.png", "out.png"), "too small"),
        (("nan.tif", "out.png"), "NaN"),
        (("clear.png", "out.jpg"), "transparency"),
        (("in.png", "out.png", "--strength", "nan"), "Strength"),
        (("in.png", "out.png", "--strength", "0"), "Strength"),
        (("in.png", "out.png", "--key", "typo"), "no key named"),
        (("in.png", "out.png", "--vae", "sd51"), "No VAE"),
        (("in.png", "out.png", "--message", "x" * 1001), "limit"),
    ],
)
def test_bad_input_changes_nothing(words, cause):
    Path("folder.png").mkdir()
    Path("empty.png").touch()
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:9000])
    Path("text.png").write_text("hello")
    Image.new("RGB", (8, 8)).save("tiny.png")
    Image.new("F", (64, 64), float("nan")).save("nan.tif")
    Image.new("RGBA", (256, 256)).save("clear.png")
    before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
    result = mark(*words)
    assert result.code == 2 and cause in result.err and not result.out
    assert {path: path.stat().st_mtime_ns for path in Path().iterdir()} == before
