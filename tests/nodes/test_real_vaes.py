"""Sampled marks, read through real autoencoders."""

import re

import pytest
import torch
import torch.nn.functional as F

from grow_core.signal.measures import psnr
from grow_core.signal.pixels import to_image
from grow_core.stress.edits import jpeg
from harness.pictures import as_image, rocket
from harness.stand_in import taef2
from tests.nodes.studio import MESSAGE, Studio, read, said, vae_for

needs_taef2 = pytest.mark.skipif(not taef2.present(), reason="TAEF2's weights are not here")
SIZE = (288, 288)


def posted(image):
    return as_image(jpeg(to_image(image[0].movedim(2, 0)), 75))


def best_match(studio, image):
    return studio.host.execute("GROWExtract", image=image, key=studio.key).ui["grow_readings"][0]["matches"][
        0
    ]


def count_passes(vae, monkeypatch):
    passes = []
    for name in ("encode", "decode"):
        method = getattr(vae, name)
        monkeypatch.setattr(
            vae, name, lambda given, method=method: passes.append(len(given)) or method(given)
        )
    return passes


@pytest.mark.parametrize("family", ["sd15", "sdxl", pytest.param("taef2", marks=needs_taef2)])
def test_the_mark_reads_once_posted_and_its_margin_is_the_readers(host, keys, monkeypatch, family):
    studio = Studio(host, family, SIZE)
    passes = count_passes(studio.vae, monkeypatch)
    studio.patched()
    assert sum(passes) <= 12
    route = host.module("nodes.finisher").finisher_for(studio.model, studio.vae).profile.route
    assert route.passes == (0 if family == "sdxl" else 2)  # SDXL's encoder would cost it several decibels
    image = studio.saved(studio.guided())
    match = best_match(studio, posted(image))
    assert (match["message"], match["work"] is not None) == (MESSAGE, True)
    shown = studio.status[-1]["margin"]
    assert shown == pytest.approx(best_match(studio, image)["correlation"] * 16 / 7, rel=0.1)
    assert "estimate" not in said(studio.status, "ok")


@pytest.mark.parametrize("family", ["sd15", "sdxl"])
def test_sd_and_sdxl_mark_without_their_vae_and_call_the_margin_an_estimate(host, keys, family):
    studio = Studio(host, family, SIZE)
    match = best_match(studio, posted(studio.saved(studio.guided(vae=None))))
    assert (match["message"], match["work"] is not None) == (MESSAGE, True)
    assert "estimate" in said(studio.status, "ok")


@needs_taef2
@pytest.mark.parametrize(("grain", "most"), [(0, 4), (0.02, 4), (0.04, 5)])
def test_the_finish_is_faint_and_takes_four_passes_unless_it_falls_short(
    host, keys, monkeypatch, grain, most
):
    noise = torch.randn(1, 128, 128, 1, generator=torch.Generator().manual_seed(0))
    image = as_image(rocket(512, 512)) + grain * noise.repeat_interleave(4, 1).repeat_interleave(4, 2)
    studio = Studio(host, "taef2", image=image.clamp(0, 1))
    patched, passes = studio.patched(), count_passes(studio.vae, monkeypatch)
    latent = studio.stock(model=patched)
    assert sum(passes) <= most
    marked = studio.saved(latent)
    assert psnr(studio.saved(studio.stock()), marked) > 42
    assert read(host, posted(marked), studio.key) == [MESSAGE]


@needs_taef2
def test_a_strong_mark_stays_faint_on_a_sky(host, keys):
    studio = Studio(host, "taef2", (512, 512))
    stock, strong = (studio.saved(each) for each in (studio.stock(), studio.guided(strength=1.7)))
    assert psnr(stock[:, :128], strong[:, :128]) > 41
    assert studio.status[-1]["margin"] > 2


@needs_taef2
def test_mark_image_replaces_a_sampled_mark(host, keys):
    studio = Studio(host, "taef2", (384, 384))
    key = host.call("GROWKey", message="@another")
    image = host.execute("GROWMarkImage", image=studio.saved(studio.guided()), key=key).args[0]
    reading = host.execute("GROWExtract", image=posted(image), key=key).ui["grow_readings"][0]
    assert reading["messages"] == ["@another"]


def test_our_denoiser_paints_most_of_the_mark_and_keeps_its_composition(host, keys):
    """The finish goes without SD's VAE, whose passes take long, and which a test above has had."""
    studio = Studio(host, "SD15", (384, 384)).with_painter("sd15")
    ours, stock = studio.guided(vae=None, steps=12, cfg=1), studio.stock(steps=12, cfg=1)
    assert int(re.search(r"(\d+)% of it grew", said(studio.status, "ok"))[1]) > 50
    coarse = [F.avg_pool2d(each["samples"], 8).flatten() for each in (ours, stock)]
    assert torch.corrcoef(torch.stack(coarse))[0, 1] > 0.95
    studio.vae = vae_for(host, "sd15")
    assert read(host, posted(studio.saved(ours)), studio.key) == [MESSAGE]


@needs_taef2
def test_the_vae_is_profiled_once_and_never_runs_between_steps(host, keys, monkeypatch):
    studio = Studio(host, "taef2", SIZE)
    patched, passes = studio.patched(), count_passes(studio.vae, monkeypatch)
    predict, seen = studio.model.model._predict, []
    studio.model.model._predict = lambda *arguments: seen.append(len(passes)) or predict(*arguments)
    studio.patched()
    studio.stock(model=patched)
    assert set(seen) == {0}
    assert sum(passes) == 4


@needs_taef2
def test_the_hosts_tiled_fallback(host, keys, monkeypatch):
    studio = Studio(host, "taef2", (384, 256))
    studio.patched()
    inner, tiled = studio.vae.first_stage_model, []
    for name in ("encode", "decode"):
        whole, calls = getattr(studio.vae, name), getattr(inner, name)

        def short_of_memory(given, name=name, whole=whole, calls=calls):
            def once(_):
                tiled.append(name)
                monkeypatch.setattr(inner, name, calls)
                raise torch.OutOfMemoryError

            monkeypatch.setattr(inner, name, once)
            return whole(given)

        monkeypatch.setattr(studio.vae, name, short_of_memory)
    assert studio.read(studio.guided()) == [MESSAGE]
    assert not said(studio.status, "warning")
    assert set(tiled) == {"encode", "decode"}


@needs_taef2
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_vae_in_half_precision(host, keys, monkeypatch, dtype):
    """Each layer's result is rounded, since most processors take minutes over a real half convolution."""
    studio = Studio(host, "taef2", SIZE)
    for part in studio.vae.first_stage_model.children():

        def rounded(maps, *rest, conv=part._conv, **named):
            return conv(maps.to(dtype).float(), *rest, **named).to(dtype).float()

        monkeypatch.setattr(part, "_conv", rounded)
    assert read(host, posted(studio.saved(studio.guided())), studio.key) == [MESSAGE]
    assert not said(studio.status, "warning")
