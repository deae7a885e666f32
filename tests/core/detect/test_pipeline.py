from random import Random

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from grow_core import GrowError, Key, make_mark, mark_picture, read_picture
from grow_core.detect.reader import BUILT_IN
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import SUITES, crop, jpeg, resize

KEY = Key("test", b"read")
MESSAGE = "@ada_paint"
COFFEE = Image.fromarray(skimage.data.coffee()).resize((768, 512), Image.Resampling.LANCZOS)
BICUBIC = Image.Resampling.BICUBIC


def marked(image, message=MESSAGE, key=KEY, strength=1.0):
    return to_image(mark_picture(to_pixels(image), make_mark(key, message), strength).pixels)


def reading(image, key=KEY, **options):
    return read_picture(to_pixels(image), key, **options)


@pytest.fixture(scope="module")
def picture():
    return marked(COFFEE)


@pytest.mark.parametrize(
    ("suite", "name"), [(suite, name) for suite in ("light", "posting", "paper") for name in SUITES[suite]]
)
def test_the_message_survives(picture, suite, name):
    edited = SUITES[suite][name](picture, Random(0))
    assert reading(edited, blind=suite == "light").message == MESSAGE


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda image: image, "not resized or turned"),
        (
            lambda image: resize(image, 0.62).transpose(Image.Transpose.FLIP_LEFT_RIGHT),
            "scaled 0.62, mirrored",
        ),
        (lambda image: resize(image, 0.25), "scaled 0.25"),
        (lambda image: resize(image, 4), "scaled 4.00"),
        (lambda image: image.rotate(180), "rotated 180°"),
        (lambda image: image.rotate(-9, BICUBIC, expand=True), "rotated 9° clockwise"),
        (lambda image: image.resize((922, 461)), "stretched 1.20 × 0.90"),
    ],
)
def test_the_report_says_what_was_done(picture, edit, words):
    assert reading(edit(picture)).matches[0].geometry.replace("3.99", "4.00").replace("4.01", "4.00") == words


def test_stretching_and_rotating_together_read_in_either_order(picture):
    assert reading(picture.resize((680, 560)).rotate(20, BICUBIC)).message == MESSAGE
    assert reading(picture.rotate(20, BICUBIC).resize((680, 560))).message == MESSAGE


def test_a_large_picture_reads_when_posted_small_and_knows_its_scale():
    posted = jpeg(resize(marked(resize(COFFEE, 4)), 0.25), 75)
    assert reading(posted).matches[0].geometry == "scaled 0.25"


def test_a_picture_reads_from_a_screenshot_of_a_whole_screen(picture):
    screen = Image.new("RGB", (2560, 1440), (30, 30, 34))
    screen.paste(resize(picture, 0.6), (1500, 200))
    assert reading(screen).matches[0].geometry.startswith("scaled 0.60, in ")


@pytest.mark.parametrize("seed", range(12))
def test_the_shift_is_found_when_the_centre_lies_between_cells(seed):
    key = Key("test", bytes([seed]))
    assert reading(marked(COFFEE.crop((0, 0, 520, 456)), key=key), key).matches[0].reader == "plain"


def test_another_key_and_an_unmarked_picture_are_not_found(picture):
    other = Key("other", b"other")
    make_mark(other, MESSAGE)
    for result in (reading(picture, other), reading(COFFEE)):
        assert (result.found, result.verdict, result.message) == (False, "not found", None)
        assert "cropped to the picture" in result.advice


@pytest.mark.parametrize("period", [8, 16, 20, 24])
def test_regular_patterns_are_not_found(picture, period):
    y, x = np.mgrid[:384, :384] * (2 * np.pi / period)
    for plane in (0 * x, np.sign(np.sin(x)), np.sign(np.sin(x) * np.sin(y)), np.sin(x + y) + np.sin(x - y)):
        assert reading(Image.fromarray((128 + 50 * plane).astype(np.uint8)).convert("RGB")).p_value > 1e-3


def test_long_text_needs_the_ledger_and_leaves_a_fingerprint_without():
    text = "Étude nº 4, 東京 2027"
    picture = marked(COFFEE, text)
    assert reading(picture).message == text
    blind = reading(picture, blind=True)
    assert (blind.verdict, blind.message) == ("marked, message unreadable", None)
    assert len(blind.matches[0].fingerprint) == 15


def test_an_empty_message_is_a_valid_mine():
    result = reading(marked(COFFEE, ""), blind=True)
    assert (result.verdict, result.message) == ("marked", "")


def test_a_new_message_replaces_the_old_on_the_same_grid(picture):
    assert reading(jpeg(marked(picture, "new"), 75)).messages == ["new"]


def test_two_keys_each_read(picture):
    other = Key("other", b"second")
    twice = marked(picture, "theirs", other)
    assert (reading(twice).message, reading(twice, other).message) == (MESSAGE, "theirs")


def test_the_small_reader_reads_copies_that_the_plain_score_cannot(picture):
    copies = [jpeg(crop(picture, Random(seed), 0.6, 0.6), 60) for seed in range(8)]
    plain, helped = (
        [reading(copy, blind=True, readers=readers).message for copy in copies] for readers in ((), BUILT_IN)
    )
    assert plain.count(MESSAGE) < helped.count(MESSAGE)
    assert BUILT_IN[0].stat().st_size < 3e6


def test_two_pictures_do_not_carry_the_pattern_in_the_same_place():
    images = [COFFEE, COFFEE.transpose(Image.Transpose.FLIP_TOP_BOTTOM)]
    first, second = (np.sign(np.int16(marked(image)) - np.int16(image)).ravel() for image in images)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.2


def test_grey_stays_grey():
    red, green, blue = to_pixels(marked(COFFEE.convert("L").convert("RGB")))
    assert torch.equal(red, green)
    assert torch.equal(red, blue)


def test_a_white_ground_stays_white():
    page = Image.new("RGB", (1024, 1024), "white")
    page.paste(COFFEE, (128, 0))
    assert marked(page).crop((0, 560, 1024, 1024)).getextrema() == ((255, 255),) * 3


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (torch.zeros(3, 20, 20), "too small"),
        (torch.full((3, 300, 300), torch.nan), "NaN"),
        (torch.zeros(300, 300, 3), "tensor"),
        (torch.zeros(3, 50, 2000), "longer than"),
        (torch.zeros(1).expand(3, 13000, 13000), "over the limit"),
    ],
)
def test_bad_pictures_are_refused_with_the_cause(pixels, cause):
    with pytest.raises(GrowError, match=cause):
        read_picture(pixels, KEY)
    with pytest.raises(GrowError, match=cause):
        mark_picture(pixels, make_mark(KEY, MESSAGE))
