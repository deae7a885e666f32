import math

import pytest
import torch

from benchmarks.measures import blotch, fidelity
from benchmarks.parts.attacks import aligned
from benchmarks.tables import MISS, figure, table

GREY = torch.full((3, 96, 192), 128, dtype=torch.uint8)
GRAIN = torch.randint(0, 256, GREY.shape, generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


def tinted(pixels, left):
    result = pixels.int()
    result[0, 30:60, left : left + 30] += 8
    return result.clamp(0, 255).byte()


def test_equal_pictures_are_perfect():
    scores = fidelity(GREY, GREY)
    assert not scores.pop("butteraugli") > 0  # NaN where libjxl's tools are absent
    assert scores == {"psnr": math.inf, "ssim": 1, "blotch": 0, "ssimulacra2": 100}


def test_one_level_everywhere_is_48_decibels():
    assert fidelity(GREY, GREY + 1)["psnr"] == pytest.approx(20 * math.log10(255), abs=0.01)


def test_blotch_counts_a_tint_on_smooth_ground_only():
    half = torch.cat([GREY[:, :, :96], GRAIN[:, :, 96:]], 2)
    assert blotch(half, tinted(half, 20)) > 3
    assert blotch(half, tinted(half, 140)) == 0


def test_blotch_skips_a_picture_with_no_smooth_ground():
    assert math.isnan(blotch(GRAIN, tinted(GRAIN, 20)))


def test_alignment_undoes_a_shift():
    residual = GRAIN - 127.5
    assert torch.equal(aligned(residual.roll((5, 170), (1, 2)), residual), residual)


@pytest.mark.parametrize(
    ("value", "target", "missed"),
    [
        (33, {"least": 33}, False),
        (32.99, {"least": 33}, True),
        (0, {"most": 0}, False),
        (1, {"most": 0}, True),
    ],
)
def test_a_miss_is_flagged(value, target, missed):
    assert (MISS in figure(value, **target)) == missed


def test_text_stays_text_in_a_table():
    assert table(["a"], [["x|<b>\ny"]]).splitlines()[-1] == r"| x\|&lt;b> y |"
