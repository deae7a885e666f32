from random import Random

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from grow_core import GrowError, Key, make_mark, mark_picture
from grow_core.signal.pixels import to_pixels
from grow_core.stress.contact_sheet import contact_sheet, fidelity, summary
from grow_core.stress.edits import SUITES
from grow_core.stress.trials import ALL, GAIN, LOST, MARK_ONLY, READ, Trial, compare, edits_in, stress

KEY = Key("test", b"stress" * 6)
ORIGINAL = to_pixels(Image.fromarray(skimage.data.coffee())) / 255
EDITS = {"JPEG 90": SUITES["light"]["JPEG 90"], "painted over": lambda image, _: Image.new("RGB", image.size)}


@pytest.fixture(scope="module")
def marked():
    return mark_picture(ORIGINAL, make_mark(KEY, "Painted by Zoë, in oils"), strength=1.5).pixels


def trials_of(*results, size=(64, 48)):
    return [Trial("edit", Image.new("RGB", size, "blue"), None, result) for result in results]


def test_each_edit_is_read_and_judged(marked):
    trials = list(stress(marked, KEY, EDITS))
    assert [(trial.edit, trial.result) for trial in trials] == [("JPEG 90", READ), ("painted over", LOST)]
    assert trials[0].report()["p_value"] <= 1e-6 < trials[1].report()["p_value"]


def test_a_long_message_read_blind_is_only_a_mark(marked):
    assert next(stress(marked, KEY, EDITS, blind=True)).result == MARK_ONLY


def test_random_edits_repeat(marked):
    first, second = (next(stress(marked, KEY, {"crop": SUITES["hard"]["crop 50%"]})) for _ in range(2))
    assert first.preview == second.preview


def test_an_unmarked_picture_is_refused():
    with pytest.raises(GrowError, match="no mark of the key 'test'"):
        next(stress(ORIGINAL, KEY, EDITS))


def test_the_scenes_are_a_suite_that_takes_any_shape():
    for size in ((1600, 50), (50, 1600)):
        for name in ("inset", "poster, 20% keystone", "squeezed to 9:16"):
            assert min(edits_in("scenes")[name](Image.new("RGB", size), Random(0)).size) >= 720


def test_all_holds_every_edit_of_every_suite():
    assert len(edits_in(ALL)) == sum(len(edits_in(suite)) for suite in SUITES)
    with pytest.raises(GrowError, match="light, posting"):
        edits_in("gentle")


def test_the_difference_is_amplified_around_grey():
    flat = torch.full((3, 8, 8), 0.3)
    comparison = compare(flat, flat + 0.01)
    assert float(fidelity(comparison).split()[-4]) == pytest.approx(2.55, abs=0.06)
    assert np.array(comparison.difference) == pytest.approx(255 * (0.5 + GAIN * 0.01), abs=1)
    assert "identical" in fidelity(compare(flat, flat))


def test_an_original_of_another_size_is_refused():
    with pytest.raises(GrowError, match="original is 20×10 and the marked picture 600×400"):
        compare(torch.zeros(3, 10, 20), ORIGINAL)


def test_the_summary_counts_each_result():
    assert summary(trials_of(READ, LOST)) == "The message survived 1 of 2 edits"
    assert summary(trials_of(READ, MARK_ONLY, LOST)).endswith("1 of 3 edits, and the mark alone 1 more")


def test_sheets_differ_by_result_but_not_in_size():
    read, lost = contact_sheet(trials_of(READ)), contact_sheet(trials_of(LOST))
    assert read != lost
    assert read.size == lost.size == contact_sheet(trials_of(READ, size=(9, 500))).size


def test_a_comparison_is_added_below_the_trials(marked):
    plain, full = contact_sheet(trials_of(READ)), contact_sheet(trials_of(READ), compare(ORIGINAL, marked))
    assert full.height > plain.height
    assert full.crop((0, 0, *plain.size)) == plain


def test_a_picture_that_shows_only_on_black_is_tested_there():
    alpha = mark_picture(ORIGINAL, make_mark(KEY, "@ada")).pixels.mean(0)
    trials = stress(torch.ones_like(ORIGINAL), KEY, {"unedited": lambda image, _: image}, alpha=alpha)
    assert [trial.reading.message for trial in trials] == ["@ada"]
