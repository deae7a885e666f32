"""Guidance on bare tensors: the schedule, and the bounds on growth."""

import pytest
import torch
import torch.nn.functional as F

from benchmarks.settings import SETTINGS
from grow_core import GrowError, Guide, Key, Settings, family_for, make_mark, measure
from grow_core.embed.guidance import NOISE_SHARE, check_still, inherits, shares, shortfall
from grow_core.signal.resample import resample
from harness.pictures import as_image, rocket

RGB = [[0.25, 0, 0], [0, 0.25, 0], [0, 0, 0.25], [0.1, -0.1, 0]]
FAMILY = family_for(["Flux"], RGB)
MARK = make_mark(Key("test", bytes(32)), "mine")
SIGMAS = [14.6, 8.0, 4.0, 2.0, 1.0, 0.5, 0.2, 0.05, 0.0]


@pytest.fixture(scope="module")
def latent():
    colours = F.avg_pool2d(as_image(rocket(512, 512)).movedim(3, 1), 8) * 8 - 4
    return F.pad(colours, (0, 0, 0, 0, 0, 1))


def guide(sigmas=SIGMAS, family=FAMILY, flow=False, mask=None, **settings):
    return Guide(MARK, family, Settings(**settings), sigmas, flow, mask)


def moved(guide, latent, sigma):
    return float((guide.correct(latent, torch.tensor([sigma])) - latent).square().mean().sqrt())


def level(latent):
    return measure(latent, MARK, FAMILY)[0].level


@pytest.mark.parametrize(
    ("settings", "steps", "expected"),
    [
        ({}, 1, "H"),
        ({}, 2, "gH"),
        ({}, 5, "gggHH"),
        ({"hold": False}, 4, "gg.."),
        ({"start_percent": 0.5, "end_percent": 1.0}, 6, "...ggH"),
        ({"start_percent": 0.3, "end_percent": 0.31, "hold": False}, 4, ".g.."),
        ({"start_percent": 0.99, "end_percent": 1.0}, 3, "..H"),
    ],
)
def test_the_window_is_a_share_of_this_runs_steps_and_the_last_only_holds(settings, steps, expected):
    plan = shares(Settings(**settings), range(steps, -1, -1))
    assert "".join({0: ".", 1: "H"}.get(share, "g") for share in plan) == expected


@pytest.mark.parametrize(
    "settings", [{"strength": -1}, {"strength": float("nan")}, {"start_percent": 0.5}, {"end_percent": 1.1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(GrowError):
        Settings(**settings)


def test_growth_rises_from_the_first_step_and_stays_under_the_final_mark(latent):
    *growth, final = (moved(guide(), latent, sigma) for sigma in SIGMAS[:5])
    assert 0 < growth[0] < growth[-1] < final


@pytest.mark.parametrize(("flow", "noise"), [(False, 0.1), (True, 0.1 / 0.9)])
def test_growth_is_capped_by_the_steps_noise(latent, flow, noise):
    late = guide([0.1, 0.05, 0.0], flow=flow)
    assert moved(late, latent, 0.1) == pytest.approx(NOISE_SHARE * noise, rel=1e-3)


def test_steps_outside_the_window_are_untouched(latent):
    against = 2 * latent - guide().finish(latent)
    window = guide(start_percent=0.25, end_percent=0.5, hold=False)
    assert [moved(window, against, sigma) > 0 for sigma in SIGMAS[:6]] == [0, 0, 1, 1, 0, 0]


def test_a_call_between_two_sigmas_belongs_to_the_earlier_step(latent):
    assert moved(guide(), latent, 6.0) == moved(guide(), latent, 8.0) != moved(guide(), latent, 4.0)


def test_repeated_steps_do_not_pile_up(latent):
    once = marked = guide().finish(latent)
    for _ in range(20):
        marked = guide().correct(marked, torch.tensor([0.05]))
    assert (marked - latent).norm() < 1.15 * (once - latent).norm()


def test_strength_raises_the_margin(latent):
    levels = [level(guide(strength=strength).finish(latent)) for strength in (0.5, 1.0, 1.5)]
    assert level(latent) < levels[0] < levels[1] < levels[2]


@pytest.mark.parametrize("unfinished", [guide(SIGMAS[:4]), guide(hold=False)])
def test_only_a_held_run_that_ends_clean_is_topped_up(latent, unfinished):
    assert measure(guide().finish(latent), MARK, FAMILY)[0].marked
    assert unfinished.finish(latent) is latent


def test_a_mask_confines_the_change_and_takes_nothing_back(latent):
    mask = (torch.arange(64) < 40).float().expand(1, 1, 64, 64)
    assert torch.equal(guide(mask=mask).finish(latent)[..., 40:], latent[..., 40:])
    strong = guide(strength=2.0).finish(latent)
    assert level(guide(mask=mask).finish(strong)) > 0.95 * level(strong)


def test_a_small_repair_inherits_only_a_mark_that_is_there(latent):
    small = (torch.arange(64) < 6).float().expand(1, 1, 64, 64)
    marked = guide().finish(latent)
    assert "covers 9%" in shortfall(FAMILY, latent.shape, small)
    assert inherits(marked, small, MARK, FAMILY)
    assert not inherits(marked, 1 - small, MARK, FAMILY)
    assert not inherits(latent, small, MARK, FAMILY)


@pytest.mark.parametrize("name", ["Flux", "SD15"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_step_stays_on_its_device_and_reads_no_value_back(name, dtype):
    """The meta device holds no values, so anything that would make a GPU wait fails on it."""
    x0 = torch.empty(2, 4, 40, 56, dtype=dtype, device="meta")
    run = guide(family=family_for([name], RGB), mask=torch.empty_like(x0))
    corrected = run.correct(x0, torch.empty(2, device="meta"))
    assert (corrected.device, corrected.dtype, corrected.shape) == (x0.device, dtype, x0.shape)


@pytest.mark.parametrize(("shape", "reason"), [((1, 16, 2, 64, 64), "video"), ((1, 1, 4096), "not one")])
def test_only_stills_are_guided(shape, reason):
    check_still((1, 16, 1, 64, 64))
    with pytest.raises(GrowError, match=reason):
        check_still(shape)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("side", [192, 384])
def test_a_step_does_not_overshoot_where_a_cell_spans_several_samples(name, side):
    family, mark = SETTINGS[name].family, make_mark(Key("test", b"zoom"), "@ada")
    latent = resample(torch.randn(1, 4, 24, 24, generator=torch.Generator().manual_seed(0)), (side, side)) / 2
    latent += 0.3 * torch.randn(latent.shape, generator=torch.Generator().manual_seed(1))
    guide = Guide(mark, family, Settings(), [1.0, 0.0])
    stepped = measure(guide.correct(latent, torch.ones(1)), mark, family)[0]
    finished = measure(guide.finish(latent), mark, family)[0]
    assert finished.marked
    assert stepped.level < 1.25 * finished.level
