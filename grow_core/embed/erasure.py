"""Takes a key's earlier marks out of a picture, so that it can never read as the wrong message.

A mark is a known pattern times an unknown, smooth amplitude. That amplitude is fitted by weighted least
squares in overlapping windows, which leaves no trace in a crop, as one fit to the whole picture would.
"""

import math
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from ..detect.locate import Located, locate
from ..format.constants import CELL, CODED_BITS, TILE, octave_for
from ..format.pattern import pattern_for
from ..reading.pipeline import read_picture
from ..signal.frame import MIN_SIDE
from ..signal.geometry import Box, Geometry
from ..signal.resample import resample
from ..signal.whitening import inverse_variance, luma, score, slopes, soften
from .copies import WHOLE, Crop, views_of
from .mark import Mark, signs_of
from .masking import just_noticeable
from .shaping import IN_PIXELS, smoothed
from .writer import View

_PASSES = 3  # of search and erasure: a strong mark can hide a weak one until it is gone
_BORDER = 0.05  # of its size, around the region where the reader finds a mark
_PART = 0.6  # of the picture's area, under which that is an inset
_STEPS = 6
_WINDOW = 12  # cells between the centres of windows. Smaller ones leave less, and fit more of the picture
_FINE = 8  # samples a cell, in the tile that patterns are looked up in
_GROWTH = 0.2  # the exponent by which a mark's amplitude follows the local variance
_RIDGE = 0.002  # holds the amplitude back where a window says next to nothing


@dataclass
class Erasure:
    change: Tensor | None = None  # (h, w) levels of luma to add, on the grid of `shrunk`
    words: set[int] = field(default_factory=set)  # that it takes out
    insets: list[Crop] = field(default_factory=list)  # where another message filled only a part


def erase(pixels: Tensor, alpha: Tensor | None, mark: Mark, device: torch.device) -> Erasure:
    """Makes way for `mark`."""
    erasure, octave = Erasure(), octave_for(*pixels.shape[1:])
    for view in (each.to(device) for each in views_of(pixels, alpha)):
        found = locate(_shown(view, erasure, WHOLE), mark.key)
        if not found or (len(found) == 1 and _in_place(found[0], mark, octave, view)):
            continue
        insets = _insets(view, mark) if any(each.word != mark.word for each in found) else []
        erasure.insets += insets
        for crop in (*insets, WHOLE):  # a part's grid is found more exactly from that part alone
            _erase_in(view, crop, mark, erasure)
    return erasure


def _erase_in(view: Tensor, crop: Crop, mark: Mark, erasure: Erasure) -> None:
    for _ in range(_PASSES):
        shown = _shown(view, erasure, crop)
        if not (found := locate(shown, mark.key)):
            return
        if erasure.change is None:
            erasure.change = torch.zeros_like(view[0])
        erasure.change[crop] += _cancel(255 * luma(shown), found, mark)
        erasure.words |= {each.word for each in found}


def _shown(view: Tensor, erasure: Erasure, crop: Crop) -> Tensor:
    part = view[:, crop[0], crop[1]]
    return part if erasure.change is None else (part + erasure.change[crop] / 255).clamp_(0, 1)


def _insets(view: Tensor, mark: Mark) -> list[Crop]:
    size, crops = torch.tensor(view.shape[1:]), []
    for match in read_picture(view, mark.key, works=False).matches:
        low, high = torch.tensor(match.region).flip(1).aminmax(dim=0)
        border = (_BORDER * (high - low)).clamp(min=MIN_SIDE / 2)
        start, stop = (low - border).clamp(min=0).long(), (high + border).long().minimum(size)
        if (stop - start).min() >= MIN_SIDE and (stop - start).prod() < _PART * size.prod():
            crops.append((slice(int(start[0]), int(stop[0])), slice(int(start[1]), int(stop[1]))))
    return crops


def _in_place(found: Located, mark: Mark, octave: int, picture: Tensor) -> bool:
    """Whether this is the very mark that is about to be written, which then needs only topping up."""
    if (found.word, found.octave) != (mark.word, octave):
        return False
    corners = Box(0, 0, picture.shape[2], picture.shape[1]).corners
    shifts = found.geometry.cells(corners) - corners / CELL
    return found.geometry.sign > 0 and bool(abs(shifts - shifts[0].round()).max() < 0.25)


def _cancel(plane: Tensor, found: list[Located], mark: Mark) -> Tensor:
    change = torch.zeros_like(plane)
    for each in found:
        change += _fit(plane + change, each.geometry, _tiles(each, mark, plane.device))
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


def _tiles(found: Located, mark: Mark, device: torch.device) -> Tensor:
    """(N, TILE, TILE): the payload of that word, and the pilot.

    Another message must go even where its grid was found a fraction of a cell off. Its slopes absorb that.
    """
    pattern = pattern_for(mark.key, device)
    signs = signs_of(Mark(mark.key, "", found.word), found.octave, device)[:CODED_BITS]
    payload = (signs @ pattern.carriers).view(TILE, TILE) / math.sqrt(CODED_BITS)
    slips = [payload.roll(1, axis) - payload.roll(-1, axis) for axis in (0, 1) if found.word != mark.word]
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
