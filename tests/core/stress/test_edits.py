from random import Random

import numpy as np
import pytest
from PIL import Image

from grow_core.stress.edits import SUITES

EDITS = {label: edit for suite in SUITES.values() for label, edit in suite.items()}
PICTURE = Image.fromarray(np.random.default_rng(0).integers(40, 200, (120, 200, 3), np.uint8))


def edited(label, image=PICTURE, seed=0):
    return EDITS[label](image, Random(seed))


def test_labels_are_unique_across_suites():
    assert list(SUITES) == ["light", "posting", "paper", "hard"]
    assert len(EDITS) == sum(map(len, SUITES.values()))


@pytest.mark.parametrize("label", EDITS)
def test_an_edit_is_repeatable_and_changes_only_a_copy(label):
    before = PICTURE.tobytes()
    result = edited(label)
    assert result.mode == "RGB"
    assert result.tobytes() == edited(label).tobytes()
    assert (result.tobytes() == before) == (label == "unedited")
    assert PICTURE.tobytes() == before


@pytest.mark.parametrize("label", EDITS)
def test_a_single_pixel_survives(label):
    assert min(edited(label, Image.new("RGB", (1, 1))).size) >= 1


@pytest.mark.parametrize(
    ("label", "size"),
    [
        ("resize 75%", (150, 90)),
        ("quarter turn", (120, 200)),
        ("crop 4:5, 1080 wide, JPEG 75", (1080, 1350)),
        ("screenshot", (216, 130)),
        ("rotate 75°", (200, 120)),
        ("crop 75%, resized back", (200, 120)),
        ("crop 50%", (100, 60)),
        ("crop 75%, resize 60%, JPEG 50", (90, 54)),
    ],
)
def test_sizes(label, size):
    assert edited(label).size == size


def test_only_the_papers_rotation_leaves_black_corners():
    white = Image.new("RGB", (200, 120), "white")
    assert edited("rotate 75°", white).getpixel((0, 0)) == (0, 0, 0)
    assert np.asarray(edited("rotate 3°, cropped", white)).min() == 255
    assert np.asarray(edited("perspective", white)).min() == 255


def test_noise_has_its_stated_strength():
    difference = np.asarray(edited("noise 0.05"), float) - np.asarray(PICTURE)
    assert difference.std() / 255 == pytest.approx(0.05, rel=0.02)


def test_crops_move_with_the_seed():
    assert edited("crop 50%", seed=1).tobytes() != edited("crop 50%", seed=2).tobytes()
