"""Marks a finished picture. The mark is a pattern of brightness, so this needs no VAE."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .errors import GrowError, TooPlainError
from .format import CELL, octave_for
from .frame import Frame, check_picture, frame_of
from .measures import psnr
from .read import Reading, read_picture
from .resample import resample
from .room import room_in
from .score import luma
from .writer import READABLE, VOUCHED, Mark, View, check_strength, descend, too_small

_EXACT = 1.4  # more room than in a latent, since no decoder adds grain or colour to the change
_BUDGET = 1.6  # RMS levels. With more, one busy picture's mark would stand out of an average of many
_STEPS = 6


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
    frame = frame_of(pixels, device or pixels.device)
    _, height, width = pixels.shape
    octave = octave_for(height, width)
    cell = CELL << octave
    cells = (-(-height // cell), -(-width // cell))
    change, level = _solve(frame, cells, octave, mark, strength)
    # Whole levels, so that the mark is the same whether saving rounds or truncates.
    change = resample(change, (height, width), 1 / cell).to(pixels.device).round_()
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


def _solve(
    frame: Frame, cells: tuple[int, int], octave: int, mark: Mark, strength: float
) -> tuple[Tensor, float]:
    """The change of each cell, in levels, and the level that it reaches. Clipping is part of the loop."""
    fine = (2 * cells[0], 2 * cells[1])
    rgb = resample(frame.rgb, fine, (CELL << octave) / 2 * frame.rgb.shape[1] / frame.height, lobes=2)
    room = _EXACT * room_in(luma(rgb)[None])
    budget = torch.full_like(room, _BUDGET * max(1, strength) ** 2)  # a strong mark enters busy areas too
    change = torch.zeros_like(room)
    for done in range(_STEPS + 1):
        step = descend(
            View(luma((rgb + resample(change, fine)).clamp(0, 255))[None], room, budget, octave),
            mark,
            strength,
        )
        if done < _STEPS:
            change = change + step.change
    return change, float(step.level)


def _failure(level: float, strength: float) -> GrowError:
    if strength < 1 and level >= VOUCHED * strength:
        return GrowError(f"Strength {strength:g} is too faint for this picture to be read. Raise it.")
    return TooPlainError(
        "This picture has too little room to hide a mark that would read, so it was not marked. "
        "Mostly pure white or black, or small and very busy, are the usual causes. "
        "Mark a larger version, or one with more shading."
    )
