"""Grown pictures at almost no cost: our trained denoiser, with the shipped network in its decoder's place."""

from itertools import pairwise

import torch

from grow_core.guidance import EstimateFinisher, Guide, Run, Settings
from harness.pictures import as_image, astronaut
from harness.stand_in.painters import SdPainter, prompt_of

FINISHER = EstimateFinisher("sd15")
SIGMAS = [14.6, 8.0, 4.5, 2.8, 1.8, 1.2, 0.8, 0.5, 0.25, 0.1, 0.0]


def euler(model, x, sigmas, eta=0.0):
    """`model` goes from x and sigma to x0. An `eta` of 1 makes it ancestral."""
    generator = torch.Generator().manual_seed(1)
    for sigma, following in pairwise(sigmas):
        x0, kept = model(x, x.new_full((1,), sigma)), (following / sigma) ** eta
        fresh = torch.randn(x.shape, generator=generator).to(x)
        x = x0 + following * (kept * (x - x0) / sigma + (1 - kept**2) ** 0.5 * fresh)
    return x


def guided(guide, model):
    return lambda x, sigma: guide.predict(lambda shown: model(shown, sigma), x, sigma)


@torch.no_grad()
def grown(mark, size=(512, 512), seed=0, device="cpu"):
    """The latent before the finish, and its guide."""
    noise = torch.randn(1, 4, size[1] // 8, size[0] // 8, generator=torch.Generator().manual_seed(seed)).to(
        device
    )
    painter, prompt = SdPainter().to(device), prompt_of(as_image(astronaut(*size)).movedim(3, 1)).to(device)
    guide = Guide(mark, FINISHER.direction, Settings(), Run(torch.zeros_like(noise), noise, SIGMAS))
    return euler(guided(guide, lambda x, sigma: painter(x, sigma, prompt)), SIGMAS[0] * noise, SIGMAS), guide


def painted(mark, size=(512, 512), seed=0, pilot=True):
    """(3, H, W) bytes, in grey."""
    latent, guide = grown(mark, size, seed)
    (outcome,) = FINISHER.finish(latent, guide)[1] if pilot else FINISHER.check(latent, mark)
    return outcome.picture.contiguous()
