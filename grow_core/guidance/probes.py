"""Made-up pictures and patterns, on which a VAE is measured. No key is involved."""

import torch
from torch import Tensor

from ..format.constants import PAYLOAD_BAND, TILE
from ..signal.resample import blur, resample

_LEAVES = 60


def dead_leaves(side: int, seed: int, contrast: float = 1.0, grain: float = 0.0) -> Tensor:
    """(3, side, side) in 0..1: shaded, textured discs that hide each other, as things in a picture do."""
    generator = torch.Generator().manual_seed(seed)

    def noise(channels: int, period: int) -> Tensor:
        count = side // period + 2
        return resample(torch.randn(channels, count, count, generator=generator), (side, side), lobes=2)

    along = torch.arange(side) / side
    textures = [sum(noise(1, period) * period**0.3 for period in (2 << n, 4 << n, 8 << n)) for n in range(3)]
    picture = torch.full((3, side, side), 0.5)
    for index, (x, y, grey, rough, *tint) in enumerate(torch.rand(_LEAVES, 7, generator=generator).tolist()):
        inside = torch.hypot(along - x, along[:, None] - y) < 0.7 / (1 + index) ** 0.75
        colour = 0.15 + 0.6 * grey + 0.3 * (torch.tensor(tint)[:, None, None] - 0.35)
        picture = (colour + 0.03 * rough**3 * textures[index % 3]).where(inside, picture)
    picture = 0.5 + contrast * (blur(picture, 1.3) - 0.5)
    return (picture + 0.04 * noise(1, 96) + 0.015 * noise(3, 128) + grain * noise(1, 3)).clamp(0.02, 0.98)


def band_noise(shape: tuple[int, int, int], generator: torch.Generator | None = None) -> Tensor:
    """(B, h, w) cells of unit RMS, with the spectrum of a mark."""
    noise = in_band(torch.randn(shape, generator=generator))
    return noise / noise.std()


def in_band(cells: Tensor) -> Tensor:
    """Keeps the frequencies that the mark uses."""
    rows, columns = cells.shape[-2:]
    index = 2 * TILE * torch.hypot(torch.fft.fftfreq(rows)[:, None], torch.fft.rfftfreq(columns))
    kept = ((index >= PAYLOAD_BAND[0]) & (index <= PAYLOAD_BAND[1])).to(cells.device)
    return torch.fft.irfft2(torch.fft.rfft2(cells) * kept, (rows, columns))
