"""How much of a change a decoder gives, as it is foreseen from two trials."""

import pytest
import torch

from grow_core.guidance.probes import dead_leaves
from grow_core.guidance.trials import GainCurve, Probe, calmness

CALM, BETWEEN, BUSY, BUSIER = (
    Probe(dead_leaves(256, 0, **kind)).view
    for kind in ({"contrast": 0.15}, {}, {"grain": 0.03}, {"grain": 0.1})
)


def curve(in_calm, in_busy):
    return GainCurve((calmness(CALM), in_calm), (calmness(BUSY), in_busy))


def test_the_curve_passes_through_its_trials_and_goes_on_falling():
    falling = curve(0.8, 0.4)
    assert (falling(CALM), falling(BUSY)) == pytest.approx((0.8, 0.4))
    assert 0.8 > falling(BETWEEN) > 0.4 > falling(BUSIER) > 0.3


def test_no_more_is_expected_than_a_trial_gave():
    flat = Probe(torch.full((3, 256, 256), 0.5)).view
    assert curve(0.7, 1.0)(BUSIER) == pytest.approx(1.0)
    assert curve(0.8, 0.4)(flat) == pytest.approx(0.8)


def test_calmness_does_not_depend_on_size():
    tiled = Probe(dead_leaves(256, 0).repeat(1, 2, 3)).view
    assert calmness(tiled) == pytest.approx(calmness(BETWEEN), rel=0.1)
