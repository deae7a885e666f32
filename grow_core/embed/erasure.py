"""Takes the user's earlier marks out of a picture, so that it can never read as the wrong message.

A mark is a known pattern times an unknown, smooth amplitude. That amplitude is fitted by weighted least
squares in overlapping windows, which leaves no trace in a crop, as one fit to the whole picture would.
"""

import math
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..detect.attempts import Find
from ..errors import GrowError
from ..format.constants import CELL, CODED_BITS, TILE, octave_for
from ..format.pattern import pattern_for
from ..keys.key import Key
from ..reading.result import RECIPIENT, Match
from ..signal.geometry import Box, Geometry
from ..signal.resample import resample
from ..signal.whitening import inverse_variance, luma, score, slopes, soften
from .copies import views_of
from .mark import Mark, keys_beside, signs_of
from .masking import just_noticeable
from .shaping import IN_PIXELS, smoothed
from .verification import another, survey
from .writer import View

_PASSES = 4  # of erasure: a strong mark can hide a weak one until it is gone
_STEPS = 6
_WINDOW = 12  # cells between the centres of windows. Smaller ones leave less, and fit more of the picture
_FINE = 8  # samples a cell, in the tile that patterns are looked up in
_GROWTH = 0.2  # the exponent by which a mark's amplitude follows the local variance
_RIDGE = 0.002  # holds the amplitude back where a window says next to nothing


@dataclass
class Erasure:
    change: Tensor | None = None  # (h, w) levels of luma to add, on the grid of `shrunk`
    replaced: list[Match] = field(default_factory=list)  # the other messages that it takes out
    grown: list[Match] = field(default_factory=list)  # marks that it leaves, since they are the picture's own


def erase(pixels: Tensor, alpha: Tensor | None, mark: Mark, allowed: Tensor, device: torch.device) -> Erasure:
    """Makes way for `mark`: erases what the reader finds, until it finds nothing more."""
    erasure, keys = Erasure(), {key.name: key for key in keys_beside(mark.key)[::-1]}
    octave = octave_for(*pixels.shape[1:])
    for view in (each.to(device) for each in views_of(pixels, alpha)):
        for left in range(_PASSES, -1, -1):
            shown = view if erasure.change is None else (view + erasure.change / 255).clamp_(0, 1)
            matches = survey(shown, list(keys.values()), mark, works=erasure.change is None)
            erasure.grown += [match for match in matches if _stays(match, mark)]
            kept = {(match.key, match.message) for match in erasure.grown}
            stale = [match for match in matches if (match.key, match.message) not in kept]
            if not stale or (len(stale) == 1 and _in_place(stale[0], mark, octave, allowed)):
                break
            others = [each for each in stale if each.find.verdict.word not in (None, mark.word)]
            if others and not left:
                raise GrowError(
                    f"{another(others[0])} It could not be taken out, so the picture was not marked. "
                    "Mark the unmarked original instead."
                )
            erasure.replaced += others
            change = _cancel(255 * luma(shown), [(keys[each.key], each.find) for each in stale])
            erasure.change = change if erasure.change is None else erasure.change + change
    return erasure


def _stays(match: Match, mark: Mark) -> bool:
    """An author's grown mark stays under the same message, and under a recipient's name."""
    grown = any(work and work.grown for work in (match.work, *match.candidates))
    if match.message == mark.message:
        return grown
    return grown and mark.recipient and match.role != RECIPIENT


def _in_place(match: Match, mark: Mark, octave: int, allowed: Tensor) -> bool:
    """Whether this is the very mark that is about to be written, which then needs only topping up."""
    verdict, grid = match.find.verdict, match.find.region.grid(octave, CELL)
    same = (match.key, verdict.likeliest, verdict.octave) == (mark.key.name, mark.word, octave)
    return same and grid is not None and bool(allowed[grid.shift_y * TILE + grid.shift_x])


def _cancel(plane: Tensor, finds: list[tuple[Key, Find]]) -> Tensor:
    """Over the whole frame, since a mark goes on, faintly, beyond where it is seen."""
    change, frame = torch.zeros_like(plane), Box(0, 0, *plane.shape[::-1])
    for key, find in finds:
        geometry = find.region.geometry
        box = frame if geometry.holds_over(frame) else Box.around(find.region.corners).within(frame)
        left, top, right, bottom = map(round, box)
        part = slice(top, bottom), slice(left, right)
        moved = replace(geometry, matrix=geometry.matrix @ [[1, 0, left], [0, 1, top], [0, 0, 1]])
        change[part] += _fit((plane + change)[part], moved, _tiles(key, find, plane.device))
    return change


def _fit(plane: Tensor, geometry: Geometry, tiles: Tensor) -> Tensor:
    """The change that takes one mark out.

    Mark Image shapes its pattern, and a sampler may leave it plain. Either form can cancel the other's
    evidence, but a blur would bring it back. So they are mixed to leave none in a blurred copy either.
    """
    full = (plane.shape[0], plane.shape[1])
    size, windows = (
        _samples(full, geometry.cell(Box(0, 0, *full[::-1]).centre) * cells) for cells in (0.5, _WINDOW)
    )
    picture = resample(plane, size, lobes=2)
    plain = _laid(tiles, geometry, full) * _envelope(plane, size)
    shaped = resample(_shaped(picture, resample(_laid(smoothed(tiles), geometry, full), size)), full, lobes=3)
    shaped *= plain.norm() / (shaped.norm() + 1e-9)
    probes = resample(plain, size, lobes=2)
    changes = torch.stack([_fit_windows(picture, patterns, probes, windows) for patterns in (plain, shaped)])
    blurred = soften(soften(resample(plane + changes, size, lobes=2)))
    left = (score(blurred) * probes[:2].sum(0)).sum((1, 2))
    return changes[0].lerp(changes[1], (left[0] / (left[0] - left[1])).nan_to_num().clamp(0, 1))


def _fit_windows(picture: Tensor, patterns: Tensor, probes: Tensor, windows: tuple[int, int]) -> Tensor:
    """The sum of `patterns` that brings each probe's correlation to zero in every window."""
    size = (picture.shape[0], picture.shape[1])
    sampled = resample(patterns, size, lobes=2)
    pattern_slopes, probe_slopes = slopes(sampled), slopes(probes)
    amplitudes = picture.new_zeros(len(patterns), *windows)
    for _ in range(_STEPS):
        fitted = (resample(amplitudes, size, lobes=1) * sampled).sum(0)
        steps = slopes((picture - fitted)[None])
        weighted = inverse_variance(steps) * probe_slopes
        along, energy = (
            resample((weighted * other).sum(1), windows, spread=1.5, lobes=1)
            for other in (steps, pattern_slopes)
        )
        amplitudes += along / (energy.abs() + _RIDGE)
    return -(resample(amplitudes, (patterns.shape[1], patterns.shape[2]), lobes=1) * patterns).sum(0)


def _shaped(picture: Tensor, patterns: Tensor) -> Tensor:
    return IN_PIXELS(View(picture[None], just_noticeable(picture[None]), 0), 1.0).gradient(patterns)


def _envelope(plane: Tensor, size: tuple[int, int]) -> Tensor:
    """The fine shape of any mark's amplitude: more in busy parts, and none on pure white or black."""
    small = resample(plane, size, lobes=1)[None]
    busy = soften(inverse_variance(slopes(small)).mean(1, keepdim=True))[0, 0] ** -_GROWTH
    room = (127.5 - (small[0] - 127.5).abs()).clamp(0, 2) / 2
    return resample(busy * room, (plane.shape[0], plane.shape[1]), lobes=1)


def _tiles(key: Key, find: Find, device: torch.device) -> Tensor:
    """(4, TILE, TILE): the payload, the pilot, and the payload's slopes, which absorb a slip of the grid."""
    pattern, verdict = pattern_for(key, device), find.verdict
    signs = signs_of(Mark(key, "", verdict.likeliest), verdict.octave, device)[:CODED_BITS]
    payload = (signs @ pattern.carriers).view(TILE, TILE) / math.sqrt(CODED_BITS)
    slips = [payload.roll(1, axis) - payload.roll(-1, axis) for axis in (0, 1)]
    return torch.stack([payload, pattern.pilot.view(TILE, TILE), *slips])


def _laid(tiles: Tensor, geometry: Geometry, size: tuple[int, int]) -> Tensor:
    """The tiles, repeated over a picture of this size."""
    edge, side = 6, TILE * _FINE  # wrapped cells, for the filter to reach into
    wrapped = F.pad(tiles[None], (edge,) * 4, mode="circular")[0]
    fine = resample(wrapped, (side + 2 * edge * _FINE,) * 2).roll((-edge * _FINE,) * 2, (1, 2))
    cells = geometry.grid(Box(0, 0, *size[::-1]), size).to(tiles.device)
    x, y = (cells * _FINE).floor().long() % side
    return fine[:, y, x]


def _samples(size: tuple[int, int], spacing: float) -> tuple[int, int]:
    return max(2, round(size[0] / spacing)), max(2, round(size[1] / spacing))
