"""A grown payload is found in the whole frame with no pilot, and a model's own detail matches no key."""

import pytest
import torch
from PIL import Image

from benchmarks.marking import mark_for
from grow_core import read_picture
from grow_core.detect.scores import Scores
from grow_core.detect.unpiloted import whole_frame
from grow_core.format.pattern import pattern_for
from grow_core.signal.pixels import to_image, to_pixels
from tests.core.guidance.painted import painted

MARK, CPU = mark_for("unpiloted"), torch.device("cpu")


@pytest.fixture(scope="module")
def picture():
    return to_image(painted(MARK, (832, 1216), pilot=False))


@pytest.mark.parametrize("size", [(832, 1216), (411, 600), (1248, 1824)])
def test_it_reads_at_its_own_size_and_resized(picture, size):
    assert read_picture(to_pixels(picture.resize(size, Image.Resampling.LANCZOS)), MARK.key).messages == [
        MARK.message
    ]


def test_every_shift_that_meets_the_ledger_is_paid_for(picture):
    scores = Scores(to_pixels(picture), CPU)
    (_, share), *_ = whole_frame(scores, pattern_for(MARK.key, CPU), MARK.key.ledger.words())
    assert share == 1 / 32  # this shape is usual at one size only


def test_other_keys_get_no_small_p_value_from_a_painted_picture(picture):
    pixels = to_pixels(picture.resize((352, 512)))
    assert min(read_picture(pixels, mark_for(f"other {index}").key).p_value for index in range(8)) > 0.01
