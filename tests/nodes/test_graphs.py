"""The shapes of graph that artists build around a sampler."""

import pytest
import torch
import torch.nn.functional as F

from harness.pictures import as_image, rocket
from tests.nodes.studio import MESSAGE, Studio, distance, read, said


def masked(latent, share):
    """The latent, to be repainted over this share of its width."""
    mask = torch.zeros(1, 1, *latent["samples"].shape[-2:])
    mask[..., : round(share * mask.shape[-1])] = 1
    return {**latent, "noise_mask": mask}


def with_wrapper(model, kind, wrapper):
    model = model.clone()
    model.add_wrapper_with_key(kind, "another pack", wrapper)
    return model


@pytest.mark.parametrize("denoise", [0.05, 0.3])
def test_img2img_at_low_denoise(host, keys, denoise):
    studio = Studio(host, spread=0.05)
    assert studio.read(studio.guided(latent_image=studio.encode(), denoise=denoise)) == [MESSAGE]


@pytest.mark.parametrize("sampling", ["EPS", "FLOW"])
@pytest.mark.parametrize(("base", "refiner"), [(True, True), (False, True), (True, False)])
def test_base_and_refiner(host, keys, events, sampling, base, refiner):
    studio = Studio(host, sampling=sampling, spread=0.05)
    models = {True: studio.patched(strength=1.4), False: studio.model}
    noisy = studio.stock(
        "KSamplerAdvanced", model=models[base], steps=10, end_at_step=8, return_with_leftover_noise="enable"
    )
    assert ("the sampler that finishes it" in said(events, "warning")) == base
    latent = studio.stock(
        "KSamplerAdvanced",
        model=models[refiner],
        latent_image=noisy,
        steps=10,
        start_at_step=8,
        add_noise="disable",
    )
    assert bool(said(events, "ok")) == refiner
    assert studio.read(latent) == [MESSAGE]  # an unpatched refiner paints on with the base's noise


def test_unsampling_is_left_alone(host, studio):
    sigmas = host.call("FlipSigmas", sigmas=host.call("BasicScheduler", model=studio.model, steps=4))
    inputs = {"positive": studio.text, "negative": studio.text, "sampler": host.call("KSamplerSelect")}
    inputs |= {"sigmas": sigmas, "latent_image": studio.encode()}
    ours, stock = (host.call("SamplerCustom", model=m, **inputs)[0] for m in (studio.patched(), studio.model))
    assert torch.equal(ours["samples"], stock["samples"])


@pytest.mark.parametrize(("first", "second"), [(True, True), (False, True), (True, False)])
def test_hires_fix_is_marked_by_its_last_pass(host, keys, first, second):
    studio = Studio(host, spread=0.05)
    models = {True: studio.patched(strength=1.4), False: studio.model}
    larger = host.call("LatentUpscaleBy", samples=studio.stock(model=models[first]), scale_by=1.5)
    latent = studio.stock(model=models[second], latent_image=larger, denoise=0.5)
    assert studio.read(latent) == [MESSAGE if second else None]


def test_a_second_patch_with_one_key_replaces_the_first(host, studio):
    first = studio.patched(key=host.call("GROWKey", message="earlier"), strength=2.0)
    once = studio.guided()["samples"]
    assert torch.equal(studio.stock(model=studio.patched(model=first))["samples"], once)
    assert torch.equal(studio.guided(model=first)["samples"], once)
    assert studio.read(studio.stock(model=first)) == ["earlier"]


def test_patches_with_two_keys_both_mark(host, keys):
    studio, other = Studio(host, size=(512, 512)), host.call("GROWKey", key_name="other", message="studio")
    latent = studio.guided(model=studio.patched(key=other))
    assert (studio.read(latent), studio.read(latent, other)) == ([MESSAGE], ["studio"])


def test_resampling_with_one_key_replaces_the_message(host, keys):
    first = Studio(host, size=(512, 512))
    second = Studio(host, image=first.decode(first.guided()))
    latent = second.guided(key=host.call("GROWKey", message="later"))
    reading = host.execute("GROWExtract", image=second.decode(latent), key=first.key).ui["grow_readings"][0]
    assert [match["message"] for match in reading["matches"]] == ["later"]


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("kind", ["predict_noise", "sampler_sample", "outer_sample"])
def test_another_packs_wrapper_runs_and_cannot_undo_the_mark(studio, kind, ours_first):
    calls = []

    def forgetful(executor, *arguments, **named):
        calls.append(executor(*arguments, **named))
        return studio.model.model.centre.clone()

    if ours_first:
        model = with_wrapper(studio.patched(), kind, forgetful)
    else:
        model = studio.patched(model=with_wrapper(studio.model, kind, forgetful))
    assert studio.read(studio.stock(model=model)) == [MESSAGE]
    assert calls


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("cache", ["EasyCache", "LazyCache"])
def test_step_caches(host, keys, cache, ours_first):
    studio = Studio(host, sampling="FLOW", spread=0.05)
    model = studio.patched() if ours_first else studio.model
    model = host.call(cache, model=model, reuse_threshold=0.5, end_percent=0.6)
    model = model if ours_first else studio.patched(model=model)
    assert studio.read(studio.stock(model=model, steps=20, cfg=1)) == [MESSAGE]


@pytest.mark.parametrize("family", ["ChromaRadiance", "Wan21", "Flux2"])
@pytest.mark.parametrize("sampler_name", ["euler", "dpmpp_2m_cfg_pp", "uni_pc_bh2"])
def test_inpainting_marks_and_keeps_the_rest_exactly(host, keys, family, sampler_name):
    studio = Studio(host, family, size=(512, 512), spread=0.02)
    inputs = {"latent_image": masked(studio.encode(), 0.75), "sampler_name": sampler_name}
    ours, stock = studio.guided(**inputs), studio.stock(**inputs)
    edge = ours["samples"].shape[-1] * 3 // 4
    assert torch.equal(ours["samples"][..., edge:], stock["samples"][..., edge:])
    assert studio.read(ours) == [MESSAGE]


@pytest.mark.parametrize("fitted", [False, True])
def test_each_picture_of_a_batch_keeps_what_its_own_mask_keeps(host, keys, fitted):
    """ComfyUI 0.29 fits the mask to the latent before it calls any wrapper."""
    from comfy.sampler_helpers import prepare_mask

    studio = Studio(host, "Flux", image=as_image(rocket(512, 512)).repeat(2, 1, 1, 1), spread=0.02)
    source = masked(studio.encode(), 0.75)
    source["noise_mask"] = mask = torch.cat([source["noise_mask"], source["noise_mask"].flip(3)])

    def handing(new_mask):
        return lambda executor, *given, **named: executor(*given[:4], new_mask, *given[5:], **named)

    model = studio.patched(model=with_wrapper(studio.model, "outer_sample", handing(mask)))
    if fitted:
        outer = {"0.29": [handing(prepare_mask(mask, source["samples"].shape, "cpu"))]}
        model.wrappers["outer_sample"] = outer | model.wrappers["outer_sample"]
    ours, stock = studio.stock(model=model, latent_image=source), studio.stock(latent_image=source)
    assert torch.equal(ours["samples"] * (1 - mask), stock["samples"] * (1 - mask))
    assert studio.read(ours) == [MESSAGE] * 2


def test_a_small_mask_is_refused_by_the_sampler_and_passed_by_the_patch(studio, events, refused):
    source = masked(studio.encode(), 0.1)
    with refused("covers 10%.*GROW Mark Image"):
        studio.guided(latent_image=source)
    latent = studio.stock(model=studio.patched(), latent_image=source)
    assert torch.equal(latent["samples"], studio.stock(latent_image=source)["samples"])
    assert "covers 10%" in said(events, "warning")
    assert not said(events, "ok")


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_inpainting_a_marked_picture_keeps_it_marked(host, keys, share):
    studio = Studio(host, size=(512, 512))
    source = masked(studio.guided(strength=1.5), share)
    latent, stock = studio.guided(latent_image=source), studio.stock(latent_image=source)
    mark = source["samples"] - studio.encode()["samples"]
    assert ((latent["samples"] - stock["samples"]) * mark).sum() >= 0  # none of it is taken back
    assert studio.read(latent) == [MESSAGE]
    assert not said(studio.status, "warning")


@pytest.mark.parametrize(("share", "marked"), [(0.45, False), (0.6, False), (1.0, True)])
def test_inpainting_is_not_called_marked_while_the_kept_part_names_another(host, keys, share, marked):
    studio = Studio(host, size=(512, 512))
    source = masked(studio.guided(key=host.call("GROWKey", message="earlier"), strength=1.5), share)
    latent = studio.guided(latent_image=source)
    assert ("NOT MARKED" not in said(studio.status, "warning")) == marked
    kept = studio.saved(latent)[:, :, 308:]
    assert read(host, kept, studio.key) == [MESSAGE if marked else "earlier"]


def test_a_detailers_small_crop_goes_through_untouched(host, keys, events):
    studio = Studio(host, size=(128, 128))
    assert distance(studio.stock(model=studio.patched()), studio.stock()) == 0
    assert "too small" in said(events, "warning")


def test_tiles_sampled_one_by_one_leave_no_seam(host, keys):
    image, changes = as_image(rocket(768, 384)), []
    for tile in image.chunk(2, 2):
        studio = Studio(host, image=tile)
        inputs = {"latent_image": studio.encode(), "denoise": 0.3}
        ours, stock = studio.stock(model=studio.patched(), **inputs), studio.stock(**inputs)
        changes.append(studio.decode(ours) - studio.decode(stock))
    cells = F.avg_pool2d(torch.cat(changes, 2).mean(3), 8)[0]
    steps = cells.diff(dim=1).square().mean(0).sqrt()
    assert steps[47] < 1.5 * torch.cat([steps[39:47], steps[48:56]]).max()
    assert abs(cells[:, 44:48].mean() - cells[:, 48:52].mean()) < 0.25 / 255


def test_a_sampler_that_calls_the_model_on_tiles_gets_one_whole_mark(host, studio):
    from comfy.samplers import KSAMPLER

    def tiled(model, x, sigmas, extra_args, **_):
        return torch.cat([model(tile, sigmas[:1], **extra_args) for tile in x.chunk(2, 3)], 3)

    inputs = {"positive": studio.text, "negative": studio.text, "latent_image": studio.empty}
    inputs |= {"sampler": KSAMPLER(tiled), "sigmas": torch.tensor([1.0, 0.0])}
    assert studio.read(host.call("SamplerCustom", model=studio.patched(), **inputs)[0]) == [MESSAGE]
