"""Trains a small reader to bring out a faint pattern, in edited pictures marked in either of the two ways."""

import random
from pathlib import Path

import torch
from PIL import Image, ImageFilter
from safetensors.torch import load_file
from torch import Tensor

from grow_core.embed.masking import just_noticeable
from grow_core.signal.networks import Previewer, Reader
from grow_core.signal.pixels import to_image, to_pixels
from grow_core.signal.resample import resample
from grow_core.signal.whitening import luma
from grow_core.stress import edits

from .fit import Probes, fast_trunk, fit, in_band
from .probes import CROP, PROBE_SIZE, random_crop

BATCH = 12
CELLS = (CROP // 8, CROP // 8)
PROBED_SHARE = 0.5  # the rest are marked in pixels, of which there is no end
_LARGEST = 1400


class Examples:
    """Endless pairs of an edited, marked crop and the pattern that it was marked with."""

    def __init__(self, probes: Probes, previewer: Previewer, pictures: Path, seed: int) -> None:
        self.probes, self.rng = probes, random.Random(seed)
        self.pictures = [_opened(path) for path in sorted(pictures.iterdir())]
        with torch.no_grad():
            preview = previewer(probes.latent)
        self.patterns = in_band((preview.direction * probes.probe).sum(1)) / PROBE_SIZE
        # The probe's size, relative to the change that fills the room.
        filling = just_noticeable(preview.luma) / preview.gain().clamp(min=2)
        self.shares = filling.minimum(4 * preview.error(preview.direction).rsqrt()) / PROBE_SIZE

    def batch(self) -> tuple[Tensor, Tensor]:
        side = self.rng.randrange(58, 76, 2)  # so that no reader learns where the cells' edges are
        crops, patterns = zip(*(self._example() for _ in range(BATCH)), strict=True)
        return resample(torch.stack(crops).float(), (side, side), lobes=2), torch.stack(patterns)

    def _example(self) -> tuple[Tensor, Tensor]:
        crop, pattern = self._probed() if self.rng.random() < PROBED_SHARE else self._painted()
        crop = to_pixels(_edited(to_image(crop.clamp_(0, 1)), self.rng))
        flips = [axis for axis in (-1, -2) if self.rng.random() < 0.5]
        crop, pattern = crop.flip(flips), pattern.flip(flips)
        return (crop.mT, pattern.mT) if self.rng.random() < 0.5 else (crop, pattern)

    def _probed(self) -> tuple[Tensor, Tensor]:
        """The real decoder's response, with a sign that wanders so that it cannot be memorised."""
        index = self.rng.randrange(len(self.patterns))
        signs = (resample(torch.randn(3, 3), CELLS, lobes=2) * 8).tanh()
        amount = resample(self.shares[index] * signs * self.rng.uniform(0.5, 1.1), (CROP, CROP), lobes=1)
        decoded = self.probes.decoded[index].float()
        return decoded.lerp(self.probes.probed[index].float(), amount), self.patterns[index] * signs

    def _painted(self) -> tuple[Tensor, Tensor]:
        crop = random_crop(self.rng.choice(self.pictures), self.rng) / 255
        pattern = in_band(torch.randn(CELLS))
        room = just_noticeable(resample(luma(crop)[None] * 255, (2 * CELLS[0], 2 * CELLS[1]), lobes=2))[0]
        change = pattern * room.clamp(max=self.rng.uniform(1.5, 4)) * self.rng.uniform(0.6, 1.3)
        return crop + resample(change / 255, (CROP, CROP)), pattern


def train_reader(examples: Examples, steps: int, target: Path, start: Path | None = None) -> None:
    torch.manual_seed(0)
    net = Reader()
    if start:
        net.load_state_dict(load_file(start))
    fast_trunk(net)

    def loss() -> Tensor:
        crops, patterns = examples.batch()
        evidence = in_band(resample(net(crops), CELLS))
        # Crops are judged in pairs, which teaches the reader how to weigh one area against another.
        fits = torch.cosine_similarity(evidence.reshape(BATCH // 2, -1), patterns.reshape(BATCH // 2, -1))
        return -(fits.clamp(min=-0.05) + 0.1).log().mean()

    fit(net, loss, steps, 2e-3, target)


def _opened(path: Path) -> Image.Image:
    picture = Image.open(path).convert("RGB")
    picture.thumbnail((_LARGEST, _LARGEST))
    return picture


def _edited(image: Image.Image, rng: random.Random) -> Image.Image:
    if rng.random() < 0.12:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(1, 4.5)))
    if rng.random() < 0.12:
        image = edits.brighten(image, 2 ** rng.uniform(-1, 1))
    if rng.random() < 0.1:
        image = image.convert("L").convert("RGB")
    if rng.random() < 0.1:
        image = edits.noise(image, rng, rng.uniform(0.01, 0.07))
    if rng.random() < 0.15:
        small = edits.jpeg(edits.resize(image, rng.uniform(0.4, 0.8)), rng.randint(50, 90))
        return small.resize(image.size, Image.Resampling.BICUBIC)
    return edits.jpeg(image, rng.choice([20, 25, 30, 40, 60, 75, 90])) if rng.random() < 0.45 else image
