"""Marks a finished picture. The nodes, the command line and Python all come through `mark_picture`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import GrowError, TooPlainError
from ..format.constants import CELL
from ..reading.result import Reading
from .canvas import Canvas
from .copies import checked_alpha
from .erasure import erase
from .inspection import unreadable
from .mark import Mark, check_strength, too_small
from .pixel_writer import PixelWriter
from .shaping import IN_PIXELS
from .verification import DEPENDABLE, Verification, alone_in_crops, survival

_GAINS = (1.0, 1.5, 2.2)  # of the target, tried in turn: JPEG can take more than is foreseen
_COMFORTABLE = 13.0  # the z-score under which a subject is spared by marking its pure ground too
_STRENGTHS = (1.0, 1.5, 2.0, 3.0)  # that a refusal tries, to say which would do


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
    """Pure white and black take the mark only if the rest of the picture cannot hold it."""
    writer = PixelWriter(canvas.erased(), device, canvas.alpha)
    if writer.blank and canvas.alpha is None:  # as a failed render is
        raise TooPlainError("This picture is blank, all white or all black, so it was not marked.")
    if written := _attempt(canvas, writer, mark, strength, least=_COMFORTABLE * min(1, strength)):
        return written
    writer = PixelWriter(canvas.erased(), device, canvas.alpha, on_pure=True)
    for gain in _GAINS if strength >= 1 else _GAINS[:1]:
        if written := _attempt(canvas, writer, mark, strength, gain):
            return written
    stronger = (each for each in _STRENGTHS if each > strength and _attempt(canvas, writer, mark, each, gain))
    raise _refusal(strength, next(stronger, None), canvas.alpha is not None)


def _attempt(
    canvas: Canvas,
    writer: PixelWriter,
    mark: Mark,
    strength: float,
    gain: float = 1.0,
    least: float = DEPENDABLE,
) -> tuple[Verification, float] | None:
    solution = writer.solve(mark, strength, IN_PIXELS, gain)
    if solution.z_score < least:  # not worth a read, which is slowest when it finds nothing
        return None
    psnr = canvas.paint(solution.change[0], writer.layout.cell // 2)
    result = survival(canvas.out, mark, canvas.alpha, writer.device)
    return (result, psnr) if result.marked else None


def _refusal(strength: float, enough: float | None, transparent: bool) -> GrowError:
    """`enough` is a strength that was tried, and reads."""
    if enough is not None and enough <= 1:
        return GrowError(
            f"Strength {strength:g} is too faint for this picture to be read. Raise it to {enough:g}."
        )
    cause = (
        "Too much of this picture is transparent: what shows has too little room"
        if transparent
        else "This picture has too little room"
    )
    remedy = "Put it on a background, or mark a larger version." if transparent else "Mark a larger version."
    stronger = f" Strength {enough:g} would mark it as it is, but may show." if enough else ""
    return TooPlainError(f"{cause} to hide a mark that would read, so it was not marked. {remedy}{stronger}")
