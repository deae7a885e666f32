"""Every stock way to sample ends with a marked picture."""

import itertools
import re
from unittest import mock

import pytest
import torch

from tests.nodes.studio import MESSAGE, PIXELS, Studio, distance, said, z_score

both_samplings = pytest.mark.parametrize("sampling", ["EPS", "FLOW"])


def choices():
    from comfy.samplers import KSampler

    return KSampler.SAMPLERS, KSampler.SCHEDULERS


def outcome(studio, **settings):
    """A stock sampler may fail by itself, on a flow or at few steps. Then GROW must fail alike, or own up."""
    try:
        latent = studio.guided(**settings)
    except Exception as error:
        with pytest.raises(type(error), match=re.escape(str(error))):
            studio.stock(**settings)
        return "raises without GROW too"
    if not said(studio.status, "warning"):
        return "marked" if studio.read(latent) == [MESSAGE] else "silently unmarked"
    return (
        "not marked"
        if distance(studio.stock(**settings), studio.encode()) < 0.1
        else "noise without GROW too"
    )


@both_samplings
@pytest.mark.parametrize("steps", [1, 4, 9])
def test_every_sampler_and_scheduler_marks(host, keys, sampling, steps):
    studio = Studio(host, size=(256, 256), sampling=sampling, spread=0.02)
    samplers, schedulers = choices()
    runs = [("sampler_name", name) for name in samplers] + [("scheduler", name) for name in schedulers]
    scales = itertools.cycle([1, 8] if sampling == "EPS" else [8, 1])
    common = {"steps": steps, "positive": host.call("StandInConditioning", shift=0.001)}
    outcomes = {run[1]: outcome(studio, **dict([run]), cfg=next(scales), **common) for run in runs}
    assert {name: each for name, each in outcomes.items() if each != "marked" and "too" not in each} == {}
    assert {outcomes[name] for name in ("euler", "euler_ancestral", "dpmpp_2m", "simple")} == {"marked"}


def growth(host, studio, patched, **run):
    """The payload's z-score in the latent, and the power of its detail over the stock run's.

    The run ends a step early, so that there is no finish.
    """
    run |= {"cfg": 1, "end_at_step": run["steps"] - 1, "return_with_leftover_noise": "enable"}
    ours, stock = (studio.stock("KSamplerAdvanced", model=model, **run) for model in (patched, studio.model))
    power = ((ours["samples"].diff().norm() / stock["samples"].diff().norm()) ** 2).item()
    return z_score(host, studio.decode(ours), studio.key), power


@pytest.mark.parametrize("denoiser", ["trained, EPS", "exact, flow"])
def test_every_sampler_grows_the_mark_and_none_adds_to_the_detail(host, keys, denoiser):
    """Handed a corrected x0, some multistep samplers gave hundreds of times the power."""
    if denoiser == "trained, EPS":
        studio = Studio(host, "SD15", (384, 384)).with_painter("sd15")
    else:
        studio = Studio(host, "SD15", image=torch.full((1, 384, 384, 3), 0.5), sampling="FLOW", spread=0.5)
    patched = studio.patched()
    runs = {
        name: growth(host, studio, patched, sampler_name=name, steps=8, scheduler="simple")
        for name in choices()[0]
    }
    assert {name: power for name, (_, power) in runs.items() if not 0.7 < power < 1.2} == {}
    assert runs["dpmpp_2m"][1] == pytest.approx(1, abs=0.05)  # only fresh noise costs any detail
    # At so few steps, this one's extrapolation passes for fresh noise, and the finish has to add the mark.
    assert {name for name, (z, _) in runs.items() if z < 6} <= {"dpmpp_3m_sde", "dpmpp_3m_sde_gpu"}


@pytest.mark.parametrize("sampler_name", ["euler", "euler_ancestral_cfg_pp", "dpmpp_sde"])
def test_strength_0_is_the_stock_sampler_and_makes_no_key(host, no_keys, events, sampler_name):
    studio = Studio(host, spread=0.3)
    stock = studio.stock(sampler_name=sampler_name)["samples"]
    assert torch.equal(studio.guided(sampler_name=sampler_name, strength=0)["samples"], stock)
    off = studio.patched(strength=0)
    for _ in range(2):
        assert torch.equal(studio.stock(model=off, sampler_name=sampler_name)["samples"], stock)
    assert "adds no mark" in said(studio.status, "warning")
    assert said(events, "warning").count("adds no mark") == 2
    assert no_keys.names() == []


def test_the_patch_and_the_sampler_give_one_result_and_leave_the_model_alone(host, keys, events):
    studio = Studio(host, spread=0.1)
    before, patched = studio.stock()["samples"], studio.patched()
    guided = studio.guided()["samples"]
    for _ in range(2):
        assert torch.equal(studio.stock(model=patched)["samples"], guided)
    assert torch.equal(studio.stock()["samples"], before)
    assert [event["level"] for event in events] == ["ok", "ok"]


def test_the_sampler_has_ksamplers_inputs_in_their_order(host):
    stock, ours = (
        host.nodes.NODE_CLASS_MAPPINGS[name].INPUT_TYPES()["required"]
        for name in ("KSampler", "GROWGuidedKSampler")
    )
    assert list(ours) == [*stock, "key", "strength", "start_percent", "end_percent", "hold"]
    assert list(host.nodes.NODE_CLASS_MAPPINGS["GROWGuidedKSampler"].INPUT_TYPES()["optional"]) == ["vae"]
    for name, (_, options) in stock.items():
        assert {**options, "tooltip": ""}.items() <= {**ours[name][1], "tooltip": ""}.items()


@pytest.mark.parametrize("sampler_name", ["euler", "euler_cfg_pp"])
@pytest.mark.parametrize("guider", ["BasicGuider", "CFGGuider", "DualCFGGuider", "PerpNegGuider"])
def test_every_stock_guider_marks(host, studio, guider, sampler_name):
    model, empty, prompt = studio.patched(), studio.text, host.call("StandInConditioning", shift=0.01)
    prompts = {
        "BasicGuider": {"conditioning": prompt},
        "CFGGuider": {"positive": prompt, "negative": empty},
        "DualCFGGuider": {"cond1": prompt, "cond2": empty, "negative": empty},
        "PerpNegGuider": {"positive": prompt, "negative": empty, "empty_conditioning": empty},
    }
    output, denoised = host.call(
        "SamplerCustomAdvanced",
        noise=host.call("RandomNoise"),
        guider=host.call(guider, model=model, **prompts[guider]),
        sampler=host.call("KSamplerSelect", sampler_name=sampler_name),
        sigmas=host.call("BasicScheduler", model=model, steps=4, scheduler="normal"),
        latent_image=studio.empty,
    )
    assert studio.read(output) == studio.read(denoised) == [MESSAGE]


@pytest.mark.parametrize("window", [{}, {"start_percent": 0.5, "end_percent": 1.0}])
def test_the_finish_marks_whatever_grew(studio, window):
    assert studio.read(studio.guided(hold=False, **window)) == [MESSAGE]


def test_the_card_says_how_much_grew(host, keys):
    shares = []
    for spread in (0, 0.5):
        studio = Studio(host, "SD15", image=torch.full((1, 512, 512, 3), 0.5), spread=spread)
        studio.guided()
        shares.append(int(re.search(r"(\d+)% of it grew", said(studio.status, "ok"))[1]))
    assert shares[0] < 15 and shares[1] > 90
    assert sorted(entry.grown for entry in keys.load("default").record.page()) == [False, True]


@pytest.mark.parametrize("when", ["profiling", "finishing"])
@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_running_out_of_memory_keeps_the_render_and_says_so(host, keys, when, error):
    studio = Studio(host, "Flux", vae=host.call("StandInVAE", latent_format="Flux"))
    if when == "finishing":
        studio.patched()
    with mock.patch.object(studio.vae, "encode", side_effect=error):
        assert distance(studio.guided(), studio.stock()) < 1e-5
    assert re.search("NOT MARKED.*memory.*GROW Save Image", said(studio.status, "warning"))
    assert not said(studio.status, "ok")
    assert studio.read(studio.guided()) == [MESSAGE]


def test_a_faint_mark_is_not_called_marked(host, keys):
    studio = Studio(host, "Flux")
    studio.guided(strength=0.2)
    assert "Raise the strength" in said(studio.status, "warning")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"denoise": 0.0}, "Denoise 0"),
        ({"start_percent": 0.6}, "start_percent must be below"),
        ({"latent_image": {"samples": torch.zeros(1, 3, 128, 128)}}, "too small.*GROW Mark Image"),
    ],
)
def test_a_run_that_cannot_mark_is_refused_before_it_starts(host, no_keys, refused, settings, reason):
    studio = Studio(host)
    studio.model.model._predict = lambda *_: pytest.fail("The model was called.")
    with refused(reason):
        studio.guided(**settings)
    assert no_keys.names() == []


def test_nan_in_one_picture_is_reported_and_spares_the_others(host, studio):
    centres = torch.cat([studio.encode()["samples"]] * 2)
    centres[0, 0, 5, 5] = torch.nan
    model = host.call("StandInModel", latent={"samples": centres}, latent_format=PIXELS)
    latent = studio.guided(model=model, latent_image={"samples": torch.zeros_like(centres)})
    assert "Picture 1 of 2: NOT MARKED. It has NaN" in said(studio.status, "warning")
    assert latent["samples"].isnan().sum() == 1
    assert studio.read({"samples": latent["samples"][1:]}) == [MESSAGE]


def test_a_run_after_an_interruption_is_as_if_there_was_none(host, keys):
    import comfy.model_management as management

    studio = Studio(host, spread=0.1)
    patched, network = studio.patched(), studio.model.model
    whole, predict = studio.stock(model=patched)["samples"], network._predict

    def interrupted(scaled, sigma, *rest):
        if sigma[0] < 2:
            raise management.InterruptProcessingException
        return predict(scaled, sigma, *rest)

    network._predict = interrupted
    with pytest.raises(management.InterruptProcessingException):
        studio.stock(model=patched)
    network._predict = predict
    assert torch.equal(studio.stock(model=patched)["samples"], whole)
