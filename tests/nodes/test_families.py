"""The shapes of latent families, and sizes and types. The linear VAE serves for shapes alone."""

import re

import pytest
import torch

from grow_core.guidance.distortion import distortion
from harness.pictures import as_image, rocket
from tests.nodes.studio import MESSAGE, Studio, distance, read, said, vae_for

SHAPES = ["SD15", "Flux", "Flux2", "Wan21", "Wan22", "HunyuanImage21", "ChromaRadiance", "NewRgba"]


def bare_model(host, family, *shape):
    return host.call("StandInModel", latent={"samples": torch.zeros(shape)}, latent_format=family)


@pytest.mark.parametrize("family", SHAPES)
def test_a_family_is_learned_from_its_vae(host, keys, family):
    """The linear SD15 is unlike the real one, so the shipped network must be passed over."""
    studio = Studio(host, family, sampling="FLOW", spread=0.02)
    assert studio.read(studio.guided()) == [MESSAGE]
    assert not said(studio.status, "warning")


def test_an_rgba_picture_is_marked_where_it_shows(host, keys):
    image = torch.nn.functional.pad(as_image(rocket(640, 512)), (0, 1), value=1.0)
    image[:, :, 512:, 3] = 0
    studio = Studio(host, "NewRgba", image=image)
    colour, alpha = studio.saved(studio.guided()).split(3, 3)
    assert read(host, colour * alpha + 1 - alpha, studio.key) == [MESSAGE]
    assert not said(studio.status, "warning")

    image[:, :, 32:, 3] = 0
    studio = Studio(host, "NewRgba", image=image)
    studio.guided()
    assert "NOT MARKED" in said(studio.status, "warning")


@pytest.mark.parametrize("family", ["Flux", "Flux2", "Wan21"])
def test_marking_and_reading_go_through_a_connected_vae(host, keys, family):
    studio = Studio(host, family)
    output = host.execute(
        "GROWMarkImage", image=studio.image.repeat(2, 1, 1, 1), key=studio.key, vae=studio.vae
    )
    assert said(output.ui["grow_status"], "ok").count("also reads through the VAE") == 2
    output = host.execute("GROWExtract", image=studio.image, key=studio.key, vae=studio.vae)
    assert output.args[0] == [False]


@pytest.mark.parametrize("family", ["Flux", "Flux2", "SDXL_Playground_2_5", "NewRgba", "StableAudio1"])
def test_without_the_vae_other_families_are_refused_before_the_first_step(host, no_keys, refused, family):
    studio = Studio(host)
    model = bare_model(host, family, 1, 4, 32, 32)
    model.model._predict = lambda *_: pytest.fail("The model was called.")
    with refused("connect the VAE"):
        studio.patched(model=model, vae=None)
    with refused("connect the VAE"):
        studio.guided(model=model, vae=None)
    assert no_keys.names() == []


def test_another_familys_vae_is_refused(host, keys, refused):
    with refused("the one that VAE Decode uses"):
        Studio(host, "Flux").guided(vae=vae_for(host, "SD15"))
    with refused("the one that VAE Decode uses"):
        Studio(host, "Wan21").guided(vae=vae_for(host, "Flux2"))


def test_a_vae_that_gives_no_still_picture_is_refused(host, keys, refused):
    studio = Studio(host, "Wan21", vae=host.call("StandInVAE", latent_format="Wan21"))
    decode = studio.vae.decode
    studio.vae.decode = lambda latent: decode(latent).repeat(1, 3, 1, 1, 1)
    with refused("one still picture.*GROW Mark Image"):
        studio.guided()


def test_frames_and_layers_are_refused_on_a_family_that_also_makes_stills(host, keys, refused):
    studio, layers = Studio(host, "Wan21"), {"samples": torch.zeros(1, 16, 3, 48, 48)}
    with refused("3 frames or layers.*GROW Mark Video"):
        studio.guided(latent_image=layers)
    with refused("3 frames or layers"):
        studio.stock(model=studio.patched(), latent_image=layers)


@pytest.mark.parametrize("mixed", [0.15, 1.0])
def test_a_decoder_that_mixes_its_batch_as_frames_gets_a_true_message(host, keys, mixed):
    image = as_image(rocket())
    vae = host.call("StandInVAE", latent_format="Flux")
    decode = vae.decode
    vae.decode = lambda latent: decode(latent.lerp(latent.mean(0, keepdim=True), mixed))
    studio = Studio(host, "Flux", image=torch.cat([image, image.flip(2), image.flip(1)]), vae=vae)
    readings = studio.read(studio.guided())
    claimed = [
        message for message, notice in zip(readings, studio.status, strict=True) if notice["level"] == "ok"
    ]
    assert claimed == [MESSAGE] * (3 - said(studio.status, "warning").count("NOT MARKED"))
    assert len(claimed) == 3 or mixed == 1


def test_a_mark_that_would_show_is_left_out_and_the_picture_kept(host, keys):
    """This decoder behaves while it is profiled, then tints whatever differs from the sampled latent."""
    studio = Studio(host, "Flux", vae=host.call("StandInVAE", latent_format="Flux"))
    studio.patched()
    stock, decode = studio.stock(steps=1), studio.vae.decode
    plain = decode(stock["samples"])
    studio.vae.decode = lambda latent: (
        decode(latent) + (decode(latent) - plain).abs() * torch.tensor([60, -30, 0])
    ).clamp(0, 1)
    assert distance(studio.guided(steps=1), stock) < 1e-5
    assert re.search("NOT MARKED.*would have shown.*GROW Mark Image", said(studio.status, "warning"))


def test_a_blotch_in_one_place_is_spared_and_the_rest_is_marked(host, keys):
    """This decoder tints the change in one corner of the sky, far past the ceiling."""
    studio = Studio(host, "Flux", vae=host.call("StandInVAE", latent_format="Flux"))
    studio.patched()
    stock, decode = studio.stock(steps=1), studio.vae.decode
    plain = decode(stock["samples"])
    tint = torch.zeros_like(plain)
    tint[:, :64, :64, 0] = 100
    studio.vae.decode = lambda latent: (decode(latent) + (decode(latent) - plain) * tint).clamp(0, 1)
    marked = studio.guided(steps=1)
    assert (studio.read(marked), said(studio.status, "warning")) == ([MESSAGE], "")
    assert distortion(plain[0].movedim(2, 0), studio.decode(marked)[0].movedim(2, 0)).share <= 1


def test_the_finish_can_be_cancelled(host, keys):
    import comfy.model_management as management

    studio = Studio(host, "Flux", vae=host.call("StandInVAE", latent_format="Flux"))
    patched, decode, passes = studio.patched(), studio.vae.decode, []

    def cancelled(latent):
        passes.append(management.interrupt_current_processing())
        return decode(latent)

    studio.vae.decode = cancelled
    with pytest.raises(management.InterruptProcessingException):
        studio.stock(model=patched)
    assert len(passes) == 1


def test_a_plain_empty_latent_serves_a_5d_family(host, keys):
    studio = Studio(host, "Wan21")
    latent = studio.guided(latent_image=host.call("EmptyLatentImage", width=384, height=384))
    assert studio.read(latent) == [MESSAGE]


@pytest.mark.parametrize("size", [(256, 256), (328, 456), (1000, 264), (1160, 904)])
def test_sizes(host, keys, size):
    studio = Studio(host, "Flux", size)
    assert studio.read(studio.guided(steps=2)) == [MESSAGE]


def test_a_picture_with_larger_cells_reads_when_shrunk(host, keys):
    studio = Studio(host, "Flux", size=(1600, 1600))
    image = studio.saved(studio.guided(steps=2, cfg=1))
    shrunk = torch.nn.functional.avg_pool2d(image.movedim(3, 1), 4).movedim(1, 3)
    assert read(host, shrunk, studio.key) == [MESSAGE]
    assert not said(studio.status, "warning")


def test_each_picture_of_a_batch_is_marked_and_reported(host, keys):
    image = as_image(rocket())
    studio = Studio(host, image=torch.cat([image, image.flip(2), 1 - image]))
    assert studio.read(studio.guided()) == [MESSAGE] * 3
    assert [notice["text"][:22] for notice in studio.status] == [f"Picture {n} of 3: Marked" for n in "123"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_latents(studio, dtype):
    source = {"samples": studio.encode()["samples"].to(dtype)}
    assert studio.read(studio.guided(latent_image=source, denoise=0.5)) == [MESSAGE]
