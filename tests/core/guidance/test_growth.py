"""Growth on bare tensors. For white latents the denoiser is exact, and so is what should come out."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from grow_core import GrowError, Key, make_mark
from grow_core.guidance import Guide, Run, Settings
from grow_core.guidance.carriers import Carriers, Direction
from grow_core.guidance.growth import noise_loss, noise_loss_gradient, target_for
from harness.stand_in.posterior import posterior_mean
from tests.core.guidance.painted import SIGMAS, euler, guided

MARK = make_mark(Key("test", bytes(32)), "mine")
DIRECTION = Direction(torch.full((1, 4, 1, 1), 0.5), 8)
TURNED = math.sqrt(2 / math.pi)  # the mean size of a unit normal


def white(x, sigma):
    return posterior_mean(x, sigma, 0.0, 1.0)


def noise_of(*size, batch=1):
    return torch.randn(batch, 4, *size, generator=torch.Generator().manual_seed(0))


def guide_for(noise, sigmas=SIGMAS, source=None, painted=None, prompt="", **settings):
    source = torch.zeros_like(noise) if source is None else source
    return Guide(MARK, DIRECTION, Settings(**settings), Run(source, noise, sigmas, False, painted, prompt))


def sampled(size=(64, 64), eta=0.0, **options):
    """The guided latent, the unguided one, and the carriers."""
    noise = noise_of(*size)
    guide = guide_for(noise, **options)
    ours, stock = (euler(model, SIGMAS[0] * noise, SIGMAS, eta) for model in (guided(guide, white), white))
    return ours, stock, Carriers(DIRECTION, MARK, noise.shape, guide.shifts)


def agreement(ours, stock, carriers):
    """The carriers' mean along the message and their power, both over the unguided run's."""
    ours, stock = (carriers(latent) * carriers.signs for latent in (ours, stock))
    count = carriers.signs.abs().sum()
    return float(ours.sum() / count.sqrt() / stock.norm()), float((ours.norm() / stock.norm()) ** 2)


@pytest.mark.parametrize(
    ("settings", "steps", "expected"),
    [
        ({}, 1, range(1)),
        ({}, 5, range(3)),
        ({"start_percent": 0.5, "end_percent": 1.0}, 6, range(3, 6)),
        ({"start_percent": 0.3, "end_percent": 0.31}, 4, range(1, 2)),
        ({"start_percent": 0.99, "end_percent": 1.0}, 3, range(2, 3)),
    ],
)
def test_the_window_is_a_share_of_this_runs_steps(settings, steps, expected):
    assert Settings(**settings).window(steps) == expected


@pytest.mark.parametrize(
    "settings", [{"strength": -1}, {"strength": float("nan")}, {"start_percent": 0.5}, {"end_percent": 1.1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(GrowError):
        Settings(**settings)


@pytest.mark.parametrize("size", [(64, 64), (40, 100)])
def test_the_closed_form_gradient_is_autograds(size):
    noise = noise_of(*size, batch=2).requires_grad_()
    carriers = Carriers(DIRECTION, MARK, noise.shape, torch.tensor([[70], [3000]]))
    coefficients = carriers(noise)
    noise_loss(coefficients, target_for(coefficients.detach(), carriers.signs), carriers.signs).backward()
    gradient = carriers.adjoint(noise_loss_gradient(coefficients.detach(), carriers.signs))
    assert noise.grad.std() > 0.1
    torch.testing.assert_close(gradient, noise.grad, atol=1e-5, rtol=0)


def test_under_euler_the_guide_is_the_papers_step_on_x0():
    """Against x0 ← x0 − η ∇L, handed to the sampler, on a model that gives one picture whatever x is."""
    noise, sigmas, picture, seen = noise_of(64, 64), [8.0, 4.0, 2.0], 0.3 * noise_of(64, 64).flip(2), []
    guide = guide_for(noise, sigmas, start_percent=0.5, end_percent=1)
    euler(guided(guide, lambda x, _: seen.append(x) or picture), picture + 8 * noise, sigmas)

    carriers, implied = Carriers(DIRECTION, MARK, noise.shape, guide.shifts), noise.clone().requires_grad_()
    noise_loss(carriers(implied), target_for(carriers(noise), carriers.signs), carriers.signs).backward()
    corrected = picture - implied.grad / (1 / 4 - 1 / 8)
    expected = euler(lambda *_: corrected, picture + 8 * noise, sigmas[:2])
    assert (seen[1] - (picture + 4 * noise)).std() > 1
    assert (seen[1] - expected).std() < 0.02


@pytest.mark.parametrize("strength", [1, 4])
def test_only_signs_change_at_any_strength(strength):
    ours, stock, carriers = sampled((128, 64), strength=strength)
    on = carriers.signs != 0
    torch.testing.assert_close(
        carriers(ours), (carriers(stock).abs() * carriers.signs).where(on, carriers(stock)), atol=1e-3, rtol=0
    )
    assert on.sum() / 2 == pytest.approx(2304, rel=0.05)  # the pilot adds a few carriers, and cancels a few
    torch.testing.assert_close(ours[:, 0] - ours[:, 1], stock[:, 0] - stock[:, 1], atol=1e-4, rtol=0)


def test_a_lower_strength_goes_part_of_the_way_with_the_same_power():
    assert agreement(*sampled((128, 128), strength=0.5)) == pytest.approx((TURNED / 2, 1), abs=0.04)


def test_hold_keeps_the_message_in_fresh_noise_and_neither_way_adds_power():
    held, dropped = (
        agreement(*sampled((128, 128), eta=1, hold=hold, end_percent=0.2)) for hold in (True, False)
    )
    assert held[0] > 0.7 > 0.4 > dropped[0]
    # Damped steps leave white latents a little less power. Trained denoisers make that up.
    assert 0.88 < held[1] <= 1 and dropped[1] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("size", [(40, 48), (72, 100), (200, 200)])
def test_cut_tiles_and_larger_cells_keep_their_power(size):
    ours, stock, carriers = sampled(size)
    along, power = agreement(ours, stock, carriers)
    assert along > 0.45
    assert power == pytest.approx(1, abs=0.08)


def test_a_mask_confines_the_change_and_drains_nothing():
    ours, stock, carriers = sampled((64, 128), painted=(torch.arange(128) < 90).float().expand(1, 64, -1))
    assert torch.equal(ours[..., 90:], stock[..., 90:])
    along, power = agreement(ours, stock, carriers)
    assert (along, power) == pytest.approx((TURNED * 90 / 128, 1), abs=0.07)


def test_a_run_that_is_split_grows_as_one_that_is_not():
    noise, (whole, _, _) = noise_of(64, 64), sampled()
    first = guide_for(noise, SIGMAS[:4])
    x = euler(guided(first, white), SIGMAS[0] * noise, SIGMAS[:4])
    x = x + first.unfinished(x, SIGMAS[3])
    second = guide_for(torch.zeros_like(noise), SIGMAS[3:], source=x)
    assert torch.equal(first.shifts, second.shifts)
    assert (euler(guided(second, white), x, SIGMAS[3:]) - whole).std() < 0.02


def test_the_shift_follows_the_seed_and_the_prompt_but_not_the_place_in_a_batch():
    noise = noise_of(64, 64, batch=2)
    both, second, other = guide_for(noise), guide_for(noise[1:]), guide_for(noise[1:], prompt="edition 2")
    assert both.shifts[0] != both.shifts[1] == second.shifts[0] != other.shifts[0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_handed_on(dtype):
    noise = noise_of(64, 64)
    shown = guide_for(noise).predict(lambda x: x, (SIGMAS[0] * noise).to(dtype), torch.tensor(SIGMAS[:1]))
    assert shown.dtype == dtype
    assert 0.5 < F.cosine_similarity(shown.float().flatten(), noise.flatten(), 0) < 0.95


def test_a_guided_call_is_at_most_60_operations():
    """On a GPU each costs a launch, and launches are nearly all of a call's time."""
    operations = []

    class Counter(TorchDispatchMode):
        def __torch_dispatch__(self, operation, _, arguments=(), named=None):
            operations.append(operation)
            return operation(*arguments, **named or {})

    with torch.inference_mode():  # as the host runs it
        x, sigma = noise_of(64, 64), torch.tensor([0.9])
        guide = Guide(MARK, DIRECTION, Settings(), Run(x, x, SIGMAS, flow=True))
        guide.predict(lambda shown: shown, x, sigma)
        with Counter():
            guide.predict(lambda shown: shown, x, sigma)
    assert 20 < len(operations) <= 60
