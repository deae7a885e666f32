import json
from dataclasses import replace
from functools import cache
from random import Random

import pytest
import skimage.data
import torch
from PIL import Image, ImageOps

from grow_core import GrowError, Key, KeyStore, Origin, make_mark, mark_picture, read_picture, record_picture
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress import edits
from grow_core.stress.transplant import transplant
from tests.core.command import photo


@cache
def astronaut():
    return Image.fromarray(skimage.data.astronaut())


def recorded(image, mark, name):
    pixels = mark_picture(to_pixels(image), mark).pixels
    record_picture(pixels, mark, Origin(name, prompt="a private prompt"))
    return to_image(pixels)


@pytest.fixture(scope="module")
def studio():
    mark, retouched = make_mark(Key("test", bytes(32)), "@ada"), astronaut().copy()
    retouched.paste(photo().resize((90, 90)), (200, 260))
    darker = astronaut().point(lambda level: 255 * (level / 255) ** 1.15)
    images = {"retouched": retouched, "astronaut": astronaut(), "darker": darker, "coffee": photo()}
    return mark, {name: recorded(image, mark, name) for name, image in images.items()}


def read(image, key):
    return read_picture(to_pixels(image), key)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("astronaut", lambda image: edits.jpeg(edits.resize(image, 0.6), 60)),
        ("retouched", lambda image: edits.jpeg(edits.resize(image, 0.6), 60)),
        ("darker", ImageOps.mirror),
        ("astronaut", lambda image: edits.brighten(image, 1.5)),
        ("coffee", ImageOps.invert),
        ("coffee", lambda image: image.rotate(75, Image.Resampling.BICUBIC)),
        ("coffee", lambda image: edits.screenshot(image, Random(0))),
    ],
)
def test_a_copy_is_named_among_near_duplicates(studio, name, edit):
    mark, images = studio
    reading = read(edit(images[name]), mark.key)
    assert [match.work.name for match in reading.matches] == [name]
    assert reading.caution is None and "private" not in json.dumps(reading.report())


def test_a_crop_is_placed_in_its_picture(studio):
    mark, images = studio
    work = read(images["coffee"].crop((171, 45, 580, 390)), mark.key).matches[0].work
    assert work.part == pytest.approx((171, 45, 580, 390), abs=3)
    assert work.area[2] == pytest.approx((409, 345), abs=3)


@pytest.mark.parametrize("levels", [3, 12])
@pytest.mark.parametrize("target", ["cat", "blank", "upside down"])
def test_a_transplanted_mark_reads_but_is_no_work(studio, target, levels):
    mark, images = studio
    image = {
        "cat": Image.fromarray(skimage.data.cat()).resize((600, 512)),
        "blank": Image.new("RGB", (512, 512), "grey"),
        "upside down": astronaut().rotate(180).resize((256, 256)).resize((512, 512)),
    }[target]
    reading = read(transplant(images["astronaut"], image, levels), mark.key)
    assert reading.message == "@ada" and [match.work for match in reading.matches] == [None]
    assert "your mark, on a picture that you have no record of marking" in reading.report()["caution"]
    assert "on another machine" in reading.caution


def test_each_recipient_gets_their_own_entry():
    key = Key("test", bytes(32))
    copies = {name: recorded(photo(), make_mark(key, name), f"{name}.png") for name in ("Ann", "Bo")}
    assert [read(copy, key).matches[0].work.name for copy in copies.values()] == ["Ann.png", "Bo.png"]


def test_a_large_picture_is_named_from_a_small_copy():
    mark = make_mark(Key("test", bytes(32)), "@ada")
    image = recorded(photo().resize((1901, 1203)), mark, "large")
    work = read(edits.resize(image.crop((300, 0, 1901, 1203)), 0.3), mark.key).matches[0].work
    assert work.part == pytest.approx((300, 0, 1901, 1203), abs=8)


def test_one_picture_has_one_entry(studio):
    mark = make_mark(Key("test", bytes(32)), "@ada")
    pixels = to_pixels(studio[1]["coffee"])
    saved = to_pixels(edits.jpeg(studio[1]["coffee"], 95))
    for each, origin in [
        (pixels, Origin(seed=7)),
        (pixels, None),
        (saved, Origin("a.jpg")),
        (saved, Origin("b")),
    ]:
        record_picture(each, mark, origin)
    assert [(entry.name, entry.seed) for entry in mark.key.record.page()] == [("a.jpg", 7)]


def test_long_texts_and_busy_pictures_stay_within_the_limits(studio):
    mark = make_mark(Key("test", bytes(32)), "@ada")
    pixels = to_pixels(studio[1]["coffee"])
    alpha = (torch.rand(pixels.shape[1:], generator=torch.Generator().manual_seed(0)) > 0.001).float()
    entry = record_picture(pixels, mark, Origin("絵" * 200, prompt="\ud800é" * 9000), alpha)
    assert entry.name == "絵" * 85 and len(entry.thumbnail) <= 3000


def test_an_unmarked_picture_is_not_recorded(studio):
    with pytest.raises(GrowError, match="does not hold this mark"):
        record_picture(to_pixels(photo()), studio[0])


def test_a_mark_still_reads_beside_a_bad_record(studio, tmp_path, caplog):
    mark, images = studio
    key = KeyStore(tmp_path).add("test", bytes(32))
    entries = mark.key.record.page()
    key.record.merge(replace(entry, thumbnail=b"rubbish") for entry in entries)
    key.record.merge(replace(entries[0], id=f"{n:016x}", sketch=entries[0].sketch[:n]) for n in range(20))
    assert read(images["coffee"], key).matches[0].work is None
    (key.folder / "record.sqlite").write_bytes(b"rubbish" * 999)
    assert read(images["coffee"], key).message == "@ada" and "is damaged" in caplog.text
