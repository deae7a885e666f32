"""Latent families: how to see brightness in each one's latent, and how to change it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import GrowError
from ..format.constants import CELL, LUMA, octave_for
from ..signal.networks import load_previewer
from ..signal.resample import blur, resample
from .masking import just_noticeable
from .writer import View

# A latent's channels give a picture's broad colours. In the mark's band the decoder passes about
# this share of what they promise (SD 0.3, SDXL 0.6), and the rest of a latent's contrast is detail.
PLAIN_GAIN = 0.45
PLAIN_BUDGET = 2.0  # RMS levels
LARGEST_CHANGE = 0.09  # RMS, in model space; past this a decoder adds grain and colour to flat areas
SMALL_CHANGE = 0.75  # the mark's gain, as a share of that of the white probes that previewers learn from
_INSTEAD = "Sample without GROW, and put GROW Mark Image after VAE Decode."


@dataclass(frozen=True)
class Family:
    name: str
    downscale: int = 8  # pixels to a latent sample, once unpacked
    packing: int = 1  # samples a side that are packed into channels
    previewer: str | None = None
    jitter: float = 0.0  # with a previewer: the most RMS levels by which detail may be disturbed
    factors: tuple[tuple[float, ...], ...] = ()  # channel by RGB, from model space to -1..1
    bias: tuple[float, ...] = (0.0, 0.0, 0.0)


# By the name of the host's latent format. The host supplies the factors.
PROFILES = {
    "SD15": Family("SD 1.x and 2.x", previewer="sd15", jitter=3.5),
    "SDXL": Family("SDXL", previewer="sdxl", jitter=3.5),
    "SDXL_Playground_2_5": Family("Playground 2.5"),
    "SD3": Family("SD3"),
    "Flux": Family("Flux, Z-Image, Lumina 2 and HiDream"),
    "Flux2": Family("Flux 2", packing=2),
    "Wan21": Family("Qwen-Image and Wan 2.1"),
    "Wan22": Family("Wan 2.2", downscale=16),
    "HunyuanVideo": Family("HunyuanVideo stills"),
    "Cosmos1CV8x8x8": Family("Cosmos stills"),
    "ChromaRadiance": Family("Chroma Radiance", downscale=1),
}
_TOO_COARSE = {"HunyuanImage21", "SC_Prior"}
_NOT_PICTURES = {"Audio": "audio", "3D": "3D shapes", "Splat": "3D shapes", "LTXV": "video", "Mochi": "video"}


def family_for(
    formats: Sequence[str], factors: Sequence[Sequence[float]] | None, bias: Sequence[float] | None = None
) -> Family:
    """The profile of a latent format, given the names of its class and of that class's parents."""
    for name in formats:
        if made := next((kind for part, kind in _NOT_PICTURES.items() if part in name), None):
            raise GrowError(f"GROW marks still pictures, and this model makes {made}.")
        if name in _TOO_COARSE:
            raise GrowError(f"The {formats[0]} latent's grid is too coarse to hold the mark. {_INSTEAD}")
        if name in PROFILES and factors is not None:
            return replace(PROFILES[name], factors=tuple(map(tuple, factors)), bias=tuple(bias or (0, 0, 0)))
    raise GrowError(f"GROW cannot guide a {formats[0]} latent. If it decodes to still pictures: {_INSTEAD}")


@dataclass(frozen=True)
class Layout:
    """How the pattern's cells lie on a latent."""

    octave: int
    zoom: int  # latent samples a cell
    cells: tuple[int, int]
    samples: tuple[int, int]


def layout_of(family: Family, shape: Sequence[int]) -> Layout:
    rows, columns = (side * family.packing for side in shape[-2:])
    octave = octave_for(rows * family.downscale, columns * family.downscale)
    octave = max(octave, (family.downscale // CELL).bit_length() - 1)
    zoom = (CELL << octave) // family.downscale
    return Layout(octave, zoom, (-(-rows // zoom), -(-columns // zoom)), (rows, columns))


class Canvas:
    """A batch of model-space latents, as the writer sees and changes it."""

    def __init__(self, family: Family, latent: Tensor, mask: Tensor | None = None) -> None:
        self.family, self.shape = family, latent.shape
        self.layout = layout = layout_of(family, latent.shape)
        samples = self._unpacked(latent)
        fine = (2 * layout.cells[0], 2 * layout.cells[1])
        # A decoder passes more of a pattern whose cells span several samples. Too low a guess overshoots.
        passed = 1 + 2.5 * math.log2(layout.zoom) if family.downscale > 1 else 1.0
        if family.previewer:
            preview = load_previewer(family.previewer, latent.device)(samples).hedged()
            gain = passed * SMALL_CHANGE * preview.gain().clamp(min=2.0)
            luma = resample(preview.luma, fine, layout.zoom, lobes=2)
            room = just_noticeable(luma).minimum(self._to_cells(LARGEST_CHANGE * gain))
            budget = self._to_cells(family.jitter * gain * preview.error(preview.direction).rsqrt())
            self.ink = preview.direction / gain[:, None]
        else:
            gain = min(1.0, PLAIN_GAIN * passed) if family.downscale > 1 else 1.0
            weights, offset, self.ink = _linear(family, gain, latent.device)
            luma = resample((samples * weights).sum(1) + offset, fine, layout.zoom / 2)
            room = just_noticeable(luma)
            budget = torch.full_like(room, PLAIN_BUDGET)
        self.mask = None if mask is None else self._unpacked(mask.expand_as(latent)).amin(1)
        if self.mask is not None:
            room = room * self._to_cells(self.mask)
        self.view = View(luma, room, budget, layout.octave)

    def change(self, luma: Tensor) -> Tensor:
        """The change of the latent, in float32, that gives a step's change of luma."""
        change = self.ink * resample(luma, self.layout.samples, 1 / self.layout.zoom)[:, None]
        if self.family.downscale > 1:
            # Uneven room spills some of the pattern into broad blotches, which decoders amplify.
            change = change - blur(change, 3 * self.layout.zoom, lobes=2)
        if self.mask is not None:
            change = change * (self.mask[:, None] > 0)
        return F.pixel_unshuffle(change, self.family.packing).reshape(self.shape)

    def _unpacked(self, latent: Tensor) -> Tensor:
        return F.pixel_shuffle(latent.float().flatten(1, -3), self.family.packing)

    def _to_cells(self, plane: Tensor) -> Tensor:
        return resample(plane, self.layout.cells, self.layout.zoom, lobes=1)


@lru_cache(maxsize=8)
def _linear(family: Family, gain: float, device: torch.device) -> tuple[Tensor, float, Tensor]:
    """Weights and an offset from channels to luma, and the least change that adds a level of grey."""
    factors = torch.tensor(family.factors) * (127.5 * gain)
    offset = 127.5 * (1 + gain * sum(share * bias for share, bias in zip(LUMA, family.bias, strict=True)))
    weights, ink = factors @ torch.tensor(LUMA), torch.linalg.pinv(factors).sum(0)
    return weights[:, None, None].to(device), offset, ink[:, None, None].to(device)
