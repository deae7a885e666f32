"""Trains the harness's denoiser on SD's latent: `python -m benchmarks.training.painter PICTURES`."""

import copy
import math
from argparse import ArgumentParser
from pathlib import Path
from random import Random

import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm, trange

from grow_core.signal.pixels import to_pixels
from grow_core.vae import DiffusersVae
from harness.install import CACHE
from harness.stand_in.sd_painter import WEIGHTS, SdPainter, prompt_for

VIEW, CROP, BATCH = 256, 24, 16  # pixels, latent samples, crops
RATE, AVERAGED = 0.004, 200  # steps over which the weights are averaged
UNPROMPTED = 0.1  # the share of crops without their prompt, for classifier-free guidance


def views_of(path: Path) -> Tensor:
    """(N, 3, VIEW, VIEW): squares at random places and scales, and more of a large picture."""
    picture, random = Image.open(path).convert("RGB"), Random(path.name)
    views = []
    for _ in range(1 if max(picture.size) <= 2 * VIEW else 3):
        side = min(picture.size) * random.uniform(max(0.25, VIEW / min(picture.size)), 1)
        left, top = (random.uniform(0, length - side) for length in picture.size)
        box = (left, top, left + side, top + side)
        views.append(to_pixels(picture.resize((VIEW, VIEW), Image.Resampling.LANCZOS, box)) / 255)
    return torch.stack(views)


def examples(pictures: Path) -> Tensor:
    """(N, 8, h, w): each view's latent, and its prompt. Encoding is the slow part, so it is cached."""
    vae, folder, rows = DiffusersVae("sd15"), CACHE / "painter", []
    folder.mkdir(parents=True, exist_ok=True)
    for path in tqdm(sorted(pictures.iterdir()), desc="Encoding", mininterval=20):
        views, cached = views_of(path), folder / f"{path.name}.safetensors"
        if not cached.exists():
            save_file({"latent": vae.encode(views)}, cached)
        latent = load_file(cached)["latent"]
        rows.append(torch.cat([latent, prompt_for(views, latent.shape[2:])], 1))
    return torch.cat(rows)


def loss(net: SdPainter, data: Tensor) -> Tensor:
    """Weighted so that every noise level counts alike."""
    chosen = data[torch.randint(len(data), (BATCH,))]
    corners = torch.randint(data.shape[2] - CROP + 1, (BATCH, 2)).tolist()
    crops = [
        each[:, top : top + CROP, left : left + CROP]
        for each, (top, left) in zip(chosen, corners, strict=True)
    ]
    x0, prompt = torch.stack(crops).chunk(2, 1)
    sigma = (1.4 * torch.randn(BATCH, 1, 1, 1) - 0.2).exp()
    prompt = prompt * (torch.rand(BATCH, 1, 1, 1) > UNPROMPTED)
    predicted = net(x0 + sigma * torch.randn_like(x0), sigma.flatten(), prompt)
    return ((predicted - x0).square() * (1 + sigma**-2)).mean()


class Muon:
    """Orthogonalised momentum. Torch's own takes no convolutions, and needs bfloat16."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        self.momenta = {weight: torch.zeros_like(weight) for weight in weights}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, momentum in self.momenta.items():
            assert weight.grad is not None
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95).flatten(1)
            update = F.normalize(update, dim=(0, 1))
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            weight.mul_(1 - 0.05 * rate).sub_(
                update.view_as(weight), alpha=0.2 * rate * update.shape[1] ** 0.5
            )


def train(data: Tensor, steps: int) -> SdPainter:
    net = SdPainter()
    average = copy.deepcopy(net).requires_grad_(False)
    muon = Muon([weight for weight in net.body.parameters() if weight.ndim == 4])
    adam = torch.optim.Adam([weight for weight in net.parameters() if weight not in muon.momenta], RATE)
    mean = 0.0
    for step in (bar := trange(steps, desc="Training", mininterval=20)):
        rate = adam.param_groups[0]["lr"] = RATE * min((step + 1) / 50, math.sqrt(1 - step / steps))
        net.zero_grad()
        (value := loss(net, data)).backward()
        muon.step(rate)
        adam.step()
        share = 1 / min(step + 1, AVERAGED)
        for kept, weight in zip(average.parameters(), net.parameters(), strict=True):
            kept.lerp_(weight.detach(), share)
        mean += share * (value.item() - mean)
        bar.set_postfix(loss=f"{mean:.3f}", refresh=False)
    return average


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of pictures, each at least 256 pixels a side")
    parser.add_argument("--steps", type=int, default=3000)
    arguments = parser.parse_args()
    data = examples(arguments.pictures)
    torch.manual_seed(0)
    net = train(data, arguments.steps)
    save_file({name: weight.half().contiguous() for name, weight in net.state_dict().items()}, WEIGHTS)


if __name__ == "__main__":
    main()
