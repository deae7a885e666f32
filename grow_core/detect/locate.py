"""Which of a key's marks lie in a picture, and where. Unlike a read, this does not stop at the first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..format.code import Floats, Words, correlate, decode, encode
from ..format.constants import CELL, CODED_BITS, octave_for
from ..format.pattern import Pattern, pattern_for
from ..signal.frame import Frame, frame_of
from ..signal.geometry import Geometry
from ..store.key import Key
from . import hypotheses
from .demodulation import BUILT_IN, demodulate, plain_score, small_score
from .significance import judge
from .synchronisation import Synchroniser, distinct

_UNLIKELY = 2  # geometries that are tried however poorly the pilot fits
_LIKELY = 5.0  # log-odds of a geometry that is worth looking at part by part
_MOST_CELLS = 256  # a side, for the small reader
_MOST_WORDS = 4  # on one grid


@dataclass(frozen=True)
class Located:
    word: int  # the likeliest, even where a read would not be sure of it
    octave: int
    geometry: Geometry


@torch.no_grad()
def locate(pixels: Tensor, key: Key, device: torch.device | None = None) -> list[Located]:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1. The clearest grid comes first.

    The dearest searches are for keys that have marked several messages: only those can name the wrong one.
    """
    device = device or pixels.device
    frame, pattern, known = frame_of(pixels, device), pattern_for(key, device), key.ledger.words()
    geometries = _geometries(frame, pattern, whole=len(known) > 1)
    return [mark for geometry in geometries for mark in _on_grid(frame, geometry, pattern, known)]


def _geometries(frame: Frame, pattern: Pattern, whole: bool) -> list[Geometry]:
    synchroniser = Synchroniser(frame, pattern)
    synchroniser.deepen(None)
    native = synchroniser.at_cell(CELL << octave_for(frame.height, frame.width))
    kinds = (hypotheses.upright, hypotheses.stretched, hypotheses.rotated)
    found = [geometry for kind in kinds for geometry in synchroniser.search(kind)]
    if whole:
        found += synchroniser.search(hypotheses.skewed) + synchroniser.search_wide()
    ranked = distinct(found)
    return distinct(native + ranked[:_UNLIKELY] + [each for each in ranked if each.log_odds > _LIKELY])


def _on_grid(frame: Frame, geometry: Geometry, pattern: Pattern, known: Words) -> list[Located]:
    """Successive cancellation: each word found is taken out, to uncover a weaker one beneath it."""
    signs = pattern.signs.cpu().numpy()
    found: list[Located] = []
    for index, evidence in enumerate(_evidence(frame, geometry)):
        soft = demodulate(evidence, frame, geometry, pattern)
        while len(found) < _MOST_WORDS:
            for mark in found:
                codeword = encode(np.array([mark.word], np.uint64))[0] * signs[mark.octave]
                soft = soft - codeword * (codeword @ soft / CODED_BITS)
            verdict = judge(soft, signs, known, search=index == 0 and geometry.log_odds > _LIKELY)
            if not verdict.found:
                break
            word = _likeliest(soft * signs[verdict.octave], known, verdict.z_score)
            found.append(Located(word, verdict.octave, geometry))
    return found


def _evidence(frame: Frame, geometry: Geometry) -> Iterator[Tensor]:
    """The whole score map, and then its half-overlapping quarters, as a crop would show them."""
    spacing = geometry.cell / 2
    if geometry.log_odds <= _LIKELY:
        yield plain_score(frame, spacing)
        return
    coarse = geometry.cell * _MOST_CELLS > frame.side
    whole = small_score(BUILT_IN[0], frame, spacing) if coarse else plain_score(frame, spacing)
    yield whole
    down, across = (size // 4 for size in whole.shape)
    for row, column in product(range(3), repeat=2):
        window = slice(row * down, (row + 2) * down), slice(column * across, (column + 2) * across)
        part = torch.zeros_like(whole)
        part[window] = whole[window]
        yield part


def _likeliest(row: Floats, known: Words, z_score: float) -> int:
    """The word that was judged best, whether or not it was certain."""
    rows = row[None] / np.linalg.norm(row)
    words = np.append(known, np.uint64(decode(rows)[0].word))
    return int(words[np.abs(correlate(words, rows)[0] - z_score).argmin()])
