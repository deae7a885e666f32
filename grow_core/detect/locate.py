"""Which of a key's marks lie in a picture, and where. Unlike a read, this does not stop at the first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..format.code import Floats, Words, correlate, decode
from ..format.constants import CODED_BITS
from ..keys.key import Key
from ..signal.geometry import Geometry
from .attempts import LIKELY, affordable
from .demodulation import Alignment
from .pilot import Pilot, pilot_for
from .reader import BUILT_IN
from .scores import Scores
from .search import Search
from .significance import judge, signed
from .tracking import FIRM

_UNLIKELY = 2  # geometries that are tried however poorly the pilot fits
_SHARE = 1 / 32  # of the chance of a false match, for each attempt. One here costs only a needless erasure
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
    scores, pilot, known = Scores(pixels, device or pixels.device), pilot_for(key), key.ledger.words()
    search = Search(scores, None, lambda: None, photos=False)
    found = [
        mark
        for rank, geometry in enumerate(search.reshaped(pilot))
        if rank < _UNLIKELY or geometry.log_odds > LIKELY
        for mark in _on_grid(_parts(scores, geometry), pilot, known, geometry.log_odds > LIKELY)
    ]
    for lock in search.locks(pilot, [], []) if len(known) > 1 else ():
        if not any(lock.geometry.apart(mark.geometry, lock.extent.corners) < 0.5 for mark in found):
            patch = scores.cleaned(lock.geometry, lock.extent)
            alignment = Alignment(patch, lock.geometry, lock.maps_for(patch)[0])
            found += _on_grid([alignment], pilot, known, lock.z_score >= FIRM)
    return found


def _on_grid(parts: Iterable[Alignment], pilot: Pilot, known: Words, likely: bool) -> list[Located]:
    """Successive cancellation: each word found is taken out, to uncover a weaker one beneath it."""
    signs = pilot.pattern.signs.numpy()
    found: list[Located] = []
    for index, alignment in enumerate(parts):
        soft = alignment.demodulate(pilot.pattern)
        while len(found) < _MOST_WORDS:
            for mark in found:
                codeword = signed(mark.word, signs[mark.octave])
                soft = soft - codeword * (codeword @ soft / CODED_BITS)
            verdict = judge(soft, signs, known, index == 0 and likely, _SHARE)
            if not verdict.found:
                break
            word = _likeliest(soft * signs[verdict.octave], known, verdict.z_score)
            found.append(Located(word, verdict.octave, alignment.geometry))
    return found


def _parts(scores: Scores, geometry: Geometry) -> Iterator[Alignment]:
    """The whole score map, and then its half-overlapping quarters, as a crop would show them."""
    likely = geometry.log_odds > LIKELY
    reader = BUILT_IN[0] if likely and affordable(BUILT_IN[0], geometry, scores.box) else None
    patch = scores.at(geometry, scores.box, reader)
    yield Alignment(patch, geometry)
    down, across = (size // 4 for size in patch.evidence.shape)
    for row, column in product(range(3), repeat=2) if likely else ():
        presence = torch.zeros_like(patch.evidence)
        presence[row * down : (row + 2) * down, column * across : (column + 2) * across] = 1
        yield Alignment(patch, geometry, presence)


def _likeliest(row: Floats, known: Words, z_score: float) -> int:
    """The word that was judged best, whether or not it was certain."""
    rows = row[None] / np.linalg.norm(row)
    words = np.append(known, np.uint64(decode(rows)[0].word))
    return int(words[np.abs(correlate(words, rows)[0] - z_score).argmin()])
