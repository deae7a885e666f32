"""Reads a picture: find the grid, demodulate, judge. Cheap and likely cases come first.

Which geometries may be tried depends on the pilot alone, never on the payload, and there are at most
ATTEMPTS of them. The p-value relies on both.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import GrowError
from ..format.code import Floats
from ..format.constants import CELL, CODED_BITS, octave_for
from ..format.pattern import pattern_for
from ..format.payload import from_word
from ..signal.frame import frame_of
from ..signal.geometry import Geometry
from ..store.key import Key
from ..vae import Vae
from . import hypotheses
from .demodulation import BUILT_IN, demodulate, plain_score, small_score
from .result import Match, Reading
from .significance import ATTEMPTS, Verdict, judge
from .synchronisation import Synchroniser, distinct
from .through_vae import read_through

_SEARCHES = 3
# Each search gives 3 geometries to the plain reader and 2 to each small one, and a VAE gets 2 in all.
_PLAIN_TRIES = 3
_SMALL_TRIES = 2
MAX_READERS = ((ATTEMPTS - 2) // _SEARCHES - _PLAIN_TRIES) // _SMALL_TRIES
_LIKELY = 5.0  # log-odds of a geometry that are worth a small reader, or trying every word
_MOST_CELLS = 256  # a side, for a small reader: this bounds its time and memory


@dataclass(frozen=True)
class _Try:
    verdict: Verdict
    geometry: Geometry
    reader: str


@torch.no_grad()
def read_picture(
    pixels: Tensor,
    key: Key,
    vae: Vae | None = None,
    blind: bool = False,
    device: torch.device | None = None,
    readers: Sequence[Path] = BUILT_IN,
) -> Reading:
    """`pixels` is (3, H, W), bytes or floats from 0 to 1. `blind` ignores the ledger."""
    if len(readers) > MAX_READERS:
        raise GrowError(f"At most {MAX_READERS} small readers can be tried at once.")
    search = _Search(pixels, key, blind, device or pixels.device, readers)
    return _conclude(search.stages(vae), key, blind)


@torch.no_grad()
def read_through_vae(
    pixels: Tensor, key: Key, vae: Vae, blind: bool = False, device: torch.device | None = None
) -> Reading:
    """As `read_picture`, but trusting only the VAE's latent."""
    search = _Search(pixels, key, blind, device or pixels.device, BUILT_IN)
    return _conclude(search.through(vae), key, blind)


def _conclude(stages: Iterator[list[_Try]], key: Key, blind: bool) -> Reading:
    tries: list[_Try] = []
    for stage in stages:
        tries += stage
        if any(attempt.verdict.word is not None for attempt in stage):
            break
    matches = tuple(_match(attempt, key, blind) for attempt in _winners(tries))
    return Reading(
        p_value=min((attempt.verdict.p_value for attempt in tries), default=1.0),
        matches=matches,
        advice=_advice(matches),
    )


class _Search:
    def __init__(
        self, pixels: Tensor, key: Key, blind: bool, device: torch.device, readers: Sequence[Path]
    ) -> None:
        self.readers = readers
        self.frame = frame_of(pixels, device)
        self.pattern = pattern_for(key, device)
        self.signs = self.pattern.signs.cpu().numpy()
        self.known = np.zeros(0, np.uint64) if blind else key.ledger.words()
        synchroniser = Synchroniser(self.frame, self.pattern)
        self.native = synchroniser.at_cell(CELL << octave_for(*pixels.shape[1:]))
        self.geometries: list[Geometry] = []
        self.searches = _searches(synchroniser, self.native, readers)

    def stages(self, vae: Vae | None) -> Iterator[list[_Try]]:
        for geometries in self._widen():
            yield from self._read(geometries)
        if vae is not None:
            yield from self.through(vae)

    def through(self, vae: Vae) -> Iterator[list[_Try]]:
        for _ in self._widen():
            pass  # an encode costs far more than the rest of the search
        likely = [geometry for geometry in self.geometries[:1] if geometry.log_odds > _LIKELY]
        for geometry in distinct(likely + self.native):
            soft = read_through(vae, self.frame, geometry, self.pattern)
            yield [self._judge(soft, geometry, "VAE", True)]

    def _widen(self) -> Iterator[list[Geometry]]:
        """The geometries that each remaining search adds, best first."""
        for found in self.searches:
            old, self.geometries = self.geometries, distinct(self.geometries + found)
            yield [geometry for geometry in self.geometries if geometry not in old]

    def _read(self, geometries: list[Geometry]) -> Iterator[list[_Try]]:
        yield [self._score(geometry, None) for geometry in geometries[:_PLAIN_TRIES]]
        finest = self.frame.side / _MOST_CELLS
        likely = [
            each for each in geometries[:_SMALL_TRIES] if each.log_odds > _LIKELY and each.cell > finest
        ]
        for reader in self.readers:
            yield [self._score(geometry, reader) for geometry in likely]

    def _score(self, geometry: Geometry, reader: Path | None) -> _Try:
        spacing = geometry.cell / 2
        evidence = small_score(reader, self.frame, spacing) if reader else plain_score(self.frame, spacing)
        soft = demodulate(evidence, self.frame, geometry, self.pattern)
        return self._judge(soft, geometry, reader.stem if reader else "plain", geometry.log_odds > _LIKELY)

    def _judge(self, soft: Floats, geometry: Geometry, reader: str, search: bool) -> _Try:
        return _Try(judge(soft, self.signs, self.known, search), geometry, reader)


def _searches(
    synchroniser: Synchroniser, native: list[Geometry], readers: Sequence[Path]
) -> Iterator[list[Geometry]]:
    yield native + synchroniser.search(hypotheses.upright)
    synchroniser.deepen(readers[0] if readers else None)
    yield (
        synchroniser.search(hypotheses.upright)
        + synchroniser.search(hypotheses.stretched)
        + synchroniser.search(hypotheses.rotated)
    )
    yield synchroniser.search(hypotheses.skewed) + synchroniser.search_wide()


def _winners(tries: list[_Try]) -> list[_Try]:
    """The best try for each certain word; failing those, the best that found a mark at all."""
    found = sorted(
        (attempt for attempt in tries if attempt.verdict.found), key=lambda each: -each.verdict.z_score
    )
    by_word: dict[int, _Try] = {}
    for attempt in found:
        if attempt.verdict.word is not None:
            by_word.setdefault(attempt.verdict.word, attempt)
    return list(by_word.values()) or found[:1]


def _match(attempt: _Try, key: Key, blind: bool) -> Match:
    verdict = attempt.verdict
    payload = None if verdict.word is None else from_word(key, verdict.word)
    entry = None if verdict.word is None or blind else key.ledger.find(verdict.word)
    return Match(
        message=entry.text if entry else payload.text if payload else None,
        fingerprint=payload.digest if payload else None,
        first_marked=entry.first_marked if entry else None,
        p_value=verdict.p_value,
        geometry=attempt.geometry.describe(verdict.octave),
        reader=attempt.reader,
        correlation=round(verdict.z_score / CODED_BITS**0.5, 3),
    )


def _advice(matches: tuple[Match, ...]) -> str | None:
    if any(match.message is not None for match in matches):
        return None
    if any(match.fingerprint for match in matches):
        return (
            "The message is too long to travel whole. Read with the ledger that recorded it to see its text."
        )
    if matches:
        return (
            "The mark is this key's, but too worn to be sure of the text. Try a better copy, with the ledger."
        )
    return "Try the largest and least edited copy, cropped to the picture alone."
