import numpy as np
import pytest

from grow_core.format.code import correlate, decode, encode
from grow_core.format.constants import GENERATORS


def words(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2**64, count, dtype=np.uint64)


def test_encoding_is_the_circular_convolution_that_the_format_states():
    for word in [0, 1, 2**63, 2**64 - 1, *words(5).tolist()]:
        expected = [
            1 - 2 * (sum((taps >> delay) & (word >> (step - delay) % 64) & 1 for delay in range(9)) % 2)
            for taps in GENERATORS
            for step in range(64)
        ]
        assert encode(np.array([word], np.uint64))[0].tolist() == expected


def test_a_clean_codeword_leads_by_twice_the_free_distance():
    sent = words(8)
    decoded = decode(encode(sent))
    assert [each.word for each in decoded] == sent.tolist()
    assert [each.lead for each in decoded] == pytest.approx([2 * 24] * 8)


def test_decoding_corrects_one_wrong_sign_in_eight():
    sent = words(100)
    soft = encode(sent) + np.random.default_rng(1).normal(0, 0.87, (100, 256)).astype(np.float32)
    assert (np.sign(soft) != encode(sent)).mean() > 0.12
    assert [each.word for each in decode(soft)] == sent.tolist()


def test_no_nearby_word_comes_closer_than_the_lead():
    soft = encode(words(20)) + np.random.default_rng(2).normal(0, 1, (20, 256)).astype(np.float32)
    bursts = [(burst << at | burst >> 64 - at) % 2**64 for burst in range(1, 64, 2) for at in range(64)]
    for row, best in zip(soft, decode(soft), strict=True):
        levels = correlate(np.array([0, *bursts], np.uint64) ^ np.uint64(best.word), row[None])[0]
        assert levels[0] - levels[1:].max() >= best.lead - 1e-3
