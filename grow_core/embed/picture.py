"""Marks a finished picture: erase what is in the way, write, and read it back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import GrowError, TooPlainError
from ..format.constants import CELL, TILE
from ..format.pattern import pattern_for
from ..reading.pipeline import unreadable
from ..reading.result import Match, Reading
from ..signal.geometry import Grid
from .canvas import Canvas
from .erasure import Erasure, erase
from .mark import Mark, check_strength, too_small
from .pixel_writer import PixelWriter
from .shaping import IN_PIXELS
from .verification import DEPENDABLE, Verification

_COMFORTABLE = 13.0  # the z-score under which a subject is spared by marking its pure ground too
_HARDER = 2.0  # times the target, in the last attempt: JPEG can take more than is foreseen
_UNRELATED = 0.05  # the most correlation between the pilots of two marks on one picture


@dataclass(frozen=True)
class Marked:
    pixels: Tensor  # (3, H, W), float32 from 0 to 1, unless the source was beyond that or `out` was given
    reading: Reading  # of those pixels
    margin: float  # times the least that reads, after recompression
    psnr: float  # of the pixels that show
    grid: Grid
    grown: bool  # whether it topped up a mark that grew with the picture
    replaced: tuple[str, ...]  # the user's other messages that were taken out
    notes: tuple[str, ...]  # tell the user
    base_sha256: str | None = None  # by which the record knows the picture that was given


@torch.no_grad()
def write_mark(
    canvas: Canvas,
    mark: Mark,
    strength: float,
    device: torch.device,
    allowed: Tensor,
    check: Callable[[Tensor], Verification],
) -> Marked:
    """At one of the (TILE²,) shifts `allowed`. `check` reads the pixels as the user will get them."""
    erasure = erase(canvas.source, canvas.alpha, mark, allowed, device)
    canvas.erase(erasure.change)
    beneath = [match for match in erasure.grown if match.find.verdict.word != mark.word]
    for match in beneath:
        allowed = _apart(match, mark, allowed)
    for writer, gain, least in _attempts(canvas, strength, device):
        solution = writer.solve(mark, strength, IN_PIXELS, gain, allowed)
        if solution.z_score < least:  # not worth a read, which is slowest when it finds nothing
            continue
        psnr = canvas.paint(solution.change[0], writer.layout.cell // 2)
        if (result := check(canvas.out)).marked:
            down, across = divmod(int(solution.before.projection.shift), TILE)
            grid, grown = Grid(writer.layout.octave, across, down), len(erasure.grown) > len(beneath)
            replaced = tuple(dict.fromkeys(each.message for each in erasure.replaced if each.message))
            notes = tuple(dict.fromkeys(_notes(erasure, mark)))
            return Marked(canvas.out, result.reading, result.margin, psnr, grid, grown, replaced, notes)
    raise _refusal(strength, canvas.alpha is not None)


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


def _attempts(
    canvas: Canvas, strength: float, device: torch.device
) -> Iterator[tuple[PixelWriter, float, float]]:
    """With the gain and least z-score of each. Pure white and black are marked only as a last resort."""
    writer = PixelWriter(canvas.erased(), device, canvas.alpha)
    if writer.blank and canvas.alpha is None:  # as a failed render is
        raise TooPlainError("This picture is blank, all white or all black, so it was not marked.")
    yield writer, 1.0, _COMFORTABLE * min(1, strength)
    writer = PixelWriter(canvas.erased(), device, canvas.alpha, on_pure=True)
    yield writer, 1.0, DEPENDABLE
    if strength >= 1:
        yield writer, _HARDER, DEPENDABLE


def _apart(match: Match, mark: Mark, allowed: Tensor) -> Tensor:
    """Those shifts at which a second pilot owes nothing to this one, so that the reader tells them apart."""
    if match.key != mark.key.name or (grid := match.find.region.grid(0, CELL)) is None:
        return allowed
    pilot = pattern_for(mark.key, allowed.device).pilot.view(TILE, TILE)
    echoes = torch.fft.irfft2(torch.fft.rfft2(pilot).abs().square())
    clear = echoes.abs() < _UNRELATED * echoes[0, 0]
    distance = torch.fft.fftfreq(TILE, 1 / TILE).abs()
    clear &= distance.maximum(distance[:, None]) >= TILE // 4
    clear = clear.roll((grid.shift_y, grid.shift_x), (0, 1)).flatten()
    return clear & allowed if (clear & allowed).any() else clear


def _notes(erasure: Erasure, mark: Mark) -> Iterator[str]:
    for match in erasure.replaced:
        named = f", “{match.message}”," if match.message else ""
        yield f"An earlier mark{named} of the key '{match.key}' was taken out."
        if match.work and match.work.grown:
            yield (
                "It had grown with the picture, so fine detail has changed. "
                "To keep it, mark with the same message, or give the new name as a recipient."
            )
    if erasure.grown and mark.recipient:
        yield "The mark that grew with the picture is kept beneath the recipient's name."


def _refusal(strength: float, transparent: bool) -> GrowError:
    if strength < 1:
        return GrowError(f"Strength {strength:g} is too faint for this picture to be read. Raise it to 1.")
    if transparent:
        return TooPlainError(
            "Too much of this picture is transparent: what shows has too little room to hide a mark that "
            "would read, so it was not marked. Put it on a background, or mark a larger version."
        )
    return TooPlainError(
        "This picture has too little room to hide a mark that would read, so it was not marked. "
        "Mark a larger version, or raise the strength, which may show."
    )
