"""`mark_picture` and `verify`, judged by reading copies that they never saw."""

from random import Random

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from benchmarks.drawings import DRAWINGS, on_page
from benchmarks.measures import perceptual
from grow_core import GrowError, Key, Mark, TooPlainError, make_mark, mark_picture, read_picture
from grow_core.embed.verification import verify
from grow_core.signal.measures import psnr
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import crop, jpeg, resize

KEY = Key("test", b"picture")
A, B = make_mark(KEY, "client A"), make_mark(KEY, "Client B, of Zürich")
COFFEE = Image.fromarray(skimage.data.coffee())


def marked(image, mark, **options):
    return to_image(mark_picture(to_pixels(image), mark, **options).pixels)


def messages(image):
    return read_picture(to_pixels(image), KEY).messages


@pytest.fixture(scope="module")
def first():
    return marked(COFFEE, A, strength=1.7)


EDITS = {
    "80%, mirrored": lambda image: ImageOps.mirror(resize(image, 0.8)),
    "border": lambda image: ImageOps.expand(image, 20, "white"),
    "turned": lambda image: image.rotate(17, Image.Resampling.BICUBIC),
    "another octave": lambda image: resize(image, 3.1),
}


@pytest.mark.parametrize("name", EDITS)
def test_only_the_new_message_is_left_in_the_picture_and_its_crops(first, name):
    second = marked(EDITS[name](first), B)
    assert messages(jpeg(second, 75)) == [B.message]
    assert A.message not in messages(crop(second, Random(name), 0.6, 0.6))
    original = to_pixels(EDITS[name](COFFEE)) / 255
    assert messages(second.filter(ImageFilter.GaussianBlur(second.width / 150))) == [B.message]
    assert psnr(original, to_pixels(second) / 255) > 42


def test_the_same_message_is_topped_up_in_place_and_moved_from_elsewhere():
    once = marked(COFFEE, A)
    again = mark_picture(to_pixels(once), A)
    assert (again.replaced, again.psnr > 55) == ((), True)
    moved = mark_picture(to_pixels(EDITS["border"](once)), A)
    assert [match.geometry for match in moved.reading.matches] == ["not resized or turned"]


def test_marking_again_does_not_weaken_a_strong_mark(first):
    assert mark_picture(to_pixels(first), A).psnr > 55


def test_a_quarter_of_a_small_picture_reads():
    picture = marked(ImageOps.fit(COFFEE, (512, 512)), A)
    assert all(messages(crop(picture, Random(seed), 0.5, 0.5)) == [A.message] for seed in range(4))


def test_a_message_in_part_of_the_picture_fails_verification_until_it_is_marked_again(first):
    mixed = marked(COFFEE, B, strength=1.7)
    mixed.paste(first.crop((0, 0, 240, 400)))
    assert "another message of the key 'test', “client A”" in verify(to_pixels(mixed), B).problem
    assert A.message in messages(mixed.crop((0, 0, 240, 400)))
    assert A.message not in messages(marked(mixed, B).crop((0, 0, 240, 400)))


def test_a_small_inset_never_keeps_its_message(first):
    scene = Image.fromarray(skimage.data.rocket()).resize((800, 600))
    scene.paste(resize(first, 0.5), (10, 20))
    assert messages(scene) == [A.message]
    assert A.message not in messages(marked(scene, B).crop((10, 20, 310, 220)))


def test_an_earlier_message_that_is_still_there_is_named(first, monkeypatch):
    monkeypatch.setattr("grow_core.embed.erasure._fit", lambda plane, *_: torch.zeros_like(plane))
    with pytest.raises(GrowError, match=r"“client A”\. It could not be taken out"):
        marked(first, B)


def test_verification_needs_no_ledger_and_finds_nothing_in_an_unmarked_picture():
    elsewhere = Mark(Key("test", b"picture"), B.message, B.word)
    assert verify(to_pixels(marked(COFFEE, B)), elsewhere).marked
    result = verify(to_pixels(COFFEE), B)
    assert (result.marked, result.margin, result.reading.found) == (False, 0, False)


def test_a_mark_that_recompression_removes_has_no_margin():
    grey = torch.full((3, 384, 384), 128 / 255)
    whisper = grey + (mark_picture(grey, A, strength=2).pixels - grey) / 20
    result = verify(whisper, A)
    assert (result.reading.messages, result.marked) == ([A.message], False)
    assert result.margin < 1


def test_screentone_reads_after_recompression():
    wave = np.cos(np.arange(1024) * np.pi / 2 + 0.4)
    grey = np.array(ImageOps.fit(Image.fromarray(skimage.data.rocket()), (1024, 1024)).convert("L")) * 1.5
    page = Image.fromarray(grey > 128 + 64 * (wave + wave[:, None])).convert("RGB")
    assert messages(jpeg(marked(page, A), 75)) == [A.message]


def test_a_photograph_scores_well_by_a_measure_that_follows_the_eye():
    assert perceptual(to_pixels(COFFEE), to_pixels(marked(COFFEE, A)))["ssimulacra2"] > 83


@pytest.mark.parametrize("kind", DRAWINGS)
def test_artwork_that_hides_little_is_marked_faintly_and_reads(kind):
    drawing = DRAWINGS[kind](640, Random(kind)).convert("RGBA")
    alpha = drawing.getchannel("A")
    result = marked(drawing.convert("RGB"), A, alpha=torch.from_numpy(np.array(alpha)) / 255)
    result.putalpha(alpha)
    before, after = on_page(drawing, "white"), on_page(result, "white")
    assert messages(jpeg(after, 85)) == [A.message]
    assert perceptual(to_pixels(before), to_pixels(after))["ssimulacra2"] > 83


@pytest.mark.parametrize("grey", [4, 128, 251])
def test_flat_colour_moves_by_two_levels_at_most(grey):
    flat = torch.full((3, 384, 384), grey, dtype=torch.uint8)
    change = 255 * mark_picture(flat, A).pixels - grey
    assert change.abs().max() < 2.01
    assert change.std() < 0.8


@pytest.mark.parametrize("level", [0, 1])
def test_a_blank_picture_is_refused(level):
    with pytest.raises(TooPlainError, match="blank"):
        mark_picture(torch.full((3, 384, 384), float(level)), A)


def test_a_small_logo_is_refused_rather_than_blotched_and_is_marked_on_a_background():
    alpha = Image.new("L", (400, 400))
    ImageDraw.Draw(alpha).text((30, 150), "ADA INK", 255, ImageFont.load_default(80), stroke_width=4)
    red = Image.new("RGB", alpha.size, (220, 40, 60))
    with pytest.raises(TooPlainError, match="Put it on a background"):
        marked(red, A, alpha=torch.from_numpy(np.array(alpha)) / 255)
    page = Image.composite(red, Image.new("RGB", alpha.size, "white"), alpha)
    result = marked(page, A)
    assert messages(jpeg(result, 80)) == [A.message]
    assert (np.array(result, float) - np.array(page))[np.array(alpha) == 255].std() < 1


def test_a_refusal_gives_advice_that_works():
    grains = 255 * torch.rand(64, 64, generator=torch.Generator().manual_seed(0))
    busy = grains.byte().repeat_interleave(4, 0).repeat_interleave(4, 1).expand(3, -1, -1)
    with pytest.raises(TooPlainError, match="raise the strength"):
        mark_picture(busy, A)
    assert mark_picture(busy, A, 3).reading.messages == [A.message]


@pytest.mark.parametrize("haze", [0, 2])
def test_a_cut_out_reads_on_any_page_and_what_is_hidden_stays(haze):
    alpha = Image.new("L", COFFEE.size, haze)
    ImageDraw.Draw(alpha).ellipse((60, 0, 540, 400), 255)
    result = marked(COFFEE, A, alpha=torch.from_numpy(np.array(alpha)) / 255)
    for page in ("white", "black", "teal"):
        assert messages(jpeg(Image.composite(result, Image.new("RGB", alpha.size, page), alpha), 75)) == [
            A.message
        ]
    assert result.crop((0, 0, 50, 400)) == COFFEE.crop((0, 0, 50, 400))


def test_values_beyond_black_and_white_are_kept():
    source = to_pixels(COFFEE) / 255
    source[:, :40, :200], source[2, -40:] = 7.5, -0.25
    result, beyond = mark_picture(source, A), (source < 0) | (source > 1)
    assert torch.equal(result.pixels[beyond], source[beyond])
    assert result.psnr == pytest.approx(psnr(source, result.pixels), abs=0.01)
    assert result.psnr > 40


def test_half_precision_and_bytes_give_the_same_file():
    pixels = to_pixels(COFFEE)
    out = mark_picture(pixels, A, out=torch.empty_like(pixels)).pixels
    truncated = (255 * mark_picture((pixels / 255).half(), A).pixels).byte()
    assert out.dtype == torch.uint8
    assert (truncated != out).float().mean() < 0.02


@pytest.mark.parametrize(
    "options",
    [{"alpha": torch.ones(64, 64)}, {"alpha": torch.ones(400, 600).byte()}, {"out": torch.ones(3, 8, 8)}],
)
def test_a_wrong_alpha_or_out_is_refused(options):
    with pytest.raises(GrowError, match="400, 600"):
        marked(COFFEE, A, **options)
