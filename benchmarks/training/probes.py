"""Stage one: what a real VAE does with crops of pictures, and with noise added to their latents."""

import random
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from grow_core.vae import DiffusersVae

CROP = 256
PROBE_SIZE = 0.14


def random_crop(picture: Image.Image, rng: random.Random) -> Tensor:
    """(3, CROP, CROP) bytes, as if cut from the picture at 400 to 1,100 pixels a side."""
    short = min(picture.size)
    side = min(short, round(CROP * short / rng.uniform(400, max(520, min(short, 1100)))))
    left, top = rng.randint(0, picture.width - side), rng.randint(0, picture.height - side)
    crop = picture.resize((CROP, CROP), Image.Resampling.LANCZOS, (left, top, left + side, top + side))
    return torch.frombuffer(bytearray(crop.tobytes()), dtype=torch.uint8).view(CROP, CROP, 3).permute(2, 0, 1)


def make_probes(vae: DiffusersVae, pictures: Path, cache: Path, count: int) -> None:
    """Write `count` records to `cache`, skipping those already there."""
    paths = sorted(pictures.iterdir())
    random.Random(0).shuffle(paths)
    cache.mkdir(parents=True, exist_ok=True)
    for index in tqdm(range(count), "probing the VAE"):
        target = cache / f"probe-{index:05}.pt"
        if target.exists():
            continue
        crop = random_crop(Image.open(paths[index % len(paths)]).convert("RGB"), random.Random(index))
        latent = vae.encode(crop[None] / 255)
        probe = PROBE_SIZE * torch.randn(latent.shape, generator=torch.Generator().manual_seed(index))
        record = {
            "latent": latent[0],
            "probe": probe[0],
            "decoded": vae.decode(latent)[0].half(),
            "probed": vae.decode(latent + probe)[0].half(),
        }
        torch.save(record, target)
