"""Latent families, sizes and types, on the host's own latent formats."""

import pytest
import torch

from harness.pictures import as_image, rocket
from tests.nodes.studio import MESSAGE, Studio, said

LINEAR = ["SDXL_Playground_2_5", "SD3", "Flux", "Flux2", "Wan21", "Wan22", "HunyuanVideo", "Cosmos1CV8x8x8"]


def bare_model(host, family, *shape):
    return host.call("StandInModel", latent={"samples": torch.zeros(shape)}, latent_format=family)


@pytest.mark.parametrize("family", [*LINEAR, "ChromaRadiance"])
def test_a_family_is_marked_and_read(host, keys, family):
    studio = Studio(host, family, size=(768, 768) if family == "Wan22" else (384, 384), sampling="FLOW")
    assert studio.read(studio.guided()) == [MESSAGE]
    assert not said(studio.status, "warning")


@pytest.mark.parametrize("family", ["SD15", "SDXL"])
def test_a_family_with_a_previewer_is_marked(host, keys, family):
    """Its previewer knows the real VAE and not the linear one, so this measures the latent."""
    studio = Studio(host, family, size=(512, 512))
    assert studio.marked(studio.guided())
    assert not studio.marked(studio.stock())


@pytest.mark.parametrize("family", ["Flux", "Flux2", "Wan21"])
def test_marking_and_reading_go_through_a_connected_vae(host, keys, family):
    studio = Studio(host, family)
    output = host.execute(
        "GROWMarkImage", image=studio.image.repeat(2, 1, 1, 1), key=studio.key, vae=studio.vae
    )
    assert said(output.ui["grow_status"], "ok").count("also reads through the VAE") == 2
    output = host.execute("GROWExtract", image=studio.image, key=studio.key, vae=studio.vae)
    assert output.args[0] == [False]


@pytest.mark.parametrize(
    ("family", "shape", "reason"),
    [
        ("HunyuanImage21", (1, 64, 32, 32), "too coarse.*GROW Mark Image"),
        ("SC_Prior", (1, 16, 24, 24), "too coarse"),
        ("SC_B", (1, 4, 64, 64), "cannot guide.*GROW Mark Image"),
        ("StableAudio1", (1, 64, 256), "audio"),
        ("ACEAudio", (1, 8, 16, 256), "audio"),
        ("Mochi", (1, 12, 3, 32, 32), "video"),
        ("LTXV", (1, 128, 3, 16, 16), "video"),
        ("Hunyuan3Dv2", (1, 64, 256), "3D"),
    ],
)
def test_other_families_are_refused_by_both_nodes(host, studio, refused, family, shape, reason):
    model = bare_model(host, family, *shape)
    with refused(reason):
        studio.patched(model=model)
    with refused(reason):
        studio.guided(model=model, latent_image={"samples": torch.zeros(shape)})


def test_video_is_refused_on_a_family_that_also_makes_stills(host, keys, refused):
    studio, video = Studio(host, "Wan21"), {"samples": torch.zeros(1, 16, 3, 48, 48)}
    with refused("video"):
        studio.guided(latent_image=video)
    with refused("video"):
        studio.stock(model=studio.patched(), latent_image=video)


def test_a_plain_empty_latent_serves_a_5d_family(host, keys):
    studio = Studio(host, "Wan21")
    latent = studio.guided(latent_image=host.call("EmptyLatentImage", width=384, height=384))
    assert studio.read(latent) == [MESSAGE]


@pytest.mark.parametrize("size", [(256, 256), (328, 456), (1000, 264), (1160, 904)])
def test_sizes(host, keys, size):
    studio = Studio(host, size=size)
    assert studio.read(studio.guided(steps=2)) == [MESSAGE]


def test_4096(host, keys):
    """Through a 1024-pixel preview: a full decode would take gigabytes."""
    studio = Studio(host, size=(1024, 1024))
    latent = studio.guided(steps=1, cfg=1, latent_image={"samples": torch.zeros(1, 16, 512, 512)})
    assert studio.marked(latent)
    assert studio.read({"samples": torch.nn.functional.avg_pool2d(latent["samples"], 4)}) == [MESSAGE]


def test_each_picture_of_a_batch_is_marked_and_reported(host, keys):
    image = as_image(rocket())
    studio = Studio(host, image=torch.cat([image, image.flip(2), 1 - image]))
    assert studio.read(studio.guided()) == [MESSAGE] * 3
    assert [notice["text"][:22] for notice in studio.status] == [f"Picture {n} of 3: Marked" for n in "123"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_latents(studio, dtype):
    source = {"samples": studio.encode()["samples"].to(dtype)}
    assert studio.read(studio.guided(latent_image=source, denoise=0.5)) == [MESSAGE]
