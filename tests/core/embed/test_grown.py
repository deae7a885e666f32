"""Saving a picture whose mark grew with it."""

import pytest

from grow_core import (
    Key,
    Origin,
    carried_mark,
    make_mark,
    mark_and_record,
    mark_picture,
    read_picture,
    record_picture,
    require,
    verify,
)
from grow_core.signal.measures import psnr
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.stress.edits import jpeg, resize
from tests.core.guidance.painted import painted

KEY = Key("test", b"grown")
ADA = make_mark(KEY, "@ada")
ACME, GLOBEX = (make_mark(KEY, name, recipient=True) for name in ("Acme", "Globex"))


@pytest.fixture(scope="module")
def grown():
    pixels = painted(ADA)
    record_picture(pixels, ADA, Origin(grown=True))
    return pixels


@pytest.fixture(scope="module")
def copy(grown):
    return mark_and_record(grown, ACME)


def roles(pixels):
    return {match.message: match.role for match in read_picture(pixels, KEY).matches}


def test_the_same_message_leaves_the_growth_alone(grown):
    result = mark_picture(grown, ADA)
    assert (result.grown, result.replaced, result.psnr > 50) == (True, (), True)


def test_an_enlarged_picture_keeps_its_growth_too(grown):
    result = mark_picture(to_pixels(resize(to_image(grown), 1.5)), ADA)
    assert (result.reading.messages, result.psnr > 45) == (["@ada"], True)


def test_a_recipients_copy_names_both_and_is_no_conflict(copy):
    assert (copy.replaced, copy.psnr > 42) == ((), True)
    report = read_picture(to_pixels(jpeg(to_image(copy.pixels), 80)), KEY).report()
    fields = [report[name] for name in ("verdict", "message", "author", "recipient", "caution", "advice")]
    assert fields == ["marked", "Acme", "@ada", "Acme", None, None]
    assert all(match["work"] for match in report["matches"])


def test_require_passes_it_for_either_but_it_is_not_the_authors_own_picture(copy):
    passed = [require(copy.pixels, KEY, message).marked for message in ("@ada", "Acme", "", "Globex")]
    assert passed == [True, True, True, False]
    assert "“Acme”" in verify(copy.pixels, ADA).problem


def test_another_recipient_takes_the_first_ones_place(copy):
    result = mark_picture(copy.pixels, GLOBEX)
    assert (result.replaced, roles(result.pixels)) == (("Acme",), {"@ada": "author", "Globex": "recipient"})


def test_saving_it_with_no_message_keeps_the_author_alone(copy):
    result = mark_picture(copy.pixels, carried_mark(copy.pixels, [KEY]))
    assert (result.replaced, roles(result.pixels)) == (("Acme",), {"@ada": None})


def test_another_message_replaces_the_grown_one_and_says_what_that_did(grown, copy):
    result = mark_picture(grown, make_mark(KEY, "@studio"))
    assert (result.replaced, roles(result.pixels)) == (("@ada",), {"@studio": None})
    assert "fine detail has changed" in " ".join(result.notes)
    assert psnr(grown / 255, result.pixels) < copy.psnr


def test_an_added_mark_is_not_kept_beneath_a_recipients(grown):
    key = Key("test", b"added")
    added = mark_and_record(grown, make_mark(key, "@ada")).pixels
    assert mark_picture(added, make_mark(key, "Acme", recipient=True)).reading.messages == ["Acme"]
