"""Marks a finished picture. The mark is a pattern of brightness, so this needs no VAE."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..detect.pipeline import Reading, read_picture
from ..errors import GrowError, TooPlainError
from ..format.constants import CELL
from ..signal.frame import check_picture
from ..signal.measures import psnr
from .mark import Mark, check_strength, too_small
from .pixel_writer import PixelWriter
from .writer import READABLE, VOUCHED


@dataclass(frozen=True)
class Marked:
    pixels: Tensor  # (3, H, W), float32 from 0 to 1
    reading: Reading  # of those pixels, rounded to 8 bits
    margin: float  # times the least that reads
    psnr: float


@torch.no_grad()
def mark_picture(
    pixels: Tensor, mark: Mark, strength: float = 1.0, device: torch.device | None = None
) -> Marked:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1. The result has been read back."""
    check_markable(pixels, strength)
    writer = PixelWriter(pixels, device or pixels.device)
    solution = writer.solve(mark, strength)
    level = solution.z_score
    # Whole levels, so that the mark is the same whether saving rounds or truncates.
    change = writer.to_pixels(solution.change).to(pixels.device).round_()
    source = pixels if pixels.dtype == torch.uint8 else pixels.float() * 255
    levels = (source + change).clamp_(0, 255)
    reading = read_picture(levels.round().byte(), mark.key, device=device)
    if level < VOUCHED or mark.message not in reading.messages:
        raise _failure(level, strength)
    marked = levels.div_(255)
    return Marked(marked, reading, level / READABLE, psnr(source / 255, marked))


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
    if strength < 1 and level >= VOUCHED * strength:
        return GrowError(f"Strength {strength:g} is too faint for this picture to be read. Raise it.")
    return TooPlainError(
        "This picture has too little room to hide a mark that would read, so it was not marked. "
        "Mostly pure white or black, or small and very busy, are the usual causes. "
        "Mark a larger version, or one with more shading."
    )
