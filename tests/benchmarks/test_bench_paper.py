import pytest
import torch
from scipy.fft import dctn

from benchmarks import paper

BITS = [1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 0, 1, 0, 1, 1, 0]
LATENT, NOISE = torch.randn(2, 1, 4, 64, 48, generator=torch.Generator().manual_seed(0))


def test_reads_through_noise_with_its_key_only():
    worn = paper.embed(LATENT, BITS, key=1) + 0.5 * NOISE
    assert paper.extract(worn, key=1) == BITS
    assert paper.extract(worn, key=2) != BITS


def test_overwrites_the_mid_band_and_nothing_else():
    before, after = (
        dctn(x.numpy(), axes=(2, 3), norm="ortho") for x in (LATENT, paper.embed(LATENT, BITS, 1))
    )
    assert abs(after[..., 12:32, 9:24]) == pytest.approx(paper.ALPHA, abs=1e-4)
    after[..., 12:32, 9:24] = before[..., 12:32, 9:24]
    assert after == pytest.approx(before, abs=1e-4)
