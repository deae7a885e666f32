"""Trains one VAE's adapter, by gradients through its decoder. It needs a GPU to be quick.

python -m benchmarks.training.adapter sd15|sdxl PICTURES
"""

import argparse
import random
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from grow_core.embed.allocation import allocate
from grow_core.embed.masking import just_noticeable
from grow_core.embed.writer import View, observe
from grow_core.format.constants import CELL
from grow_core.guidance.network import NETWORKS, Adapter
from grow_core.guidance.probes import band_noise
from grow_core.signal.pixels import to_pixels
from grow_core.signal.resample import blur, resample
from grow_core.signal.whitening import inverse_variance, luma, slopes
from grow_core.vae import DiffusersVae

from .fit import fit

SIDE = 192
CELLS, FINE = (SIDE // CELL,) * 2, (2 * SIDE // CELL,) * 2
BATCH = 6
FAITHFUL = 3.0  # the weight of error in the mark's own band, beside error of any kind
COLOUR = 8.0  # and of broad changes of colour on smooth ground
RATE = 2.5e-3


class Crops:
    """Latents of random crops, some with noise as a sampler's predictions have, and their decodes."""

    def __init__(
        self, vae: DiffusersVae, decode: Callable[[Tensor], Tensor], folder: Path, count: int
    ) -> None:
        pictures, rng = (
            [Image.open(path).convert("RGB") for path in sorted(folder.iterdir())],
            random.Random(0),
        )
        latents, decoded = [], []
        for _ in range(count // BATCH):
            crops = torch.stack([_crop(rng.choice(pictures), rng) for _ in range(BATCH)]).to(vae.device)
            spread = (torch.rand(BATCH, 1, 1, 1, device=vae.device) - 0.7).clamp(min=0)
            latent = vae.encode(crops / 255)
            latents.append(latent + spread * torch.randn_like(latent))
            decoded.append(decode(latents[-1].clone().requires_grad_()).detach())
        self.latents, self.decoded = torch.cat(latents), torch.cat(decoded)

    def batch(self) -> tuple[Tensor, Tensor]:
        chosen = torch.randint(len(self.latents), (BATCH,), device=self.latents.device)
        return self.latents[chosen], self.decoded[chosen]


def _crop(picture: Image.Image, rng: random.Random) -> Tensor:
    """As if cut from the picture at 300 to 1,100 pixels a side."""
    short = min(picture.size)
    side = min(short, round(SIDE * short / rng.uniform(300, max(520, min(short, 1100)))))
    left, top = rng.randint(0, picture.width - side), rng.randint(0, picture.height - side)
    crop = to_pixels(
        picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS, (left, top, left + side, top + side))
    )
    return crop.flip(2) if rng.random() < 0.5 else crop


def batch_loss(adapter: Adapter, decode: Callable[[Tensor], Tensor], crops: Crops) -> Tensor:
    latent, before = crops.batch()
    plane = resample(luma(before), FINE, lobes=2)
    view = View(plane, just_noticeable(plane), 0)
    response = observe(view)[1].clamp(min=0)
    change = allocate(view.jnd, response, 1.0)[0] * _patterns(latent.device)

    marked = latent + adapter.change(latent, change)
    after, seen = decode(marked), [adapter.luma(latent), adapter.luma(marked.detach())]
    truth = [plane, resample(luma(after.detach()), FINE, lobes=2)]
    return _direction_loss(after - before, change, view.jnd, response) + _luma_loss(seen, truth)


def _patterns(device: torch.device) -> Tensor:
    """Of several sizes, and a quarter of them as coarse as on a large picture."""
    sides = random.choices([CELLS[0] >> octave for octave in range(3)], (15, 4, 1), k=BATCH)
    patterns = torch.cat([resample(band_noise((1, side, side)), CELLS) for side in sides])
    return (patterns * (0.8 + 1.2 * torch.rand(BATCH, 1, 1))).to(device)


def _direction_loss(moved: Tensor, change: Tensor, jnd: Tensor, response: Tensor) -> Tensor:
    """The error that comes with the wanted change, relative to that change, at a gain of one."""
    error = moved - resample(change, (SIDE, SIDE))[:, None]
    coarse, smooth = resample(error, CELLS), 1 / (1 + (jnd / 1.2) ** 2)
    weights = response / (response.mean((1, 2), keepdim=True) + 1e-9) + 0.2
    power, heard = change.square().mean((1, 2)) + 0.02, (weights * change.square()).mean((1, 2)) + 0.02
    grain = (F.avg_pool2d(error.square().mean(1), CELL) * (1 + 2 * smooth)).mean((1, 2)) / power
    tint = blur(coarse - luma(coarse)[:, None], 1.5).square().mean(1)
    colour = (tint * smooth).mean((1, 2)) / power
    unfaithful = (weights * luma(coarse).square()).mean((1, 2)) / heard
    shortfall = (weights * luma(coarse) * change).mean((1, 2)) / heard
    return ((grain + FAITHFUL * unfaithful + COLOUR * colour).log1p() + 4 * shortfall.square()).mean()


def _luma_loss(seen: list[Tensor], truth: list[Tensor]) -> Tensor:
    """Errors count as the reader weighs them: for the picture, and for what the mark did to it."""
    weights = inverse_variance(slopes(truth[0])).sqrt()
    before, after = (slopes(guess - true) * weights for guess, true in zip(seen, truth, strict=True))
    return (
        before.square().log1p().mean()
        + after.square().log1p().mean()
        + 4 * (after - before).square().log1p().mean()
        + (seen[0] - truth[0]).abs().mean() / 50
    )


def train(vae: DiffusersVae, pictures: Path, steps: int, count: int, target: Path) -> None:
    torch.manual_seed(0)
    random.seed(0)
    model = vae.model.requires_grad_(False)

    def decode(latent: Tensor) -> Tensor:
        """In levels."""
        return (model.decode((latent / vae.scale).to(vae.dtype)).sample.float() * 127.5 + 127.5).clamp(0, 255)

    decoder = torch.compile(decode) if vae.device.type == "cuda" else decode
    crops, adapter = Crops(vae, decoder, pictures, count), Adapter().to(vae.device)
    fit(adapter, lambda: batch_loss(adapter, decoder, crops), steps, RATE, target)
    save_file({name: weight.half() for name, weight in load_file(target).items()}, target)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training.adapter", description=__doc__)
    parser.add_argument("vae", choices=NETWORKS)
    parser.add_argument("pictures", type=Path, help="a folder of pictures that you may train on")
    parser.add_argument("--out", type=Path, default=Path("out/weights"))
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--crops", type=int, default=3000)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    target = options.out / f"adapter-{options.vae}.safetensors"
    train(DiffusersVae(options.vae, torch.bfloat16), options.pictures, options.steps, options.crops, target)


if __name__ == "__main__":
    main()
