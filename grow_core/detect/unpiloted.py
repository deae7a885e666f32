"""Where to look for a payload whose pilot has gone, as after img2img: such a copy is usually the whole frame.

At the true shift each bit's carriers add up, so the soft values have more energy whatever their signs. That
narrows the shifts without seeing the scrambling, and so is free. The ledger then picks among those that are
left, and all of them are paid for.
"""

import math

import numpy as np
from torch.fft import irfft2, rfft2

from ..format.code import Words, correlate
from ..format.constants import CELL, CODED_BITS, TILE, octave_for
from ..format.pattern import Pattern
from ..signal.geometry import Array, Geometry
from .demodulation import Alignment
from .scores import Scores

_USUAL_SIDES = (64, 78, 96, 128)  # cells: the roots of the areas at which models paint, from 512² to 1024²
_STEP = 8  # cells: such pictures' sides are multiples of 64 pixels
_SHIFTS = 32  # of each frame, that meet the ledger
_PROMISING = 5.5  # the z-score that is worth a full attempt. Chance gives about 4.5 with 1,000 words


def whole_frame(scores: Scores, pattern: Pattern, known: Words) -> list[tuple[Geometry, float]]:
    """The geometries worth an attempt, best first, each with its share of a chance of 1."""
    frames, found = _frames(scores), []
    spectra = rfft2(pattern.carriers.view(CODED_BITS, TILE, TILE))
    for linear, octave in frames if len(known) else ():
        origin = Geometry.affine(linear, np.zeros(2), np.zeros(2), 0)
        tile = Alignment(scores.at(origin, scores.box), origin).folded(pattern).view(TILE, TILE)
        soft = irfft2(rfft2(tile).conj() * spectra).flatten(1).T  # (TILE², 256): at every shift
        lengths, shifts = soft.norm(dim=1).topk(_SHIFTS)
        rows = soft[shifts] * pattern.signs[octave] / (lengths[:, None] + 1e-12)
        z_scores = correlate(known, rows.numpy()).max(1)
        down, across = divmod(int(shifts[z_scores.argmax()]), TILE)
        found.append((z_scores.max(), Geometry.affine(linear, np.zeros(2), np.array([across, down]), 0)))
    found.sort(key=lambda each: -each[0])
    return [(geometry, 1 / _SHIFTS / len(frames)) for z_score, geometry in found if z_score > _PROMISING]


def _frames(scores: Scores) -> list[tuple[Array, int]]:
    """Cells a pixel, and the octave: at the picture's own size, and resized from a usual one."""
    size, octave = np.array(scores.size), octave_for(*scores.size)
    frames = {tuple(size / (CELL << octave)): octave}
    for side in _USUAL_SIDES:
        cells = _STEP * (size * side / math.sqrt(size.prod()) / _STEP).round()
        if abs(cells[0] / size[0] * size[1] - cells[1]) < 1 and (cells < size).all():
            frames.setdefault(tuple(cells), 0)
    return [(np.diag(np.array(cells) / size), octave) for cells, octave in frames.items()]
