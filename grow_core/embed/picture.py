"""Marks a finished picture. The nodes, the command line and Python all come through `mark_picture`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..detect.result import Reading
from ..errors import GrowError, TooPlainError
from ..format.constants import CELL
from .canvas import Canvas
from .copies import checked_alpha
from .erasure import erase
from .inspection import unreadable
from .mark import Mark, check_strength, too_small
from .pixel_writer import PixelWriter
from .verification import READABLE, Verification, alone_in_crops, survival
from .visibility import CEILING, blotch, flat_fills

_ATTEMPTS = 3
_MOST_GAIN = 1.3  # in strength, from one attempt to the next
_AIM = 10.0  # the z-score of a further attempt. A writer that cannot reach it has run out of room


@dataclass(frozen=True)
class Marked:
    pixels: Tensor  # (3, H, W), float32 from 0 to 1, unless the source was beyond that or `out` was given
    reading: Reading  # of those pixels
    margin: float  # times the least that reads, after recompression
    psnr: float  # of the pixels that show
    replaced: bool = False  # whether an earlier mark of the key was taken out


@torch.no_grad()
def mark_picture(
    pixels: Tensor,
    mark: Mark,
    strength: float = 1.0,
    device: torch.device | None = None,
    alpha: Tensor | None = None,
    out: Tensor | None = None,
) -> Marked:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1, and `alpha` is (H, W) from 0 to 1.

    The result has been verified. It is written to `out` if that is given: bytes or float32 of the same
    shape, which share no memory with `pixels`.
    """
    check_markable(pixels, strength)
    device, alpha = device or pixels.device, checked_alpha(alpha, pixels)
    erasure = erase(pixels, alpha, mark, device)
    canvas = Canvas(pixels, alpha, erasure.change, out)
    result, psnr = _write(canvas, mark, strength, device)
    if erasure.words - {mark.word}:  # or else the search before marking has shown that there is no other
        result = alone_in_crops(result, canvas.out, mark, alpha, erasure.insets, device)
        if not result.marked:
            raise GrowError(
                f"{result.problem} It could not be taken out, so the picture was not marked. "
                "Mark the unmarked original instead."
            )
    return Marked(canvas.out, result.reading, result.margin, psnr, bool(erasure.words))


def check_markable(pixels: Tensor, strength: float) -> None:
    """Refuses what can be refused at once, before anything is written to a ledger."""
    if reason := unreadable(pixels):
        raise GrowError(reason)
    check_strength(strength)
    if strength == 0:
        raise GrowError("Strength 0 writes no mark. The default is 1.")
    _, height, width = pixels.shape
    if too_small(-(-height // CELL), -(-width // CELL)):
        raise GrowError(
            f"At {width}×{height} the picture is too small to hold a mark. "
            "It needs the area of 256×256, and 128 pixels on its short side."
        )


def _write(canvas: Canvas, mark: Mark, strength: float, device: torch.device) -> tuple[Verification, float]:
    """Clipping, transparency and JPEG can take more than the writer foresees. It then aims higher."""
    writer = PixelWriter(canvas.for_writer(), device)
    fills = flat_fills(canvas.source, canvas.alpha).to(device)
    gain = 1.0
    for _ in range(_ATTEMPTS):
        solution = writer.solve(mark, gain * strength)
        if blotch(solution.change[0], fills) > CEILING * max(1, strength) ** 2:
            raise TooPlainError(
                "A mark that would read would show as blotches on this picture's flat colour, so it was not "
                "marked. Mark a larger version, or one with more shading, or put it on a background."
            )
        psnr = canvas.paint(solution.change[0], writer.layout.cell)
        result = survival(canvas.out, mark, canvas.alpha, device)
        if result.marked:
            return result, psnr
        if solution.z_score < _AIM:
            break
        gain *= min(_MOST_GAIN, _AIM / max(1, result.margin * READABLE))
    raise _failure(solution.z_score, strength, canvas.alpha is not None)


def _failure(z_score: float, strength: float, transparent: bool) -> GrowError:
    if strength < 1 and z_score >= _AIM * strength:
        return GrowError(f"Strength {strength:g} is too faint for this picture to be read. Raise it.")
    if transparent:
        return TooPlainError(
            "Too much of this picture is transparent: what shows has too little room to hide a mark that "
            "would read, so it was not marked. Put it on a background, or mark a larger version."
        )
    return TooPlainError(
        "This picture has too little room to hide a mark that would read, so it was not marked. "
        "Mostly pure white or black, or small and very busy, are the usual causes. "
        "Mark a larger version, or one with more shading."
    )
