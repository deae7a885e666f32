"""Guidance on bare tensors: the schedule, the bounds on growth, and its cost."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from grow_core import GrowError, Key, make_mark, read_picture
from grow_core.guidance.adapter import Compensated
from grow_core.guidance.growth import NOISE_SHARE, Guide, Settings, shares
from grow_core.guidance.network_adapter import NETWORKS, load_networks
from grow_core.guidance.profile import profile_vae
from harness.pictures import as_image, rocket

MARK = make_mark(Key("test", bytes(32)), "mine")
SIGMAS = [14.6, 8.0, 4.0, 2.0, 1.0, 0.5, 0.2, 0.05, 0.0]
CPU = torch.device("cpu")


class Pooling:
    def encode(self, pixels):
        return F.avg_pool2d(pixels, 8) * 8 - 4

    def decode(self, latent):
        return F.interpolate(latent / 8 + 0.5, scale_factor=8, mode="bicubic").clamp(0, 1)


ADAPTER = profile_vae(Pooling(), CPU).adapter


@pytest.fixture(scope="module")
def latent():
    return Pooling().encode(as_image(rocket(512, 512)).movedim(3, 1))


def guide(sigmas=SIGMAS, adapter=ADAPTER, flow=False, painted=None, **settings):
    return Guide(MARK, adapter, Settings(**settings), sigmas, flow, painted)


def held(latent, **options):
    return guide(**options).correct(latent, torch.tensor([0.2]))


def moved(guide, latent, sigma):
    return float((guide.correct(latent, torch.tensor([sigma])) - latent).square().mean().sqrt())


def correlation(latent):
    return read_picture(Pooling().decode(latent)[0], MARK.key).matches[0].correlation


@pytest.mark.parametrize(
    ("settings", "steps", "expected"),
    [
        ({}, 1, "H"),
        ({}, 5, "ggHHH"),
        ({"hold": False}, 6, "ggH..."),
        ({"start_percent": 0.5, "end_percent": 1.0}, 6, "...ggH"),
        ({"start_percent": 0.3, "end_percent": 0.31, "hold": False}, 4, ".H.."),
        ({"start_percent": 0.99, "end_percent": 1.0}, 3, "..H"),
    ],
)
def test_the_window_is_a_share_of_this_runs_steps(settings, steps, expected):
    assert (
        "".join({0: ".", 1: "H"}.get(share, "g") for share in shares(Settings(**settings), steps)) == expected
    )


@pytest.mark.parametrize(
    "settings", [{"strength": -1}, {"strength": float("nan")}, {"start_percent": 0.5}, {"end_percent": 1.1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(GrowError):
        Settings(**settings)


def test_growth_rises_from_the_first_step_to_a_mark_that_reads(latent):
    sizes = [moved(guide(), latent, sigma) for sigma in SIGMAS[:4]]
    assert 0 < sizes[0] < sizes[1] < sizes[2] < sizes[3]
    assert read_picture(Pooling().decode(held(latent))[0], MARK.key).message == "mine"


@pytest.mark.parametrize(("flow", "noise"), [(False, 0.1), (True, 0.1 / 0.9)])
def test_growth_is_capped_by_the_steps_noise(latent, flow, noise):
    late = guide([0.1, 0.08, 0.06, 0.04, 0.0], flow=flow, strength=2)
    assert moved(late, latent, 0.1) == pytest.approx(NOISE_SHARE * noise, rel=1e-3)


def test_steps_outside_the_window_are_untouched(latent):
    window = guide(start_percent=0.25, end_percent=0.5, hold=False)
    assert [moved(window, latent, sigma) > 0 for sigma in SIGMAS[:6]] == [0, 0, 1, 1, 0, 0]


def test_a_call_between_two_sigmas_belongs_to_the_earlier_step(latent):
    assert moved(guide(), latent, 6.0) == moved(guide(), latent, 8.0) != moved(guide(), latent, 4.0)


def test_repeated_steps_do_not_pile_up(latent):
    once = marked = held(latent)
    for _ in range(20):
        marked = held(marked)
    assert (marked - latent).norm() < 1.25 * (once - latent).norm()


def test_what_was_added_can_be_retracted_and_nothing_else_is(latent):
    run = guide()
    marked = run.correct(latent, torch.tensor([0.2]))
    size = (marked - latent).norm()
    for survivor in (marked, latent.lerp(marked, 0.4), latent):
        assert (run.retracted(survivor) - latent).norm() < 0.5 * size


def test_strength_raises_the_mark_and_0_changes_nothing(latent):
    assert correlation(held(latent)) < correlation(held(latent, strength=1.5))
    assert torch.equal(held(latent, strength=0), latent)
    assert not guide(strength=0).finishes


def test_only_a_run_that_is_guided_to_a_clean_end_is_finished():
    assert [run.finishes for run in (guide(), guide(SIGMAS[:4]), guide(hold=False))] == [True, False, False]


def test_a_mask_confines_the_change_and_takes_nothing_back(latent):
    painted = (torch.arange(64) < 40).float().expand(1, 64, 64)
    assert torch.equal(held(latent, painted=painted)[..., 40:], latent[..., 40:])
    strong = held(latent, strength=3.0)
    assert correlation(held(strong, painted=painted)) > 0.98 * correlation(strong)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_step_stays_on_its_device_and_reads_no_value_back(dtype):
    """The meta device holds no values, so anything that would make a GPU wait fails on it."""
    x0 = torch.empty(2, 4, 40, 56, dtype=dtype, device="meta")
    run = guide(adapter=load_networks("sd15", x0.device).quick, painted=torch.empty(2, 40, 56, device="meta"))
    corrected = run.correct(x0, torch.empty(2, device="meta"))
    assert (corrected.device, corrected.dtype, corrected.shape) == (x0.device, dtype, x0.shape)


@pytest.mark.parametrize("name", [*NETWORKS, "linear"])
def test_a_guided_call_is_at_most_200_operations(latent, name):
    """On a GPU each costs a launch, and launches are nearly all of a call's time."""
    operations = []

    class Counter(TorchDispatchMode):
        def __torch_dispatch__(self, operation, _, arguments=(), named=None):
            operations.append(operation)
            return operation(*arguments, **named or {})

    run = guide() if name == "linear" else guide(adapter=Compensated(load_networks(name, CPU).quick, 0.6))
    x0, sigma = latent if name == "linear" else F.pad(latent, (0, 0, 0, 0, 0, 1)), torch.ones(1)
    with torch.inference_mode():  # as the host runs it
        run.correct(x0, sigma)
        with Counter():
            run.correct(x0, sigma)
    assert 50 < len(operations) <= 200
