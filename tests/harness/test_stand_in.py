import pytest
import torch

from harness.pictures import as_image, astronaut
from harness.stand_in import taef2
from harness.stand_in.posterior import posterior_mean

FAMILIES = {  # the latent of a 64 × 96 picture
    "SD15": (4, 12, 8),
    "SDXL": (4, 12, 8),
    "SD3": (16, 12, 8),
    "Flux": (16, 12, 8),
    "Wan21": (16, 1, 12, 8),
    "Flux2": (128, 6, 4),
    "Wan22": (48, 1, 6, 4),
    "HunyuanImage21": (64, 3, 2),
    "ChromaRadiance": (3, 96, 64),
}


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def stand_in(host, centre, **settings):
    return host.call("StandInModel", latent={"samples": centre}, **settings)


def sample(host, model, shape, **settings):
    text = host.call("StandInConditioning")
    empty = {"samples": torch.zeros(shape)}
    latent = host.call("KSampler", model=model, positive=text, negative=text, latent_image=empty, **settings)
    return latent["samples"]


@pytest.mark.parametrize(("flow", "alpha"), [(False, 1.0), (True, 0.4)])
def test_the_posterior_error_has_no_bias_and_nothing_left_to_learn_from_x(flow, alpha):
    deviation, added = noise(2, 200_000)
    clean = 2 + 0.5 * deviation
    x = alpha * clean + 0.6 * added
    error = clean - posterior_mean(x, 0.6, 2.0, 0.5, flow)
    assert abs(error.mean()) < 0.005
    assert abs((error * (x - x.mean())).mean()) < 0.005


@pytest.mark.parametrize("sampling", ["EPS", "FLOW"])
def test_every_stock_sampler_ends_on_each_items_centre(host, sampling):
    from comfy.samplers import SAMPLER_NAMES

    centre = noise(2, 4, 8, 8)
    model = stand_in(host, centre, sampling=sampling)
    results = {name: sample(host, model, centre.shape, sampler_name=name, steps=6) for name in SAMPLER_NAMES}
    missed = {name for name, result in results.items() if not torch.allclose(result, centre, atol=0.05)}
    assert missed <= {"dpm_fast", "dpm_adaptive"}  # these two leave noise


@pytest.mark.parametrize("sampling", ["EPS", "FLOW"])
def test_samples_have_the_spread_asked_for(host, sampling):
    model = stand_in(host, torch.zeros(1, 4, 8, 8), sampling=sampling, spread=0.5)
    result = model.model.process_latent_in(sample(host, model, (2, 4, 32, 48), steps=100))
    assert result.std() == pytest.approx(0.5, rel=0.06)


@pytest.mark.parametrize("cache", ["EasyCache", "LazyCache"])
def test_the_step_caches_skip_calls(host, cache):
    model = stand_in(host, noise(1, 4, 16, 16), sampling="FLOW", spread=0.5)
    predict, calls = model.model._predict, []
    model.model._predict = lambda *args: calls.append(1) or predict(*args)
    result = sample(host, host.call(cache, model=model, reuse_threshold=1.0), (1, 4, 16, 16), steps=30, cfg=1)
    assert result.isfinite().all()
    assert 0 < len(calls) < 30


@pytest.mark.parametrize("guider", ["BasicGuider", "CFGGuider", "DualCFGGuider", "PerpNegGuider"])
def test_every_stock_guider_follows_the_prompt(host, guider):
    model = stand_in(host, torch.zeros(1, 4, 8, 8))
    prompt, empty = host.call("StandInConditioning", shift=0.1), host.call("StandInConditioning")
    prompts = {
        "BasicGuider": {"conditioning": prompt},
        "CFGGuider": {"positive": prompt, "negative": empty},
        "DualCFGGuider": {"cond1": prompt, "cond2": empty, "negative": empty},
        "PerpNegGuider": {"positive": prompt, "negative": empty, "empty_conditioning": empty},
    }
    result, _ = host.call(
        "SamplerCustomAdvanced",
        noise=host.call("RandomNoise"),
        guider=host.call(guider, model=model, **prompts[guider]),
        sampler=host.call("KSamplerSelect"),
        sigmas=host.call("BasicScheduler", model=model, steps=4),
        latent_image={"samples": torch.zeros(1, 4, 8, 8)},
    )
    shift = model.model.process_latent_in(result["samples"]).mean()
    assert shift == pytest.approx(0.1 if guider == "BasicGuider" else 0.8, abs=1e-3)


@pytest.mark.parametrize(("family", "shape"), FAMILIES.items())
def test_each_family_paints_its_pictures(host, family, shape):
    image = as_image(astronaut(64, 96))
    batch = torch.cat([image, 1 - image])
    model, _, vae = host.call("StandInCheckpoint", image=batch, latent_format=family, sampling="FLOW")
    painted = host.call("VAEDecode", vae=vae, samples={"samples": sample(host, model, (2, *shape), steps=2)})
    assert painted.shape == batch.shape
    assert (painted - batch).abs().mean() < 0.13


@pytest.mark.parametrize(("family", "shape"), FAMILIES.items())
def test_the_linear_vae_keeps_every_channel(host, family, shape):
    vae = host.call("StandInVAE", latent_format=family)
    grey = host.call("VAEEncode", vae=vae, pixels=torch.full((1, 96, 64, 3), 0.5))["samples"]
    latent = grey + 0.1 * noise(1, *shape)
    pixels = host.call("VAEDecode", vae=vae, samples={"samples": latent})
    assert torch.allclose(host.call("VAEEncode", vae=vae, pixels=pixels)["samples"], latent, atol=1e-3)


@pytest.mark.skipif(not taef2.present(), reason="TAEF2's weights are not here")
def test_taef2_gives_a_picture_back(host):
    vae, image = host.call("Taef2Loader"), as_image(astronaut(128, 192))
    latent = host.call("VAEEncode", vae=vae, pixels=image)
    assert latent["samples"].shape == (1, 128, 12, 8)
    assert (host.call("VAEDecode", vae=vae, samples=latent) - image).abs().mean() < 0.04
