"""The DCT loss, against autograd and against SciPy's DCT."""

import numpy as np
import pytest
import torch
from scipy.fft import dctn

from grow_core import Key
from grow_core.embed.loss import DeadZone, Scores, dct_loss, dct_loss_gradient
from grow_core.format.constants import CARRIERS_PER_BIT, TILE
from grow_core.format.pattern import pattern_for
from grow_core.signal.projection import Projection

PATTERN = pattern_for(Key("test", b"loss"), torch.device("cpu"))


def zone(least, most, scatter):
    return DeadZone(torch.full((2, 2), least), torch.full((2, 2), most), *torch.full((2, 2, 1), scatter))


def evidence(seed, size=(50, 90)):
    cells = torch.randn(2, *size, generator=torch.Generator().manual_seed(seed))
    return cells / cells.norm(dim=(1, 2), keepdim=True)


@pytest.mark.parametrize("bounds", [(12.0, 14.0, 1.3), (-9.0, -8.0, 0.0), (-50.0, 50.0, 0.5)])
@pytest.mark.parametrize("seed", range(3))
def test_the_closed_form_gradient_is_autograds(seed, bounds):
    cells = evidence(seed).requires_grad_()
    projection = Projection(cells.detach(), PATTERN)
    (expected,) = torch.autograd.grad(dct_loss(Scores.of(projection(cells)), zone(*bounds)).sum(), cells)
    gradient = projection.adjoint(dct_loss_gradient(Scores.of(projection(cells.detach())), zone(*bounds)))
    assert expected.abs().mean() > 1
    torch.testing.assert_close(gradient, expected, atol=1e-3, rtol=1e-4)


def test_one_unit_step_reaches_the_dead_zone_where_the_loss_is_zero():
    projections, wanted = (
        torch.randn(2, 257, generator=torch.Generator().manual_seed(0)),
        zone(12.0, 14.0, 1.3),
    )
    stepped = projections - dct_loss_gradient(Scores.of(projections), wanted)
    assert (dct_loss(Scores.of(stepped), wanted) < 1e-3 * dct_loss(Scores.of(projections), wanted)).all()
    assert not dct_loss(Scores.of(stepped), zone(11.0, 14.0, 2.0)).any()


def test_each_carrier_is_a_signed_sum_of_dct_coefficients():
    spectra = dctn(PATTERN.carriers.view(-1, TILE, TILE).numpy(), axes=(1, 2), norm="ortho")
    used = np.abs(spectra) > 1e-2
    assert set(used.sum((1, 2))) == {CARRIERS_PER_BIT}
    assert used.sum(0).max() == 1
