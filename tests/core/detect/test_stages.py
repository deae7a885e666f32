"""The shares of the false-match bound."""

import pytest

from grow_core.detect.stages import SHARES


def test_the_stages_share_one_chance_of_a_false_match():
    assert min(SHARES.values()) > 0
    assert sum(SHARES.values()) == pytest.approx(1)
