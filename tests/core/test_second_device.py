"""Marking, reading and guidance keep their tensors on the device that they are given."""

import pytest
import torch
import torch.nn.functional as F

from grow_core import Key, make_mark, mark_picture, read_picture
from grow_core.guidance import Guide, Run, Settings, VaeFinisher, profile_vae
from grow_core.signal.pixels import to_pixels
from harness.pictures import rocket
from harness.second_device import GPU, SecondDevice
from harness.stand_in.posterior import posterior_mean
from tests.core.guidance.painted import FINISHER, SIGMAS, euler, grown, guided

KEY = Key("test", bytes(32))
MARK = make_mark(KEY, "mine")


class Pooling:
    def encode(self, pixels):
        return F.avg_pool2d(pixels, 8) * 8 - 4

    def decode(self, latent):
        return F.interpolate(latent / 8 + 0.5, scale_factor=8, mode="bicubic").clamp(0, 1)


@pytest.fixture
def device():
    with SecondDevice() as mode:
        yield mode


def test_the_simulation_refuses_what_cuda_would(device):
    there = torch.ones(3, device=GPU)
    assert ((there * 2)[:1].device, there.cpu().device.type) == (GPU, "cpu")
    with pytest.raises(RuntimeError, match="two devices"):
        there + torch.ones(3)
    with pytest.raises(TypeError):
        there.numpy()


@pytest.mark.parametrize("transparent", [False, True])
def test_marking_again_and_reading(device, transparent):
    pixels, alpha = to_pixels(rocket(512, 384)), torch.linspace(0, 9, 512).clamp(max=1).expand(384, -1)
    for mark in (make_mark(KEY, "earlier"), MARK):
        pixels = mark_picture(pixels, mark, device=GPU, alpha=alpha if transparent else None).pixels
    assert read_picture(pixels.flip(2)[:, 20:], KEY, device=GPU).messages == ["mine"]
    assert not read_picture(to_pixels(rocket()), KEY, device=GPU).found


def test_growth_never_waits_and_its_finish_follows_the_latent(device):
    vae, noise = Pooling(), torch.randn(1, 3, 64, 64)
    source, painted = (
        vae.encode(to_pixels(rocket(512, 512))[None] / 255).to(GPU),
        torch.ones(1, 64, 64, device=GPU),
    )
    finisher = VaeFinisher(vae, profile_vae(vae))
    guide = Guide(MARK, finisher.direction, Settings(), Run(source, noise, SIGMAS, painted=painted))
    before, model = device.waits, guided(guide, lambda x, sigma: posterior_mean(x, sigma, source, 0.02))
    latent = euler(model, SIGMAS[0] * noise.to(GPU), SIGMAS)
    assert device.waits == before
    assert guide.unfinished(latent, 0.1).device == GPU
    latent, (outcome,) = finisher.finish(latent, guide)
    assert (latent.device, outcome.problem) == (GPU, None)


def test_the_finish_without_a_vae(device):
    latent, (outcome,) = FINISHER.finish(*grown(MARK, device=GPU))
    assert (latent.device, outcome.problem) == (GPU, None)
