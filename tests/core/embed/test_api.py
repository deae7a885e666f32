"""Every way in shares these: transparency, the record, and what a picture may inherit."""

import json

import pytest
from PIL import Image, ImageOps

from grow_core import (
    GrowError,
    Key,
    KeyStore,
    Mark,
    carried_mark,
    make_mark,
    mark_and_record,
    mark_picture,
    open_picture,
    read_file,
    read_picture,
    record_picture,
    require,
    save_marked,
)
from grow_core.detect.search import Search
from grow_core.format.payload import to_word
from grow_core.signal.pixels import to_image, to_pixels
from harness.pictures import astronaut, rocket
from harness.second_device import GPU, SecondDevice


@pytest.fixture
def key(tmp_path):
    return KeyStore(tmp_path / "keys").create("studio")


def marked(image, mark):
    return to_image(mark_picture(to_pixels(image), mark).pixels)


def saved(image, mark, folder, name="out.png"):
    image.save(folder / "in.png")
    return save_marked(open_picture(folder / "in.png"), mark, folder / name)


def test_a_picture_that_lies_in_its_alpha_is_found(key, tmp_path):
    ink = Image.new("RGBA", (384, 384))
    ink.putalpha(ImageOps.invert(marked(rocket(), make_mark(key, "@ada")).convert("L")))
    ink.save(tmp_path / "ink.png")
    assert read_file(open_picture(tmp_path / "ink.png"), key).message == "@ada"


@pytest.mark.parametrize("alpha", [120, 200])
def test_a_translucent_picture_is_named(key, tmp_path, alpha):
    image = rocket(512, 512)
    image.putalpha(alpha)
    saved(image, make_mark(key, "@ada"), tmp_path)
    picture = open_picture(tmp_path / "out.png")
    assert read_file(picture, key).matches[0].work.exact
    shrunk = Image.open(tmp_path / "out.png").resize((448, 448), Image.Resampling.LANCZOS)
    shrunk.save(tmp_path / "copy.png")
    assert read_file(open_picture(tmp_path / "copy.png"), key).matches[0].work.name == "out.png"


def test_require_finds_what_the_reader_finds(key):
    page = astronaut(1500, 1100)
    page.paste(marked(rocket(360, 360), make_mark(key, "@ada")), (700, 300))
    assert len(key.ledger.words()) == 1
    result = require(to_pixels(page), key, "")
    assert (result.problem, result.reading.message) == (None, "@ada")


@pytest.mark.parametrize(("case", "searches"), [("opaque", 3), ("transparent", 5), ("replaced", 4)])
def test_a_save_searches_a_few_times(key, tmp_path, monkeypatch, case, searches):
    """Once before marking, and again after an erasure; then the file, and a JPEG of it on each page."""
    image, made, start = rocket(), [], Search.__init__
    earlier = make_mark(key, "earlier")
    image = marked(image, earlier) if case == "replaced" else image
    if case == "transparent":
        image.putalpha(230)
    monkeypatch.setattr(Search, "__init__", lambda *given, **named: made.append(start(*given, **named)))
    file = saved(image, make_mark(key, "@ada"), tmp_path)
    assert (len(made), file.replaced) == (searches, ("earlier",) * (case == "replaced"))


def test_a_small_unscaled_crop_of_a_recipients_copy_loses_the_name():
    key = Key("test", b"crop")
    first, second = (make_mark(key, name, recipient=True) for name in "AB")
    scene, box = rocket(768, 768), (203, 341, 553, 691)
    scene.paste(marked(astronaut(1024, 1024), first).crop((301, 190, 651, 540)), box[:2])
    assert read_picture(to_pixels(scene.crop(box)), key).message == "A"
    result = mark_picture(to_pixels(scene), second)
    assert result.replaced == ("A",)
    assert "A" not in read_picture(to_pixels(to_image(result.pixels).crop(box)), key).messages


def test_only_the_users_own_message_is_inherited(key):
    own, client = make_mark(key, "@ada"), make_mark(key, "client", recipient=True)
    key.ledger.merge(f'{to_word(key, "old"):016x} 2026-01-01T00:00:00Z "old"\n'.encode())
    old = Mark(key, "old", to_word(key, "old"))  # from before ledgers said which names were recipients'
    carried = [carried_mark(to_pixels(marked(rocket(), each)), [key]) for each in (own, client, old)]
    assert carried == [own, None, None]


def test_near_duplicates_get_shifts_far_apart_and_a_rerun_keeps_its_own(key):
    mark, pictures = make_mark(key, "@ada"), [to_pixels(rocket()) for _ in range(3)]
    pictures[1][:, :20, :20] = 0
    first, second, again = (mark_and_record(each, mark).grid for each in pictures)
    assert (again, key.record.count()) == (first, 2)
    steps = (first.shift_x - second.shift_x, first.shift_y - second.shift_y)
    assert max(abs((step + 32) % 64 - 32) for step in steps) > 4


def test_a_picture_is_recorded_on_the_grid_that_is_read_from_it(key):
    mark = make_mark(key, "@ada")
    result = mark_picture(to_pixels(rocket()), mark)
    entry = record_picture(result.pixels, mark)
    assert (entry.octave, entry.shift_x, entry.shift_y) == tuple(vars(result.grid).values())
    with pytest.raises(GrowError, match="not recorded"):
        record_picture(result.pixels.flip(2), mark)


def test_a_damaged_record_is_called_damaged(key):
    pixels = mark_and_record(to_pixels(rocket()), make_mark(key, "@ada")).pixels
    (path,) = key.folder.glob("*.sqlite*")
    path.write_bytes(path.read_bytes()[:5000])
    report = json.loads(json.dumps(read_picture(pixels, KeyStore(key.folder.parent).load("studio")).report()))
    assert (report["message"], report["record_damaged"]) == ("@ada", True)
    assert "record could not be read" in report["caution"]
    assert "no record" not in json.dumps(report)


def test_marking_a_megapixel_waits_for_the_device_twenty_times_at_most():
    mark, pixels = make_mark(Key("test", b"waits"), "@ada"), to_pixels(rocket(1024, 1024))
    with SecondDevice() as device:
        mark_picture(pixels, mark, device=GPU)
    assert 0 < device.waits <= 20
