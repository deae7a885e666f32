"""Which recorded picture a copy is said to show, and what goes on the record."""

import json
from dataclasses import replace
from functools import cache
from itertools import combinations
from random import Random

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image, ImageOps

from benchmarks.series import captioned, lettered, patched, stickered
from grow_core import (
    GrowError,
    Key,
    KeyStore,
    Origin,
    make_mark,
    mark_and_record,
    mark_picture,
    read_picture,
    record_picture,
)
from grow_core.record.naming import lookalikes
from grow_core.record.recording import entry_on, free_shifts, record_unmarked
from grow_core.signal.frame import frame_of
from grow_core.signal.geometry import Grid
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress import edits
from grow_core.stress.transplant import transplant
from tests.core.command import photo


@cache
def astronaut():
    return Image.fromarray(skimage.data.astronaut())


def new_mark(message="@ada"):
    return make_mark(Key("test", bytes(32)), message)


def recorded(image, mark, name):
    origin = Origin(name, prompt="a private prompt")
    return to_image(mark_and_record(to_pixels(image), mark, origin=origin).pixels)


def read(image, key, **options):
    return read_picture(to_pixels(image), key, **options)


def resembled(image, key):
    return lookalikes(frame_of(to_pixels(image), torch.device("cpu")), key.record)


@pytest.fixture(scope="module")
def studio():
    mark = new_mark()
    images = {
        "astronaut": astronaut(),
        "detail": patched(astronaut(), Random(0), photo(), 30),
        "darker": astronaut().point(lambda level: 255 * (level / 255) ** 1.15),
        "third": captioned(astronaut(), number=3),
        "eighth": captioned(astronaut(), number=8),
        "coffee": photo(),
    }
    return mark, {name: recorded(image, mark, name) for name, image in images.items()}


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("astronaut", lambda image: edits.brighten(image, 1.5)),
        ("detail", lambda image: edits.jpeg(edits.resize(image, 0.6), 60)),
        ("darker", ImageOps.mirror),
        ("third", lambda image: image.crop((90, 0, 480, 400))),  # without its caption
        ("eighth", lambda image: edits.screenshot(image, Random(0))),
        ("third", lambda image: lettered(image, Random(0), 5)),
        ("eighth", lambda image: lettered(image, Random(0), 16)),
        ("detail", lambda image: stickered(image, Random(0), photo())),
        ("coffee", ImageOps.invert),
        ("coffee", lambda image: image.rotate(75, Image.Resampling.BICUBIC)),
    ],
)
def test_a_copy_is_named_among_near_duplicates(studio, name, edit):
    mark, images = studio
    reading = read(edit(images[name]), mark.key)
    assert {match.work.name for match in reading.matches} == {name}
    assert reading.caution is None and "private" not in json.dumps(reading.report())


def test_a_sibling_is_not_named_for_a_picture_whose_entry_has_gone(studio):
    mark, key = studio[0], Key("test", bytes(32))
    key.record.merge(entry for entry in mark.key.record.entries() if entry.name != "third")
    (match,) = read(studio[1]["third"], key).matches
    assert (match.work, match.candidates) == (None, ())


def test_siblings_on_one_shift_are_candidates_unless_a_hash_decides():
    """As pictures were marked before their shifts were kept apart."""
    mark, copies = new_mark(), {}
    for number in (3, 8):
        copies[number] = mark_picture(to_pixels(captioned(photo(), number=number)), mark).pixels
    for number, pixels in copies.items():
        record_picture(pixels, mark, Origin(str(number), str(number) * 64))
    posted = edits.jpeg(to_image(copies[8]), 80)
    reading = read(posted, mark.key)
    assert reading.matches[0].work is None and "one of several" in reading.caution
    assert sorted(work.name for work in reading.matches[0].candidates) == ["3", "8"]
    for number, pixels in copies.items():
        by_file = read(posted, mark.key, sha256=str(number) * 64)
        for work in (each.matches[0].work for each in (by_file, read_picture(pixels, mark.key))):
            assert (work.name, work.exact) == (str(number), True)


def test_a_long_series_shares_out_the_tile():
    mark, pixels, shifts = new_mark(), to_pixels(photo()), []
    entry, rng = entry_on(Grid(0, 0, 0), pixels, mark.word), Random(0)
    for index in range(130):
        y, x = divmod(rng.choice(free_shifts(pixels, mark, "0" * 64).nonzero().flatten().tolist()), 64)
        mark.key.record.add(replace(entry, id=f"{index:016x}", shift_x=x, shift_y=y))
        shifts.append((x, y))

    def closest(shifts):
        return min(np.hypot(*((np.subtract(*pair) + 32) % 64 - 32)) for pair in combinations(shifts, 2))

    assert closest(shifts[:50]) >= 6 and closest(shifts) >= 3
    assert free_shifts(to_pixels(astronaut()), mark, "0" * 64).all()


@pytest.mark.parametrize("names", [("astronaut", "third", "eighth", "detail"), ("darker",) * 4])
def test_each_outline_in_a_grid_with_no_gaps_is_one_picture(studio, names):
    mark, images = studio
    grid = Image.new("RGB", (1024, 1024))
    for index, name in enumerate(names):
        grid.paste(images[name], (index % 2 * 512, index // 2 * 512))
    found = {}
    for match in read(grid, mark.key).matches:
        column, row = np.mean(match.region, 0) // 512
        assert np.ptp(match.region, axis=0) == pytest.approx((512, 512), abs=50)
        found[int(2 * row + column)] = match.work.name
    assert found == dict(enumerate(names))


def test_a_picture_is_named_and_outlined_beyond_where_its_mark_shows(studio):
    mark, images = studio
    copy = astronaut().copy()
    copy.paste(images["astronaut"].crop((0, 0, 512, 200)))
    (match,) = read(copy, mark.key).matches
    assert match.work.name == "astronaut" and match.work.part == pytest.approx((0, 0, 512, 512), abs=8)
    copy.paste(photo().resize((512, 312)), (0, 200))
    (match,) = read(copy, mark.key).matches
    assert match.work.name == "astronaut" and match.work.part == pytest.approx((0, 0, 512, 200), abs=40)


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
    mark = new_mark()
    image = recorded(photo().resize((1901, 1203)), mark, "large")
    work = read(edits.resize(image.crop((300, 0, 1901, 1203)), 0.3), mark.key).matches[0].work
    assert work.part == pytest.approx((300, 0, 1901, 1203), abs=8)


@pytest.mark.parametrize("shape", ["uniform", "faint", "disc"])
def test_a_transparent_picture_is_named_on_any_ground(shape):
    mark, (rows, columns) = new_mark(), np.mgrid[:512, :512]
    opacity = {"uniform": 200, "faint": 110, "disc": 255 * (np.hypot(rows - 256, columns - 256) < 230)}[shape]
    alpha = torch.zeros(512, 512) + torch.tensor(opacity) / 255
    pixels = mark_and_record(to_pixels(astronaut()), mark, alpha=alpha, origin=Origin("a.png")).pixels
    for copy in (pixels, pixels * alpha, pixels * alpha + 1 - alpha):
        work = read_picture(copy[:, 16:], mark.key).matches[0].work
        assert (work.name, work.exact) == ("a.png", False)


@pytest.fixture(scope="module")
def catalogue():
    key = Key("test", bytes(32))
    for name in ("coffee", "rocket", "cat", "immunohistochemistry"):
        record_unmarked(to_pixels(Image.fromarray(getattr(skimage.data, name)())), key.record, Origin(name))
    return key


@pytest.mark.parametrize(
    ("edit", "part", "mirrored"),
    [
        (lambda image: ImageOps.fit(image, (128, 128)), (100, 0, 500, 400), False),
        (lambda image: image.crop((170, 20, 594, 303)), (170, 20, 594, 303), False),
        (lambda image: ImageOps.mirror(image.crop((0, 0, 450, 400))), (0, 0, 450, 400), True),
        (lambda image: ImageOps.expand(image, (200, 40, 90, 300), "white"), (0, 0, 600, 400), False),
        (lambda image: image.resize((300, 300)), (0, 0, 600, 400), False),
    ],
)
def test_a_copy_with_no_mark_is_pointed_to(catalogue, edit, part, mirrored):
    (found,) = resembled(edits.jpeg(edit(Image.fromarray(skimage.data.coffee())), 70), catalogue)
    assert (found.work.name, found.work.mirrored, found.work.marked) == ("coffee", mirrored, False)
    assert found.work.part == pytest.approx(part, abs=4)


def test_a_likeness_is_no_verdict_and_a_stranger_has_none(catalogue):
    reading = read(Image.fromarray(skimage.data.cat()), catalogue)
    assert (reading.found, [each.work.name for each in reading.resembles]) == (False, ["cat"])
    rocket = Image.fromarray(skimage.data.rocket())
    sky = rocket.resize((6, 4)).resize(rocket.size, Image.Resampling.BICUBIC)
    for image in (astronaut(), sky, Image.new("RGB", (300, 200)), photo().resize((1500, 48)).rotate(180)):
        assert resembled(image, catalogue) == []


def test_a_likeness_gives_the_grid_of_the_mark(studio):
    mark, images = studio
    copy = ImageOps.mirror(edits.resize(images["coffee"].crop((50, 30, 560, 400)), 0.7))
    (found,), (match,) = resembled(copy, mark.key), read(copy, mark.key).matches
    assert found.word == mark.word
    assert found.region.geometry.apart(match.find.region.geometry, found.region.corners) < 0.25


def test_a_picture_is_added_to_the_back_catalogue_once():
    record, pixels = Key("test", bytes(32)).record, to_pixels(photo())
    origins = Origin("a.png", "a" * 64), Origin("copy.png", "a" * 64), Origin("a.tif", "b" * 64)
    assert [record_unmarked(pixels, record, origin)[1] for origin in origins] == [True, False, False]
    assert [(entry.name, entry.word) for entry in record.page()] == [("a.png", None)]
    (found,) = lookalikes(frame_of(pixels, pixels.device), record, "b" * 64)
    assert (found.work.name, found.work.exact) == ("a.tif", True)


def test_one_picture_has_one_entry():
    mark, source = new_mark(), to_pixels(photo())
    first, again = (mark_and_record(source, mark, origin=Origin(seed=7)).pixels for _ in range(2))
    assert torch.equal(first, again) and [entry.label for entry in mark.key.record.page()] == ["seed 7"]
    saved = to_pixels(edits.jpeg(to_image(first), 95))
    record_picture(saved, mark, Origin("a.jpg", "a" * 64))
    mark_and_record(source, mark, 1.5, origin=Origin("b.png", "b" * 64))
    assert [(entry.name, entry.seed) for entry in mark.key.record.page()] == [("a.jpg", 7)]


def test_the_samplers_picture_gains_its_file_and_its_sibling_does_not():
    mark, origin = (
        new_mark(),
        Origin(prompt="a cup of coffee,\n on a saucer, by a window", seed=1, grown=True),
    )
    grown = mark_picture(to_pixels(photo()), mark)
    sibling = to_pixels(captioned(to_image(grown.pixels), number=1))
    for pixels in (sibling, (grown.pixels * 255).byte(), (grown.pixels * 255).byte().clamp(1, 254)):
        record_picture(pixels, mark, origin, grid=grown.grid)
    assert [entry.label for entry in mark.key.record.page()] == [
        "a cup of coffee, on a saucer, by, seed 1"
    ] * 3
    for origin in (Origin("saved.png", "a" * 64), Origin("again.png", "b" * 64)):
        assert mark_and_record(sibling / 256, mark, origin=origin).grid == grown.grid
    assert [(entry.name, entry.grown) for entry in mark.key.record.page()] == [(None, True)] * 2 + [
        ("saved.png", True)
    ]


def test_long_texts_and_busy_pictures_stay_within_the_limits(studio):
    pixels = to_pixels(studio[1]["coffee"])
    alpha = (torch.rand(pixels.shape[1:], generator=torch.Generator().manual_seed(0)) > 0.001).float()
    entry = record_picture(pixels, new_mark(), Origin("絵" * 200, prompt="\ud800é" * 9000), alpha)
    assert entry.name == "絵" * 85 and len(entry.thumbnail) <= 3000


def test_an_unmarked_picture_is_not_recorded_as_marked(studio):
    with pytest.raises(GrowError, match="does not hold this mark"):
        record_picture(to_pixels(photo()), studio[0])


def test_a_mark_still_reads_beside_a_bad_record(studio, tmp_path):
    mark, images = studio
    key, copy = KeyStore(tmp_path).add("test", bytes(32)), edits.jpeg(images["coffee"], 90)
    key.record.merge(replace(entry, thumbnail=b"rubbish") for entry in mark.key.record.entries())
    key.record.add(replace(mark.key.record.page()[0], id="0" * 16, width=2**24, height=2**24, thumbnail=b"?"))
    assert read(copy, key).matches[0].work is None and resembled(copy, key) == []
    (key.folder / "record.sqlite").write_bytes(b"rubbish" * 999)
    reading = read(copy, key)
    assert reading.message == "@ada" and "could not be read" in reading.caution
