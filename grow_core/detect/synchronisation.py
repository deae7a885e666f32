"""Finds the pattern's grid from the pilot alone, with nothing known of what was done to the picture.

The picture is scored at a few sizes. At each, every hypothesis at the geometry is ranked by the power at
the pilot's frequencies; the best are checked by phase, which also gives the shift; and the best of
those are refined.
"""

import math
from pathlib import Path

import torch
from torch import Tensor

from ..format.constants import PILOT_WAVES, TILE
from ..format.pattern import Pattern
from ..signal.frame import Frame
from ..signal.geometry import Geometry
from .demodulation import plain_score, small_score
from .hypotheses import Hypotheses, upright
from .spectrum import SAMPLES_PER_CELL, Spectrum

SIZES = (56, 112, 224, 448)  # samples a side: together they cover pictures of 18 to 280 cells a side
_LIKELY_CELL = 4.0  # pixels
_MIN_CELL = 1.8  # pixels; under this the band is gone
_WIDE = 896  # for a picture that fills little of a screenshot
_MAX_SHARPENED = 224
_CHECKED = 48
_REFINED = 4
_PROMISING = -1.0  # log-odds before refining
_ROUNDS = 3
_CHUNK = 1 << 13


class Synchroniser:
    def __init__(self, frame: Frame, pattern: Pattern) -> None:
        self.pattern = pattern
        self.frame, self.side = frame, frame.side
        self.waves = pattern.frequencies * (2 * math.pi / TILE)
        # Whole shifts are not enough: half a cell off, the true peak can be lower than a side lobe.
        self.halves = self.waves.new_tensor([[0, 0], [0.5, 0], [0, 0.5], [0.5, 0.5]])
        self.spectra: list[Spectrum] = []
        self._add_sizes(_LIKELY_CELL)

    def deepen(self, reader: Path | None) -> None:
        """Scores the coarser grids again with a small reader, and adds the finest."""
        for index, old in enumerate(self.spectra):
            if reader and old.size <= _MAX_SHARPENED:
                evidence = small_score(reader, self.frame, self.side / old.size)
                self.spectra[index] = Spectrum(evidence, self.frame, old.size)
        self._add_sizes(_MIN_CELL)

    def _add_sizes(self, cell: float) -> None:
        """Those whose coarsest grid has cells of over `cell` pixels."""
        for size in SIZES[len(self.spectra) :]:
            if size / SAMPLES_PER_CELL[1] * cell < self.side:
                self.spectra.append(self._spectrum(size))

    def _spectrum(self, size: int) -> Spectrum:
        return Spectrum(plain_score(self.frame, self.side / size), self.frame, size)

    def search(self, hypotheses: Hypotheses) -> list[Geometry]:
        """Distinct geometries, best first."""
        found = [geometry for spectrum in self.spectra for geometry in self._search(spectrum, hypotheses)]
        return distinct(found)

    def search_wide(self) -> list[Geometry]:
        """Upright grids of up to 560 cells a side."""
        if self.side < _WIDE:
            return []
        return self._search(self._spectrum(_WIDE), upright)

    def at_cell(self, cell: float) -> list[Geometry]:
        """The best shift for an upright grid of exactly `cell` pixels."""
        for spectrum in self.spectra:
            if spectrum.size * cell / self.side >= SAMPLES_PER_CELL[0]:
                matrix = torch.eye(2, device=spectrum.device)[None] * (self.side / cell)
                fits = self._fits(spectrum.exact(self._frequencies(matrix))[0])
                return self._refine(spectrum, matrix, fits, tried=1)
        return []

    def _search(self, spectrum: Spectrum, hypotheses: Hypotheses) -> list[Geometry]:
        matrices = hypotheses(spectrum.size).to(spectrum.device)
        if not (tried := len(matrices)):
            return []
        power = torch.cat([spectrum.power(self._frequencies(part)) for part in matrices.split(_CHUNK)])
        matrices = matrices[power.topk(min(_CHECKED, tried // 16)).indices]
        matrices = torch.cat([matrices, -matrices])  # power cannot tell a half turn
        fits = self._fits(spectrum.nearest(self._frequencies(matrices)))
        log_odds = _log_odds(fits.amax(1), tried)
        best = _peaks(matrices, log_odds)
        best = best[log_odds[best] > _PROMISING]
        return self._refine(spectrum, matrices[best], fits[best], tried) if len(best) else []

    def _frequencies(self, matrices: Tensor) -> Tensor:
        """(N, 2, 2) in cells a side, to (N, waves, 2) in cycles a side."""
        spread = torch.kron(
            self.pattern.frequencies.T.contiguous() / TILE, torch.eye(2, device=matrices.device)
        )
        return (matrices.flatten(1) @ spread).view(-1, PILOT_WAVES, 2)

    def _fits(self, amplitudes: Tensor) -> Tensor:
        """(N, waves, 2) amplitudes to the pilot's (N, 4 · TILE²) fit at every half-cell shift."""
        turned = _turned(amplitudes[:, None], self.pattern.phases + self.halves @ self.waves.T)
        return (torch.cat(turned, 2) @ self.pattern.shifts).flatten(1)

    def _refine(self, spectrum: Spectrum, matrices: Tensor, fits: Tensor, tried: int) -> list[Geometry]:
        """Newton's method on the pilot's fit, over the shift and, if it is one of many, the matrix."""
        index = fits.argmax(1)
        shifts = torch.stack([index % TILE, index // TILE % TILE], 1) + self.halves[index // TILE**2]
        waves = self.waves
        curvature = torch.linalg.inv((waves.T @ waves).cpu()).to(waves.device)
        movable = (matrices != 0) * (tried > 1)  # zeros stay, so that an upright hypothesis stays upright
        for done in range(_ROUNDS + 1):
            moments = spectrum.exact(self._frequencies(matrices))
            real, imaginary = _turned(moments, self.pattern.phases + shifts @ waves.T)
            fits = real[0].sum(1)
            if done == _ROUNDS:
                break
            # The phase errors, plain and weighted by x and y, as moves in cells: (3, N, 2).
            moves = imaginary @ waves @ curvature / (fits / PILOT_WAVES).clamp(min=0.7)[:, None]
            shifts = shifts + moves[0]
            matrices = matrices + moves[1:].permute(1, 2, 0) / spectrum.spread * movable
        log_odds = _log_odds(fits, tried).tolist()
        return [Geometry(*parts) for parts in zip(matrices / self.side, shifts, log_odds, strict=True)]


def distinct(geometries: list[Geometry]) -> list[Geometry]:
    kept: list[Geometry] = []
    for geometry in sorted(geometries, key=lambda geometry: -geometry.log_odds):
        if not any(geometry.like(other) for other in kept):
            kept.append(geometry)
    return kept


def _log_odds(fits: Tensor, tried: int) -> Tensor:
    return fits.clamp(min=0).square() / PILOT_WAVES - math.log(tried * TILE**2)


def _turned(amplitudes: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
    """Complex amplitudes, stored in the last dimension, times exp(−i · angles)."""
    real, imaginary = amplitudes.unbind(-1)
    cos, sin = angles.cos(), angles.sin()
    return real * cos + imaginary * sin, imaginary * cos - real * sin


def _peaks(matrices: Tensor, log_odds: Tensor) -> Tensor:
    """The best few hypotheses that are not near a better one."""
    best = log_odds.topk(min(16 * _REFINED, len(log_odds))).indices
    flat = matrices[best].flatten(1)
    near = ((flat[:, None] - flat).square().sum(2) < 7.0**2).triu(1).any(0)
    return best[~near][:_REFINED]
