"""Finds the pattern's grid from the pilot alone, with nothing known of what was done to the picture.

Every hypothesis is ranked, in every window, by the power at the pilot's frequencies. The best are checked
by phase, which also gives the shift and the sign. In a window that is the whole frame, the best of those
are refined.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..format.constants import PILOT_WAVES, TILE
from ..signal.geometry import Array, Box, Geometry, spaced
from .hypotheses import Hypotheses
from .pilot import Pilot
from .scores import Patch
from .spectrum import Spectra, phasors

_REFINED = 3
_SIDE_LOBES = 0.05  # the share of a true peak's log-odds that its echoes can have
_ROUNDS = 3
_NEGATIVE = 3.0  # log-odds against a negative, which is rare
_SUMS = 1 << 18  # of power, held at once
_LOOK_UPS = 1 << 12  # hypotheses whose waves are placed at once
_NEAR = 7.0  # cells a side, within which two hypotheses are on one peak
_MOST_OVERLAID = 3
_LEAST_OVERLAID = 5.5  # log-odds
_FITS = 16  # hypotheses whose every shift is held at once


@dataclass(frozen=True)
class Effort:
    checked: int  # the most powerful hypotheses of a kind, which are checked by phase
    log_odds: float  # above which one is refined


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


def windows_at_cell(patch: Patch, pilot: Pilot, cell: float, side: float) -> list[tuple[Seed, float]]:
    """As `at_cell`, roughly, in overlapping windows of `side` pixels. With the pilot's z, best first."""
    kernels, starts = [], []
    for length, count, waves in zip(patch.box.size, patch.evidence.shape[::-1], pilot.waves.T, strict=True):
        places = torch.from_numpy(spaced(0, length, count)).float()[:, None]
        starts.append(torch.linspace(0, max(0, length - side), max(1, round(4 * length / side) - 3)))
        inside = (places >= starts[-1]) & (places < starts[-1] + side)
        kernels.append(inside[:, :, None] * phasors(places * waves / cell)[:, None])
    rows = torch.view_as_complex(torch.tensordot(patch.evidence, torch.view_as_real(kernels[0]), 1))
    amplitudes = torch.einsum("yak,ydk->adk", rows, kernels[1]).flatten(0, 1)
    shifts, fits = pilot.best_shifts(amplitudes)
    z_scores = fits * math.sqrt(2) / (torch.view_as_real(amplitudes).norm(dim=(1, 2)) + 1e-9)
    corners, windows = torch.cartesian_prod(*starts).numpy(), []
    for index in z_scores.argsort(descending=True).tolist():
        geometry = Geometry.affine(np.eye(2) / cell, np.zeros(2), shifts[index].numpy(), 0)
        box = Box(*corners[index].tolist(), *(corners[index] + side).tolist()).within(patch.box)
        windows.append((Seed(geometry, box), float(z_scores[index])))
    return windows


def search_frame(
    spectra: Spectra, pilot: Pilot, hypotheses: Hypotheses, effort: Effort, found: list[Geometry]
) -> list[Geometry]:
    """In spectra of the whole frame: what is new or better, beside the geometries `found` so far."""
    matrices, least = hypotheses(spectra.size, spectra.span), least_log_odds(effort, found)
    tried, parts = len(matrices), matrices.split(_LOOK_UPS)
    power = torch.cat([spectra.power(pilot.points(part, spectra.lattice)) for part in parts])[:, 0]
    power[_outdone(matrices, power, found, spectra)] = 0
    best = power.topk(min(effort.checked, tried))
    matrices = matrices[best.indices[best.values > _least_power(tried) + least]]
    if not len(matrices):
        return []
    matrices, _, amplitudes, fits = _check(
        spectra, pilot, matrices, torch.zeros(len(matrices), dtype=torch.long)
    )
    peaks = _peaks(matrices, _log_odds(fits, tried), least)
    return _refine(spectra, pilot, matrices[peaks], amplitudes[peaks], tried) if len(peaks) else []


def overlaid(spectra: Spectra, pilot: Pilot, geometry: Geometry) -> list[Geometry]:
    """The same grid at other shifts, as in an average of copies. Each shows once the stronger are gone."""
    box = spectra.windows[0].box
    matrix = torch.from_numpy(geometry.matrix[:2, :2] * math.sqrt(box.area)).float()[None]
    amplitudes = spectra.exact(pilot.frequencies(matrix), loudest=math.inf)[0, 0]
    found = [geometry]
    while len(found) <= _MOST_OVERLAID:
        shifts = torch.from_numpy(np.array([each.cells(box.centre) for each in found])).float()
        pilots = pilot.aligned(torch.ones(PILOT_WAVES), shifts).conj_physical().T
        rest = amplitudes - pilots @ torch.linalg.lstsq(pilots, amplitudes).solution
        fit = pilot.best_shifts(rest[None])[1] * geometry.sign
        if fit < 0 or _log_odds(fit, 1) < _LEAST_OVERLAID:
            break
        found += _refine(spectra, pilot, matrix, rest[None], tried=1)
    return found[1:]


def least_log_odds(effort: Effort, found: list[Geometry]) -> float:
    return max([effort.log_odds, *(_SIDE_LOBES * geometry.log_odds - 3 for geometry in found)])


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
            box, warp = spectra.windows[window].box, spectra.windows[window].warp
            linear = matrices[index].double().numpy() / box.size
            geometry = Geometry.affine(
                linear, box.centre, shifts[0].numpy(), log_odds[index], int(fit.sign())
            )
            seeds.append(
                Seed(geometry if warp is None else replace(geometry, matrix=geometry.matrix @ warp), box)
            )
    return seeds


def distinct(geometries: list[Geometry], point: Array) -> list[Geometry]:
    """Best first."""
    kept: list[Geometry] = []
    for geometry in sorted(geometries, key=lambda geometry: -geometry.log_odds):
        if not any(geometry.like(other, point) for other in kept):
            kept.append(geometry)
    return kept


def _least_power(tried: int) -> float:
    """The power that a hypothesis needs for even odds. Noise adds 1 a wave to what fits, give or take."""
    return math.log(tried * TILE**2) + 0.65 * PILOT_WAVES


def _outdone(matrices: Tensor, power: Tensor, found: list[Geometry], spectra: Spectra) -> Tensor:
    """Which hypotheses are near a geometry that already fits about as well as their power could."""
    outdone, side = torch.zeros(len(matrices), dtype=torch.bool), math.sqrt(spectra.windows[0].box.area)
    for geometry in (each for each in found if each.log_odds > PILOT_WAVES):
        known = torch.from_numpy(geometry.matrix[:2, :2] * side).float()
        near = torch.minimum((matrices - known).norm(dim=(1, 2)), (matrices + known).norm(dim=(1, 2))) < _NEAR
        outdone |= near & (power - PILOT_WAVES < geometry.log_odds)
    return outdone


def _most_powerful(spectra: Spectra, indices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Pairs of a hypothesis and a window: the `count` best, and the best of any window that stands out."""
    windows = len(spectra.windows)
    group = min(16, len(indices))  # neighbours are alike, so only the best of each group competes
    parts = indices[: len(indices) // group * group].split(max(1, _SUMS // windows // group) * group)
    best = torch.cat([spectra.power(part.int()).view(-1, group, windows).amax(1) for part in parts])
    top = best.amax(0)
    floor = best.flatten().topk(min(count, best.numel())).values[-1]
    strong = _least_power(len(indices) * windows) + PILOT_WAVES / 3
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
    amplitudes = spectra.nearest(pilot.points(matrices, spectra.lattice), windows)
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


def _peaks(matrices: Tensor, log_odds: Tensor, least: float) -> Tensor:
    """The best few promising hypotheses that are not near a better one, nor mere side lobes of the best."""
    best = log_odds.argsort(descending=True)
    best = best[log_odds[best] > max(least, _SIDE_LOBES * float(log_odds.max()) - 3)]
    flat = matrices[best].flatten(1)
    near = ((flat[:, None] - flat).square().sum(2) < _NEAR**2).triu(1).any(0)
    return best[~near][:_REFINED]
