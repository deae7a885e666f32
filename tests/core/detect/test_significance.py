import itertools
import math

import numpy as np
import pytest

from grow_core import Key
from grow_core.detect.significance import judge, judge_blend, log_tail
from grow_core.format.code import encode
from grow_core.format.payload import to_word

SIGNS = np.random.default_rng(0).choice(np.float32([-1, 1]), (5, 256))
KEY = Key("test", b"verdict")
IDS = np.array([to_word(KEY, str(number)) for number in range(1000)], np.uint64)
NONE = IDS[:0]


def received(word, noise, seed, octave=0):
    clean = encode(np.array([word], np.uint64))[0] * SIGNS[octave]
    return clean + np.random.default_rng(seed).normal(0, noise, 256).astype(np.float32)


@pytest.mark.parametrize("weights", [np.ones(12), np.geomspace(1, 0.01, 12), np.r_[1, 1, np.zeros(10)]])
def test_the_tail_bound_is_above_the_exact_tail(weights):
    soft = weights / np.linalg.norm(weights)
    sums = np.array(list(itertools.product([-1, 1], repeat=12))) @ soft
    for z_score in np.linspace(0.1, sums.max() - 1e-9, 40):
        assert (sums >= z_score).mean() <= math.exp(log_tail(soft, z_score)) * (1 + 1e-6)


def test_a_known_word_reads_through_noise_that_hides_it_from_a_blind_read():
    soft = received(IDS[7], 1.9, seed=1, octave=2)
    verdict = judge(soft, SIGNS, IDS, search=True)
    assert (verdict.found, verdict.word, verdict.octave) == (True, IDS[7], 2)
    assert not judge(soft, SIGNS, NONE, search=True).found


def test_an_id_missing_from_the_ledger_is_never_read_as_its_neighbour():
    outcomes = set()
    for number, noise in enumerate(np.linspace(0.2, 2.0, 250)):
        verdict = judge(received(IDS[number], noise, number), SIGNS, np.delete(IDS, number), search=True)
        assert verdict.word in (None, IDS[number])
        outcomes.add((verdict.found, verdict.word is not None))
    assert outcomes == {(True, True), (True, False), (False, False)}


def test_two_words_of_equal_strength_give_no_text():
    verdict = judge(received(IDS[1], 0, 0) + received(IDS[2], 0, 0), SIGNS, IDS, search=True)
    assert verdict.found
    assert verdict.word is None


def test_a_blend_gives_each_of_its_words_and_never_another():
    counts = set()
    for seed, noise in enumerate(np.linspace(0.1, 2.5, 40)):
        soft = received(IDS[seed], noise, seed) + received(IDS[-1 - seed], 0, 0)
        words = {verdict.word for verdict in judge_blend(soft, SIGNS, IDS, True, 0.1)} - {None}
        assert words <= {IDS[seed], IDS[-1 - seed]}
        counts.add(len(words))
    assert {0, 2} <= counts


def test_an_attempt_pays_for_its_share():
    soft = received(IDS[0], 1.5, 0)
    whole, part = (judge(soft, SIGNS, IDS, True, share).p_value for share in (1, 0.01))
    assert part / whole == pytest.approx(100)


def test_a_listed_word_one_bit_from_the_true_one_does_not_win():
    verdict = judge(received(IDS[3], 0.5, 0), SIGNS, IDS[3:4] ^ np.uint64(1), search=True)
    assert verdict.word == IDS[3]


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_soft_values_without_information_are_not_found(value):
    assert judge(np.full(256, value, np.float32), SIGNS, IDS, search=True).p_value == 1


def test_a_few_huge_soft_values_are_no_evidence():
    soft = np.zeros(256, np.float32)
    soft[:30] = received(IDS[0], 0, 0)[:30]
    assert not judge(soft, SIGNS, IDS, search=True).found
