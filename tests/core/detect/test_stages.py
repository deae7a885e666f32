"""The shares of the false-match bound, and the stages that need no pilot."""

import pytest
import torch
from PIL import Image

from benchmarks.decoy import Decoy
from grow_core import Key, Origin, make_mark, mark_and_record, read_picture
from grow_core.detect.attempts import Attempts
from grow_core.detect.stages import FULL, SHARES, Depth
from grow_core.signal.pixels import to_image, to_pixels
from harness.pictures import astronaut

SECRET = b"stages"
KEY = Key("test", SECRET)
NO_PILOT = Depth((Attempts.unpiloted,))
ORIGINAL = astronaut(512, 512)


@pytest.fixture(scope="module")
def marked():
    return mark_and_record(to_pixels(ORIGINAL), make_mark(KEY, "@ada"), origin=Origin("ada.png")).pixels


def test_the_stages_share_one_chance_of_a_false_match():
    assert min(SHARES.values()) > 0
    assert sum(SHARES.values()) == pytest.approx(1)
    assert len(set(FULL.stages)) == len(FULL.stages)


def test_a_read_that_tries_everything_spends_no_more_than_that(marked, monkeypatch):
    """The decoy's pilot locks, and its payload never reads."""
    spent, judge = [], Attempts._judge

    def counted(self, soft, every_word, share, *others):
        spent.append(share * self._share)
        return judge(self, soft, every_word, share, *others)

    monkeypatch.setattr(Attempts, "_judge", counted)
    keys = [Decoy(SECRET, salt) for salt in "ab"]
    assert not read_picture(marked[:, :320, :320], keys, alpha=torch.full((320, 320), 0.9)).found
    assert 0.3 < sum(spent) <= 1


def test_a_whole_copy_reads_without_a_search_for_its_pilot(marked):
    assert read_picture(marked, KEY, works=False, depth=NO_PILOT).message == "@ada"


def test_a_crop_reads_without_one_where_the_record_points(marked):
    copy = to_pixels(to_image(marked).crop((37, 20, 487, 500)).resize((405, 432), Image.Resampling.LANCZOS))
    assert not read_picture(copy, KEY, works=False, depth=NO_PILOT).found
    reading = read_picture(copy, KEY, depth=NO_PILOT)
    assert (reading.message, reading.matches[0].work.name, reading.resembles) == ("@ada", "ada.png", ())
    assert "cropped to 8" in reading.matches[0].geometry


def test_the_unmarked_original_resembles_its_entry_and_is_not_found(marked):
    """Its shift was chosen because it looked a little like the mark there."""
    reading = read_picture(to_pixels(ORIGINAL), KEY)
    assert (reading.verdict, [each.work.name for each in reading.resembles]) == ("not found", ["ada.png"])
    assert reading.p_value > 1e-2
    assert "No mark was read" in reading.advice
