"""Marks a finished picture. The mark is a pattern of brightness, so this needs no VAE."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..detect.pipeline import Reading
from ..errors import GrowError, TooPlainError
from ..format.constants import CELL, octave_for
from ..signal.frame import check_picture
from ..signal.measures import psnr
from .mark import Mark, check_strength, too_small
from .pixel_writer import PixelWriter
from .transparency import checked_alpha
from .verification import DEPENDABLE, verify


@dataclass(frozen=True)
class Marked:
    pixels: Tensor  # (3, H, W), float32 from 0 to 1
    reading: Reading  # of those pixels, rounded to 8 bits
    margin: float  # times the least that reads
    psnr: float


@torch.no_grad()
def mark_picture(
    pixels: Tensor,
    mark: Mark,
    strength: float = 1.0,
    device: torch.device | None = None,
    alpha: Tensor | None = None,
) -> Marked:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1. The result has been read back."""
    check_markable(pixels, strength)
    source = pixels / 255 if pixels.dtype == torch.uint8 else pixels.float()
    alpha = checked_alpha(alpha, pixels)
    shown = torch.tensor(True) if alpha is None else alpha > 0
    seen = pixels if alpha is None else source.where(shown, _noise(*shown.shape))
    writer = PixelWriter(seen, device or pixels.device)
    solution = writer.solve(mark, strength)
    # Whole levels, so that the mark is the same whether saving rounds or truncates.
    change = writer.to_pixels(solution.change).to(pixels.device).round_() * shown
    marked = (source * 255 + change).clamp_(0, 255).div_(255)
    result = verify((marked * 255).round().byte(), mark, alpha, device)
    if alpha is not None and result.problem:
        raise TooPlainError(f"{result.problem} Crop it, put it on a background, or raise the strength.")
    if not result.marked:
        raise _failure(solution.z_score, strength)
    fidelity = psnr(source, marked) if alpha is None else psnr(source[:, shown], marked[:, shown])
    return Marked(marked, result.reading, result.margin, fidelity)


def _noise(height: int, width: int) -> Tensor:
    grain = (CELL << octave_for(height, width)) // 2
    grains = torch.rand(1, 3, height // grain, width // grain, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(grains, (height, width))[0]


def check_markable(pixels: Tensor, strength: float) -> None:
    """Refuses what can be refused at once, before anything is written to a ledger."""
    check_picture(pixels)
    check_strength(strength)
    if strength == 0:
        raise GrowError("Strength 0 writes no mark. The default is 1.")
    _, height, width = pixels.shape
    if too_small(-(-height // CELL), -(-width // CELL)):
        raise GrowError(
            f"At {width}×{height} the picture is too small to hold a mark. "
            "It needs the area of 256×256, and 128 pixels on its short side."
        )


def _failure(level: float, strength: float) -> GrowError:
    if strength < 1 and level >= DEPENDABLE * strength:
        return GrowError(f"Strength {strength:g} is too faint for this picture to be read. Raise it.")
    return TooPlainError(
        "This picture has too little room to hide a mark that would read, so it was not marked. "
        "Mostly pure white or black, or small and very busy, are the usual causes. "
        "Mark a larger version, or one with more shading."
    )
