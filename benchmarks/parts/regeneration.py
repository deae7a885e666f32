"""Mark Image's pictures after round trips through an autoencoder. No denoiser runs: it is not img2img."""

from pathlib import Path

import torch

from grow_core.signal.measures import psnr

from ..jobs import Job, Plan, Row, where
from ..marking import decoded, mark_for, pair_for
from ..settings import SETTINGS
from ..tables import figure, mean, rates, table
from ..trials import REFUSED, accepted, outcome, wrong_texts
from ..vaes import vae_for

VAES = ("taef2", "sd15", "sdxl")
PICTURES = 12
TRIPS = 3
NOISES = (0.1, 0.3)  # of the latent's standard deviation
EDITS = [*(f"{trip + 1}×" for trip in range(TRIPS)), *(f"noise {noise:g}" for noise in NOISES)]


def jobs(plan: Plan) -> list[Job]:
    return [Job(regenerated, vae=vae, picture=picture) for vae in VAES for picture in plan.some(PICTURES)]


def regenerated(vae: str, picture: Path) -> Row:
    mark = mark_for(picture.name)
    if (pair := pair_for("sd15", "image", picture, mark)) is None:
        return REFUSED
    first = vae_for(vae).encode(pair.marked[None] / 255)
    copies = [decoded(vae, first)]
    while len(copies) < TRIPS:
        copies.append(decoded(vae, vae_for(vae).encode(copies[-1][None] / 255)))
    grain = first.std() * torch.randn(first.shape, generator=torch.Generator().manual_seed(0))
    copies += [decoded(vae, first + noise * grain) for noise in NOISES]
    return {
        "edits": {
            name: {**outcome(copy, mark), "psnr": psnr(pair.marked / 255, copy / 255)}
            for name, copy in zip(EDITS, copies, strict=True)
        }
    }


def report(rows: list[Row]) -> list[str]:
    lines = [
        [SETTINGS[vae].vae, len(group), *(_cell(group, edit) for edit in EDITS), wrong_texts(group)]
        for vae in VAES
        if (group := accepted(where(rows, vae=vae)))
    ]
    return [
        "At 512². Round trips are repeated, or one has Gaussian noise added to its latent, as a share of the "
        "latent's standard deviation. Cells are known / blind in percent, and the copy's PSNR.",
        table(["VAE", "Pictures", *EDITS, "Wrong texts"], lines),
    ]


def _cell(rows: list[Row], edit: str) -> str:
    return f"{rates(rows, [edit])}, {figure(mean(row['edits'][edit]['psnr'] for row in rows))} dB"
