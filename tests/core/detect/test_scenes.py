"""A picture within a picture, several marks, and several keys."""

from functools import partial
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from benchmarks.decoy import Decoy
from benchmarks.parts.scenes import overlap
from grow_core import GrowError, Key, make_mark, mark_picture, read_picture, verify
from grow_core.embed.canvas import Canvas
from grow_core.embed.picture import write_mark
from grow_core.format.pattern import pattern_for
from grow_core.signal.geometry import mapped
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import jpeg, resize
from grow_core.stress.scenes import SCENES, staged
from harness.pictures import astronaut, rocket

SECRET = b"scenes"
KEY, OTHER = Key("studio", SECRET), Key("other", b"other")
for number in range(200):
    make_mark(KEY, str(number))


def marked(image, message, key=KEY):
    return to_image(mark_picture(to_pixels(image), make_mark(key, message)).pixels)


def reading(image, key=KEY, **options):
    return read_picture(to_pixels(image), key, **options)


@pytest.fixture(scope="module")
def picture():
    return marked(rocket(1024, 1024), "@ada")


@pytest.fixture(scope="module")
def copies():
    return {name: marked(rocket(640, 640), name) for name in ("1", "2", "3")}


@pytest.mark.parametrize("name", SCENES)
def test_the_mark_is_found_where_it_lies(picture, name):
    scene = staged(SCENES[name], picture, Random(name))
    (match,) = reading(scene.image).matches
    assert (match.message, match.key) == ("@ada", "studio")
    # Of a cut-out, which fills half of its box, the region may be the head or the shoulders.
    assert overlap(np.array(match.region), scene.corners) > (0.25 if name == "cut-out" else 0.8)
    assert ("tilt" in match.geometry) == name.startswith(("poster", "screen"))
    assert ("negative" in match.geometry) == (name == "negative")


def test_three_percent_of_a_large_frame_is_enough(picture):
    frame = astronaut(4000, 3000)
    frame.paste(picture.resize((600, 600), Image.Resampling.LANCZOS), (3100, 300))
    (match,) = reading(frame).matches
    assert match.geometry.endswith("in 3% of the frame")
    assert np.allclose(match.region, [(3100, 300), (3700, 300), (3700, 900), (3100, 900)], atol=40)


@pytest.mark.parametrize(("side", "turn_first"), [(512, True), (1408, False)])
def test_a_stretch_of_two_reads_with_a_rotation(side, turn_first):
    image = marked(rocket(side, side), "@ada")
    steps = [
        lambda each: each.resize((side, side // 2)),
        lambda each: each.rotate(35, Image.Resampling.BICUBIC),
    ]
    for step in steps[:: -1 if turn_first else 1]:
        image = step(image)
    assert reading(image).message == "@ada"


def test_region_and_transform_lead_back_to_the_marked_picture(picture):
    (match,) = reading(resize(picture, 0.5).transpose(Image.Transpose.TRANSVERSE)).matches
    assert match.region == ((512, 512), (512, 0), (0, 0), (0, 512))
    back = mapped(np.array(match.transform), np.array(match.region))
    assert np.allclose(back, [(0, 0), (1024, 0), (1024, 1024), (0, 1024)], atol=3)


def test_a_crop_is_named_and_a_whole_copy_is_not(picture):
    assert reading(picture.crop((100, 204, 900, 900))).matches[0].geometry == "not resized or turned, cropped"
    assert reading(jpeg(resize(picture, 0.7), 60)).matches[0].geometry == "scaled 0.70"


@pytest.mark.parametrize("names", [("1", "2", "3"), ("2", "2", "2")])
def test_a_collage_lists_every_picture(copies, names):
    collage = astronaut(1500, 1000)
    for index, name in enumerate(names):
        collage.paste(copies[name].resize((490, 490), Image.Resampling.LANCZOS), (500 * index, 255 * index))
    result = reading(jpeg(collage, 85))
    assert tuple(match.message for match in sorted(result.matches, key=lambda match: match.region)) == names
    if len(set(names)) > 1:
        assert (result.verdict, result.message) == ("marked, several messages", None)
        assert "different messages" in result.advice
    else:
        assert (result.verdict, result.message, result.messages) == ("marked", "2", ["2"])


def test_each_outline_in_a_grid_with_no_gaps_is_one_picture():
    """The neighbours hold the same message, at shifts where the pilot has an echo."""
    key, grid = Key("test", b"grid"), Image.new("RGB", (1024, 1024))
    mark, corners = make_mark(key, "@ada"), [(0, 0), (0, 512), (512, 0), (512, 512)]
    pilot = pattern_for(key, torch.device("cpu")).pilot.view(64, 64)
    echoes = torch.fft.irfft2(torch.fft.rfft2(pilot).abs().square())[8:-8, 8:-8]
    down, across = (8 + each for each in divmod(int(echoes.argmax()), 48))
    for index, corner in enumerate(corners):
        pixels = to_pixels((rocket, astronaut)[index % 2](512, 512).rotate(90 * (index // 2)))
        allowed = torch.arange(4096) == 64 * (index * down % 64) + index * across % 64
        check = partial(verify, mark=mark)
        grid.paste(
            to_image(write_mark(Canvas(pixels, None, None), mark, 1, pixels.device, allowed, check).pixels),
            corner,
        )
    regions = [np.array(match.region) for match in reading(grid, key).matches]
    assert sorted(tuple(region.mean(0) // 512 * 512) for region in regions) == corners
    assert max(np.ptp(region, 0).max() for region in regions) < 580


@pytest.mark.parametrize("weights", [(1, 1, 0), (0, 1, 1), (1, 1, 1)])
def test_an_average_names_its_copies_and_no_other(copies, weights):
    blend = np.average([np.asarray(copy) for copy in copies.values()], 0, weights)
    result = reading(jpeg(Image.fromarray(blend.round().astype(np.uint8)), 90))
    assert sorted(result.messages) == [name for name, weight in zip(copies, weights, strict=True) if weight]
    assert result.message is None


def test_each_match_names_its_key_and_each_key_is_paid_for(copies):
    pair = Image.new("RGB", (1280, 640))
    pair.paste(copies["1"])
    pair.paste(marked(ImageOps.mirror(rocket(640, 640)), "theirs", OTHER), (640, 0))
    assert {(match.key, match.message) for match in reading(pair, [KEY, OTHER]).matches} == {
        ("studio", "1"),
        ("other", "theirs"),
    }
    alone = reading(copies["1"]).p_value
    assert reading(copies["1"], [OTHER, KEY]).p_value / alone == pytest.approx(2)
    assert reading(copies["1"], other_keys=[OTHER]).p_value == alone
    with pytest.raises(GrowError, match="at least one key"):
        reading(pair, [])


def test_another_keys_mark_is_reported_but_not_found(copies):
    result = reading(copies["1"], OTHER, other_keys=[KEY])
    assert (result.found, result.message, result.keys) == (False, None, ("other",))
    assert [(match.key, match.message) for match in result.other_matches] == [("studio", "1")]
    assert "'studio'" in result.advice


def test_a_locked_pilot_is_no_evidence_of_the_payload(copies):
    """The decoy's search finds the grid and the part, so only the bound can refuse them."""
    frame = astronaut(640, 400)
    frame.paste(resize(copies["1"], 0.55), (20, 20))
    for salt in range(8):
        decoy = Decoy(SECRET, str(salt))
        decoy.ledger.merge(KEY.ledger.dump())
        assert len(decoy.ledger.words()) >= 200
        assert reading(frame, decoy).p_value > 1e-3


def test_an_ordinary_copy_stops_early_and_a_long_search_can_be_cancelled(picture):
    def steps(image):
        calls = []
        reading(image, cancel=lambda: calls.append(1))
        return len(calls)

    def stop_late():
        seen.append(1)
        if len(seen) == 10:
            raise InterruptedError

    seen = []
    assert steps(jpeg(picture, 75)) <= 3 and steps(rocket(512, 512)) > 12
    with pytest.raises(InterruptedError):
        reading(rocket(512, 512), cancel=stop_late)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (Image.new("RGB", (600, 600), "teal"), "blank"),
        (rocket(120, 90), "too small to tell"),
        (rocket(), "cropped to the picture alone"),
    ],
)
def test_not_found_gives_the_likely_cause_and_the_keys(image, words):
    advice = reading(image, [KEY, OTHER]).advice
    assert words in advice and advice.endswith("Tried the keys 'studio' and 'other'.")


@pytest.mark.parametrize("size", [(48, 48), (48, 1536), (1536, 49), (3001, 95), (131, 127), (6200, 200)])
def test_any_allowed_shape_is_searched_to_the_end(size):
    pixels = torch.rand(3, *size, generator=torch.Generator().manual_seed(0))
    assert read_picture(pixels, KEY).verdict == "not found"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["negative", "screen photo"])
def test_a_gpu_reads_the_same(picture, name):
    pixels = to_pixels(staged(SCENES[name], picture, Random(name)).image)
    assert read_picture(pixels.cuda(), KEY).message == "@ada"
    assert not read_picture(pixels.cuda(), OTHER).found
