"""Trains the small reader to bring out the pixel writer's mark in worn pictures:

python -m benchmarks.training.reader PICTURES --start grow_core/weights/reader.safetensors
"""

import argparse
import math
from collections import deque
from pathlib import Path
from random import Random

import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from safetensors.torch import load_file, save_file
from torch import Tensor

from grow_core.detect.reader import Reader
from grow_core.embed.mark import signs_of
from grow_core.format.constants import CELL, CODED_BITS, PAYLOAD_BAND, TILE
from grow_core.format.pattern import pattern_for
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.signal.projection import Projection
from grow_core.signal.resample import resample
from grow_core.signal.whitening import luma
from grow_core.stress import edits, scenes

from ..marking import finished, mark_for
from .fit import fit

BATCH = 12
CELLS = 32  # a side of a crop
POOL = 96  # marked pictures at hand. New ones keep coming, so that no pattern can be memorised
_SIDES = (448, 512, 640, 768)
_LARGEST = 1400
_CPU = torch.device("cpu")


class Examples:
    """Endless pairs of a worn crop of a marked picture, and the payload that it was marked with."""

    def __init__(self, pictures: Path, seed: int = 0) -> None:
        self.rng = Random(seed)
        self.pictures = [_opened(path) for path in sorted(pictures.iterdir())]
        self.pool: deque[tuple[Image.Image, Tensor]] = deque(maxlen=POOL)

    def batch(self) -> tuple[Tensor, Tensor]:
        while len(self.pool) < BATCH or self.rng.random() < 0.25:
            self._mark_another()
        side = self.rng.randrange(58, 76, 2)  # so that no reader learns where the cells' edges are
        crops, patterns = zip(*(self._example(side) for _ in range(BATCH)), strict=True)
        return torch.stack(crops), torch.stack(patterns)

    def _mark_another(self) -> None:
        side, mark = self.rng.choice(_SIDES), mark_for(str(self.rng.random()), ledger=1)
        picture = self.rng.choice(self.pictures)
        side = min(side, max(_SIDES[0], min(picture.size) // CELL * CELL))
        if pair := finished(to_pixels(ImageOps.fit(picture, (side, side))), mark):
            change = resample(luma(pair.marked.float() - pair.reference)[None], (side // CELL,) * 2)
            projection = Projection(change, pattern_for(mark.key, _CPU))
            signs = signs_of(mark, 0, _CPU) * (torch.arange(CODED_BITS + 1) < CODED_BITS)
            self.pool.append((to_image(pair.marked), projection.adjoint(signs[None])[0]))

    def _example(self, side: int) -> tuple[Tensor, Tensor]:
        image, pattern = self.rng.choice(self.pool)
        left, top = (self.rng.randint(0, len(pattern) - CELLS) for _ in range(2))
        crop = image.crop((left * CELL, top * CELL, (left + CELLS) * CELL, (top + CELLS) * CELL))
        pixels = resample(to_pixels(_worn(crop, self.rng)).float(), (side, side), lobes=2)
        flips = [axis for axis in (-1, -2) if self.rng.random() < 0.5]
        return pixels.flip(flips), pattern[top : top + CELLS, left : left + CELLS].flip(flips)


def train(examples: Examples, steps: int, target: Path, start: Path | None = None) -> None:
    torch.manual_seed(0)
    net = Reader()
    if start:
        net.load_state_dict(load_file(start))

    def loss() -> Tensor:
        crops, patterns = examples.batch()
        evidence = _in_band(resample(net(crops), (CELLS, CELLS)))
        # Crops are judged in pairs, which teaches the reader how to weigh one area against another.
        fits = torch.cosine_similarity(evidence.reshape(BATCH // 2, -1), patterns.reshape(BATCH // 2, -1))
        return -(fits.clamp(min=-0.05) + 0.1).log().mean()

    fit(net, loss, steps, 5e-4 if start else 2e-3, target)
    if start:  # halfway back, which keeps what the earlier reader knew
        before, after = load_file(start), net.state_dict()
        save_file({name: ((before[name] + after[name]) / 2).contiguous() for name in before}, target)


def _in_band(cells: Tensor) -> Tensor:
    """Keeps the frequencies that the mark uses."""
    index = torch.hypot(torch.fft.fftfreq(CELLS)[:, None], torch.fft.rfftfreq(CELLS)) * 2 * TILE
    return torch.fft.irfft2(
        torch.fft.rfft2(cells) * ((index >= PAYLOAD_BAND[0]) & (index <= PAYLOAD_BAND[1]))
    )


def _opened(path: Path) -> Image.Image:
    picture = Image.open(path).convert("RGB")
    picture.thumbnail((_LARGEST, _LARGEST))
    return picture


def _worn(image: Image.Image, rng: Random) -> Image.Image:
    """The edits of the suites, and what the scenes do to a part of a picture."""
    if rng.random() < 0.1:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(1, 4.5)))
    if rng.random() < 0.12:
        image = edits.brighten(image, 2 ** rng.uniform(-1, 1.5))
    if rng.random() < 0.06:
        image = image.convert("L").convert("RGB")
    if rng.random() < 0.05:
        place, font = (
            (rng.uniform(-80, 80), rng.uniform(0, 200)),
            ImageFont.load_default(rng.randint(30, 110)),
        )
        ImageDraw.Draw(image).text(place, str(rng.getrandbits(40)), rng.choice(["white", "black"]), font)
    if rng.random() < 0.05:
        image = scenes.photographed(image, rng)
    if rng.random() < 0.14:
        image = edits.noise(image, rng, rng.uniform(0.01, 0.1))
    if rng.random() < 0.4:
        scale = math.exp(rng.uniform(math.log(0.14), math.log(0.8)))
        return edits.jpeg(edits.resize(image, scale), rng.randint(75 if scale < 0.35 else 50, 95))
    return edits.jpeg(image, rng.choice([20, 25, 30, 40, 60, 75, 90])) if rng.random() < 0.55 else image


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training.reader", description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of pictures that you may train on")
    parser.add_argument("--out", type=Path, default=Path("out/weights/reader.safetensors"))
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--start", type=Path, help="a reader to go on training")
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    train(Examples(options.pictures), options.steps, options.out, options.start)
    print(f"Read with: grow-watermark read PICTURE --reader {options.out}")


if __name__ == "__main__":
    main()
