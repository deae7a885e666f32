"""One key's attempts on one picture: demodulate where the search points, and judge.

Each attempt's share of the chance of a false match is fixed by its stage, its rank and its reader, which
depend on the pilot alone. The payload can only cause attempts to be skipped.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import torch

from ..format.code import Floats, Words
from ..format.constants import CODED_BITS, TILE
from ..keys.key import Key
from ..signal.geometry import Box, Geometry
from ..vae import Vae
from . import unpiloted
from .demodulation import Alignment
from .pilot import pilot_for
from .regions import Region, region_of, whole_frame
from .search import Search
from .significance import Verdict, judge_blend, signed
from .synchronisation import distinct
from .through_vae import read_through
from .tracking import FIRM, Lock

_RANKS = (0.7, 0.12, 0.08, 0.06, 0.04)  # how a stage's share is split among its best geometries
LIKELY = 5.0  # log-odds of a geometry that are worth a small reader, or trying every word
_MOST_PASTED = 3
_AROUND = 64  # cells
_MOST_CELLS = 256  # a side, for a small reader: this bounds its time and memory


@dataclass(frozen=True)
class Find:
    verdict: Verdict
    region: Region
    reader: str


class Attempts:
    def __init__(self, search: Search, key: Key, blind: bool, readers: Sequence[Path], share: float) -> None:
        """`share` is this key's, among those that are tried."""
        self.key, self.p_value = key, 1.0
        self._search, self._scores, self._readers, self._share = search, search.scores, readers, share
        self._pilot = pilot_for(key)
        self._signs = self._pilot.pattern.signs.numpy()
        self._known = np.zeros(0, np.uint64) if blind else key.ledger.words()
        self._geometries: list[Geometry] = []
        self._upright: list[Geometry] = []
        self._finds: list[Find] = []

    @property
    def certain(self) -> list[Find]:
        return [find for find in self._finds if find.verdict.word is not None]

    @property
    def finds(self) -> list[Find]:
        """The best for each word in each place, then the best in each place where no word is certain."""
        kept: list[Find] = []
        for find in sorted(self._finds, key=lambda find: (find.verdict.word is None, -find.verdict.z_score)):
            for index, other in enumerate(kept):
                if find.verdict.word in (None, other.verdict.word) and find.region.joins(other.region):
                    kept[index] = replace(other, region=other.region.including(find.region))
                    break
            else:
                kept.append(find)
        return kept

    def upright(self, share: float) -> None:
        self._upright = self._search.upright(self._pilot)
        self._read_frame(self._upright, share)

    def reshaped(self, share: float) -> None:
        self._read_frame(self._search.reshaped(self._pilot), share)

    def cropped(self, share: float) -> None:
        """A small crop's pilot is too faint for a search. If not resized, it has only a shift to find."""
        if geometry := self._search.cropped(self._pilot):
            self._read_at(geometry, self._search.reader, False, share)

    def pasted(self, share: float) -> None:
        """The same in a part of a larger picture."""
        read, reader = [find.region.geometry for find in self.certain], self._search.reader
        for seed in islice(self._search.pasted(self._pilot, read), _MOST_PASTED):
            patch = self._scores.at(seed.geometry, seed.box, reader)
            self._read(Alignment(patch, seed.geometry), reader, False, share / _MOST_PASTED, seed.box)

    def locks(self, share: float) -> None:
        read = [find.region.geometry for find in self.certain if find.region.whole]
        for rank, lock in enumerate(self._search.locks(self._pilot, self._upright[:1], read), 1):
            self._read_lock(lock, share / (rank * (rank + 1)))

    def faint(self, share: float) -> None:
        self._read_frame(self._search.faint(self._pilot), share)

    def unpiloted(self, share: float) -> None:
        """The ledger's words at every shift of the whole frame, for a copy whose pilot has gone."""
        readers = (None, *self._readers)
        frames = unpiloted.whole_frame(self._scores, self._pilot.pattern, self._known)
        for (geometry, own), reader in product(frames, readers):
            if self._read_at(geometry, reader, False, share * own / len(readers)):
                return

    def likeness(self, share: float, places: Sequence[tuple[Geometry, int]]) -> None:
        """Each word where the record suggests. Its shift was chosen to suit the picture: all are paid for."""
        readers = (None, *self._readers)
        for reader, (rank, (geometry, word)) in product(readers, enumerate(places, 1)):
            own = share / (rank * (rank + 1)) / len(readers) / TILE**2
            if self._read_at(geometry, reader, False, own, np.array([word], np.uint64)):
                return

    def through(self, share: float, vae: Vae) -> None:
        """At the likeliest geometry, and at the picture's own. An encode costs far more than a search."""
        search, box = self._search, self._scores.box
        found = [
            each for stage in (search.upright, search.reshaped, search.faint) for each in stage(self._pilot)
        ]
        likely = [each for each in distinct(found, box.centre)[:1] if each.log_odds > LIKELY]
        for geometry in distinct([*likely, search.native(self._pilot)], box.centre):
            search.cancel()
            soft = read_through(vae, self._scores.frame, geometry, self._pilot.pattern)
            if self._judge(soft, True, share / 2, "VAE", whole_frame(geometry, box)):
                return

    def _read_frame(self, geometries: list[Geometry], share: float) -> None:
        """On the plain score, and then the likely ones that gave no word with each small reader.

        A geometry that an earlier stage tried is tried again only if it now looks clearly better.
        """
        centre, unread = self._scores.box.centre, []
        new = [
            (geometry, share * rank / (1 + len(self._readers)))
            for geometry, rank in zip(geometries, _RANKS, strict=False)
            if not any(
                geometry.like(old, centre)
                and geometry.apart(old, centre) < 1
                and geometry.log_odds < 1.1 * old.log_odds + 1
                for old in self._geometries
            )
        ]
        self._geometries += [geometry for geometry, _ in new]
        for geometry, own in new:
            if geometry.log_odds > LIKELY:
                unread += [] if self._read_at(geometry, None, True, own) else [(geometry, own)]
            elif not self.certain:
                self._read_at(geometry, None, False, own)
        for geometry, own in unread:
            # Beside a mark that has read, it is an echo, unless it is a second mark on the same grid.
            if all(geometry.like(find.region.geometry, centre) for find in self.certain):
                any(self._read_at(geometry, reader, True, own) for reader in self._readers)

    def _read_at(
        self,
        geometry: Geometry,
        reader: Path | None,
        every_word: bool,
        share: float,
        known: Words | None = None,
    ) -> bool:
        """Over the whole frame."""
        if not affordable(reader, geometry, self._scores.box):
            return False
        alignment = Alignment(self._scores.at(geometry, self._scores.box, reader), geometry)
        return self._read(alignment, reader, every_word, share, known=known)

    def _read_lock(self, lock: Lock, share: float) -> None:
        """With each reader in turn, flat and then folded."""
        firm, share = lock.z_score >= FIRM, share / (2 + 2 * len(self._readers))
        for reader in (None, *self._readers) if firm else (None,):
            if affordable(reader, lock.geometry, lock.extent):
                patch = self._scores.cleaned(lock.geometry, lock.extent, reader)
                maps = lock.maps_for(patch)
                for folds in (None, maps[1:]) if firm else (None,):
                    if self._read(
                        Alignment(patch, lock.geometry, maps[0], folds), reader, firm, share, lock.extent
                    ):
                        return

    def _read(
        self,
        alignment: Alignment,
        reader: Path | None,
        every_word: bool,
        share: float,
        part: Box | None = None,
        known: Words | None = None,
    ) -> bool:
        self._search.cancel()
        soft, name = alignment.demodulate(self._pilot.pattern), reader.stem if reader else "plain"
        place = partial(self._around, alignment.geometry, part) if part else lambda: alignment
        return self._judge(soft, every_word, share, name, place, known)

    def _around(self, geometry: Geometry, part: Box) -> Alignment:
        """The whole pattern shows further out than the pilot alone."""
        box = part.padded(_AROUND * geometry.cell(part.centre)).within(self._scores.box)
        return Alignment(self._scores.cleaned(geometry, box if geometry.holds_over(box) else part), geometry)

    def _judge(
        self,
        soft: Floats,
        every_word: bool,
        share: float,
        reader: str,
        place: Callable[[], Alignment] | Region,
        known: Words | None = None,
    ) -> bool:
        """Whether a word is certain. `place` is the mark's region, or gives the patch to look for that in."""
        known = self._known if known is None else known
        verdicts = judge_blend(soft, self._signs, known, every_word, self._share * share)
        self.p_value = min(self.p_value, verdicts[0].p_value)
        for verdict in verdicts if verdicts[0].found else ():
            region = (
                place
                if isinstance(place, Region)
                else region_of(place(), self._tile(verdict), self._scores.box)
            )
            self._finds.append(Find(verdict, region, reader))
        return verdicts[0].word is not None

    def _tile(self, verdict: Verdict) -> torch.Tensor:
        """What outlines a mark, of unit RMS: its payload if that is certain, since the pilot has echoes that
        run on into a neighbouring picture."""
        pattern = self._pilot.pattern
        if verdict.word is None:
            return pattern.pilot
        signs = torch.from_numpy(signed(verdict.word, self._signs[verdict.octave]))
        return signs @ pattern.carriers / math.sqrt(CODED_BITS)


def affordable(reader: Path | None, geometry: Geometry, box: Box) -> bool:
    return reader is None or math.sqrt(box.area) / geometry.cell(box.centre) < _MOST_CELLS
