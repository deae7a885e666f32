"""Finds the pattern's grid from the pilot alone, with nothing known of what was done to the picture.

Every hypothesis is ranked, in every window, by the power at the pilot's frequencies. The best are checked
by phase, which also gives the shift and the sign. In a window that is the whole frame, the best of those
are refined.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..format.constants import PILOT_WAVES, TILE
from ..signal.geometry import Array, Box, Geometry
from .hypotheses import Hypotheses
from .pilot import Pilot
from .spectrum import Spectra

_REFINED = 3
_PROMISING = -1.0  # log-odds before refining
_ROUNDS = 3
_NEGATIVE = 3.0  # log-odds against a negative, which is rare
_SUMS = 1 << 18  # of power, held at once
_FITS = 16  # hypotheses whose every shift is held at once


@dataclass(frozen=True)
class Seed:
    """A window in which the pilot shows."""

    geometry: Geometry
    box: Box


def at_cell(spectra: Spectra, pilot: Pilot, cell: float) -> Geometry:
    """The best shift for an upright grid of exactly `cell` pixels, over the whole frame."""
    matrix = torch.eye(2)[None] * (math.sqrt(spectra.windows[0].box.area) / cell)
    amplitudes = spectra.exact(pilot.frequencies(matrix))[0]
    return _refine(spectra, pilot, matrix, amplitudes, tried=1)[0]


def search_frame(spectra: Spectra, pilot: Pilot, hypotheses: Hypotheses, checked: int) -> list[Geometry]:
    """In spectra of the whole frame. The `checked` most powerful hypotheses are checked by phase."""
    matrices = hypotheses(spectra.size, spectra.span)
    tried, parts = len(matrices), matrices.split(_SUMS // 64)
    power = torch.cat([spectra.power(spectra.lattice.indices(pilot.frequencies(part))) for part in parts])[
        :, 0
    ]
    best = power.topk(min(checked, tried // 16))
    matrices = matrices[best.indices[best.values > _least_power(tried)]]
    if not len(matrices):
        return []
    matrices, _, amplitudes, fits = _check(
        spectra, pilot, matrices, torch.zeros(len(matrices), dtype=torch.long)
    )
    peaks = _peaks(matrices, _log_odds(fits, tried))
    return _refine(spectra, pilot, matrices[peaks], amplitudes[peaks], tried) if len(peaks) else []


def search_windows(spectra: Spectra, pilot: Pilot, hypotheses: Hypotheses, checked: int) -> list[Seed]:
    """The best geometry of each window in which the pilot is more likely than not."""
    matrices = hypotheses(spectra.size, spectra.span)
    indices = pilot.indices(hypotheses, spectra.size, spectra.span, spectra.lattice)
    chosen, windows = _most_powerful(spectra, indices, checked)
    tried = len(matrices) * len(spectra.windows)
    matrices, windows, amplitudes, fits = _check(spectra, pilot, matrices[chosen], windows)
    log_odds = _log_odds(fits, tried).tolist()
    best = {int(windows[index]): index for index in sorted(range(len(fits)), key=log_odds.__getitem__)}
    seeds = []
    for window, index in best.items():
        if log_odds[index] > 0:
            shifts, fit = pilot.best_shifts(amplitudes[index][None])
            box = spectra.windows[window].box
            linear = matrices[index].double().numpy() / box.size
            geometry = Geometry.affine(
                linear, box.centre, shifts[0].numpy(), log_odds[index], int(fit.sign())
            )
            seeds.append(Seed(geometry, box))
    return seeds


def distinct(geometries: list[Geometry], point: Array) -> list[Geometry]:
    """Best first."""
    kept: list[Geometry] = []
    for geometry in sorted(geometries, key=lambda geometry: -geometry.log_odds):
        if not any(geometry.like(other, point) for other in kept):
            kept.append(geometry)
    return kept


def _least_power(tried: int) -> float:
    """The power below which no phases could fit well enough to be promising."""
    return math.log(tried * TILE**2) + _PROMISING + PILOT_WAVES / 2


def _most_powerful(spectra: Spectra, indices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Pairs of a hypothesis and a window: the `count` best, and the best of any window that stands out."""
    windows = len(spectra.windows)
    group = min(16, len(indices))  # neighbours are alike, so only the best of each group competes
    parts = indices[: len(indices) // group * group].split(max(1, _SUMS // windows // group) * group)
    best = torch.cat([spectra.power(part.int()).view(-1, group, windows).amax(1) for part in parts])
    top = best.amax(0)
    floor = best.flatten().topk(min(count, best.numel())).values[-1]
    strong = _least_power(len(indices) * windows) + PILOT_WAVES / 2
    groups, window = (
        (best >= torch.where(top > strong, top, floor.clamp(max=strong))).nonzero()[: 8 * count].T
    )
    members = groups[:, None] * group + torch.arange(group)
    power = spectra.power_in(indices[members].int(), window)
    return members.gather(1, power.argmax(1, keepdim=True))[:, 0], window


def _check(
    spectra: Spectra, pilot: Pilot, matrices: Tensor, windows: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each hypothesis and its half turn, which power cannot tell apart: with windows, amplitudes and fits."""
    amplitudes = spectra.nearest(spectra.lattice.indices(pilot.frequencies(matrices)), windows)
    amplitudes = torch.cat([amplitudes, amplitudes.conj()])
    ranges = [(fits.amin(1), fits.amax(1)) for fits in map(pilot.fits, amplitudes.split(_FITS))]
    lowest, highest = map(torch.cat, zip(*ranges, strict=True))
    fits = torch.where(highest > -lowest, highest, lowest)
    return torch.cat([matrices, -matrices]), windows.repeat(2), amplitudes, fits


def _refine(
    spectra: Spectra, pilot: Pilot, matrices: Tensor, amplitudes: Tensor, tried: int
) -> list[Geometry]:
    """Newton's method on the pilot's fit, over the shift and, if it is one of many, the matrix."""
    shifts, fits = pilot.best_shifts(amplitudes)
    signs, spread = fits.sign(), torch.stack([spectra.x.square().mean(), spectra.y.square().mean()])
    to_moves = 2 * math.pi * pilot.waves @ torch.linalg.inv(pilot.curvature)
    movable = (matrices != 0) * (tried > 1)  # zeros stay, so that an upright hypothesis stays upright
    moments = amplitudes[None]
    for _ in range(_ROUNDS):
        if tried > 1:
            moments = spectra.exact(pilot.frequencies(matrices))
        aligned = pilot.aligned(moments, shifts) * signs[:, None]
        fits = aligned[0].real.sum(1)
        # The phase errors, plain and weighted by x and y, as moves in cells: (3, N, 2).
        moves = aligned.imag @ to_moves / fits.clamp(min=0.7 * PILOT_WAVES)[:, None]
        shifts = shifts + moves[0]
        if tried > 1:
            matrices = matrices + moves[1:].permute(1, 2, 0) / spread * movable
    box = spectra.windows[0].box
    linear = matrices.double().numpy() / math.sqrt(box.area)
    parts = zip(linear, shifts.numpy(), _log_odds(fits * signs, tried).tolist(), signs.tolist(), strict=True)
    return [
        Geometry.affine(matrix, box.centre, shift, odds, int(sign)) for matrix, shift, odds, sign in parts
    ]


def _log_odds(fits: Tensor, tried: int) -> Tensor:
    return fits.square() / PILOT_WAVES - math.log(tried * TILE**2) - _NEGATIVE * (fits < 0)


def _peaks(matrices: Tensor, log_odds: Tensor) -> Tensor:
    """The best few promising hypotheses that are not near a better one, nor mere side lobes of the best."""
    best = log_odds.argsort(descending=True)
    best = best[log_odds[best] > max(_PROMISING, float(log_odds.max()) / 10 - 3)]
    flat = matrices[best].flatten(1)
    near = ((flat[:, None] - flat).square().sum(2) < 7.0**2).triu(1).any(0)
    return best[~near][:_REFINED]
